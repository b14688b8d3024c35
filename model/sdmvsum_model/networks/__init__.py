"""The networks. Each turns a batch into logits [pairs, rows], whose sigmoid is the score."""

from torch import nn

from sdmvsum_model.networks.mfst import MFST
from sdmvsum_model.networks.sdmvsum import SDMVSum
from sdmvsum_model.settings import Architecture


def build_network(architecture: Architecture) -> nn.Module:
    return MFST(architecture) if architecture.model == "mfst" else SDMVSum(architecture)
