"""The network in PyTorch, whose half-precision products and Muon optimiser make pretraining several times quicker."""

import time
from itertools import pairwise
from statistics import NormalDist

import numpy as np
import torch

from foretell.kernels.profiles import CHAINS
from foretell.learners.network import Network
from foretell.models.base import LEVELS
from foretell.models.pooled.examples import Examples
from foretell.models.pooled.pretrained import GATE, SOFT_LIMIT, ForecastNetwork, feature_columns

ENCODER, DECODER = (256, 256, 256), (192, 128, 128)
BATCH, STEPS = 1024, 6  # origins, and steps ahead of each
RATE, DECAY = 1.5e-3, 0.03
PANELS, ORIGINS = 96, 1100  # panels that are shuffled together, and origins from each
WIDTHS = [len(columns) for columns in feature_columns(np.ones(CHAINS, dtype=bool))]
# The loss stands for the mean over all levels, of which the outer ones cover less.
LEVEL_WEIGHTS = torch.tensor([0.8, 1, 1, 1.4, 1, 1, 0.8])


class TorchNetwork(torch.nn.Module):
    """`ForecastNetwork`, with gradients."""

    def __init__(self):
        super().__init__()
        sizes = [WIDTHS[0], *ENCODER, DECODER[0]], [WIDTHS[1], *DECODER, len(LEVELS) + WIDTHS[1]]
        self.encoder, self.decoder = (
            torch.nn.ModuleList(torch.nn.Linear(*pair) for pair in pairwise(own)) for own in sizes
        )
        with torch.no_grad():
            self.decoder[-1].weight.zero_()
            self.decoder[-1].bias.zero_()
            self.decoder[-1].bias[: len(LEVELS)] = torch.tensor([NormalDist().inv_cdf(level) for level in LEVELS])

    def forward(self, context, features):
        shifts, hidden = (inputs / (1 + inputs.abs() / SOFT_LIMIT) for inputs in (context, features))
        for depth, layer in enumerate(self.encoder):
            shifts = layer(shifts.relu_() if depth else shifts)
        for depth, layer in enumerate(self.decoder[:-1]):
            hidden = (layer(hidden) if depth else layer(hidden) + shifts[:, None]).relu()
        weights, biases = (part.split([len(LEVELS), WIDTHS[1]]) for part in self.decoder[-1].parameters())
        offsets, gates = (torch.nn.functional.linear(hidden, *pair) for pair in zip(weights, biases, strict=True))
        return offsets.float() + GATE * (gates * features).sum(dim=2, keepdim=True).float()

    def exported(self):
        def flat(layers):
            weights = [torch.cat([layer.weight.T, layer.bias[None]]).ravel() for layer in layers]
            sizes = [layers[0].in_features, *(layer.out_features for layer in layers)]
            return Network(sizes, torch.cat(weights).detach().numpy())

        return ForecastNetwork(flat(self.encoder), flat(self.decoder))


def batches(panels, random):
    """Without end: context, features, targets, weights and floors. Each of `panels` comes with its horizon."""
    rows = min(PANELS, len(panels)) * ORIGINS
    context = torch.empty(rows, WIDTHS[0], dtype=torch.bfloat16)
    features = torch.empty(rows, STEPS, WIDTHS[1], dtype=torch.bfloat16)
    outcomes = torch.empty(rows, 3, STEPS)
    while True:
        context.zero_(), features.zero_()
        filled = 0
        for index in random.permutation(len(panels))[:PANELS]:
            examples = Examples(*panels[index], logarithms=random.random() < 0.6)
            origins = examples.sample(ORIGINS, STEPS, random, skew=1.5)
            own = slice(filled, filled := filled + len(origins.series))
            tables = zip((context, features), (origins.context, origins.features), strict=True)
            for (table, values), columns in zip(tables, feature_columns(examples.chains), strict=True):
                edges = [0, *(np.flatnonzero(np.diff(columns) > 1) + 1), len(columns)]
                for low, high in pairwise(edges):
                    table[own, ..., columns[low] : columns[low] + high - low] = torch.from_numpy(values[..., low:high])
            outcomes[own] = torch.from_numpy(np.stack([*examples.targets(origins), examples.floors(origins)], axis=1))
        for chosen in torch.from_numpy(random.permutation(filled)).split(BATCH):
            if len(chosen) > BATCH // 2:
                yield context[chosen], features[chosen], *outcomes[chosen].unbind(1)


def quantile_loss(quantiles, targets, weights, floors):
    """A quantile below the floor is free where the value is on it, since forecasts are raised to the floor."""
    misses = targets[..., None] - quantiles
    misses = torch.where((targets <= floors + 1e-4)[..., None], misses.clamp(max=0), misses)
    levels = torch.tensor(LEVELS, dtype=torch.float32)
    return (((misses * (levels - (misses < 0).float())) @ LEVEL_WEIGHTS) * weights).mean()


def train(panels, rounds, random, report):
    torch.manual_seed(random.integers(2**31))
    network = TorchNetwork()
    matrices = [layer.weight for layer in (*network.encoder, *network.decoder[:-1])]
    others = [weights for weights in network.parameters() if all(weights is not matrix for matrix in matrices)]
    optimisers = (
        torch.optim.Muon(matrices, RATE, DECAY, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, RATE, betas=(0.9, 0.98), weight_decay=DECAY),
    )
    began, losses = time.monotonic(), []
    for done, (context, features, *outcomes) in zip(range(rounds), batches(panels, random), strict=False):
        with torch.autocast("cpu", torch.bfloat16):
            quantiles = network(context, features)
        loss = quantile_loss(quantiles, *outcomes)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = RATE * min((done + 1) / 100, (1 - done / rounds) / 0.8, 1)
            optimiser.step()
            optimiser.zero_grad()
        losses.append(loss.item())
        if (done + 1) % max(rounds // 10, 1) == 0:
            report(f"{done + 1} rounds, {time.monotonic() - began:.0f} s, loss {np.mean(losses):.4f}")
            losses.clear()
    return network
