"""Prints what the compiler itself wrote into the binary that `triton-grf report ARGS` keeps."""

import json
import subprocess
import sys

from elftools.elf.elffile import ELFFile

folder, *arguments = sys.argv[1:]
command = ["triton-grf", "report", "--explain", "none", "--json", "-", "--save", folder]
(kernel,) = json.loads(subprocess.check_output([*command, *arguments]))["kernels"]
with open(kernel["binary"], "rb") as binary:
    elf = ELFFile(binary)
    flags = elf.get_section_by_name(".misc.buildOptions")
    print(f"warps: {kernel['num_warps']}")
    print(f"flags: [{flags.data().decode().strip() if flags else ''}]")
    print(elf.get_section_by_name(".ze_info").data().decode())
