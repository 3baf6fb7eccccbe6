"""The workloads that scikit-learn's BernoulliRBM can express."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from sklearn.neural_network import BernoulliRBM

from . import HIDDEN, VISIBLE, Setting, Timed


def fitted(setting: Setting) -> tuple[BernoulliRBM, NDArray[np.float32]]:
    data = (np.random.default_rng(0).random((20 * setting.chains, VISIBLE)) < 0.13).astype(np.float32)
    return BernoulliRBM(HIDDEN, batch_size=setting.chains, n_iter=1, learning_rate=0.01).fit(data), data


def cd1(setting: Setting) -> Timed:
    """Its nearest: PCD-1 with neither momentum nor weight decay, so slightly less work."""
    model, data = fitted(setting)
    return lambda: model.fit(data), 20


def gibbs(setting: Setting) -> Timed:
    model, data = fitted(setting)
    return lambda: model.gibbs(data[: setting.chains]), setting.chains


def gibbs1(setting: Setting) -> Timed:
    return gibbs(replace(setting, chains=1))
