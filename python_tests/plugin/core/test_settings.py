import pytest

from support.processes import log_records, output, python
from triton_grf._core import paths, settings
from triton_grf._core.errors import InputError


def test_a_doubtful_variable_warns_once_and_works():
    source = """
        from triton_grf._core import settings
        settings.validate()
        print(settings.policy_table().for_kernel("add"))
    """
    result = python(source, TRITON_INTEL_LARGE_GRF="policy=fit", PYTHONWARNINGS="error")
    assert output(result) == "spill\n"
    assert result.stderr.count("TRITON_INTEL_LARGE_GRF: 'policy=' is no setting") == 1


def test_a_relative_log_stays_one_file_after_chdir_and_in_children(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    source = """
        import os, subprocess, sys
        from triton_grf._core.log import publish
        os.chdir("elsewhere")
        publish({"name": "before"})
        child = "from triton_grf._core.log import publish; publish({'name': 'child'})"
        subprocess.run([sys.executable, "-c", child], check=True)
        publish({"name": "after"})
    """
    output(python(source, cwd=tmp_path, TRITON_INTEL_GRF_LOG="logs/grf.jsonl"))
    names = [record["name"] for record in log_records(tmp_path / "logs/grf.jsonl")]
    assert names == ["before", "child", "after"]
    assert not list((tmp_path / "elsewhere").iterdir())


@pytest.mark.parametrize(
    ("variable", "text", "is_path"),
    [
        (paths.LOG_VARIABLE, "grf.jsonl", True),
        (paths.LOG_VARIABLE, "STDERR", False),
        (paths.LOG_VARIABLE, "~/grf.jsonl", False),
        (paths.OCLOC_VARIABLE, "./ocloc", True),
        (paths.OCLOC_VARIABLE, "ocloc", False),
        (paths.OCLOC_VARIABLE, "env A=1 /opt/ocloc", False),
    ],
)
def test_only_relative_paths_are_anchored(tmp_path, monkeypatch, variable, text, is_path):
    (tmp_path / "ocloc").touch()
    monkeypatch.setenv(variable, text)
    monkeypatch.chdir(tmp_path)
    paths.make_paths_absolute()
    monkeypatch.chdir(tmp_path.parent)
    assert paths.absolute_path(variable) == (f"{tmp_path}/{text}" if is_path else text)


def test_a_switch_takes_only_its_words(monkeypatch):
    monkeypatch.setenv(settings.FP64_VARIABLE, "maybe")
    with pytest.raises(InputError, match="FP64_EMULATION: 'maybe' is neither 0 nor 1"):
        settings.validate()
