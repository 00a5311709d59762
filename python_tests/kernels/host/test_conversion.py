"""`smooth_and_quantize` keeps a model's meaning. On the CPU the layers run PyTorch's reference."""

import copy
import math
import pickle
import re
from pathlib import Path

import pytest
import torch
from torch import nn
from torch._dynamo.backends.common import aot_autograd

from triton_grf_kernels._w8a8 import op
from triton_grf_kernels.nn import W8A8Linear, smooth_and_quantize


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


class Parent(nn.Module):
    """Three layers, which `how` calls."""

    def __init__(self, how):
        super().__init__()
        self.q, self.k, self.v, self.how = (
            nn.Linear(64, 64),
            nn.Linear(64, 16),
            nn.Linear(64, 8),
            how,
        )

    def forward(self, x):
        return self.how(self, x)


def side_by_side(m, x):
    return torch.cat([m.q(x), m.k(x), m.v(x)], -1)


def error(found, wanted):
    return ((found - wanted).norm() / wanted.norm()).item()


def converted(model, *batches, **options):
    return smooth_and_quantize(copy.deepcopy(model), batches or [torch.randn(64, 64)], **options)


@pytest.mark.parametrize("quiet", [1, 32, 60])
@pytest.mark.parametrize("loudness", [0, 1e-3])
@pytest.mark.parametrize("has_outlier", [False, True])
@pytest.mark.filterwarnings("ignore:smooth_and_quantize")
def test_channels_that_were_quiet_in_calibration_keep_their_accuracy(quiet, loudness, has_outlier):
    model, (batch, x) = nn.Linear(64, 32, bias=False), torch.randn(2, 256, 64)
    if has_outlier:
        batch[:, -1] *= 100
        x[:, -1] *= 100
        model.weight.data[:, -1] /= 100
    batch[:, :quiet] *= loudness
    smoothed, plain = (converted(model, batch, alpha=a, max_error=math.inf) for a in (0.5, None))
    assert error(smoothed(x), model(x)) < 0.025
    assert (error(plain(x), model(x)) > 0.2) == has_outlier


@pytest.mark.parametrize(
    ("change", "how", "reason"),
    [
        (lambda q: q.register_forward_hook(lambda _, i, o: o + 1), None, "has hooks"),
        (lambda q: q.register_forward_pre_hook(lambda _, i: 2 * i[0]), None, "has hooks"),
        (lambda q: q.register_full_backward_hook(lambda *_: None), None, "has hooks"),
        (lambda q: setattr(q, "forward", lambda x: -x), None, "has hooks"),
        (lambda q: q.register_buffer("mask", torch.ones(1)), None, "holds more"),
        (nn.utils.parametrizations.weight_norm, None, "subclass"),
        (id, lambda m, x: m.q(x) / m.q.weight.float().norm(dim=1), "reads its weight"),
        (id, lambda m, x: m.q(x) @ torch.cat([m.q.weight]), "reads its weight"),
        (id, lambda m, x: m.q(x.to(m.q.weight.dtype)), "reads its weight"),
    ],
)
@pytest.mark.filterwarnings("error:smooth_and_quantize")
def test_a_layer_whose_meaning_would_change_is_left_alone(change, how, reason):
    how = how or (lambda m, x: m.q(x))
    model, x = Parent(lambda m, x: m.k(how(m, x))), torch.randn(64, 64)
    change(model.q)
    wanted, layer = model(x), model.q
    report = smooth_and_quantize(model, [x]).w8a8_report
    assert model.q is layer and reason in report.left["q"] and list(report.converted) == ["k"]
    assert report.left["v"] == "no batch reached it" and "Left v: no batch" in str(report)
    assert error(model(x), wanted) == pytest.approx(report.error, rel=0.05) and report.error < 0.02


def test_what_survives_conversion_may_be_read_and_codes_never_pass_for_weights():
    model = Parent(lambda m, x: m.q(x.to(m.q.weight.device)) * m.q.gain / m.q.weight.shape[0])
    model.q.gain = 3
    ours = converted(model)
    assert ours.q.weight.dtype == torch.int8 and ours.q.gain == 3
    for read in (lambda w: w.float(), lambda w: w.detach().T * 0.5):
        with pytest.raises(RuntimeError, match="holds int8 codes"):
            read(ours.q.weight)
    assert error(ours.q.dequantized_weight(), model.q.weight) < 0.01
    x = torch.randn(3, 64)
    assert torch.equal(torch.func.functional_call(ours, ours.state_dict(), x), ours(x))
    assert type(ours.state_dict()["q.weight"]) is torch.Tensor


def test_a_converted_model_can_be_exported():
    model, x = converted(Parent(side_by_side)), torch.randn(3, 64)
    assert torch.equal(torch.export.export(model, (x,)).module()(x), model(x))


def test_the_inputs_gradient_passes_through_a_layer():
    model, x = Parent(lambda m, x: x + 3 * m.q(x)), torch.randn(2, 5, 64, requires_grad=True)
    wanted, ours = torch.autograd.grad(model(x).square().sum(), x)[0], converted(model)
    for each in (ours, torch.compile(ours, fullgraph=True, backend="aot_eager")):
        assert error(torch.autograd.grad(each(x).square().sum(), x)[0], wanted) < 0.02


@pytest.mark.parametrize(
    ("exclude", "left"),
    [
        ("k", {"0.k", "2.k"}),
        (["0"], {"0.q", "0.k", "0.v"}),
        (["2.[qk]", "0.v"], {"2.q", "2.k", "0.v"}),
        (lambda model: [model[1]], {"1"}),
    ],
)
def test_exclude(exclude, left):
    model = nn.Sequential(Parent(side_by_side), nn.Linear(88, 64), Parent(side_by_side))
    exclude = exclude(model) if callable(exclude) else exclude
    report = smooth_and_quantize(model, [torch.randn(8, 64)], exclude=exclude).w8a8_report
    assert report.left == dict.fromkeys(left, "it is excluded")
    assert {name for name, each in model.named_modules() if type(each) is nn.Linear} == left


@pytest.mark.parametrize(
    ("options", "kind", "words"),
    [
        ({"exclude": ["qq"]}, ValueError, "'qq', which is none of the model's modules"),
        ({"exclude": [3]}, TypeError, "names or modules"),
        ({"max_error": 0}, ValueError, "max_error must be above 0"),
    ],
)
def test_bad_options(options, kind, words):
    with pytest.raises(kind, match=words):
        converted(Parent(side_by_side), **options)


@pytest.mark.parametrize("sign", ["name", "vocabulary", "declaration"])
def test_the_output_head_is_left_alone_unless_asked_for(sign):
    model, name = nn.Sequential(nn.Embedding(50, 64), nn.Linear(64, 64)), "last"
    name = "lm_head" if sign == "name" else name
    model.add_module(name, nn.Linear(64, 50 if sign == "vocabulary" else 40))
    if sign == "declaration":
        model.get_output_embeddings = lambda: model.last
    ids = torch.arange(50)
    assert not converted(model, ids, quantize_head=True).w8a8_report.left
    assert smooth_and_quantize(model, [ids]).w8a8_report.left == {name: "it is the output head"}


@pytest.mark.parametrize(
    ("how", "reason"),
    [
        (lambda m, x: m.k(x) + (1e3 * m.q(x)).sin()[:, :16], "output's error would be over 10%"),
        (lambda m, x: m.k(x) + m.q(x)[:, :16] * {nn.Linear: 1}[type(m.q)], "raises KeyError"),
        (
            lambda m, x: m.k(x) + m.q(x + 1e3 * x.new_ones(64))[:, :16],
            "own error would be over 10%",
        ),
    ],
)
def test_the_check_finds_the_layer_that_spoils_the_model(how, reason):
    model, x = Parent(how), torch.randn(64, 64)
    model.q.weight.data -= model.q.weight.data.mean(1, keepdim=True)
    with pytest.warns(UserWarning, match=f"Left q: .*{reason}"):
        ours = converted(model, x)
    assert (type(ours.q), type(ours.k)) == (nn.Linear, W8A8Linear)
    assert error(ours(x), model(x)) < 0.02


class Chaotic(nn.Sequential):
    """Each layer enlarges the errors of those before it."""

    def __init__(self, depth):
        super().__init__(*(nn.Linear(64, 64, bias=False) for _ in range(depth)))
        self.runs = 0

    def forward(self, x):
        self.runs += 1
        for layer in self:
            x = (2.3 * layer(x)).sin()
        return x


def test_the_default_limit_holds_however_many_layers_there_are():
    model, (batch, x) = Chaotic(48), torch.randn(2, 32, 64)
    with pytest.warns(UserWarning, match="Converted 48 of 48"):
        assert error(converted(model, batch, max_error=math.inf)(x), model(x)) > 0.2
    with pytest.warns(UserWarning, match="over 10% .a higher max_error allows more"):
        ours = converted(model, batch)
    assert ours.w8a8_report.error <= 0.1 and len(ours.w8a8_report.converted) > 10
    assert error(ours(x), model(x)) < 0.15 and ours.runs < 150


def test_a_layer_that_uses_up_the_limit_does_not_keep_out_the_others():
    class Wide(nn.Sequential):
        def forward(self, x):
            return sum(gain * layer(x) for gain, layer in zip(gains, self, strict=True))

    gains, x = [6] + [1] * 20, torch.randn(64, 64)
    model = Wide(*(nn.Linear(64, 64) for _ in gains))
    everything = converted(model, x).w8a8_report.error
    model.register_forward_hook(lambda _, inputs, y: y - 0.95 * exact)
    exact = sum(gain * layer(x) for gain, layer in zip(gains, model, strict=True)).detach()
    with pytest.warns(UserWarning, match="Converted 20 of 21"):
        report = converted(model, x, max_error=17 * everything).w8a8_report
    assert list(report.left) == ["0"]


def test_an_offset_that_all_logits_share_hides_no_error():
    model, x = Parent(lambda m, x: m.k(x) + (1e3 * m.q(x)).sin()[:, :16] - 100), torch.randn(64, 64)
    with pytest.warns(UserWarning, match="Left q: .*output's error"):
        assert error(converted(model, x)(x) + 100, model(x) + 100) < 0.02


def masked(value, dtype=torch.float32):
    return lambda y: y.to(dtype).masked_fill(torch.arange(16) >= 12, value)


@pytest.mark.parametrize(
    "finish",
    [
        masked(-math.inf),
        masked(-1e4),
        masked(torch.finfo().min),
        masked(torch.finfo(torch.float16).min, torch.float16),
        lambda y: y.argmax(-1),
        lambda y: y[y[:, 0] > 0],
        lambda y: torch.distributions.Categorical(logits=y),
        lambda y: y[:, :1].expand(-1, 32),
        lambda y: (y, y.softmax(-1).sum(-1)),
        lambda y: (2000 * y).half(),
        lambda y: y.to(torch.float8_e4m3fn),
        lambda y: y.to_sparse(),
        lambda y: torch.nested.nested_tensor([y[:3], y[3:]], layout=torch.jagged),
    ],
)
@pytest.mark.filterwarnings("error:smooth_and_quantize")
def test_whatever_the_output_a_sound_layer_passes_and_a_ruinous_one_is_left(finish):
    assert converted(Parent(lambda m, x: finish(m.k(m.q(x).relu())))).w8a8_report.error < 0.06
    with pytest.warns(UserWarning, match="Converted 1 of 3(.|\\n)*Left q: .*output's error"):
        converted(Parent(lambda m, x: finish(m.k((1e3 * m.q(x)).sin()))))


def test_a_ruinous_layer_in_every_block_costs_no_other_layer():
    def how(m, x):
        return x + 0.01 * (m.k(x).sum(1) + m.v(x).sum(1))[:, None] + (1e4 * m.q(x)).sin()

    class SideBySide(nn.Sequential):
        def forward(self, x):
            return torch.stack([block(x) for block in self])

    with pytest.warns(UserWarning, match="Converted 40 of 60"):
        report = converted(SideBySide(*(Parent(how) for _ in range(20)))).w8a8_report
    assert all(name.endswith(".q") for name in report.left)


def test_a_layer_that_is_called_from_a_plain_list_is_left_alone():
    model, x = Parent(lambda m, x: m.k(m.steps[0](x))), torch.randn(64, 64)
    model.steps = [model.q]
    report = smooth_and_quantize(model, [x]).w8a8_report
    assert model.q is model.steps[0] and "no submodule" in report.left["q"]
    assert list(report.converted) == ["k"]


def test_a_module_that_merges_weights_in_eval_mode_ends_as_it_began():
    class Merging(Parent):
        is_merged = False

        def train(self, mode=True):
            if self.is_merged == mode:
                self.q.weight.data += -1 if mode else 1
                self.is_merged = not mode
            return super().train(mode)

    model = nn.Sequential(Merging(side_by_side), nn.Dropout().eval())
    weight = model[0].q.weight.clone()
    report = smooth_and_quantize(model, [torch.randn(64, 64)]).w8a8_report
    assert report.left == {"0.q": "other code reads its weight"} and not model[0].is_merged
    assert [each.training for each in model.modules()] == [True] * 5 + [False]
    torch.testing.assert_close(model[0].q.weight, weight)


def test_an_error_that_is_allowed_but_large_is_not_kept_quiet():
    with pytest.warns(UserWarning, match=r"Converted 1 of 3 .* error is \d\d\."):
        converted(Parent(lambda m, x: (100 * m.q(x)).sin()), max_error=1)


def test_a_model_that_draws_numbers_and_writes_to_its_input_is_checked_fairly():
    model, x = Parent(lambda m, x: m.q(x.mul_(3)) + torch.randn(64, 64)), torch.ones(64, 64)
    with torch.inference_mode():
        report = smooth_and_quantize(model, iter([x])).w8a8_report
    assert 0 < report.error < 0.02 and (x == 1).all()


@pytest.fixture
def op_calls(monkeypatch):
    """The number of layers in each call of the op."""
    calls, run = [], op.run_layers
    monkeypatch.setattr(op, "run_layers", lambda *a: calls.append(len(a) // 3) or run(*a))
    return calls


@torch.no_grad()
def test_layers_of_one_input_run_together_but_never_give_a_stale_result(op_calls):
    model, x = converted(Parent(side_by_side)), torch.randn(5, 64)
    alone = torch.cat([layer(x.clone()) for layer in (model.q, model.k, model.v)], -1)
    for each in (model, copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        op_calls.clear()
        assert torch.equal(each(x), alone) and op_calls == [3] and not op._ahead
    with torch.autocast("cpu"):
        assert model(x).dtype == torch.bfloat16 and op_calls == [3, 3]
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            y = x + 1
            model.q(y)
            assert torch.equal(model.k(y.copy_(x)), alone[:, 64:80])
    model.q(x)
    model.k.load_state_dict(converted(Parent(side_by_side)).k.state_dict())
    assert torch.equal(model.k(x), model.k(x.clone()))


@torch.no_grad()
def test_layers_that_are_loaded_with_factors_of_their_own_use_them():
    model, x = converted(Parent(side_by_side)), torch.randn(5, 64)
    other = W8A8Linear(torch.randn(16, 64), torch.randn(16), torch.rand(64) + 0.5)
    model.k.load_state_dict(other.state_dict())
    assert torch.equal(model(x)[:, 64:80], other(x))


def test_the_manuals_recipe_loads_a_file_that_holds_a_layer_now_left_alone():
    manual = (Path(__file__).parents[3] / "docs/kernels.md").read_text(encoding="utf-8")
    (recipe,) = re.findall(r"```py\n(for name in .*?)```", manual, re.DOTALL)

    def fresh():
        return nn.Sequential(nn.Embedding(50, 64), nn.Linear(64, 64), nn.Linear(64, 50))

    ids = torch.arange(50)
    saved = smooth_and_quantize(fresh(), [ids], quantize_head=True)
    model = smooth_and_quantize(fresh(), [ids], max_error=math.inf)
    assert type(model[2]) is nn.Linear
    exec(recipe, {"state": saved.state_dict(), "model": model, "W8A8Linear": W8A8Linear})
    assert torch.equal(model(ids), saved(ids))


def test_layers_with_a_write_between_them_do_not_run_together(op_calls):
    model = converted(Parent(lambda m, x: torch.cat([m.q(x), m.k(x.relu_()), m.v(x)], -1)))
    op_calls.clear()
    model(torch.randn(5, 64))
    assert op_calls == [1, 2]


@torch.no_grad()
@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_a_compiled_graph_holds_one_op_for_layers_of_one_input(mode):
    def keep(graph, inputs):
        nodes = [n for n in graph.graph.nodes if "w8a8" in str(n.target)]
        calls.extend(len(n.args) // 3 for n in nodes)
        # A list of one tensor would crash Inductor's C++ wrapper.
        assert isinstance(nodes[-1].meta["val"], torch.Tensor)
        return graph

    def with_a_write(m, x):
        return side_by_side(m, x), m.q(x), m.k(x.relu_())

    model, x, calls = converted(Parent(side_by_side)), torch.randn(5, 64), []
    compiled = torch.compile(with_a_write, fullgraph=True, backend=aot_autograd(fw_compiler=keep))
    with mode():
        found, wanted = (each(model, x.clone()) for each in (compiled, with_a_write))
    torch.testing.assert_close(found, wanted, rtol=0, atol=0)
    assert calls == [3, 3, 1]
