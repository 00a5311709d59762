"""The key changes with each thing that shapes a kernel's code, and with nothing else."""

import dataclasses
import importlib
import pickle
import shutil
import sys
import textwrap
from pathlib import Path

import pytest
import triton
import triton.language as tl

import triton_grf
from support.processes import PROJECT, output, python
from triton_grf._bundle.search import MissError
from triton_grf._compat.offline.target import target_of
from triton_grf._compat.triton.prebuilt import ir_text
from triton_grf._compat.triton.prebuilt.lookup import Lookup
from triton_grf._core.products import require_product

HAS_LTS = hasattr(triton.backends.backends["intel"].compiler, "is_lts")
HELPERS = """
    import triton
    import triton.language as tl

    OFFSET = tl.constexpr(3)
    STEP = tl.constexpr(5)

    @triton.jit
    def inner(x):
        return x * STEP

    @triton.jit
    def outer(x, bias=7):
        return inner(x) + bias

    @triton.jit
    def other(x):
        return x - 1

    outer.EXTRA = tl.constexpr(17)
"""
KERNEL = """
    import enum
    import triton
    import triton.language as tl
    import helpers_of_key as helpers

    class Mode(enum.IntEnum):
        FAST = 11

    SCALE, ZERO = tl.constexpr(2), tl.constexpr(0.0)
    MODE = tl.constexpr(Mode.FAST.value)
    KIND = tl.float32
    function = tl.exp
    shadowed = tl.constexpr(13)
    UNUSED = tl.constexpr(1)
    value = object()

    @triton.jit(repr=lambda constants: "first_name")
    def kernel(x, n, BLOCK: tl.constexpr, THEN: tl.constexpr):
        at = tl.arange(0, BLOCK)
        value = function(tl.load(x + at).to(KIND).to(tl.float32)) * SCALE + helpers.OFFSET
        if BLOCK > 1024:
            shadowed = 1
        tl.store(x + at, value * ZERO + MODE + shadowed + THEN(helpers.outer(n)))
        tl.store(x, helpers.outer.EXTRA)
"""


@pytest.fixture
def source(tmp_path, monkeypatch):
    """Makes the kernel's source, from files that have had `edit` made in them."""

    def make(*edit, signature=(), constants=(), attrs=None, folder="one"):
        texts = {"helpers_of_key": HELPERS, "kernel_of_key": KERNEL}
        assert not edit or "".join(texts.values()).count(edit[0]) == 1
        (home := tmp_path / f"{folder}-{len(list(tmp_path.iterdir()))}").mkdir()
        for name, text in texts.items():
            (home / f"{name}.py").write_text(textwrap.dedent(text.replace(*edit or ("", ""))))
            monkeypatch.delitem(sys.modules, name, raising=False)
        monkeypatch.syspath_prepend(home)
        module = importlib.import_module("kernel_of_key")
        given = {"BLOCK": 64, "THEN": "inner", **dict(constants)}
        given["THEN"] = getattr(module.helpers, given["THEN"])
        types = {"x": "*fp32", "n": "i32", "BLOCK": "constexpr", "THEN": "constexpr"}
        return triton.compiler.ASTSource(module.kernel, types | dict(signature), given, attrs)

    return make


def look_up(source, options=(), device="B580", **properties):
    target = target_of(require_product(device), **properties)
    return Lookup(source, target, dict(options))


def key(*arguments, **named):
    lookup = look_up(*arguments, **named)
    assert lookup.address("python") is not None
    return lookup.target, lookup.address("python")


def ir_of(source):
    return ir_text.digest(str(look_up(source).module_after("source")))


@pytest.mark.parametrize(
    "edit",
    [
        ("* SCALE", "/ SCALE"),
        ("x * STEP", "x + STEP"),
        ("constexpr(5)", "constexpr(6)"),
        ("constexpr(2)", "constexpr(2.5)"),
        ("constexpr(3)", "constexpr(4)"),
        ("constexpr(0.0)", "constexpr(1e-30)"),
        ("constexpr(13)", "constexpr(14)"),
        ("FAST = 11", "FAST = 12"),
        ("constexpr(17)", "constexpr(18)"),
        ("bias=7", "bias=8"),
        ("KIND = tl.float32", "KIND = tl.float16"),
        ("function = tl.exp", "function = tl.log"),
        ("first_name", "second_name"),
        ("jit\n    def inner", "jit(noinline=True)\n    def inner"),
        ("    import enum\n", "    import enum\n\n"),
    ],
    ids=lambda edit: edit[1].strip(),
)
def test_each_edit_that_changes_the_ir_changes_the_key(edit, source):
    before = source()
    earlier = key(before), ir_of(before)
    after = source(*edit)
    assert ir_of(after) != earlier[1]
    assert key(after) != earlier[0]


@pytest.mark.parametrize(
    "change",
    [
        {"signature": {"x": "*fp16"}},
        {"signature": {"n": "i64"}},
        {"constants": {"BLOCK": 128}},
        {"constants": {"THEN": "other"}},
        {"attrs": {(0,): [["tt.divisibility", 16]]}},
    ],
    ids=str,
)
def test_the_specialisation_is_in_the_key(change, source):
    assert ir_of(source(**change)) != ir_of(source())
    assert key(source(**change)) != key(source())


@pytest.mark.parametrize(
    "edit",
    [(), ("UNUSED = tl.constexpr(1)", "UNUSED = 2"), ("x - 1", "x - 2"), ("object()", "[sum]")],
    ids=str,
)
def test_neither_its_folder_nor_what_it_does_not_use_is_in_the_key(edit, source):
    before = source()
    earlier = key(before), ir_of(before)
    after = source(*edit, folder="another")
    assert (key(after), ir_of(after)) == earlier


def test_a_global_that_changes_later_changes_the_key(source):
    before = key(same := source())
    sys.modules["helpers_of_key"].OFFSET = tl.constexpr(9)
    assert key(same) != before


def test_a_kernel_that_names_itself_is_keyed_by_its_attributes(source):
    same = source("helpers.outer.EXTRA", "kernel.OWN")
    same.fn.OWN = tl.constexpr(1)
    before = key(same)
    same.fn.OWN = tl.constexpr(2)
    assert key(same) != before


def test_values_that_compare_equal_have_different_keys(source):
    values = (1, True, 1.0, "1", (1,), [1], 0.0, -0.0, None, tl.float16, "fp16")
    keys = [key(source(constants={"BLOCK": value}))[1] for value in values]
    assert len(set(keys)) == len(values)


@pytest.mark.parametrize(
    "edit",
    [
        ("function = tl.exp", "function = lambda x: x"),
        ("function = tl.exp", "import os; function = os"),
        ("function = tl.exp", "import random; function = random.random"),
        ("constexpr(2)", "constexpr(object())"),
        ("constexpr(2)", "constexpr({1, 2})"),
        ("constexpr(2)", "constexpr(enum.Enum('Odd', 'A', type=type('M', (), {'size': 1})).A)"),
    ],
    ids=lambda edit: edit[1],
)
def test_what_python_alone_cannot_tell_has_no_such_key(edit, source):
    assert look_up(source(*edit)).address("python") is None


def test_enums_and_named_tuples_are_told_by_their_values(source):
    shapes = ("Mode.FAST", "Mode", "enum.IntEnum('Mode', {'FAST': 12}).FAST")
    shapes += tuple(f"enum.IntFlag('Bits', ['ONE'])({bits})" for bits in (2, 4))
    shapes += tuple(f"__import__('collections').namedtuple('T', '{f}')(1)" for f in "ab")
    keys = {key(source("constexpr(2)", f"constexpr({shape})"))[1] for shape in shapes}
    assert len(keys) == len(shapes)


@pytest.mark.skipif(not hasattr(triton, "constexpr_function"), reason="this Triton has none")
def test_a_constexpr_function_is_keyed_by_what_it_reads(source):
    def with_function(body, factor=2):
        function = f"FACTOR = {factor}\n    @triton.constexpr_function\n    def function(x): {body}"
        return look_up(source("function = tl.exp", function)).address("python")

    keys = {with_function("return max(x, FACTOR)", factor) for factor in (2, 3)}
    assert len(keys - {None}) == 2
    for body in ("import os", "return open(x)", "return tl.target_info.current_target()"):
        assert with_function(body) is None
    wrapped = (
        "import functools\n    def inner(x): return x\n    function = triton.constexpr_function("
    )
    wrapped += "functools.wraps(inner)(lambda x: 2 * x))"
    assert look_up(source("function = tl.exp", wrapped)).address("python") is None


def test_the_name_of_inductors_module_which_differs_by_card_is_not_in_the_key():
    def call(letter, module="torch._inductor.runtime.compile_tasks"):
        return f'tt.call @"{module}.c{letter * 51}._triton_helper_fn_add0__fp32"()'

    assert ir_text.digest(call("a")) == ir_text.digest(call("b"))
    assert ir_text.digest(call("a", "own")) != ir_text.digest(call("b", "own"))


def test_tritons_compile_can_still_be_pickled():
    for function in (triton.compile, triton.compiler.compile):
        assert pickle.loads(pickle.dumps(function)) is function


@pytest.mark.parametrize(
    "options",
    [
        {"num_warps": 8},
        {"num_stages": 3},
        {"debug": True},
        {"enable_fp_fusion": False},
        {"large_grf": "always"},
        {"grf_mode": "auto"},
        {"skip_passes": "coalesce"},
    ],
    ids=str,
)
def test_each_option_is_in_the_key(options, source):
    assert key(source(), options) != key(source())


def test_a_library_of_device_functions_is_keyed_by_its_contents(source, tmp_path, monkeypatch):
    before = key(same := source())
    copy = Path(shutil.copy(dict(look_up(same).options.extern_libs)["libdevice"], tmp_path))
    monkeypatch.setenv("TRITON_LIBDEVICE_PATH", str(copy))
    assert key(same) == before
    copy.write_bytes(copy.read_bytes() + b"\0")
    assert key(same) != before


@pytest.mark.parametrize(
    "setting",
    [
        "TRITON_INTEL_LARGE_GRF=fit",
        "TRITON_INTEL_LARGE_GRF=spill:512",
        "TRITON_INTEL_LARGE_GRF=first_*=always",
        "TRITON_INTEL_GRF_SKIP_PASSES=first_*=coalesce",
        "TRITON_INTEL_GRF_PREDICT=0",
        "TRITON_INTEL_GRF_FP64_EMULATION=1",
        "TRITON_F32_DEFAULT=ieee",
        "TRITON_DISABLE_LINE_INFO=1",
        "TRITON_INTEL_FAST_MATH=1",
        "TRITON_INTEL_DISABLE_IGC_OPT=1",
        "TRITON_USE_SPIRV_BACKEND=1",
        "DISABLE_LLVM_OPT=disable-lsr",
        "IGC_VISAOptions=-nolocalra",
        "NEOReadDebugKeys=1 InjectApiBuildOptions=-cl-opt-disable",
    ],
)
def test_each_variable_that_shapes_the_code_is_in_the_key(setting, source, monkeypatch):
    before = key(same := source())
    for assignment in setting.split():
        monkeypatch.setenv(*assignment.split("=", 1))
    assert key(same) != before
    assert before[0].differences(key(same)[0])


@pytest.mark.parametrize(
    "setting",
    [
        "TRITON_INTEL_LARGE_GRF=other_*=always,SPILL",
        "TRITON_INTEL_GRF_SKIP_PASSES=other_*=coalesce",
        "TRITON_INTEL_GRF_AUTOTUNE=prune",
        "TRITON_INTEL_GRF_TIMEOUT=5",
        "TRITON_CACHE_DIR=elsewhere",
        "TRITON_PRINT_AUTOTUNING=1",
        "TRITON_XPU_GEN_NATIVE_CODE=1",
        "NEOReadDebugKeys=1 ImageVersion=20260101",
    ],
)
def test_other_variables_are_not(setting, source, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    before = key(same := source())
    for assignment in setting.split():
        monkeypatch.setenv(*assignment.split("=", 1))
    assert key(same) == before


@pytest.mark.skipif(not hasattr(triton, "knobs"), reason="this Triton has no knobs")
def test_a_knob_that_no_variable_shows_is_in_the_key(source, monkeypatch):
    before = key(same := source())
    monkeypatch.setitem(vars(triton.knobs.language), "fp32_default", "ieee")
    assert key(same) != before


@pytest.mark.parametrize(
    "setting",
    [
        "TRITON_INTEL_LARGE_GRF=stock",
        "TRITON_KERNEL_OVERRIDE=1",
        "TRITON_KERNEL_DUMP=1",
        "IGC_ShaderDumpEnable=1",
        "LLVM_PASS_PLUGIN_PATH=plugin.so",
    ],
)
def test_with_some_variables_nothing_is_served(setting, source, monkeypatch):
    monkeypatch.setenv(*setting.split("="))
    with pytest.raises(MissError):
        look_up(source())


def test_nothing_is_served_to_a_program_that_has_replaced_a_stage(source, monkeypatch):
    backend = triton.backends.backends["intel"].compiler
    monkeypatch.setattr(backend, "make_llir", lambda *arguments: None)
    with pytest.raises(MissError):
        look_up(source())


def test_the_ip_version_and_the_features_are_in_the_key_and_the_card_is_not(source):
    before = key(same := source())
    assert key(same, device="B50") == key(same, device="bmg") == before
    assert key(same, name="Another", gpu_eu_count=1, device_id=1, platform_name="Other") == before
    # SYCL 2026 gives the same card another revision.
    assert key(same, architecture=0x500400400) == before
    unplaced = {"architecture": 0x9900000000000000}
    assert (
        key(same, **unplaced, version="20.1.0") == key(same, **unplaced, device_id=0xE20C) == before
    )
    with pytest.raises(MissError, match="its IP version is not known"):
        key(same, **unplaced, device_id=0xE2FF)
    for device in ("B70", "bmg-g31", "lnl", "pvc", "A770", "A380"):
        assert key(same, device=device)[0].gpu != before[0].gpu
    block_io = dict.fromkeys(("has_2d_block_io", "has_subgroup_2d_block_io"), False)
    bfloat = dict.fromkeys(("has_bfloat16_conversion", "has_bfloat16_conversions"), False)
    dpas, widths = {"has_subgroup_matrix_multiply_accumulate": False}, {"sub_group_sizes": [8, 32]}
    for features in (block_io, bfloat, dpas, widths):
        assert key(same, **features) != before
    assert key(same, driver_version="1.14.37020+3") == before
    assert (key(same, driver_version="1.6.33578+38") != before) == HAS_LTS


def test_no_property_that_is_left_out_changes_the_code(source, cold_cache):
    def spirv(target):
        kernel = triton.compile(same, target=target, options={"large_grf": "never"})
        return kernel.asm["spv"]

    target = look_up(same := source()).backend.target
    left_out = look_up(same).backend.properties.keys() - key(same)[0].features.keys()
    others = {name: 96 for name in left_out if not name.startswith("__")}
    assert len(others) > 5
    assert spirv(dataclasses.replace(target, arch=target.arch | others)) == spirv(target)


def linked_copy(folder, to):
    shutil.copytree(
        folder, to, copy_function=lambda file, link: Path(link).symlink_to(Path(file).resolve())
    )


@pytest.mark.parametrize(
    ("package", "edited"),
    [
        ("triton", None),
        ("triton", "language/standard.py"),
        ("triton", "runtime/jit.py"),
        ("triton_grf", None),
        ("triton_grf", "_core/decide.py"),
    ],
)
def test_the_builds_of_triton_and_the_plugin_are_in_the_key_and_their_paths_are_not(
    package, edited, source, tmp_path
):
    folder = Path({"triton": triton, "triton_grf": triton_grf}[package].__file__).parent
    linked_copy(folder, copy := tmp_path / "site" / package)
    if edited:
        (copy / edited).unlink()
        (copy / edited).write_text((folder / edited).read_text() + "# changed\n")
    printed = python(
        f"""
        import {package}
        from triton_grf._compat.triton.prebuilt import target_key
        assert {package}.__file__.startswith({str(copy)!r})
        print(target_key.{"triton" if package == "triton" else "plugin"}_build())
        """,
        PYTHONPATH=copy.parent,
        cwd=PROJECT,
    )
    target = key(source())[0]
    assert (output(printed).strip() in (target.triton, target.plugin)) == (edited is None)
