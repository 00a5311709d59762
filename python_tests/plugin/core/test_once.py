import itertools

import pytest

from triton_grf._core import once


@pytest.fixture
def count():
    with once.using(once.Cache()):
        yield itertools.count().__next__


def test_the_environment_is_in_every_key(count, monkeypatch):
    answers = []
    for value in "aaba":
        monkeypatch.setenv("ANY_VARIABLE", value)
        answers.append(once.once("key", count))
    assert answers == [(0, False), (0, True), (1, False), (0, True)]


def test_work_during_which_a_variable_changed_is_not_kept(count, monkeypatch):
    monkeypatch.setenv("ANY_VARIABLE", "a")
    once.once("key", lambda: monkeypatch.setenv("ANY_VARIABLE", "b"))
    assert not once.has("key")
    monkeypatch.setenv("ANY_VARIABLE", "a")
    assert not once.has("key")


def test_work_done_ahead_is_new_to_the_first_real_compile(count):
    with once.using(once.active().ahead()):
        once.once("key", count)
    assert [once.lookup("key"), once.lookup("key")] == [(0, False), (0, True)]
