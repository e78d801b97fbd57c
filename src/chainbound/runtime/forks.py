"""Libraries whose own threads do not survive a fork, so that a child would wait for them for ever."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from typing import Any

from chainbound.errors import InputError

_inherited: set[str] = set()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _inherited.update(sys.modules))


def is_inherited(library: str) -> bool:
    return library in _inherited


def fork_safe[Result](library: str, function: Callable[..., Result], *arguments: Any) -> Result:
    """Call a function: in a new interpreter, if this process inherited the library that it uses."""
    if not is_inherited(library):
        return function(*arguments)
    command, paths = [sys.executable, "-P", "-m", __name__], {"PYTHONPATH": os.pathsep.join(sys.path)}
    given = pickle.dumps((function, arguments))
    done = subprocess.run(command, input=given, stdout=subprocess.PIPE, env=os.environ | paths, check=True)
    if isinstance(result := pickle.loads(done.stdout), InputError):
        raise result
    return result


if __name__ == "__main__":
    _function, _arguments = pickle.load(sys.stdin.buffer)
    try:
        _result = _function(*_arguments)
    except InputError as _error:
        _result = _error
    pickle.dump(_result, sys.stdout.buffer)
