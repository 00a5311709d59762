"""Serving a bundle of `support.bundled`, through Triton's driver.c on the real driver."""

import dataclasses
import io
import os
import runpy
import shutil
from pathlib import Path
from types import SimpleNamespace

import msgspec
import pytest
import triton
from elftools.elf.elffile import ELFFile

import triton_grf
from support import bundled
from support.bundles import PROGRAM, entries
from support.load_path import LARGE_FLAG, without_ocloc
from triton_grf._bundle import folders
from triton_grf._bundle.records import Code
from triton_grf._bundle.store import Bundle
from triton_grf._compat.inductor import static_launcher
from triton_grf._compat.triton import release
from triton_grf._compat.triton.load.sycl_module import native_binary
from triton_grf._core import events
from triton_grf._core.devices import require_device
from triton_grf._native import builder, cores, locate, ocloc, spirv, zebin

BUNDLE, VARIABLE = Path(os.environ["BUNDLE"]), "TRITON_INTEL_GRF_PREBUILT"
ONLY, NATIVE = "TRITON_INTEL_GRF_PREBUILT_ONLY", "TRITON_XPU_GEN_NATIVE_CODE"
# A rolling driver still, so Triton writes the same SPIR-V for it.
OLDER_DRIVER = "1.13.35563+7"
on_both_paths = pytest.mark.parametrize("is_native", [False, True], ids=["load", "native"])


class Work:
    """Counts what a launch has had compiled: by Triton, by ocloc and by the driver."""

    def __init__(self, monkeypatch):
        self.lowered, self.ocloc_modes, self.driver_flags, self.records = 0, [], [], []
        backend, utils = release.intel_backend(), triton.runtime.driver.active.utils
        add_stages, build = backend.add_stages, builder.build
        loader = utils.load_binary if hasattr(utils.load_binary, "_load_binary") else utils
        name = "load_binary" if loader is utils else "_load_binary"
        load = getattr(loader, name)

        def counting_stages(backend, stages, *rest):
            add_stages(backend, stages, *rest)
            lower = stages["llir"]

            def count(*arguments):
                self.lowered += 1
                return lower(*arguments)

            stages["llir"] = count

        def counting_build(*arguments, mode, **rest):
            self.ocloc_modes.append(mode)
            return build(*arguments, mode=mode, **rest)

        def counting_load(name, code, shared, flags, *rest):
            if code.startswith(spirv.MAGIC):
                self.driver_flags.append(flags.strip())
            return load(name, code, shared, flags, *rest)

        monkeypatch.setattr(backend, "add_stages", counting_stages)
        monkeypatch.setattr(builder, "build", counting_build)
        monkeypatch.setattr(loader, name, counting_load)
        monkeypatch.setattr(events.decision_made, "listeners", [self.records.append])

    @property
    def compiles(self):
        return self.lowered, self.ocloc_modes, self.driver_flags


@pytest.fixture
def work(monkeypatch, tmp_path):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv(VARIABLE, str(BUNDLE))
    # So that the plugin has wrapped the loader before `Work` does.
    bundled.clean()
    shutil.rmtree(tmp_path / "cache")
    return Work(monkeypatch)


@pytest.fixture
def copy(tmp_path, monkeypatch, work):
    monkeypatch.setenv(VARIABLE, str(tmp_path / "copy"))
    return Path(shutil.copytree(BUNDLE, tmp_path / "copy"))


@pytest.fixture
def older_driver(monkeypatch, work):
    monkeypatch.setitem(triton.runtime.driver.active.capabilities, "driver_version", OLDER_DRIVER)
    # As if it were the driver's own: the plugin would not give this driver a fetched one's builds.
    monkeypatch.setenv("TRITON_INTEL_GRF_OCLOC", ocloc.as_typed(locate.require_ocloc().command))


def spilling_entry(bundle):
    return next(pair for pair in entries(bundle).items() if pair[1].decision.grf == 256)


def rewrite(bundle, entry, **changes):
    opened = Bundle(bundle)
    opened.add(opened.sections()[0][0], msgspec.structs.replace(entry, **changes))


def of_a_later_format(binary, module):
    assert binary.count(b"'1.") == 1
    return binary.replace(b"'1.", b"'9.")


def for_another_gpu(binary, module):
    """The driver reports no error for this, and builds the SPIR-V in it."""
    return builder.build(module, require_device("pvc"), mode=256)[1]


def code_of(binary):
    """The instructions, and all that the driver is told about them."""
    sections = ELFFile(io.BytesIO(binary)).iter_sections()
    code = {s.name: s.data() for s in sections if s.name.startswith((".text", ".ze_info", ".data"))}
    assert len(code) >= 2
    return code


def links_of(binary):
    """What the driver writes into the code and the data when it loads them."""
    elf = ELFFile(io.BytesIO(binary))
    symbols = [
        (each.name, *(each[key] for key in ("st_info", "st_shndx", "st_value", "st_size")))
        for each in elf.get_section_by_name(".symtab").iter_symbols()
    ]
    return [
        (section.name, each["r_offset"], each["r_info_type"], symbols[each["r_info_sym"]])
        for section in elf.iter_sections()
        if section.name.startswith(".rel") and ".debug" not in section.name
        for each in section.iter_relocations()
    ]


@on_both_paths
def test_nothing_is_compiled_and_no_ocloc_is_needed(is_native, work, monkeypatch, tmp_path):
    for name, value in without_ocloc(tmp_path).items():
        monkeypatch.setenv(name, value)
    kernel = bundled.spilling(generate_native_code=is_native)
    decision = triton_grf.decision(kernel)
    assert (decision["prebuilt"], decision["not_prebuilt"], decision["grf"]) == (True, None, 256)
    assert (kernel.n_regs, kernel.metadata.build_flags.strip()) == (256, LARGE_FLAG)
    assert triton.runtime.driver.active.spill_bytes(kernel.function) == decision["spill_bytes"]
    assert kernel.kernel.startswith(zebin.MAGIC if is_native else spirv.MAGIC)
    assert "tt.func" in kernel.asm["ttgir"] and work.records == [decision]
    assert work.compiles == (0, [], [])


@pytest.mark.parametrize("launch", ["clean", "spilling", "dot", "opaque"])
def test_a_hit_is_byte_for_byte_what_a_compile_gives(launch, work, monkeypatch):
    served = getattr(bundled, launch)(generate_native_code=True)
    assert triton_grf.decision(served)["prebuilt"]
    monkeypatch.delenv(VARIABLE)
    # A bundle's debug information names a file with no folder, and so does this compile's.
    monkeypatch.chdir(PROGRAM.parent)
    launch_again = runpy.run_path(PROGRAM.name)[launch]
    by_ocloc, by_driver = launch_again(generate_native_code=True), launch_again()
    assert work.lowered == 2 and not triton_grf.decision(by_ocloc)["prebuilt"]
    assert served.kernel == by_ocloc.kernel
    assert code_of(served.kernel) == code_of(native_binary(by_driver.module))
    assert zebin.embedded_spirv(served.kernel) == by_driver.kernel
    own = ("hash", "cache_dir", "large_grf_decision")
    metadata = [{**each.metadata._asdict(), **dict.fromkeys(own)} for each in (served, by_ocloc)]
    assert metadata[0] == metadata[1]
    assert served.asm.keys() == by_ocloc.asm.keys() and all(served.asm.values())


def test_a_binary_with_no_garbled_debug_information_loads_as_it_did(work, monkeypatch):
    served = bundled.tabled(generate_native_code=True)
    assert triton_grf.decision(served)["prebuilt"] and work.compiles == (0, [], [])
    monkeypatch.delenv(VARIABLE)
    monkeypatch.chdir(PROGRAM.parent)
    compiled = runpy.run_path(PROGRAM.name)["tabled"](generate_native_code=True)
    assert served.kernel != compiled.kernel and code_of(served.kernel) == code_of(compiled.kernel)
    assert links_of(served.kernel) == links_of(compiled.kernel) != []


def test_a_files_folder_changes_only_the_digest_that_igc_leaves_in_the_code(work, monkeypatch):
    served = code_of(bundled.dot(generate_native_code=True).kernel)
    monkeypatch.delenv(VARIABLE)
    compiled = code_of(bundled.dot(generate_native_code=True).kernel)
    pairs = (pair for name in served for pair in zip(served[name], compiled[name], strict=True))
    assert 0 < sum(one != other for one, other in pairs) <= 8


@pytest.mark.parametrize("setting", ["all", "prune", "first", "top:1", "off"])
def test_an_autotuner_compiles_nothing(setting, work, monkeypatch):
    monkeypatch.setenv("TRITON_INTEL_GRF_AUTOTUNE", setting)
    monkeypatch.setenv(ONLY, "1")
    # The second call needs whichever config has won the first.
    for times in ([1.0, 2.0], [2.0, 1.0]):

        def time(call, quantiles, times=times):
            call()
            return [times.pop(0)] * len(quantiles)

        monkeypatch.setattr(triton.runtime.driver.active, "get_benchmarker", lambda time=time: time)
        assert all(triton_grf.decision(kernel)["prebuilt"] for kernel in bundled.tuned())
    assert work.compiles == (0, [], [])


def test_beside_a_missing_config_the_others_are_not_compiled_ahead(copy, work, monkeypatch):
    monkeypatch.setattr(cores, "idle_cores", lambda: 2)
    monkeypatch.setattr(cores, "most_builds", lambda: 2)
    monkeypatch.setattr(
        triton.runtime.driver.active, "get_benchmarker", lambda: lambda f, quantiles: f() or [1] * 3
    )
    next(p for p, e in entries(copy).items() if "HEAD=4, TAIL=2" in e.config).unlink()
    bundled.tuned(generate_native_code=True)
    assert work.ocloc_modes == ["default"]
    assert [record["prebuilt"] for record in work.records] == [False, True, True]


@on_both_paths
def test_a_miss_is_compiled_and_says_why(is_native, work, monkeypatch):
    def decide():
        return triton_grf.decision(bundled.unlisted(generate_native_code=is_native))

    for _ in ("compiled", "from Triton's cache"):
        assert decide()["not_prebuilt"].startswith("no bundle has it with this source")
        assert work.records[-1]["not_prebuilt"] and not work.records[-1]["prebuilt"]
    assert work.lowered == 1
    monkeypatch.setenv("TRITON_INTEL_LARGE_GRF", "hold=never,spill")
    assert "the policy: spill there, never here" in decide()["not_prebuilt"]
    monkeypatch.delenv(VARIABLE)
    monkeypatch.delenv("TRITON_INTEL_LARGE_GRF")
    assert decide()["not_prebuilt"] is None


def test_a_kernel_that_is_keyed_by_its_ir_misses_when_that_changes(work):
    assert triton_grf.decision(bundled.opaque(32))["prebuilt"]
    assert work.compiles == (0, [], [])
    assert not triton_grf.decision(bundled.opaque(64))["prebuilt"]


def test_only_the_setting_makes_a_miss_an_error(work, monkeypatch):
    monkeypatch.setenv(ONLY, "1")
    with pytest.raises(triton_grf.BuildError, match=f"hold is not prebuilt, and {ONLY} forbids"):
        bundled.unlisted()
    assert work.compiles == (0, [], [])


def test_a_bundles_code_ends_with_the_bundle(work, monkeypatch):
    bundled.clean()
    monkeypatch.delenv(VARIABLE)
    assert not triton_grf.decision(bundled.clean())["prebuilt"] and work.lowered == 1


def test_a_library_registers_its_bundle_behind_the_users(work, monkeypatch, tmp_path):
    monkeypatch.setattr(folders, "registered", [])
    monkeypatch.setenv(VARIABLE, str(tmp_path / "absent"))
    triton_grf.use_prebuilt(BUNDLE)
    with pytest.warns(RuntimeWarning, match="absent is not a bundle"):
        assert triton_grf.decision(bundled.clean())["prebuilt"]


@pytest.mark.parametrize("damage", [lambda b: b[: len(b) // 2], lambda b: b[:-1] + b"?"])
def test_a_damaged_file_is_compiled(damage, copy, work):
    path, _ = spilling_entry(copy)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.warns(RuntimeWarning, match="its checksum is wrong"):
        decision = triton_grf.decision(bundled.spilling())
    assert (decision["prebuilt"], decision["grf"], work.lowered) == (False, 256, 1)
    assert f"{path.name} is damaged" in decision["not_prebuilt"]
    assert triton_grf.decision(bundled.clean())["prebuilt"]


def test_a_damaged_copy_in_tritons_cache_is_replaced(work):
    for path in Path(bundled.clean(generate_native_code=True).metadata.cache_dir).glob("hold.*"):
        path.write_bytes(path.read_bytes()[:-9] if path.suffix != ".json" else path.read_bytes())
    assert triton_grf.decision(bundled.clean(generate_native_code=True))["prebuilt"]
    assert work.compiles == (0, [], [])


def test_it_needs_no_writable_cache(work, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(PROGRAM / "not a folder"))
    assert triton_grf.decision(bundled.spilling())["prebuilt"]


@on_both_paths
@pytest.mark.parametrize("spoil", [of_a_later_format, for_another_gpu])
@pytest.mark.filterwarnings("ignore:.*the driver refuses")
def test_a_binary_that_the_driver_refuses_is_built_again(spoil, is_native, copy, work, monkeypatch):
    _, entry = spilling_entry(copy)
    binary, module = entry.code.binary_and_spirv()
    rewrite(copy, entry, code=Code.of(spoil(binary, module), module))
    work.ocloc_modes.clear()
    if is_native:
        monkeypatch.setenv(NATIVE, "1")
    kernel = bundled.spilling()
    decision = triton_grf.decision(kernel)
    assert (decision["prebuilt"], decision["grf"], kernel.n_regs) == (False, 256, 256)
    assert decision["not_prebuilt"].startswith("the driver refused its binary")
    assert work.compiles == (0, [], [LARGE_FLAG])
    monkeypatch.setenv(ONLY, "1")
    with pytest.raises(triton_grf.BuildError, match="the driver refused its binary"):
        bundled.spilling()


@on_both_paths
def test_an_older_driver_gets_the_spirv_and_the_decision(
    is_native, older_driver, work, monkeypatch
):
    decision = triton_grf.decision(bundled.spilling(generate_native_code=is_native))
    assert (decision["prebuilt"], decision["grf"]) == (False, 256)
    assert f"the driver ({OLDER_DRIVER}) is older" in decision["not_prebuilt"]
    assert work.compiles == ((0, [256], []) if is_native else (0, [], [LARGE_FLAG]))
    bundled.spilling(generate_native_code=is_native)
    assert work.ocloc_modes == [256] * is_native
    monkeypatch.setenv(ONLY, "1")
    with pytest.raises(triton_grf.BuildError, match="is older than"):
        bundled.spilling(generate_native_code=is_native)


def test_an_older_driver_builds_an_autotuners_configs_ahead(older_driver, work, monkeypatch):
    monkeypatch.setattr(cores, "idle_cores", lambda: 2)
    monkeypatch.setattr(cores, "most_builds", lambda: 2)
    monkeypatch.setattr(
        triton.runtime.driver.active, "get_benchmarker", lambda: lambda f, quantiles: f() or [1] * 3
    )
    bundled.tuned()
    # Only the second call's kernel is built by the launch itself.
    assert (len(work.records), work.lowered, len(work.driver_flags)) == (3, 0, 1)


def test_an_overflow_is_repeated_only_where_it_must_hold(copy, work, monkeypatch):
    _, entry = spilling_entry(copy)
    decision = dataclasses.replace(entry.decision, error="overflow")
    rewrite(copy, entry, refusal=(2, 1, "scratch"), code=None, metadata={}, decision=decision)
    with pytest.raises(triton.runtime.errors.OutOfResources, match="scratch"):
        bundled.spilling()
    assert work.records[0]["prebuilt"] and work.compiles == (0, [], [])
    monkeypatch.setitem(triton.runtime.driver.active.capabilities, "driver_version", "1.99.99999+1")
    assert "overflowed scratch with" in triton_grf.decision(bundled.spilling())["not_prebuilt"]


def test_a_static_launcher_whose_binary_is_refused_can_load_on_a_second_gpu(work, tmp_path):
    kernel, loaded = bundled.clean(generate_native_code=True), []
    (refused := tmp_path / "refused.zebin").write_bytes(kernel.kernel)
    static = SimpleNamespace(name=kernel.name, cubin_path=str(refused))

    def load(static):
        if (path := Path(static.cubin_path)) == refused:
            raise RuntimeError("ZE_RESULT_ERROR_INVALID_NATIVE_BINARY")
        loaded.append(code_of(path.read_bytes()))

    static_launcher.keep_decision(lambda *given: None, static, kernel)
    for _ in range(2):
        static_launcher.load_and_count(load, static)
    assert loaded == [code_of(kernel.kernel)] * 2


def test_a_compile_that_is_to_be_watched_is_made(work, monkeypatch):
    monkeypatch.setenv("TRITON_ALWAYS_COMPILE", "1")
    assert "asks to see" in triton_grf.decision(bundled.clean())["not_prebuilt"]
    assert work.lowered == 1
