"""The mechanism, and the list of all that it changes in a user's process."""

import sys
from types import SimpleNamespace

import pytest

from support.processes import output, python
from triton_grf._compat.inductor import attach as inductor
from triton_grf._compat.triton import attach
from triton_grf._compat.triton.autotune import ahead
from triton_grf._compat.triton.load import loader
from triton_grf._patching.patches import MissingTargetError, Patch, apply, around, replaced_by

INTEL = "triton.backends:backends.intel"
HEURISTICS = "torch._inductor.runtime.triton_heuristics:CachingAutotuner"
STATIC = "torch._inductor.runtime.static_triton_launcher:StaticallyLaunchedXpuKernel"
IN_USERS_PROCESS = {
    "triton.backends:backends.nvidia.compiler.parse_options",
    "triton.backends:backends.amd.compiler.parse_options",
    f"{INTEL}.compiler.parse_options",
    f"{INTEL}.compiler.hash",
    f"{INTEL}.compiler.add_stages",
    f"{INTEL}.driver.is_active",
    "triton:compile",
    "triton.compiler:compile",
    "triton.compiler.compiler:compile",
    "triton.compiler:CompiledKernel.__init__",
    "triton.compiler:CompiledKernel._init_handles",
    "triton.runtime.cache:FileCacheManager.put_group",
    "triton.runtime.cache:FileCacheManager.get_group",
    "triton.runtime:driver.active.utils.load_binary",
    "triton.compiler.code_generator:CodeGenerator.statically_implemented_functions",
    "triton.compiler.compiler:triton_key",
    "triton.runtime.cache:triton_key",
    "triton._C.libtriton:llvm.to_module",
    *(f"triton._C.libtriton:passes.{group}" for group in ("common", "ttir", "ttgpuir")),
    *(f"triton._C.libtriton:intel.passes.{group}" for group in ("ttir", "ttgpuir", "arith")),
    "triton.runtime.autotuner:Autotuner.prune_configs",
    "triton.runtime.autotuner:Autotuner._bench",
    "triton.runtime.autotuner:Autotuner.check_disk_cache",
    *(
        f"triton.language.extra{place}{query}"
        for place in (":intel.", ".intel:", ".intel.utils:", ":cuda.", ".cuda:", ".cuda.utils:")
        for query in ("num_warps", "num_threads")
    ),
    "torch.utils._triton:triton_hash_with_backend",
    "torch._inductor.codecache:FxGraphHashDetails.__init__",
    "torch._inductor.async_compile:_worker_compile_triton",
    "torch._higher_order_ops.triton_kernel_wrap:TritonHOPifier.call_triton_kernel",
    "torch._higher_order_ops.triton_kernel_wrap:generate_ttir",
    "torch._inductor.codegen.wrapper:user_defined_kernel_grid_fn_code",
    f"{HEURISTICS}._create_compile_meta",
    f"{HEURISTICS}._create_compile_options",
    f"{HEURISTICS}._precompile_worker",
    f"{HEURISTICS}.save_gpu_kernel",
    f"{STATIC}.__init__",
    f"{STATIC}.load_kernel",
    "torch._inductor.triton_bundler:TritonBundler.load_autotuners",
}


def test_the_patches_in_a_users_process():
    patches = (
        attach.TABLE.patches + ahead.TABLE.patches + loader.TABLE.patches + inductor.TABLE.patches
    )
    assert sorted(patch.target for patch in patches) == sorted(IN_USERS_PROCESS)


@pytest.fixture
def library(monkeypatch):
    class Base:
        @staticmethod
        def static(x):
            return x

        @classmethod
        def named(cls):
            return cls.__name__

        def method(self, x):
            return x

    module = SimpleNamespace(table={"key": type("Derived", (Base,), {})}, value=1)
    monkeypatch.setitem(sys.modules, "library", module)
    return module


def test_each_kind_of_method_stays_its_kind(library):
    twice = around(lambda original, *arguments: 2 * original(*arguments))
    apply(Patch(f"library:table.key.{name}", twice, "") for name in ("static", "named", "method"))
    instance = library.table["key"]()
    assert (instance.static(1), instance.named(), instance.method(2)) == (2, "Derived" * 2, 4)


def test_every_missing_target_is_named_and_nothing_changes(library):
    targets = ("library:value", "library:table.other.method", "unimported:value")
    with pytest.raises(MissingTargetError, match=r"other\.method, unimported:value"):
        apply(Patch(target, replaced_by(2), "") for target in targets)
    assert library.value == 1


def test_an_optional_target_may_be_missing(library):
    apply(Patch(f"library:{name}", replaced_by(2), "", optional=True) for name in ("no", "value"))
    assert library.value == 2 and not hasattr(library, "no")


def test_a_wrapper_that_fails_undoes_those_before_it(library):
    before = dict(vars(library))
    patches = [
        Patch("library:value", replaced_by(2), ""),
        Patch("library:new", replaced_by(2), "", adds=True),
        Patch("library:table", int, ""),
    ]
    with pytest.raises(TypeError):
        apply(patches)
    assert vars(library) == before


@pytest.mark.parametrize("name", ["FileCacheManager.put_group", "CompiledKernel._init_handles"])
def test_triton_is_patched_whole_or_not_at_all(name):
    source = f"""
    import warnings
    import triton
    from triton.compiler import CompiledKernel
    from triton.runtime.cache import CacheManager, FileCacheManager

    del {name}, CacheManager.put_group
    owners = [CompiledKernel, FileCacheManager]
    for backend in triton.backends.backends.values():
        owners += [backend.compiler, backend.driver]
    before = [dict(vars(owner)) for owner in owners]
    with warnings.catch_warnings(record=True) as caught:
        import triton_grf
    assert [dict(vars(owner)) for owner in owners] == before
    print(*(warning.message for warning in caught), sep="\\n")
    """
    (warning,) = output(python(source)).splitlines()
    assert name in warning and "keeps its stock behaviour" in warning
