"""Triton and Inductor beside the simulated XPU."""

import copy
import tempfile

import pytest
import torch
import torch.nn.functional as F
import triton
import triton.language as tl
import triton.testing
from torch import nn

from support.releases import INSTALLED


@triton.jit
def add_one(x):
    tl.store(x, tl.load(x.to(tl.pointer_type(tl.float32))) + 1)


def test_exactly_one_driver_is_active():
    backends = triton.backends.backends
    assert [name for name, each in backends.items() if each.driver.is_active()] == ["intel"]
    assert isinstance(triton.runtime.driver.active, backends["intel"].driver)
    assert triton.runtime.driver.active.get_active_torch_device() == torch.device("xpu", 0)


def test_a_kernel_takes_the_memory_that_the_driver_knows():
    for x in (torch.zeros(2, device="xpu"), torch.zeros(2).pin_memory()):
        add_one[(1,)](x[1:])
        assert x.tolist() == [0, 1]
    with pytest.raises(ValueError, match=r"add_one, argument x: .*cpu tensor\?.*--any-device"):
        add_one[(1,)](torch.zeros(1))


@pytest.mark.parametrize("count", [5, 2**31])
def test_fresh_memory_is_never_a_plausible_value(count):
    grown = torch.zeros(4, device="xpu").resize_(2 + min(count, 2**24))
    assert grown[:4].tolist() == [0] * 4 and grown[-1].isnan()
    for dtype in (torch.float32, torch.float16, torch.bfloat16, torch.float8_e4m3fn):
        assert torch.empty(count, dtype=dtype, device="xpu")[-3:].float().isnan().all()
    assert torch.empty(count, dtype=torch.int32, device="xpu")[-1] > 2**30


def test_tritons_timer_works():
    x = torch.zeros(1, device="xpu")
    assert triton.testing.do_bench(lambda: add_one[(1,)](x), warmup=1, rep=1) > 0 < x.item()


def test_compiled_code_takes_its_xpu_branch():
    @torch.compile(backend="aot_eager", fullgraph=True)
    def traced(x):
        with torch.autocast("xpu", torch.bfloat16):
            y = x @ torch.ones(2, 2, device="xpu")
        return y + 1 if x.device.type == "xpu" and not x.is_cuda else y

    result = traced(torch.ones(2, device="xpu"))
    assert (result.tolist(), result.dtype, result.is_xpu) == ([3, 3], torch.bfloat16, True)


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_extern_operators_have_the_strides_that_inductor_expects(layout):
    class Model(nn.Conv2d):
        def forward(self, x, mask):
            heads = super().forward(x).contiguous()
            return F.scaled_dot_product_attention(heads, heads, heads, mask)

    model = Model(2, 2, 1, bias=False).to("xpu", memory_format=layout)
    x, mask = (
        torch.randn(1, 2, 8, 8, device="xpu").to(memory_format=layout),
        torch.randn(8, 8).xpu(),
    )
    results = []
    for form in (copy.deepcopy(model), torch.compile(model, fullgraph=True)):
        out = form(x, mask)
        results.append((out, torch.autograd.grad(out, [*form.parameters()], out.detach())))
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


def test_export_is_refused_in_one_line():
    program = torch.export.export(nn.ReLU(), (torch.ones(8, device="xpu"),))
    with tempfile.TemporaryDirectory() as folder, pytest.raises(Exception) as caught:
        torch._inductor.aoti_compile_and_package(program, package_path=f"{folder}/model.pt2")
    assert "XPU build of torch" in str(caught.value).splitlines()[0]


def test_a_compiled_kernel_takes_the_values_that_intels_launcher_takes():
    @triton.jit
    def fill(x, VALUE: tl.constexpr):
        tl.store(x, VALUE)

    x = torch.zeros(2, device="xpu")
    launch = fill.warmup(x, 3.0, grid=(1,))[1, 1, 1]
    if INSTALLED >= (3, 7, 2):
        launch(x)
        assert x[0] == 3
    with pytest.raises(TypeError, match="takes 2 values"):
        launch(*[x][: INSTALLED < (3, 7, 2)])
