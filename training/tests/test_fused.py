from functools import partial

import pytest
import torch

from earmark_training import sampling
from earmark_training.fused import library
from earmark_training.layers import ResidualLstm
from earmark_training.swiftnet.layers import Depthwise
from earmark_training.swiftnet.sru import GroupedSru


@pytest.fixture
def enable(tmp_path_factory, monkeypatch):
    """Layers are PyTorch's own until the test calls this."""
    monkeypatch.setattr(library, "loaded", None)
    return lambda: library.enable(tmp_path_factory.getbasetemp()) or pytest.skip("needs AVX2 and rustc")


def srus(window, directions):
    layer = GroupedSru(64, 2, window, directions)
    # This norm is PyTorch's own, which sums its weights' gradients in bfloat16.
    layer.norm = torch.nn.LayerNorm(64, elementwise_affine=False)
    return layer


@pytest.mark.parametrize(
    ("make", "shape"),
    [
        (partial(ResidualLstm, 64, 48, True), (29, 20, 1)),
        (partial(ResidualLstm, 64, 96, False), (1, 45, 17)),
        (partial(ResidualLstm, 64, 32, True), (5, 4, 14)),
        (partial(ResidualLstm, 64, 128, False), (2, 3, 2)),
        (partial(Depthwise, 64), (3, 11, 24)),
        (partial(Depthwise, 64, stride=2), (2, 3, 8)),
        (partial(srus, window=8, directions=2), (19, 7)),
        (partial(srus, window=1, directions=1), (40, 5)),
    ],
)
def test_values_and_gradients_match_pytorch(make, shape, enable, monkeypatch):
    monkeypatch.setattr(sampling, "LEAST_CHANCE", 1)
    torch.manual_seed(0)
    layer = make()
    for parameter in layer.parameters():
        parameter.data += 0.15 * torch.randn_like(parameter)
    x = torch.randn(*shape, 64).bfloat16()
    upstream = (1e-5 * torch.randn_like(layer(x.float()))).bfloat16()

    def run(dtype):
        source = x.to(dtype).clone().requires_grad_()
        with torch.autocast("cpu", enabled=dtype == torch.bfloat16):
            output = layer(source)
        change = output - source if isinstance(layer, ResidualLstm) else output
        return [change, *torch.autograd.grad(output, [source, *layer.parameters()], upstream.to(dtype))]

    references = run(torch.float32)
    enable()
    for fused, reference in zip(run(library.DTYPE), references, strict=True):
        assert (fused - reference).norm() < 0.015 * reference.norm()


def test_an_lstm_goes_back_through_the_drawn_sequences_with_their_gains(enable, monkeypatch):
    torch.manual_seed(0)
    layer, x, upstream = ResidualLstm(64, 48, True), *torch.randn(2, 3, 20, 11, 64).bfloat16().float()
    gains = torch.randint(3, (33,)).float()
    monkeypatch.setattr(sampling, "draw", lambda _: (gains.nonzero()[:, 0], gains[gains > 0]))
    x.requires_grad_()
    references = torch.autograd.grad(layer(x) - x, [x, *layer.parameters()], upstream * gains.view(3, 1, 11, 1))
    enable()
    through_all, *weights = torch.autograd.grad(layer(x.to(library.DTYPE)), [x, *layer.parameters()], upstream)
    for fused, reference in zip([through_all - upstream, *weights], references, strict=True):
        assert (fused - reference).norm() < 0.03 * reference.norm()
