import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from triton_grf import PolicyError
from triton_grf._core.policy import (
    Policy,
    PolicyTable,
    parse_policy,
    parse_table,
    policy_from_options,
)

policies = st.one_of(
    st.builds(Policy, st.sampled_from(["spill", "fit"]), st.integers(0, 10**9)),
    st.builds(Policy, st.sampled_from(["always", "never", "auto", "stock"])),
    st.just(Policy("always", grf=512)),
)
globs = st.text("abAB_*?[]01", min_size=1, max_size=6)
tables = st.builds(
    PolicyTable, st.lists(st.tuples(globs, policies), max_size=4).map(tuple), policies
)


@pytest.mark.parametrize(
    ("spellings", "expected"),
    [
        ("always 1 on true yes large 256 ALWAYS True", Policy("always")),
        ("never 0 off false no small 128 Off", Policy("never")),
        ("spill spill:0 SPILL", Policy("spill")),
        ("spill:1024 spill:1k spill:1K spill:1KiB spill:1024B", Policy("spill", 1024)),
        ("fit:512", Policy("fit", 512)),
        ("auto", Policy("auto")),
        ("stock", Policy("stock")),
    ],
)
def test_spellings(spellings, expected):
    assert {parse_policy(word) for word in spellings.split()} == {expected}


def test_first_matching_glob_wins_and_the_default_may_stand_anywhere():
    table = parse_table("attn_*=always, fit ,attn_bwd=never,triton_red_*=spill:512")
    names = ["attn_bwd", "triton_red_sum", "other", "ATTN_fwd"]
    assert [str(table.for_kernel(name)) for name in names] == ["always", "spill:512", "fit", "fit"]


@pytest.mark.parametrize(
    "text", ["", "  ", ",", '""', "spill,", "'spill'", "spill\r", "spill,spill"]
)
def test_these_mean_the_default(text):
    assert parse_table(text) == PolicyTable()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a=never,Alwys", ["'Alwys'", "spill[:BYTES]", "always", "never", "auto", "stock", "fit"]),
        ("spill:-1", ["'-1'", "spill:512"]),
        ("spill:", ["bad size"]),
        ("spill:1.5k", ["'1.5k'"]),
        ("spill:1,024", ["'024'"]),
        ("spill:" + "9" * 5000, ["bad size"]),
        ("always:4", ["only spill and fit"]),
        ("always,never", ["two default"]),
        ("spill=512", ["spill:512"]),
        ("large_grf=1", ["policy alone"]),
        ("threshold=1k", ["is no setting", "spill[:BYTES]"]),
        ("=always", ["bad kernel glob"]),
        ("a=", ["unknown policy ''"]),
        ("a=always;b=never", ["commas"]),
        ("a=always b=never", ["commas"]),
        ("a" * 100_000, ["65536"]),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_mistakes_are_named(text, words):
    with pytest.raises(PolicyError) as caught:
        parse_table(text)
    assert all(word in str(caught.value) for word in words)
    assert len(str(caught.value)) < 300


@given(tables, st.sampled_from(["", " ", "\t "]))
def test_a_table_survives_printing_whatever_the_blanks(table, blank):
    text = str(table)
    for mark in ",=:":
        text = text.replace(mark, f"{blank}{mark}{blank}")
    assert parse_table(blank + text + blank) == table


@given(st.lists(st.sampled_from([*"=,:* '\"k1", "spill", "fit", "on"]) | st.text(max_size=3)))
def test_any_text_is_refused_or_understood(pieces):
    with contextlib.suppress(PolicyError):
        table = parse_table("".join(pieces))
        assert parse_table(str(table)) == table


@pytest.mark.parametrize(
    ("large_grf", "grf_mode", "expected"),
    [
        (True, None, "always"),
        (False, "default", "never"),
        (256, "large", "always"),
        ("fit:1k", None, "fit:1024"),
        (None, "256", "always"),
        (None, "small", "never"),
        (None, 128, "never"),
        (None, "512", "512"),
        (None, "auto", "auto"),
        (None, ("small", "large", "auto", "default"), "None"),
    ],
)
def test_options(large_grf, grf_mode, expected):
    assert str(policy_from_options(large_grf, grf_mode)) == expected


@pytest.mark.parametrize(
    ("large_grf", "grf_mode", "message"),
    [
        ("a=always", None, "large_grf: unknown"),
        (None, "fit", "grf_mode"),
        (True, "128", "disagree"),
    ],
)
def test_bad_options(large_grf, grf_mode, message):
    with pytest.raises(PolicyError, match=message):
        policy_from_options(large_grf, grf_mode)


@pytest.mark.parametrize(
    "entry",
    [
        "policy=fit",
        "threshold=512",
        "MODE=large",
        "--policy=always",
        "default=never",
        "spill_threshold=256",
        "max-spill=0",
        "predict=0",
        "TRITON_INTEL_GRF_PREDICT=off",
        "always=1",
    ],
)
def test_a_rule_that_reads_like_a_setting_holds_and_is_doubted(entry):
    name, _, word = entry.partition("=")
    table = parse_table(f"{entry},stock")
    assert table.for_kernel(name) == parse_policy(word)
    (warning,) = table.warnings()
    assert f"kernel named {name!r}" in warning and "'stock'" in warning
    escaped = parse_table(f"[{name[0]}]{entry[1:]},stock")
    assert (escaped.for_kernel(name), escaped.warnings()) == (parse_policy(word), [])


def test_the_names_of_kernels_are_not_doubted():
    names = "* attn_* add_kernel softmax _layer_norm_fwd policy_gradient triton_poi_fused_max_0"
    assert parse_table(",".join(f"{name}=always" for name in names.split())).warnings() == []
