import itertools

import pytest

from triton_grf._core import context, search_cache


@pytest.fixture
def count():
    with context.scope(search_cache={}):
        yield itertools.count().__next__


def test_the_environment_is_in_every_key(count, monkeypatch):
    answers = []
    for value in "aaba":
        monkeypatch.setenv("ANY_VARIABLE", value)
        answers.append(search_cache.get_or_compute("key", count))
    assert answers == [(0, False), (0, True), (1, False), (0, True)]


def test_work_during_which_a_variable_changed_is_not_kept(count, monkeypatch):
    monkeypatch.setenv("ANY_VARIABLE", "a")
    search_cache.get_or_compute("key", lambda: monkeypatch.setenv("ANY_VARIABLE", "b"))
    assert not search_cache.has("key")
    monkeypatch.setenv("ANY_VARIABLE", "a")
    assert not search_cache.has("key")


def test_work_done_ahead_is_new_to_the_first_real_compile(count):
    with context.scope(is_ahead=True):
        search_cache.get_or_compute("key", count)
    assert [search_cache.lookup("key"), search_cache.lookup("key")] == [(0, False), (0, True)]
