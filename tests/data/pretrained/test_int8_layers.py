import platform

import pytest
import torch
from transformers.activations import GELUTanh

from sdmvsum_data.pretrained.gelu import SigmoidGelu, replace_gelu
from sdmvsum_data.pretrained.int8_layers import Int8Linear, quantize_layers, rotation

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="int8 layers are used only on x86")


def error(layer, values):
    return float((Int8Linear(layer)(values) - layer(values)).norm() / layer(values).norm())


@pytest.fixture
def layer():
    torch.manual_seed(0)
    return torch.nn.Linear(96, 64).requires_grad_(False)


def test_the_product_is_near_float32s(layer):
    assert error(layer, torch.randn(3, 10, 96)) < 0.02


def test_small_activations_are_kept_beside_a_huge_one(layer):
    values = torch.randn(3, 10, 96)
    values[..., 0], layer.weight[:, 0] = 100, 0
    assert error(layer, values) < 0.1  # Without the rotation it is 0.23.


def test_the_largest_values_do_not_saturate(layer):
    largest = (torch.ones(3, 32) @ rotation(96).T).flatten()  # all ones after the rotation
    layer.weight[:] = largest
    assert error(layer, largest[None]) < 0.02


def test_layers_that_share_a_rounding_each_get_their_own_input():
    torch.manual_seed(0)
    layers = torch.nn.ModuleList(torch.nn.Linear(96, 64) for _ in range(2)).requires_grad_(False)
    first, second = torch.randn(2, 5, 96)
    calls = [(0, first), (1, first), (1, second), (0, first)]
    expected = [Int8Linear(layers[index])(values) for index, values in calls]
    quantize_layers(layers)
    for (index, values), products in zip(calls, expected, strict=True):
        assert layers[index](values).equal(products)


def test_the_sigmoid_form_of_gelu_equals_the_tanh_form():
    values, module = torch.linspace(-300, 300, 100_001), torch.nn.Sequential(GELUTanh())
    expected = module(values)
    replace_gelu(module)
    assert isinstance(module[0], SigmoidGelu)
    torch.testing.assert_close(module(values), expected)
