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
        "import sys, triton_grf_passes._api, triton_grf_passes._opt;"
        "print(*{name.partition('.')[0] for name in sys.modules if 'triton' in name})"
    )
    assert subprocess.check_output([sys.executable, "-c", code]).split() == [b"triton_grf_passes"]
