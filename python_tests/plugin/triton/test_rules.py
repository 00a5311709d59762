"""Each rule of the policy, through Triton and Intel's real compiler."""

import pytest
import triton
import triton.language as tl
from triton.runtime.errors import OutOfResources

import triton_grf
from support.faults import OVERFLOW, builds_made, wrapped_ocloc
from support.processes import log_records
from support.releases import shape_under_test
from support.samples import CLEAN, SPILLS_WHEN_LARGE, SPILLS_WHEN_SMALL, compile_row, decide_row
from triton_grf._compat.offline.target import target_for
from triton_grf._compat.triton import release
from triton_grf._core.devices import DEVICES, require_device
from triton_grf._native import identity
from triton_grf._native.zebin import read_kernel_info

WIDE_GROUP = {"block": 2048, "num_warps": 64, shape_under_test().simd_option: 16}


@pytest.fixture(autouse=True)
def unpredicted(monkeypatch, cold_cache):
    monkeypatch.setenv("TRITON_INTEL_GRF_PREDICT", "0")


@pytest.fixture
def use_ocloc(monkeypatch, tmp_path):
    def use(**faults):
        monkeypatch.delenv("TRITON_INTEL_GRF_OCLOC", raising=False)
        monkeypatch.setenv("TRITON_INTEL_GRF_OCLOC", str(wrapped_ocloc(tmp_path, **faults)))
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    return use


def grfs(decision):
    return [build["grf"] for build in decision["builds"]]


@pytest.mark.parametrize("device", DEVICES, ids=lambda device: device.name)
def test_a_clean_kernel_costs_one_build(device):
    decision = decide_row(device.name, **CLEAN)
    assert (len(decision["builds"]), decision["spill_bytes"]) == (1, 0)
    assert decision["grf"] <= 128


@pytest.mark.parametrize("device", ["bmg", "pvc"])
def test_the_rebuild_is_the_binary_returned(device):
    kernel = compile_row(device, **SPILLS_WHEN_SMALL)
    decision, facts = triton_grf.decision(kernel), read_kernel_info(kernel.kernel)
    assert grfs(decision) == [128, 256]
    assert decision["builds"][0]["spill_bytes"] > 0
    assert (facts.grf, facts.spill_bytes) == (decision["grf"], decision["spill_bytes"]) == (256, 0)
    assert kernel.metadata.build_flags == "-cl-intel-256-GRF-per-thread"


def test_registers_are_read_from_the_binary_and_a_tie_keeps_the_first(use_ocloc):
    ignore_flag = 'for word; do shift; set -- "$@" "${word%-cl-intel-256*}"; done'
    use_ocloc(large=ignore_flag)
    assert decide_row(**SPILLS_WHEN_SMALL, large_grf=True)["grf"] == 128
    kernel = compile_row(**SPILLS_WHEN_SMALL)
    assert grfs(triton_grf.decision(kernel)) == [128, 128]
    assert kernel.metadata.build_flags == ""


def test_a_failed_rebuild_leaves_the_first_build(use_ocloc):
    use_ocloc(large="echo no luck; exit 245")
    kernel = compile_row(**SPILLS_WHEN_SMALL)
    decision = triton_grf.decision(kernel)
    assert read_kernel_info(kernel.kernel).spill_bytes == decision["spill_bytes"] > 0
    assert "no luck" in decision["builds"][1]["error"]


@pytest.mark.parametrize(
    ("lost", "fault", "shape", "grfs_kept"),
    [
        ("small", "kill -SEGV $$", CLEAN, [256, 128]),
        ("large", "kill -SEGV $$", SPILLS_WHEN_SMALL, [128, 256]),
        # As when IGC has caught an abort.
        ("large", "exit 245", SPILLS_WHEN_SMALL, [128, 256]),
    ],
)
def test_a_crash_warns_and_its_result_is_not_reused(
    use_ocloc, tmp_path, lost, fault, shape, grfs_kept
):
    use_ocloc(**{lost: f"mkdir {tmp_path}/once && {fault}"})
    with pytest.warns(RuntimeWarning, match=r"(?s)hold_row.*(SIGSEGV|status 245).*To reproduce"):
        degraded = decide_row(**shape)
    assert [degraded["grf"], decide_row(**shape)["grf"]] == grfs_kept


@triton.jit
def off(x):
    tl.store(x, 0)


def test_a_kernel_may_have_a_name_that_yaml_knows():
    source = triton.compiler.ASTSource(off, {"x": "*i32"})
    assert (
        read_kernel_info(triton.compile(source, target_for(require_device("bmg"))).kernel).name
        == "off"
    )


def test_a_threshold_is_honoured(monkeypatch):
    spill = decide_row(**SPILLS_WHEN_SMALL, large_grf=False)["spill_bytes"]
    assert grfs(decide_row(**SPILLS_WHEN_SMALL, large_grf=f"spill:{spill - 1}")) == [128, 256]
    monkeypatch.delenv("TRITON_INTEL_GRF_PREDICT")
    assert decide_row(**SPILLS_WHEN_SMALL, large_grf=f"spill:{spill}")["grf"] == 128


def test_a_sure_spill_is_built_once_and_says_so(monkeypatch):
    measured = decide_row(**SPILLS_WHEN_LARGE)
    monkeypatch.delenv("TRITON_INTEL_GRF_PREDICT")
    predicted = decide_row(**SPILLS_WHEN_LARGE)
    assert (grfs(measured), measured["predicted"]) == ([128, 256], False)
    assert (grfs(predicted), predicted["predicted"]) == ([256], True)
    assert predicted["spill_bytes"] == measured["spill_bytes"] > 0


@pytest.mark.parametrize("policy", ["always", "auto"])
def test_a_blanket_policy_leaves_a_wide_work_group_small(monkeypatch, policy):
    monkeypatch.setenv("TRITON_INTEL_LARGE_GRF", policy)
    decision = decide_row(**WIDE_GROUP)
    assert (decision["grf"], decision["simd"]) == (128, 16)
    assert "32 warps at SIMD16" in decision["reason"]
    assert decide_row(**{**WIDE_GROUP, "num_warps": 32}, large_grf=True)["grf"] == 256


@pytest.mark.parametrize(
    "option", [{"large_grf": True}, {"grf_mode": "large"}, {"grf_mode": "256"}]
)
def test_an_explicit_option_refuses_a_wide_work_group(option):
    with pytest.raises(OutOfResources, match="num_warps=32") as caught:
        compile_row(**WIDE_GROUP, **option)
    assert (caught.value.required, caught.value.limit) == (64, 32)


def test_512_is_for_cri_alone():
    assert decide_row("cri", **CLEAN, grf_mode="512")["grf"] == 512
    with pytest.raises(OutOfResources, match="ask for 256"):
        compile_row("bmg", **CLEAN, grf_mode="512")


def test_an_overflow_triggers_the_rebuild(use_ocloc):
    use_ocloc(small=OVERFLOW.format(300000))
    decision = decide_row(**CLEAN)
    assert decision["grf"] == 256
    assert decision["builds"][0]["spill_bytes"] is None


def test_a_binary_with_no_kernel_triggers_the_rebuild(use_ocloc):
    use_ocloc(small="cp /bin/true zebin.bin; exit 0")
    decision = decide_row(**CLEAN)
    assert decision["grf"] == 256
    assert "no kernel" in decision["builds"][0]["error"]


def test_overflow_in_every_mode_gives_the_sizes_and_advice(use_ocloc):
    use_ocloc(small=OVERFLOW.format(400000), large=OVERFLOW.format(300000))
    with pytest.raises(OutOfResources, match=r"400,000 B.*300,000 B.*more warps") as caught:
        compile_row(**CLEAN)
    assert (caught.value.required, caught.value.limit) == (300000, 262144)


def test_an_overflow_is_found_once(use_ocloc, tmp_path, monkeypatch):
    use_ocloc(small=OVERFLOW.format(400000), large=OVERFLOW.format(300000))
    monkeypatch.setenv("TRITON_INTEL_GRF_LOG", str(tmp_path / "log"))

    def refusal():
        with pytest.raises(OutOfResources) as caught:
            compile_row(**CLEAN)
        return str(caught.value)

    assert refusal() == refusal()
    assert builds_made(tmp_path) == ["small", "large"]
    first, second = log_records(tmp_path / "log")
    assert second == {**first, "cached": True} and not first["cached"]
    (record,) = tmp_path.rglob("refusal.grf")
    record.write_text(record.read_text()[:50])
    refusal()
    monkeypatch.setenv("TRITON_ALWAYS_COMPILE", "1")
    refusal()
    assert builds_made(tmp_path) == ["small", "large"] * 3


def test_an_overflow_beside_a_crash_is_tried_again(use_ocloc, tmp_path):
    use_ocloc(small=OVERFLOW.format(400000), large=f"mkdir {tmp_path}/once && kill -SEGV $$")
    with pytest.raises(OutOfResources):
        compile_row(**CLEAN)
    assert decide_row(**CLEAN)["grf"] == 256


def test_a_mode_that_the_compiler_chose_is_not_built_again():
    assert grfs(decide_row("ptl", **SPILLS_WHEN_LARGE)) == [256]
    assert grfs(decide_row("cri", **SPILLS_WHEN_LARGE)) == [256, 512]


def test_other_build_flags_survive(monkeypatch):
    backend, flag = release.intel_backend(), "-cl-fp32-correctly-rounded-divide-sqrt"
    make_spv = backend.make_spv

    def with_flag(source, metadata, options):
        spirv = make_spv(source, metadata, options)
        metadata["build_flags"] += f" {flag}"
        return spirv

    monkeypatch.setattr(backend, "make_spv", staticmethod(with_flag))
    kernel = compile_row(**SPILLS_WHEN_SMALL)
    assert kernel.metadata.build_flags == f"{flag} -cl-intel-256-GRF-per-thread"
    assert kernel.metadata.build_flags.encode() in kernel.kernel


def test_globs_choose_by_name_and_an_option_beats_them(monkeypatch):
    monkeypatch.setenv("TRITON_INTEL_LARGE_GRF", "other=never,hold_*=always,never")
    assert decide_row(**CLEAN)["grf"] == 256
    assert decide_row(**CLEAN, grf_mode="128")["grf"] == 128


def test_a_warm_cache_builds_nothing_and_still_reports(use_ocloc, tmp_path, monkeypatch, capsys):
    use_ocloc()
    monkeypatch.setenv("TRITON_INTEL_GRF_LOG", "stderr")
    cold, warm = decide_row(**SPILLS_WHEN_SMALL), decide_row(**SPILLS_WHEN_SMALL)
    assert builds_made(tmp_path) == ["small", "large"]
    assert (cold["cached"], warm) == (False, {**cold, "cached": True})
    assert capsys.readouterr().err.count('"name": "hold_row"') == 2


def test_policy_plugin_and_igc_versions_enter_the_cache_key(monkeypatch, use_ocloc, tmp_path):
    hashes = [compile_row(**CLEAN).hash]
    monkeypatch.setenv("TRITON_INTEL_LARGE_GRF", " SPILL:0 ")
    assert compile_row(**CLEAN).hash == hashes[0]
    monkeypatch.setenv("TRITON_INTEL_LARGE_GRF", "always")
    hashes.append(compile_row(**CLEAN).hash)
    monkeypatch.setattr(identity, "__version__", "99")
    hashes.append(compile_row(**CLEAN).hash)
    use_ocloc(query='[ "$2" = IGC_REVISION ] && echo another > IGC_REVISION && exit 0')
    hashes.append(compile_row(**CLEAN).hash)
    assert len(set(hashes)) == 4


def test_stock_leaves_the_cache_key_of_a_real_gpu_alone(monkeypatch):
    target = target_for(require_device("bmg"))
    del target.arch["triton_grf_offline"]
    backend = triton.compiler.make_backend(target)
    assert "triton-grf" in backend.hash()
    monkeypatch.setenv("TRITON_INTEL_LARGE_GRF", "stock")
    assert backend.hash() == f"SPIR-V 1.5-{backend.properties}"
