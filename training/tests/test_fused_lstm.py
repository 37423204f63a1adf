import pytest
import torch

from earmark_training import fused_lstm
from earmark_training.layers import ResidualLstm


@pytest.mark.parametrize(
    ("shape", "hidden", "bidirectional"),
    [((29, 20, 1), 48, True), ((1, 45, 17), 96, False), ((5, 4, 14), 32, True), ((2, 3, 2), 128, False)],
)
def test_values_and_gradients_match_pytorch(shape, hidden, bidirectional, tmp_path_factory, monkeypatch):
    monkeypatch.setattr(fused_lstm, "library", None)
    if not fused_lstm.enable(tmp_path_factory.getbasetemp()):
        pytest.skip("needs AVX-512 BF16 and rustc")
    torch.manual_seed(0)
    layer = ResidualLstm(64, hidden, bidirectional)
    for parameter in layer.parameters():
        parameter.data += 0.15 * torch.randn_like(parameter)
    x, upstream = torch.randn(2, *shape, 64).bfloat16()

    def run(dtype):
        source = x.to(dtype).clone().requires_grad_()
        output = layer(source)
        return [output - source, *torch.autograd.grad(output, [source, *layer.parameters()], upstream.to(dtype))]

    for fused, reference in zip(run(torch.bfloat16), run(torch.float32), strict=True):
        assert (fused - reference).norm() < 0.015 * reference.norm()
