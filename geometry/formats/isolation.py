"""Runs a reader in another process, for the libraries that crash on damaged files.

They also print to standard output and keep global state. Processes are kept for the next file, one
for each thread that reads at a time, and end with their parent. `multiprocessing` would run the
user's script again in each.
"""

import atexit
import os
import pickle
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from ...support.errors import InputError

Result = TypeVar("Result")

# By process id, since a fork must not share its parent's pipes.
_idle: dict[int, list[subprocess.Popen]] = defaultdict(list)


def isolated(function: Callable[[bytes], Result], data: bytes) -> tuple[Result, str]:
    """`function(data)`, and what it printed."""
    idle = _idle[os.getpid()]
    try:
        worker: Any = idle.pop()
    except IndexError:
        worker = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        )
    try:
        pickle.dump((function, data), worker.stdin)
        worker.stdin.flush()
        result, printed = pickle.load(worker.stdout)
    except BaseException as error:
        _end(worker)
        if isinstance(error, EOFError | BrokenPipeError | pickle.UnpicklingError):
            raise InputError("it is damaged or too large: its reader crashed on it") from error
        raise
    idle.append(worker)
    if isinstance(result, Exception):
        raise result
    return result, printed


def _end(worker: subprocess.Popen) -> None:
    worker.kill()
    with suppress(BrokenPipeError), worker:  # Closes the pipes, and waits.
        pass


@atexit.register
def end_workers() -> None:
    for worker in _idle.pop(os.getpid(), ()):
        _end(worker)


def _serve() -> None:
    with os.fdopen(os.dup(1), "wb") as replies, tempfile.TemporaryFile(buffering=0) as printed:
        os.dup2(printed.fileno(), 1)
        os.dup2(printed.fileno(), 2)
        while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
            function, data = pickle.load(sys.stdin.buffer)
            printed.seek(0)
            printed.truncate()
            try:
                result = function(data)
            except InputError as error:
                result = error
            except Exception as error:  # These libraries have no error types of their own.
                result = InputError(f"it is damaged ({error!r:.100})")
            sys.stdout.flush()
            printed.seek(0)
            pickle.dump((result, printed.read().decode(errors="replace")), replies)
            replies.flush()


if __name__ == "__main__":
    _serve()
