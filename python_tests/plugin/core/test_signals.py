import functools
import signal

import pytest

from triton_grf._core import signals


def plain(number, frame):
    raise TimeoutError


def forgetful(number, frame):
    del number, frame
    raise TimeoutError


def one_shot(*arguments):
    signal.signal(signal.SIGUSR1, signal.SIG_IGN)
    plain(0, None)


class Alarm:
    def __call__(self, number, frame):
        del number, frame
        raise TimeoutError


@pytest.fixture(autouse=True)
def usual_handler():
    usual = signal.getsignal(signal.SIGUSR1)
    yield
    signal.signal(signal.SIGUSR1, usual)


@pytest.mark.parametrize(
    "handler", [plain, forgetful, one_shot, Alarm(), Alarm().__call__, functools.partial(forgetful)]
)
@pytest.mark.parametrize("is_wrapped", [False, True])
def test_a_handlers_exception_is_not_suppressed(handler, is_wrapped):
    def work():
        try:
            signal.raise_signal(signal.SIGUSR1)
        except TimeoutError:
            if is_wrapped:
                raise ValueError("as Triton's front end does") from None
            raise

    signal.signal(signal.SIGUSR1, handler)
    with pytest.raises(TimeoutError), signals.suppress(Exception):
        work()


def test_a_program_that_is_dealing_with_one_still_has_our_own_errors_suppressed():
    def work():
        with signals.suppress(OSError):
            raise FileNotFoundError
        return "went on"

    signal.signal(signal.SIGUSR1, plain)
    with pytest.raises(TimeoutError):
        try:
            signal.raise_signal(signal.SIGUSR1)
        finally:
            result = "raised"
            result = work()
    assert result == "went on"
