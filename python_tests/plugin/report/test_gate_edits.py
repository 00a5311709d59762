"""The gate on generated programs and edits, and the baseline file."""

import copy
import itertools
import json
import random
from dataclasses import dataclass, field, replace
from pathlib import Path

import pytest

from support.explained import gated
from triton_grf._core.errors import InputError
from triton_grf._report import store
from triton_grf._report.gate import baseline, pairing, verdict
from triton_grf._report.model.details import MachineCode, PerformanceFinding
from triton_grf._report.model.row import Row

RELEASED = Path(__file__).with_name("released")
_numbers = itertools.count(10_000)


@dataclass
class Launch:
    width: int
    # A result for each config's block size, or for None if there is no autotuner.
    results: dict
    aligned: bool = True


@dataclass
class Function:
    name: str
    body: str
    launches: list
    file: str = "ops.py"
    pointers: list = field(default_factory=lambda: ["x", "y"])
    # What its two constants are called.
    width: str = "WIDTH"
    block: str = "BLOCK"
    flags: list = field(default_factory=list)
    stages: int = 2
    is_renamed: bool = False
    is_edited: bool = False


def any_result(chance):
    spill_bytes = chance.choice([0, 0, 640, 9000])
    return {"spill_bytes": spill_bytes, "grf": 256 if spill_bytes else chance.choice([128, 256])}


def any_function(chance):
    blocks = chance.choice([[None], [64, 128, 256]])
    launches = [
        Launch(width, {block: any_result(chance) for block in blocks})
        for width in chance.sample([32, 64, 128, 256], chance.randint(1, 3))
    ]
    return Function(f"k{next(_numbers)}", str(next(_numbers)), launches)


def rows_of(program, folder="/home/me"):
    for each in program:
        for launch in each.launches:
            for block, result in launch.results.items():
                constants = [f"{each.width}={launch.width}", *each.flags]
                constants += [f"{each.block}={block}"] if block else []
                arguments = [f"{name}: *fp32:16" for name in each.pointers]
                arguments += ["n: i32" + ":16" * launch.aligned]
                yield Row(
                    each.name,
                    "bmg",
                    "spill",
                    "why",
                    specialization=", ".join(arguments + constants),
                    constants=", ".join(constants),
                    config=f"num_warps=4, num_stages={each.stages}",
                    source=f"{folder}/{each.file}:{next(_numbers)}",
                    body=each.body,
                    autotuned=block and True,
                    tuned=block and [each.block],
                    build_seconds=next(_numbers),
                    machine_code=MachineCode(100, None, []),
                    **{"findings": [], "has_dpas": False, **result},
                )


def rename(program, each, chance):
    if not each.is_edited:
        each.name, each.is_renamed = f"renamed{next(_numbers)}", True


def edit_the_body(program, each, chance):
    if not each.is_renamed:
        each.body, each.is_edited = str(next(_numbers)), True


def move(program, each, chance):
    each.file = "moved.py"


def add_an_argument(program, each, chance):
    each.pointers.append(f"p{next(_numbers)}")


def add_a_constant(program, each, chance):
    each.flags.append(f"FLAG{next(_numbers)}=True")


def rename_the_parameters(program, each, chance):
    each.pointers = [f"{name}_ptr" for name in each.pointers]
    each.width, each.block = f"W{next(_numbers)}", f"B{next(_numbers)}"


def change_a_tests_size(program, each, chance):
    chance.choice(each.launches).aligned = False


def change_an_option(program, each, chance):
    each.stages += 1


def add_a_launch(program, each, chance):
    results = {block: any_result(chance) for block in each.launches[0].results}
    each.launches.append(Launch(next(_numbers), results))


def add_a_config(program, each, chance):
    block = next(_numbers)
    for launch in each.launches:
        launch.results |= {} if None in launch.results else {block: any_result(chance)}


def add_a_kernel(program, each, chance):
    program.append(any_function(chance))


HARMLESS = [
    *(rename, edit_the_body, move, add_an_argument, add_a_constant, rename_the_parameters),
    *(change_a_tests_size, change_an_option, add_a_launch, add_a_config, add_a_kernel),
]
WORSENINGS = {
    "spills": lambda result: {"spill_bytes": result["spill_bytes"] + 64},
    "needs": lambda result: {"grf": 2 * result["grf"]},
    "no longer compiles": lambda result: {"error": "no"},
    "has a new finding": lambda result: {
        "findings": [PerformanceFinding("low-occupancy", None, 1, "", "")]
    },
}


def from_a_file(rows, folder, **options):
    (folder / "b.json").write_text("".join(baseline.chunks(rows, **options)))
    return baseline.read(folder / "b.json", lambda name, device: True, pytest.fail)


@pytest.mark.parametrize("harm", [None, *WORSENINGS, "no longer launched"])
def test_harmless_edits_pass_and_hide_no_harm(tmp_path, harm):
    for seed in range(100):
        chance = random.Random(seed)
        program = [any_function(chance) for _ in range(3)]
        earlier = from_a_file(list(rows_of(program)), tmp_path)
        program = copy.deepcopy(program)
        if harm in WORSENINGS:
            result = chance.choice([*chance.choice(program[0].launches).results.values()])
            result |= WORSENINGS[harm](result)
        elif harm:
            del program[0]
        edits = chance.choices(HARMLESS, k=chance.randint(0, 8))
        for edit in edits:
            edit(program, chance.choice([program[0], *program]), chance)
        rows = list(rows_of(program, "/elsewhere"))
        comparison = verdict.compare(earlier, chance.sample(rows, len(rows)))
        story = seed, [edit.__name__ for edit in edits], comparison
        assert [f": {harm}" in line for line in comparison.worse] == [True] * bool(harm), story
        assert verdict.passes(rows, comparison, fail_on_spill=False) == (not harm), story


def test_a_baseline_is_short_and_the_same_wherever_and_in_whatever_order_it_was_made(tmp_path):
    chance = random.Random(0)
    program = [any_function(chance) for _ in range(5)]
    here, there = (list(rows_of(program, folder)) for folder in ("/home/me", r"C:\ci"))
    chance.shuffle(there)
    text = "".join(baseline.chunks(here))
    assert text == "".join(baseline.chunks(there))
    assert len(text.splitlines()) == 6 + 2 * len(program) + len(here)
    assert verdict.compare(from_a_file(here, tmp_path), there).sections() == []
    here[3] = replace(here[3], spill_bytes=77)
    changed = set("".join(baseline.chunks(here)).splitlines()) - set(text.splitlines())
    assert ['"spill_bytes": 77' in line for line in changed] == [True]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_baseline_reads_the_same_as_windows_saves_it(tmp_path, encoding):
    rows = list(rows_of([any_function(random.Random(0))]))
    (tmp_path / "b.json").write_text("".join(baseline.chunks(rows)), encoding, newline="\r\n")
    earlier = baseline.read(tmp_path / "b.json", lambda name, device: True, pytest.fail)
    comparison = verdict.compare(earlier, rows)
    assert comparison.passes and comparison.sections() == []


def test_equal_builds_each_keep_their_line(tmp_path):
    [row] = rows_of([Function("k", "1", [Launch(8, {None: {"spill_bytes": 0, "grf": 128}})])])
    earlier = from_a_file([row, row], tmp_path)
    assert verdict.compare(earlier, [row, replace(row, spill_bytes=64)]).worse


@pytest.mark.parametrize("name", ["program.json", "sweep.json", "log.jsonl"])
def test_a_released_baseline_works_as_it_is_and_when_rewritten(tmp_path, name):
    rows = store.read(RELEASED / name, pytest.fail).rows
    worse = [replace(rows[0], spill_bytes=rows[0].spill_bytes + 64), *rows[1:]]
    released = baseline.read(RELEASED / name, lambda name, device: True, pytest.fail)
    for earlier in (released, from_a_file(rows, tmp_path)):
        assert verdict.compare(earlier, [replace(row, body="1") for row in rows]).passes
        assert len(verdict.compare(earlier, worse).worse) == 1


def test_an_incomplete_baseline_fails_in_each_format(tmp_path):
    rows = list(rows_of([any_function(random.Random(0))]))
    texts = (
        "".join(baseline.chunks(rows, incomplete=True)),
        "".join(store.report_chunks(rows, incomplete=True)),
        "".join(json.dumps(row.to_json()) + "\n" for row in rows) + '{"schema": 1, "na',
    )
    for text in texts:
        (tmp_path / "b.json").write_text(text)
        earlier = baseline.read(tmp_path / "b.json", lambda name, device: True, print)
        assert verdict.compare(earlier, rows).verdict().startswith("The baseline is incomplete")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"baseline": 1', '"baseline": 2', "version 2.*upgrade triton-grf"),
        ('"spill_bytes"', '"spill"', "unknown field `spill`.*--write-baseline"),
        ('"grf": ', '"grf": -', r"builds\[0\].grf"),
        (' "kernels"', '<<<<<<< HEAD\n "kernels"', "not valid JSON"),
        ('{\n "baseline"', '// reviewed\n{\n "baseline"', "not valid JSON .*line 1"),
    ],
)
def test_a_damaged_baseline_says_why(tmp_path, old, new, words):
    text = "".join(baseline.chunks(list(rows_of([any_function(random.Random(0))]))))
    (tmp_path / "b.json").write_text(text.replace(old, new))
    with pytest.raises(InputError, match=words):
        baseline.read(tmp_path / "b.json", lambda name, device: True, pytest.fail)


@pytest.mark.parametrize("kept_share", [0, 0.5, 1])
def test_the_work_of_matching_grows_with_the_specialisations(monkeypatch, kept_share):
    def counted(items, key):
        handled.append(len(items))
        return grouped(items, key)

    def launches(first):
        result = {None: {"spill_bytes": 0, "grf": 128}}
        widths = range(first, first + 1000)
        return [Launch(width, result, aligned=width % 3 == first % 2) for width in widths]

    grouped, handled = pairing.grouped, []
    monkeypatch.setattr(pairing, "grouped", counted)
    old, new = ([Function("k", "1", launches(at))] for at in (0, 1001 - int(1000 * kept_share)))
    assert gated(list(rows_of(old)), list(rows_of(new))).passes
    assert 2000 <= sum(handled) < 10 * 2000
