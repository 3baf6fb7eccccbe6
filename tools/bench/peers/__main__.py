"""Builds one workload in one peer, then times it on request: python -m peers PEER WORKLOAD.

It first answers with a line of JSON: whether the peer has the workload. Each line of input then gives a number of
seconds, and is answered with the rate over that time. In between the process is idle.
"""

import argparse
import ctypes
import importlib
import json
import os
import sys
import time

from . import PEERS, Setting, Timed

WARM_UP_CALLS = 3
SETTLING_SECONDS = 0.1  # thread pools spin for a moment after their last job


def rate(timed: Timed, seconds: float) -> float:
    step, units_per_call = timed
    step()  # wakes the threads and refills the caches
    calls, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < seconds or calls == 0:
        step()
        calls += 1
    return calls * units_per_call / elapsed


def keep_freed_memory() -> None:
    """Stops glibc returning large temporaries to the kernel, which costs the peers up to half their speed."""
    libc, trim_threshold, mmap_max = ctypes.CDLL(None), -1, -4
    libc.mallopt(trim_threshold, 2**31 - 1)
    libc.mallopt(mmap_max, 0)


def configure_libraries(device: str) -> None:
    """They read these when imported."""
    os.environ["JAX_PLATFORMS"] = "cpu" if device == "cpu" else "cuda,cpu"
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # or each JAX process claims 75% of the GPU's memory
    if device == "cuda":
        os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "4")  # several peers compile at once


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=list(PEERS))
    parser.add_argument("workload")
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--chains", type=int, default=100)
    parser.add_argument("--model", default="", help="the trained RBM, for the sparse peer")
    options = parser.parse_args()

    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # what a library prints must not pass for an answer

    def answer(value: object) -> None:
        time.sleep(SETTLING_SECONDS)
        print(json.dumps(value), file=answers, flush=True)

    keep_freed_memory()
    configure_libraries(options.device)
    peer = PEERS[options.peer]
    build = getattr(importlib.import_module(f"peers.{peer.module}"), options.workload, None)
    if build is None:
        answer(False)
        return
    timed = build(Setting(options.device, options.chains, peer.compiled, options.model))
    for _ in range(WARM_UP_CALLS):
        timed[0]()
    answer(True)
    for line in sys.stdin:
        answer(rate(timed, float(line)))


if __name__ == "__main__":
    main()
