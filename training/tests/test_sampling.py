import pytest
import torch

from earmark_training import sampling
from earmark_training.refiner import ChannelsFirst


@pytest.mark.parametrize("bfloat16", [False, True])
def test_a_sample_of_columns_gives_the_whole_gradient_on_average(bfloat16):
    torch.manual_seed(0)
    layer, x, fixed = ChannelsFirst(3, 2), torch.randn(3, 5_000, requires_grad=True), torch.rand(5_000)
    # The many small gradients all pull one way, so leaving them out without making up for it would show.
    upstream = torch.where(torch.arange(5_000) % 100 == 0, 30.0, 0.3).expand(2, -1)

    def function(x, fixed):
        return layer(x).tanh() * fixed

    exact = torch.autograd.grad(function(x, fixed), [x, layer.bias], upstream)
    for _ in range(200):
        with torch.autocast("cpu", enabled=bfloat16):
            output = sampling.by_column(function, x, fixed)
        output.backward(upstream / 200)
    assert torch.allclose(output, function(x, fixed), atol=0.02)
    for mean, reference in zip([x.grad, layer.bias.grad], exact, strict=True):
        assert (mean - reference).norm() < 0.03 * reference.norm()
    assert len(sampling.draw(upstream[0])[0]) < 1_300
