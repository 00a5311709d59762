"""Builds the bundle that the tests of serving share, and reads bundles."""

from pathlib import Path

from filelock import FileLock

from support.processes import TESTS, output, triton_grf
from triton_grf._bundle.records import unpacked
from triton_grf._bundle.store import Bundle

PROGRAM = TESTS / "support" / "bundled.py"
LAUNCHES = ("clean", "spilling", "dot", "opaque", "tabled", "tuned")
KERNELS = 9


def prebuild(bundle, *arguments, device="B580", **variables):
    options = ["--device", device, "--output", bundle, "--no-execute"]
    return triton_grf("prebuild", *options, *arguments, **variables)


def shared_bundle(tmp_path_factory):
    """Of `LAUNCHES`. The first test to ask, in any of xdist's workers, builds it."""
    base = tmp_path_factory.getbasetemp()
    bundle = (base.parent if base.name.startswith("popen-") else base) / "shared bundle"
    with FileLock(bundle.with_suffix(".lock")):
        if not bundle.with_suffix(".done").exists():
            printed = output(prebuild(bundle, PROGRAM, *LAUNCHES))
            assert printed.endswith(f": {KERNELS} kernels: {KERNELS} built\n")
            bundle.with_suffix(".done").touch()
    return bundle


def contents(bundle):
    files = (path for path in Path(bundle).rglob("*") if path.is_file())
    return {path.relative_to(bundle).as_posix(): path.read_bytes() for path in files}


def all_text(bundle):
    """Of every file, with the IR and the code unpacked."""
    found = entries(bundle).values()
    ir = (unpacked(each) for entry in found for each in entry.ir.values())
    code = (entry.code.binary_and_spirv() for entry in found if entry.code)
    return repr([*contents(bundle).values(), *ir, *code])


def entries(bundle):
    opened = Bundle(bundle)
    return {
        path: opened.read_file(path) for path in sorted(Path(bundle).resolve().rglob("*.kernel"))
    }
