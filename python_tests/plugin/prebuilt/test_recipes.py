"""The commands of the manual's two recipes, and then a start with nothing allowed to compile."""

import json
import os
import shutil
import sys
import zipfile
from pathlib import Path

from support.processes import PROJECT, log_records, output, run, triton_grf

PAGE = (PROJECT / "docs" / "prebuilding.md").read_text()
PATH = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])


def lines_of(language):
    (_, block) = PAGE.split(f"```{language}\n")
    return block.partition("```")[0].replace("\\\n", " ").splitlines()


def start(*program, cwd, **variables):
    """The decisions of the program, which checks its own results, on the simulated GPU."""
    variables.update(TRITON_INTEL_GRF_PREBUILT_ONLY=1, TRITON_INTEL_GRF_LOG=cwd / "log")
    output(triton_grf("run", "--device", "B580", *program, cwd=cwd, **variables))
    return [(record["name"], record["prebuilt"]) for record in log_records(cwd / "log")]


def test_the_recipe_for_a_wheel(tmp_path, cold_cache):
    project = shutil.copytree(PROJECT / "examples" / "library", tmp_path / "library")
    assert all(line in (project / "swish/__init__.py").read_text() for line in lines_of("py"))
    for line in lines_of("shell"):
        output(run(["sh", "-c", line], cwd=project, PATH=PATH))
    (wheel,) = project.glob("dist/*.whl")
    zipfile.ZipFile(wheel).extractall(site := tmp_path / "site-packages")
    shutil.rmtree(project)
    assert start("-m", "swish", cwd=site) == [("_swish", True)]


def test_the_recipe_for_a_container_image(tmp_path):
    """The image is this environment, and its `/app` a temporary folder."""
    variables, program = {"PATH": PATH}, None
    for line in filter(None, lines_of("dockerfile")):
        instruction, _, rest = line.replace("/app", str(tmp_path)).partition(" ")
        if instruction == "COPY":
            shutil.copy(PROJECT / rest.split()[0], tmp_path / rest.split()[1])
        elif instruction == "ENV":
            variables.update(assignment.split("=") for assignment in rest.split())
        elif instruction == "RUN":
            output(run(["sh", "-c", rest], cwd=tmp_path, **variables))
        elif instruction == "CMD":
            program = json.loads(rest)[1:]
        else:
            assert instruction in ("FROM", "WORKDIR", "#")
    assert start(*program, cwd=tmp_path, **variables) == [("matmul_kernel", True)] * 2
