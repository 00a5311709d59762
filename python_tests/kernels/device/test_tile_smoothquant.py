import json

import pytest

from triton_grf_kernels import backend
from triton_grf_kernels._smoothquant import command, op

# Composable Kernel's smoke test: rows, columns and the row stride where there is one.
SMOKE_SHAPES = [
    (99, 13, -1), (17, 16, -1), (1, 100, -1), (4, 128, -1), (80, 127, -1), (22, 255, 256),
    (7, 599, -1), (19, 512, -1), (33, 313, 1000), (11, 510, -1), (171, 676, 818), (91, 636, -1),
    (12, 768, 800), (100, 766, 812), (31, 1024, -1), (64, 1000, 1004), (8, 1501, -1),
    (3, 1826, -1), (5, 2040, -1), (7, 2734, -1), (1, 3182, -1), (9, 4096, -1), (3, 8192, -1),
    (1, 10547, -1), (3, 17134, -1),
]  # fmt: skip
ONCE = ["-warmup=0", "-repeat=1"]


@pytest.mark.parametrize("precision", ["fp16", "bf16"])
@pytest.mark.parametrize(("m", "n", "stride"), SMOKE_SHAPES)
def test_smoke_shapes(device, capsys, precision, m, n, stride):
    shape = [f"-m={m}", f"-n={n}", f"-x_stride={stride}", f"-y_stride={stride}"]
    assert command.main([f"-prec={precision}", *shape, *ONCE]) == 0
    line = capsys.readouterr().out
    assert f"smoothquant_{precision}_{backend(device)}_on_{str(device).partition(':')[0]}" in line
    assert line.endswith("valid:y\n")


def test_defaults_are_composable_kernels():
    assert vars(command._parse([])) == {
        "m": 3328, "n": 4096, "x_stride": 4096, "y_stride": 4096, "v": 1, "kname": 1,
        "prec": "fp16", "warmup": 5, "repeat": 20, "json": 0, "jsonfile": "smoothquant.json",
    }  # fmt: skip


def test_json_result(either, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert command.main(["-m=3", "-n=16", "-y_stride=24", "-json=1", "-v=0", "-kname=0"]) == 0
    result = json.loads((tmp_path / "smoothquant.json").read_text())
    (perf,) = result.pop("perf")
    assert result == {
        "name": "smoothquant", "prec": "fp16", "m": 3, "n": 16, "x_stride": 16, "y_stride": 24,
        "verification": "pass",
    }  # fmt: skip
    gigabytes = (3 * 3 * 16 + 4 * 16 + 4 * 3) / 1e9
    assert perf == {
        "time": perf["time"],
        "tflops": 0,
        "gbytes": pytest.approx(1000 * gigabytes / perf["time"]),
    }
    line = capsys.readouterr().out
    assert f"y_stride:24, {1000 * perf['time']:.2f} us" in line
    assert "valid" not in line


@pytest.mark.parametrize("output", [0, 1], ids=["codes", "scales"])
def test_one_wrong_value_fails_the_check(device, tmp_path, monkeypatch, output):
    right = op.smoothquant

    def wrong(*operands, **options):
        outputs = right(*operands, **options)
        outputs[output][-1] += 1
        return outputs

    monkeypatch.setattr(op, "smoothquant", wrong)
    path = tmp_path / "result.json"
    assert command.main(["-m=3", "-n=16", "-json=1", f"-jsonfile={path}", *ONCE]) == 256 - 2
    assert json.loads(path.read_text())["verification"] == "fail"


def test_a_shape_that_no_memory_holds_is_an_error(capsys):
    assert command.main([f"-m={2**30}", f"-n={2**30}"]) == 256 - 1
    assert "out of memory" in capsys.readouterr().err


def test_an_unwritable_result_is_an_error(device, tmp_path, capsys):
    assert command.main(["-m=3", "-n=16", "-json=1", f"-jsonfile={tmp_path}", *ONCE]) == 256 - 1
    assert "cannot write -jsonfile" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flag", "status", "message"),
    [
        ("-prec=int4", -3, "-prec must be"),
        ("-name=1", -1, "not a known flag"),
        ("m=1", -1, "not a known flag"),
        ("-m", -1, "-name=value"),
        ("-m=many", -1, "invalid int"),
        ("-n=0", -1, "-n must be at least 1"),
        ("-x_stride=100", -1, "-x_stride must be at least 4096"),
        ("-y_stride=0", -1, "-y_stride must be at least 4096"),
        ("-n=2000000000", -1, "-n must be at most 1073741824"),
        ("-m=99999999999999999999", -1, "-m must be at most"),
        ("-x_stride=2000000000", -1, "-x_stride must be at most"),
        ("-repeat=0", -1, "-repeat must be at least 1"),
    ],
)
def test_bad_flags(capsys, flag, status, message):
    with pytest.raises(SystemExit) as exit_info:
        command.main([flag])
    assert exit_info.value.code == 256 + status
    assert message in capsys.readouterr().err
