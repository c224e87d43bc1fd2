"""The mixer in PyTorch, and a builder of it."""

import torch
from runtimes import known


class Mixer(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.kernel = torch.nn.Parameter(torch.from_numpy(known.KERNEL))
        self.norm = torch.nn.BatchNorm1d(3, eps=known.EPSILON)
        self.norm.running_mean = torch.tensor(known.MEAN)
        self.norm.running_var = torch.tensor(known.VARIANCE)
        self.dropout = torch.nn.Dropout()

    def forward(self, right, left):
        return self.dropout(self.norm((right - 2 * left) @ self.kernel))


def untrained():
    module = Mixer()
    module.kernel = torch.nn.Parameter(torch.zeros_like(module.kernel))
    return module
