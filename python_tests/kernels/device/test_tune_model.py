"""One call tunes a model's layers, and the result is remembered."""

import copy
from unittest import mock

import pytest
import torch
from torch import nn

from support.kernel_runs import ON_HARDWARE
from triton_grf_kernels import BlasLt, matmul, recorded_algorithms
from triton_grf_kernels._launch import Launch
from triton_grf_kernels._layouts import forget_prepared
from triton_grf_kernels._tuning import timing
from triton_grf_kernels.nn import smooth_and_quantize, swap_grouped_convs, tune_model


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm = nn.Conv2d(10, 6, (3, 2), (2, 1), groups=2), nn.BatchNorm2d(6)
        self.linear, self.weight = nn.Linear(72, 32), nn.Parameter(torch.randn(32, 8))

    def forward(self, x):
        return matmul(self.linear(self.norm(self.conv(x)).flatten(1)), self.weight)


def forget_all_but_the_file(device):
    forget_prepared()
    BlasLt.get(device).clear_cache()


def step(model, x):
    with recorded_algorithms() as ran:
        y = model(x)
        return ran, [y, *torch.autograd.grad(y.sum(), [model.conv.weight, model.weight])]


def test_the_fastest_algorithms_run_from_then_on_and_in_later_processes(with_vendor, monkeypatch):
    model, x = Model().to(with_vendor).eval(), torch.randn(2, 10, 6, 7, device=with_vendor)
    swap_grouped_convs(smooth_and_quantize(model, [x]))
    untuned, wanted = step(model, x)
    assert ON_HARDWARE or {name for _, name in untuned} == {"vendor"}

    # Each algorithm is slower than the one before, and the library is the slowest.
    def time_us(device, call):
        with recorded_algorithms() as ran, mock.patch.object(Launch, "__call__") as launch:
            call()
        return timer.call_count + (0 if launch.called and ("matmul", "vendor") not in ran else 1e4)

    timer = mock.Mock(side_effect=time_us)
    monkeypatch.setattr(timing, "time_us", timer)
    state = copy.deepcopy(model.state_dict())
    tuned = tune_model(model.train(), [x], backward=True)
    convolutions = [f"grouped_conv{end}" for end in ("", "_backward_data", "_backward_weight")]
    assert [each.op for each in tuned] == [*convolutions, "w8a8_linear", *["matmul"] * 3]
    assert all(each.algorithm != "vendor" and "vendor" in each.times_us for each in tuned)
    assert model.training and model.weight.grad is None
    torch.testing.assert_close(model.state_dict(), state, rtol=0, atol=0)

    timer.reset_mock()
    for _ in range(2):
        ran, found = step(model.eval(), x)
        assert len(ran) == 6 and {name for _, name in ran} <= {each.algorithm for each in tuned}
        torch.testing.assert_close(found, wanted, rtol=0.02, atol=0.1)
        forget_all_but_the_file(with_vendor)
    assert tune_model(model, [x], backward=True) == tuned and not timer.called


def test_the_real_timer_tunes_a_model(gpu, with_vendor):
    model, x = Model().to(gpu).eval(), torch.randn(2, 10, 6, 7, device=gpu)
    tuned = tune_model(swap_grouped_convs(smooth_and_quantize(model, [x])), [x])
    assert len(tuned) == 3 and all(min(each.times_us.values()) > 0 for each in tuned)


def test_a_model_with_nothing_to_tune_is_refused(device):
    with pytest.raises(ValueError, match="call smooth_and_quantize or swap_grouped_convs first"):
        tune_model(nn.Linear(4, 4).to(device), [torch.ones(1, 4, device=device)])
