"""Without a GPU, Triton's interpreter runs the kernels."""

import os
from functools import partial

import pytest
import torch

from earmark_training import gpu
from earmark_training.layers import ResidualLstm
from earmark_training.swiftnet.layers import Depthwise
from earmark_training.swiftnet.sru import GroupedSru

ON_GPU = torch.cuda.is_available()
DEVICE = "cuda" if ON_GPU else "cpu"
if not ON_GPU:
    os.environ["TRITON_INTERPRET"] = "1"


@pytest.mark.parametrize(
    ("make", "shape"),
    [
        (partial(ResidualLstm, 64, 48, True), (19, 6, 1)),
        (partial(ResidualLstm, 64, 96, False), (1, 12, 17)),
        (partial(ResidualLstm, 64, 32, True), (3, 4, 7)),
        (partial(ResidualLstm, 64, 128, False), (2, 3, 2)),
        (partial(Depthwise, 64, stride=2), (2, 5, 8)),
        (partial(GroupedSru, 64, 2, 8, 2), (13, 19)),
        (partial(GroupedSru, 64, 2, 1, 1), (9, 11)),
    ],
)
def test_values_and_gradients_match_pytorch(make, shape, monkeypatch):
    if not gpu.enable():
        pytest.skip("needs Triton, and on a GPU enough shared memory")
    torch.manual_seed(0)
    layer = make()
    for parameter in layer.parameters():
        parameter.data += 0.15 * torch.randn_like(parameter)
    layer, x = layer.to(DEVICE), torch.randn(*shape, 64, device=DEVICE, requires_grad=True)
    upstream = 1e-5 * torch.randn_like(layer(x))

    def run(fast):
        monkeypatch.setattr(gpu, "applies", lambda _: fast)
        with torch.autocast(DEVICE, torch.bfloat16, enabled=fast and ON_GPU), torch.compiler.set_stance("force_eager"):
            output = layer(x)
        return [output, *torch.autograd.grad(output, [x, *layer.parameters()], upstream)]

    for fast, reference in zip(run(True), run(False), strict=True):
        assert (fast - reference).norm() < (0.03 if ON_GPU else 0.002) * reference.norm()
