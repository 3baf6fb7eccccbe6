"""Gibbs sampling in PyTorch as sums of active rows, on the trained weights, as an expert would write it for a CPU."""

from dataclasses import replace

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor

from . import Setting, Timed


def gibbs(setting: Setting) -> Timed:
    count = setting.chains
    model = load_file(setting.model)
    up, down, rows = model["w"], model["w"].t().contiguous(), torch.arange(count)
    chains = [model["chains"][rows % len(model["chains"])].bool()]

    def draw(states: Tensor, w: Tensor, bias: Tensor) -> Tensor:
        row, column = states.nonzero().t().contiguous()
        p = F.embedding_bag(column, w, torch.searchsorted(row, rows), mode="sum").add_(bias).sigmoid_()
        return torch.rand_like(p) < p

    def step() -> None:
        chains[0] = draw(draw(chains[0], up, model["c"]), down, model["b"])

    return step, count


def gibbs1(setting: Setting) -> Timed:
    return gibbs(replace(setting, chains=1))
