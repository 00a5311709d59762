import subprocess
import sys

import pytest

from triton_grf_passes._opt import main


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("--select-grf=size=1", "has no option 'size'; it has register-bytes, grf"),
        ("--select-grf=grf=0", "grf needs a positive number"),
        ("--fit-warps=max-warps=many", "max-warps needs a positive number"),
        ("--pass-pipeline=cse", "no pass 'cse': choose from register-pressure"),
        ("--pass-pipeline=select-grf{", "expected PASS or PASS{KEY=N ...}"),
    ],
)
def test_bad_usage(argument, message, capsys):
    with pytest.raises(SystemExit) as caught:
        main([argument])
    assert caught.value.code == 2 and message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "No such file"), (b"\x03\x02\x23\x07\xff", "as IR text"), (b"}", ":1:1: error")],
)
def test_bad_input_leaves_the_output_alone(content, message, tmp_path, capsys):
    source, output = tmp_path / "in put é.mlir", tmp_path / "out.mlir"
    output.write_text("earlier")
    if content is not None:
        source.write_bytes(content)
    assert main([str(source), "-o", str(output)]) == 2
    assert message in capsys.readouterr().err and output.read_text() == "earlier"


def test_the_library_imports_neither_triton_nor_its_siblings():
    code = (
        "import sys, triton_grf_passes._opt;"
        "print(*{name.partition('.')[0] for name in sys.modules if 'triton' in name})"
    )
    assert subprocess.check_output([sys.executable, "-c", code]).split() == [b"triton_grf_passes"]


_PACKAGE = """
from dataclasses import dataclass
from triton_grf_passes import Pass

@dataclass(frozen=True)
class Tag(Pass):
    '100% comments.'
    name = "tag"
    rewrites = False
    word: str = "seen"
    times: int = 1
    loud: bool = False

    def run(self, module):
        module.trailer += f"// {self.word.upper() if self.loud else self.word}" * self.times

class Impostor(Tag):
    name = "select-grf"
"""


def _install(folder, monkeypatch, *targets):
    (folder / "their_passes.py").write_text(_PACKAGE)
    info = folder / "their_passes-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: their-passes\nVersion: 1\n")
    entries = (f"p{number} = {target}" for number, target in enumerate(targets))
    (info / "entry_points.txt").write_text("\n".join(["[triton_grf.passes]", *entries]))
    (folder / "in.mlir").write_text("a.b\n")
    monkeypatch.syspath_prepend(folder)
    return str(folder / "in.mlir")


def test_another_package_adds_a_pass_through_an_entry_point(tmp_path, monkeypatch, capsys):
    source = _install(tmp_path, monkeypatch, "their_passes:Tag")
    assert main(["--tag", source, "--pass-pipeline=tag{word=hi times=2 loud=true}"]) == 0
    assert capsys.readouterr().out == "a.b\n// seen// HI// HI"
    with pytest.raises(SystemExit):
        main(["--help"])
    assert "100% comments" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("target", "why"),
    [("absent:Tag", "No module"), ("json:loads", "subclass"), ("their_passes:Impostor", "taken")],
)
def test_a_broken_pass_of_theirs_costs_no_other(target, why, tmp_path, monkeypatch):
    source = _install(tmp_path, monkeypatch, target, "their_passes:Tag")
    with pytest.warns(UserWarning, match=f"{target} is left out: .*{why}"):
        assert main(["--tag", source]) == 0
