"""What the command, the program and the workers of `triton-grf prebuild` tell each other."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, Literal

from ..._bundle.records import Address, KeyKind, Target, digest_of

PLAN_FILE = "plan"
# Below 1.6.35096+9, from which Triton takes a driver for a rolling one.
LTS_DRIVER_VERSION = "1.6.33578+1"
Status = Literal["built", "present", "missing", "left out", "failed"]


def driver_lines(also_lts: bool) -> tuple[bool, ...]:
    """For each line of drivers to build for, whether it is the long-term-support one."""
    return (False, True) if also_lts else (False,)


@dataclass(frozen=True)
class Plan:
    """For one GPU."""

    bundle: str
    # As `--device` names it.
    gpu: str
    # Whether for a long-term-support driver as well.
    also_lts: bool
    # The compiler and its driver's build, as a section names them. None only checks the bundle.
    compiler: tuple[str, int | None] | None
    # Whether Triton's C++ is to be compiled as well.
    launchers: bool = False


@dataclass(frozen=True)
class Result:
    name: str
    gpu: str
    config: str
    status: Status
    cause: str = ""
    # Tells a kernel from the others, in whichever process it was asked for.
    identity: str = ""
    is_kernel: bool = True


@dataclass(frozen=True)
class HostCode:
    """C++ that Triton compiles in order to load or launch kernels."""

    name: str
    text: str = field(repr=False)
    also_lts: bool = False

    @property
    def identity(self) -> str:
        return digest_of(self.text)

    group = identity

    def result(self, status: Status, cause: str = "") -> Result:
        return Result(self.name, "this machine", "", status, cause, self.identity, is_kernel=False)


@dataclass(frozen=True)
class Job:
    """A kernel to build."""

    plan: Plan
    name: str
    config: str
    is_lts: bool
    # Which IR this is: the front end's, or the first stage's.
    kind: KeyKind
    ir: str = field(repr=False)
    options: dict[str, Any]
    # The whole environment in which the kernel was asked for.
    variables: dict[str, str] = field(repr=False)
    # Where the program would look for it. With None, the worker makes both from the IR.
    target: Target | None = None
    address: Address | None = None
    identity: str = ""

    @property
    def group(self) -> Hashable:
        """Configs that differ only in `num_stages` often give one binary, and share a worker."""
        return self.plan.gpu, self.is_lts, self.ir, self.options.get("num_warps")

    def result(self, status: Status, cause: str = "") -> Result:
        return Result(self.name, self.plan.gpu, self.config, status, cause, self.identity)
