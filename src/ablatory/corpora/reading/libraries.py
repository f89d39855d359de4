"""The optional libraries that read binary formats."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from ablatory.errors import InputError

BATCH = 2000  # records


def require(module: str, extra: str, name: str) -> None:
    if find_spec(module) is None:
        raise InputError(f'{name} needs {module}: pip install ".[{extra}]"')


@contextmanager
def library_faults(name: str) -> Iterator[None]:
    """These libraries raise whatever a damaged file happens to cause."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        raise InputError(f"{name} cannot be read: {reason}") from None
