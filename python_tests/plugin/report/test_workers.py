"""The worker process that the report and the CPU builder share."""

import os
import signal

import pytest

from support.processes import eventually, is_running, output, python, start_python
from triton_grf._core.devices import require_device
from triton_grf._core.errors import InputError
from triton_grf._core.workers import Worker, WorkerDiedError, send_progress


@pytest.fixture
def worker():
    worker = Worker(most_calls=4)
    yield worker
    worker.stop()


def test_one_process_returns_results_messages_output_and_errors_up_to_its_call_limit(worker):
    progress = []
    first = worker.call(os.getpid)
    worker.call(send_progress, b"x" * 300_000, on_progress=progress.append)
    assert progress == [b"x" * 300_000]
    with pytest.raises(InputError, match="unknown device"):
        worker.call(require_device, "b999")
    assert worker.call(eval, "print('said') or __import__('os').getpid()") == first != os.getpid()
    assert worker.output == "said\n"
    assert worker.call(os.getpid) != first and not is_running(first)


def test_a_crash_costs_one_call_and_keeps_its_output(worker):
    worker.call(print, "earlier")
    with pytest.raises(WorkerDiedError) as died:
        worker.call(exec, "import os; os.write(2, b'last words'); os.abort()")
    assert (died.value.status, died.value.output) == (-signal.SIGABRT, "last words")
    assert worker.call(abs, -2) == 2


@pytest.mark.parametrize("preamble", ["", "del os.killpg"])
def test_a_busy_worker_ends_with_its_parent(preamble):
    with start_python(f"""
        import os
        from triton_grf._core.workers import Worker
        task = '''
        import os, time, triton_grf._core.workers as workers
        {preamble}
        workers.send_progress(os.getpid())
        time.sleep(900)
        '''
        Worker().call(exec, task, on_progress=lambda pid: print(pid, flush=True))
    """) as parent:
        pid = int(parent.stdout.readline())
        parent.kill()
    eventually(lambda: not is_running(pid), seconds=30)


def test_a_forked_child_gets_a_worker_of_its_own():
    done = python("""
        import os
        from triton_grf._core.workers import Worker
        worker = Worker()
        ours = worker.call(os.getpid)
        if not os.fork():
            worker.stop()
            os._exit(worker.call(os.getpid) == ours)
        print(os.wait()[1], worker.call(os.getpid) == ours)
    """)
    assert output(done) == "0 True\n"
