"""Helper processes that each apply one function to what they are sent.

They are fresh interpreters, so the user's script needs no guard against being imported again. They
end when their pipe closes, and so never outlive the program.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import cloudpickle


class ProcessLost(Exception):
    """A helper has ended: its function failed, or it was killed."""


class Helper:
    def __init__(self, variables: Mapping[str, str]) -> None:
        """`variables` are added to its environment."""
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={**os.environ, **variables, "PYTHONPATH": os.pathsep.join(sys.path)},
        )

    def set_up(self, parcel: bytes) -> None:
        """Give it a function from `packed`, and wait until it is ready."""
        self._exchange(parcel)

    def apply(self, item: Any) -> Any:
        return self._exchange(pickle.dumps(item))

    def close(self) -> None:
        self._process.kill()
        with suppress(OSError):
            self._process.__exit__(None, None, None)

    def _exchange(self, message: bytes) -> Any:
        assert self._process.stdin and self._process.stdout
        try:
            self._process.stdin.write(message)
            self._process.stdin.flush()
            return pickle.load(self._process.stdout)  # only our own helper writes to this pipe
        except (OSError, ValueError, EOFError, pickle.UnpicklingError) as error:
            raise ProcessLost from error


def packed(make: Callable[[], Callable[[Any], Any]]) -> bytes:
    """Return the parcel for helpers whose function is `make()`."""
    return bytes(cloudpickle.dumps(make))


def _serve() -> None:
    questions, answers = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not get among the answers
    function, answer = pickle.load(questions)(), None
    while True:
        answers.write(pickle.dumps(answer))
        answers.flush()
        answer = function(pickle.load(questions))


if __name__ == "__main__":
    _serve()
