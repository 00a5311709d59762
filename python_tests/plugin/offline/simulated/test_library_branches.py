"""How libraries choose their XPU path. These run under `triton-grf run`."""

import ctypes

import pytest
import torch


def branch(tensor):
    return "intel" if tensor.device.type == "xpu" else "other"


@pytest.mark.parametrize("gpu", ["cuda", "xpu"])
def test_the_scripts_tensors_and_parameters_are_on_an_xpu(gpu):
    x, layer = torch.ones(2, device=gpu), torch.nn.Linear(2, 2).to(gpu)
    assert [branch(tensor) for tensor in (x, x[1:] * 2, layer.weight, layer(x))] == ["intel"] * 4
    assert (torch.device(gpu).type, torch.device("cpu").type) == ("xpu", "cpu")
    assert x.cpu().device.type == torch.ones(2).device.type == "cpu"
    assert torch.empty(2, device=x.device.type).device == x.device


def test_a_backward_pass_takes_the_branch_too():
    taken = []

    class Twice(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            return x * 2

        @staticmethod
        def backward(context, gradient):
            taken.append(branch(gradient))
            return gradient * 2

    Twice.apply(torch.ones(2, device="xpu", requires_grad=True)).sum().backward()
    assert taken == ["intel"]


def test_an_operator_runs_its_xpu_kernel_unless_it_needs_a_gradient():
    torch.library.define("branches::which", "(Tensor x) -> Tensor")
    torch.library.register_kernel("branches::which", "cpu", lambda x: x + 1)
    torch.library.register_kernel("branches::which", "xpu", lambda x: x + 2)
    which, x = torch.ops.branches.which, torch.zeros(1, device="xpu")
    assert [which(x).item(), which.default(x).item(), which(x.cpu()).item()] == [2, 2, 1]
    with pytest.warns(RuntimeWarning, match=r"branches\.py:\d+ took its CPU branch.*a gradient"):
        assert which(x.requires_grad_()).item() == 1


def test_an_xpu_kernel_that_needs_the_real_runtime_gives_way_to_the_cpus():
    torch.library.define("branches::native", "(Tensor x) -> Tensor")
    torch.library.register_kernel("branches::native", "cpu", lambda x: x + 1)
    torch.library.register_kernel("branches::native", "xpu", lambda x: ctypes.CDLL("libno-sycl.so"))
    with pytest.warns(RuntimeWarning, match="branches::native needs a real GPU .*libno-sycl"):
        assert torch.ops.branches.native(torch.zeros(1, device="xpu")).item() == 1


def test_a_line_that_cannot_be_told_the_truth_is_named():
    @torch.compile(backend="eager", fullgraph=True)
    def traced(x):
        return x + 1 if x.device.type == "xpu" else x - 1

    line = traced.__wrapped__.__code__.co_firstlineno + 2
    with pytest.warns(RuntimeWarning, match=rf"branches\.py:{line} took its CPU branch"):
        traced(torch.ones(2, device="xpu"))
    with pytest.warns(RuntimeWarning, match="is on the CPU, or comes from a compiled graph"):
        assert branch(torch.ones(2)) == "other"
