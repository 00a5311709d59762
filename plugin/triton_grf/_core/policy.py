"""The policy language: `[GLOB=]POLICY,...` in the variable, one policy in a compile option."""

from __future__ import annotations

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Literal

from .devices import LARGE_GRF
from .errors import PolicyError

Kind = Literal["spill", "fit", "always", "never", "auto", "stock"]

MAX_TEXT_CHARACTERS = 64 * 1024
_SPELLINGS: dict[Kind, tuple[str, ...]] = {
    "spill": (),
    "fit": (),
    "always": ("1", "on", "true", "yes", "large", "256"),
    "never": ("0", "off", "false", "no", "small", "128"),
    "auto": (),
    "stock": (),
}
_KINDS = {word: kind for kind, others in _SPELLINGS.items() for word in (kind, *others)}
_VALID = "spill[:BYTES], fit[:BYTES], always, never, auto, stock"
_SIZE = re.compile(r"([0-9]{1,12})\s*(?:(k)(?:i?b)?|b)?")
_HUGE_GRF = 512
_MISTAKEN_FOR_GLOBS = ("spill", "fit", "large_grf", "grf_mode", "triton_intel_large_grf")
_SETTING_WORDS = frozenset(
    """
    all always arch auto bytes cache count default device disable disabled emulation enable enabled
    fallback fit force fp64 glob gpu grf intel kernel kernels large level limit log max min mode
    name never num ocloc off on option options others policy predict registers regs retry size small
    spill spills stock strategy threshold timeout triton value verbose warps autotune debug
    """.split()
)


@dataclass(frozen=True)
class Policy:
    """How one kernel's register mode is chosen. `str()` gives text that parses back to it."""

    kind: Kind = "spill"
    threshold_bytes: int = 0
    # The mode that `always` builds.
    grf: int = LARGE_GRF

    def __str__(self) -> str:
        if self.grf != LARGE_GRF:
            return str(self.grf)
        return f"{self.kind}:{self.threshold_bytes}" if self.threshold_bytes else self.kind

    @property
    def follows_spills(self) -> bool:
        return self.kind in ("spill", "fit")


@dataclass(frozen=True)
class PolicyTable:
    """Policies by kernel name: the first matching glob, else the default."""

    rules: tuple[tuple[str, Policy], ...] = ()
    default: Policy = Policy()

    def __str__(self) -> str:
        return ",".join([*(f"{glob}={policy}" for glob, policy in self.rules), str(self.default)])

    def for_kernel(self, name: str) -> Policy:
        return next(
            (policy for glob, policy in self.rules if fnmatchcase(name, glob)), self.default
        )

    def warnings(self) -> list[str]:
        """A warning for each rule whose glob reads like a setting. A kernel may have that name."""
        return [
            f"{_name_for_glob(glob)}; every other kernel gets '{self.default}'. Write the policy "
            f"alone, as in fit or spill:512, or {_escaped(glob)} if that is a kernel's name"
            for glob, _ in self.rules
            if _reads_like_a_setting(glob)
        ]

    @property
    def is_stock(self) -> bool:
        """True if every kernel is left to stock Triton."""
        return all(policy.kind == "stock" for policy in (self.default, *(p for _, p in self.rules)))


def _reads_like_a_setting(glob: str) -> bool:
    return _SETTING_WORDS.issuperset(re.split(r"[-_.]+", glob.lower().lstrip("-")))


def _name_for_glob(glob: str) -> str:
    return f"'{glob}=' is no setting, and applies only to a kernel named {glob!r}"


def _escaped(glob: str) -> str:
    return f"[{glob[0]}]{glob[1:]}"


def _quoted(text: str) -> str:
    text = text.strip()
    return repr(text if len(text) <= 60 else text[:57] + "...")


def parse_policy(text: str) -> Policy:
    """Parse one policy, in any letter case and with any blanks around its parts."""
    word, colon, size = (part.strip() for part in text.lower().partition(":"))
    policy = Policy("always", grf=_HUGE_GRF) if word == str(_HUGE_GRF) else None
    if word in _KINDS:
        policy = Policy(_KINDS[word])
    if policy is None:
        shown = _quoted(text.partition(":")[0])
        raise PolicyError(f"unknown policy {shown}; the valid ones are {_VALID}")
    if not colon:
        return policy
    if not policy.follows_spills:
        raise PolicyError(f"{_quoted(text)}: only spill and fit take a size; write {word!r} alone")
    match = _SIZE.fullmatch(size)
    if match is None:
        raise PolicyError(
            f"bad size {_quoted(size)} in {_quoted(text)}; give whole bytes per hardware thread, "
            f"as in {word}:512 or {word}:1k"
        )
    return Policy(policy.kind, int(match[1]) * (1024 if match[2] else 1))


def without_quotes(text: str) -> str:
    """cmd.exe's `set` and Docker's env files keep the quotes that a shell would remove."""
    text = text.strip().removeprefix("\ufeff")
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text


def parse_table(text: str) -> PolicyTable:
    """Parse a comma-separated list of `[GLOB=]POLICY`. Empty text gives the default policy."""
    if len(text) > MAX_TEXT_CHARACTERS:
        raise PolicyError(f"the policy is over {MAX_TEXT_CHARACTERS} characters long; use globs")
    rules = []
    default = None
    for entry in filter(str.strip, without_quotes(text).split(",")):
        glob, equals, word = (part.strip() for part in entry.rpartition("="))
        try:
            policy = parse_policy(word)
        except PolicyError as error:
            if _reads_like_a_setting(glob):
                raise PolicyError(f"{_name_for_glob(glob)}: {error}") from None
            raise
        if not equals:
            if default not in (None, policy):
                raise PolicyError(
                    f"two default policies, '{default}' and '{policy}'; keep one, or put a "
                    "kernel glob before the other, as in attn_*=always"
                )
            default = policy
        elif not glob or re.search(r"[=;\s'\"]", glob):
            raise PolicyError(
                f"bad kernel glob in {_quoted(entry)}; write GLOB=POLICY and put commas between "
                "entries, as in attn_*=always,spill"
            )
        elif glob.lower() in _MISTAKEN_FOR_GLOBS:
            raise PolicyError(
                f"{_quoted(entry)} would apply only to a kernel named {glob!r}; write the policy "
                f"alone, as in always or spill:512, or {_escaped(glob)} if that is its name"
            )
        else:
            rules.append((glob, policy))
    return PolicyTable(tuple(rules), default or Policy())


def policy_from_options(large_grf: object, grf_mode: object) -> Policy | None:
    """The policy that a kernel's compile options ask for, or None if they leave it open."""
    asked = {}
    if large_grf is not None and large_grf != "":
        try:
            asked["large_grf"] = parse_policy(str(large_grf))
        except PolicyError as error:
            raise PolicyError(f"large_grf: {error}") from None
    # Up to 3.5 the field's default is the tuple of all its values.
    if not isinstance(grf_mode, tuple | list) and grf_mode not in (None, "", "default"):
        word = str(grf_mode).strip().lower()
        if word not in ("small", "large", "auto", "128", "256", "512"):
            raise PolicyError(
                f"unknown grf_mode {grf_mode!r}; the valid ones are 'default', 'auto', '128' (or "
                "'small'), '256' (or 'large') and '512'"
            )
        asked["grf_mode"] = parse_policy(word)
    if len(set(asked.values())) > 1:
        raise PolicyError(
            f"large_grf={large_grf!r} and grf_mode={grf_mode!r} disagree; give only one of them"
        )
    return next(iter(asked.values()), None)
