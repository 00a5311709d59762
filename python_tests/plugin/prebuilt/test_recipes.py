"""The commands of the manual's two recipes, and then a start with nothing allowed to compile."""

import json
import os
import shutil
import sys
import zipfile
from pathlib import Path

from support import level_zero
from support.processes import PROJECT, log_records, output, run, triton_grf

PAGE = (PROJECT / "docs" / "prebuilding.md").read_text()
PATH = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])


# As the first launch does, but with a C++ compiler that fails.
LOADS_TRITONS_LIBRARIES = """
import importlib, pathlib, triton, triton.backends.intel.driver as driver
from serve import matmul_kernel

real = importlib.reload(driver)
for file, name in (("driver.c", "spirv_utils"), ("arch_parser.c", "arch_utils")):
    real.compile_module_from_src(pathlib.Path(real.__file__).with_name(file).read_text(), name)
if hasattr(real, "make_launcher"):
    kinds = ["*fp16"] * 3 + ["i32"] * 3 + ["constexpr"] * 3
    signature = dict(zip(matmul_kernel.arg_names, kinds))
    real.XPULauncher(triton.compiler.ASTSource(matmul_kernel.fn, signature), None)
"""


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
    variables, program = {"PATH": PATH, **level_zero.launcher_toolchain()}, None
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
    (script := tmp_path / "load.py").write_text(LOADS_TRITONS_LIBRARIES)
    env = {**variables, "CXX": "false", "CC": "false"}
    output(level_zero.run("bmg", script, env=env, capture_output=True, text=True))
