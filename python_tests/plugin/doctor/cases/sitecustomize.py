"""Shows this project's packages, and no others, what Python lacks on Windows."""

import builtins
import functools
import multiprocessing
import os
import select
import signal
import socket
import subprocess
import sys
from types import ModuleType

# `exec*` and `kill` exist there and do something else: see their pages in Python's manual.
UNIX_ONLY = {
    os: """execl execle execv execve execvp execvpe fork forkpty register_at_fork killpg getpgid
        getpgrp setpgid setsid sysconf confstr sched_getaffinity sched_setaffinity getloadavg nice
        getuid geteuid uname wait wait3 wait4 waitid WNOHANG pipe2 mkfifo memfd_create pread pwrite
        fchmod O_NONBLOCK O_CLOEXEC RTLD_NOLOAD RTLD_NOW posix_spawn pidfd_open""",
    signal: """SIGKILL SIGHUP SIGPIPE SIGALRM SIGBUS SIGCHLD SIGQUIT SIGSTOP SIGTRAP SIGUSR1 alarm
        setitimer pthread_sigmask pthread_kill sigpending sigwait pause""",
    socket: "AF_UNIX MSG_NOSIGNAL MSG_DONTWAIT send_fds recv_fds",
    select: "poll epoll POLLIN POLLHUP",
}
UNIX_MODULES = {"fcntl", "grp", "posix", "pty", "pwd", "resource", "termios", "tty"}


def caller_is_ours():
    frame = sys._getframe(1).f_back
    module = frame and frame.f_globals.get("__spec__")
    return getattr(module, "name", "").startswith("triton_grf")


def attribute(name, on_windows=None):
    def get(module):
        value = on_windows if caller_is_ours() else vars(module).get(name)
        if value is None:
            raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
        return value

    return property(get, lambda module, value: vars(module).update({name: value}))


def attribute_of_sys(name):
    if name != "platform":
        raise AttributeError(f"module 'sys' has no attribute {name!r}")
    return "win32" if caller_is_ours() else PLATFORM


def refusing(function, is_unix_only):
    @functools.wraps(function)
    def call(*args, **kwargs):
        if caller_is_ours() and (error := is_unix_only(*args, **kwargs)):
            raise error
        return function(*args, **kwargs)

    return call


def unix_module(name, globals=None, locals=None, fromlist=(), level=0):
    return level == 0 and name in UNIX_MODULES and ModuleNotFoundError(name)


def unix_process(process, command, *args, **options):
    uses_unix = options.get("pass_fds") or options.get("preexec_fn") or command[0] == "/bin/sh"
    return uses_unix and ValueError(f"not on Windows: {command}, {options}")


def unix_context(method=None):
    return method in ("fork", "forkserver") and ValueError(f"cannot find context for {method!r}")


members = {
    module: {name: attribute(name) for name in names.split()} for module, names in UNIX_ONLY.items()
}
members[os]["name"] = attribute("name", "nt")
for module, attributes in members.items():
    module.__class__ = type("OnWindows", (ModuleType,), attributes)
# Every new module takes the class of `sys`, so that one keeps its own.
PLATFORM = vars(sys).pop("platform")
sys.__getattr__ = attribute_of_sys
builtins.__import__ = refusing(builtins.__import__, unix_module)
subprocess.Popen.__init__ = refusing(subprocess.Popen.__init__, unix_process)
multiprocessing.get_context = refusing(multiprocessing.get_context, unix_context)
