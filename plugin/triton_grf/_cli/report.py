"""`triton-grf report`: compile every kernel of an input, execute none, and show the spills."""

from __future__ import annotations

import argparse
import contextlib
import os
import sys
import tempfile
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path

from .._core import settings
from .._core.devices import find_device
from .._core.errors import InputError
from .._core.policy import parse_table
from .._native.cores import usable_cores
from .._native.locate import require_ocloc
from .._offline.vendors import find_other, require_any
from .._report import gate, stored
from .._report.build.pool import evaluate_all
from .._report.collect import inputs
from .._report.collect.program import Program
from .._report.ir_files import require_triton
from .._report.job import Job, Row, Wishes
from .._report.render import html, markdown, summary, terminal
from .._report.render.progress import Progress

_DEFAULT_DEVICES = "bmg,pvc"
_STANDARD_OUTPUT = Path("-")


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above zero")
    return int(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] INPUT | -m MODULE [-- ARGS]"
    add = parser.add_argument
    add(
        "input",
        nargs="?",
        type=Path,
        metavar="INPUT",
        help="a script, a .ttir, .ttgir or .spv file, a Triton cache folder, a decision log or an "
        "earlier --json",
    )
    add("-m", dest="module", help="a module to run, as `python -m` does")
    add(
        "--device",
        action="append",
        help="Intel architectures or products, sm_90 or gfx942, with commas "
        f"(default: {_DEFAULT_DEVICES})",
    )
    add("--policy", metavar="P", help=f"as in {settings.POLICY_VARIABLE} (default: its value)")
    add("--num-warps", type=_positive, metavar="N", help="for a .ttir file (default: 4)")
    add(
        "--jobs",
        type=_positive,
        metavar="N",
        help="kernels to compile at once (default: all cores)",
    )
    add(
        "--explain",
        choices=("spills", "all", "none"),
        default="spills",
        help="which kernels to explain: those that still spill (default), also those that the "
        "large mode cured, or none",
    )
    add("--sweep", action="store_true", help="also build in every mode with every warp count")
    add("--html", type=Path, metavar="FILE", help="write one self-contained page")
    add("--json", type=Path, metavar="FILE", help="write the records; '-' is standard output")
    add("--markdown", type=Path, metavar="FILE", help="write a summary for a pull request")
    add("--save", type=Path, metavar="DIR", help="keep each kernel's SPIR-V and binary")
    add("--fail-on-spill", action="store_true", help="exit 1 if a kept binary spills")
    add(
        "--baseline",
        type=Path,
        metavar="FILE",
        help="exit 1 if a kernel is worse than in this --json",
    )


def _warn(message: str) -> None:
    print(f"triton-grf: {message}", file=sys.stderr)


def _devices(given: list[str] | None) -> list[str]:
    names = [name for name in ",".join(given or [_DEFAULT_DEVICES]).split(",") if name.strip()]
    return list(dict.fromkeys(require_any(name).name for name in names or [""]))


def _outputs(args: argparse.Namespace) -> list[Path]:
    return [path for path in (args.json, args.markdown, args.html) if path is not None]


def _prepare_outputs(args: argparse.Namespace) -> None:
    """Find what would go wrong with them before the long work, not after it."""
    files = [path for path in _outputs(args) if path != _STANDARD_OUTPUT]
    if len({path.resolve() for path in _outputs(args)}) < len(_outputs(args)):
        raise InputError("two outputs have the same name: give each its own")
    for path in files:
        for role, read in (("input", args.input), ("baseline", args.baseline)):
            if read is not None and path.resolve() == read.resolve():
                raise InputError(
                    f"{path} is the {role} and would be overwritten: name another file"
                )
        if path.is_dir():
            raise InputError(f"{path} is a folder: name a file")
    folders = [path.parent for path in files if not path.exists()]
    for folder in folders + ([args.save] if args.save else []):
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot create the folder {folder}: {error.strerror}") from None
        if not os.access(folder, os.W_OK):
            raise InputError(f"cannot write in {folder}: name another folder")


def _program(args: argparse.Namespace) -> Program | None:
    if args.module is not None:
        return Program.of_module(args.module, args.program_arguments)
    if args.input.is_dir() or args.input.suffix.lower() in inputs.KERNEL_SUFFIXES:
        return None
    return Program.of_script(args.input, args.program_arguments)


def _ensure_writable_cache(work: Path) -> None:
    """Triton fails every compile if it cannot store it, so give it one for this report alone."""
    home = Path(os.environ.get("TRITON_HOME") or os.path.expanduser("~"))
    cache = Path(settings.text_of("TRITON_CACHE_DIR") or home / ".triton" / "cache")
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=cache, buffering=0) as trial:
            trial.write(b"room")
    except OSError as error:
        _warn(
            f"cannot write to Triton's cache {cache} ({error.strerror}), so nothing is kept there"
        )
        os.environ["TRITON_CACHE_DIR"] = str(work / "cache")


def _jobs(args: argparse.Namespace, program: Program | None, work: Path) -> Generator[Job]:
    devices = _devices(args.device)
    _ensure_writable_cache(work)
    if program is not None:
        require_triton(devices)
        jobs: Iterable[Job] = program.jobs(devices, work)
    elif args.input.is_dir():
        jobs = inputs.jobs_of_cache(args.input, devices, _warn)
    else:
        jobs = inputs.jobs_of_file(args.input, devices, args.num_warps, work)
    for device in devices:
        if not find_other(device):
            require_ocloc(device)
    yield from jobs


def _compile(args: argparse.Namespace) -> tuple[list[Row], list[str]]:
    """The rows, each kernel's devices together, and what went wrong outside any one kernel."""
    program = _program(args)
    wishes = Wishes(args.save and args.save.resolve(), args.explain, args.sweep, bool(args.html))
    with (
        tempfile.TemporaryDirectory(prefix="triton-grf-") as work,
        contextlib.closing(_jobs(args, program, Path(work))) as jobs,
        Progress() as progress,
    ):
        rows = evaluate_all(jobs, wishes, args.jobs or usable_cores(), progress.note)
    rows = [row for group in summary.by_kernel(rows) for row in group]
    if program is not None and not rows and not program.failures:
        _warn("the program launched no Triton kernel: does it need arguments (after --)?")
    return rows, program.failures if program else []


def _recorded(args: argparse.Namespace) -> list[Row]:
    for name in ("policy", "save", "sweep"):
        if getattr(args, name) not in (None, False):
            raise InputError(
                f"--{name} needs kernels to compile, and {args.input} holds only records"
            )
    rows = stored.read_rows(args.input, _warn)
    if args.device is None:
        return rows
    wanted = [require_any(name) for name in _devices(args.device)]
    return [r for r in rows if (find_device(r["device"]) or find_other(r["device"])) in wanted]


def _check_usage(args: argparse.Namespace) -> None:
    if (args.input is None) == (args.module is None):
        raise InputError("give one INPUT or -m MODULE; the program's own arguments go after --")
    if args.input is not None and not args.input.exists():
        raise InputError(f"{args.input} does not exist: check the path")
    if args.num_warps and (args.input is None or args.input.suffix.lower() != ".ttir"):
        raise InputError("--num-warps is for a .ttir file; every other input names its own count")
    if args.num_warps and args.num_warps & (args.num_warps - 1):
        raise InputError(f"--num-warps {args.num_warps} is not a power of two")
    _devices(args.device)
    if args.policy is not None:
        os.environ[settings.POLICY_VARIABLE] = str(parse_table(args.policy))
    settings.validate()


def _write(path: Path | None, chunks: Iterable[str]) -> None:
    if path == _STANDARD_OUTPUT:
        sys.stdout.writelines(chunks)
    elif path is not None:
        stored.write_whole(path, chunks)


def _verdicts(
    args: argparse.Namespace, rows: list[Row], comparison: gate.Comparison | None
) -> Iterator[str]:
    if comparison is not None:
        for title, items in comparison.sections():
            yield from ("", f"{title}:", *(f"  {summary.printable(item)}" for item in items))
        yield from ("", comparison.verdict())
    if args.fail_on_spill and (spilling := [row for row in rows if row["spill_bytes"]]):
        yield from ("", "--fail-on-spill:")
        for row in spilling:
            yield f"  {summary.title_of(row)}: spills {summary.size_text(row['spill_bytes'])}"


def execute(args: argparse.Namespace) -> int:
    _check_usage(args)
    baseline = stored.read_rows(args.baseline, _warn) if args.baseline else None
    _prepare_outputs(args)
    if args.input is not None and inputs.holds_records(args.input):
        rows, failures = _recorded(args), list[str]()
    else:
        rows, failures = _compile(args)
    comparison = None if baseline is None else gate.compare(baseline, rows)
    try:
        _write(args.json, stored.report_chunks(rows))
        _write(args.markdown, (f"{line}\n" for line in markdown.lines(rows, comparison)))
        _write(args.html, html.chunks(rows, comparison))
    finally:
        screen = sys.stderr if _STANDARD_OUTPUT in _outputs(args) else sys.stdout
        print(*terminal.lines(rows), *_verdicts(args, rows, comparison), sep="\n", file=screen)
        screen.flush()
    if not rows and (args.fail_on_spill or args.baseline):
        failures.append("the gate found no kernel to check: correct the input or --device")
    for failure in failures:
        _warn(failure)
    spills = args.fail_on_spill and any(row["spill_bytes"] for row in rows)
    worse = comparison is not None and comparison.worse
    return int(bool(failures or spills or worse or gate.failures(rows, comparison)))
