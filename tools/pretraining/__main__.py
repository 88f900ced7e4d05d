"""Pretrain the forecasting network on generated series. It needs the extra `training`.

python -m tools.pretraining src/foretell/models/pooled/pretrained.npz
"""

import argparse
from functools import partial

import numpy as np
import torch

from foretell.kernels.threads import serial_blas

from .panels import generate_panel
from .training import train

_VISITS = 6  # to each panel, with other origins each time; generating one costs about as much as a round


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output")
    parser.add_argument("--rounds", type=int, default=40_000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args(arguments)
    random = np.random.default_rng(options.seed)
    torch.set_num_threads(1)
    with serial_blas():
        panels = [generate_panel(random) for _ in range(options.rounds // _VISITS + 1)]
        network = train(panels, options.rounds, random, partial(print, flush=True))
    np.savez(options.output, **network.exported().state())


if __name__ == "__main__":
    main()
