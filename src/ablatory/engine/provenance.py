"""Which code, libraries and hardware made a step."""

import platform
import resource
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version

from ablatory.config.fingerprint import fingerprint
from ablatory.config.places import PACKAGE
from ablatory.engine.step import Step


@cache
def step_fingerprint(kind: type[Step]) -> str:
    """Name the parts of this package that such a step runs."""
    return fingerprint(PACKAGE / part for part in kind.sources)


def other_libraries(step: Step, then: Mapping[str, str]) -> list[str]:
    """Name the versions that made such a step, where they matter and others are installed."""
    now, decisive = libraries(type(step)), (*step.libraries, *step.chosen_libraries())
    return [f"{x} {then[x]}" for x in decisive if x in then and then[x] != now.get(x)]


@cache
def libraries(kind: type[Step]) -> dict[str, str]:
    found = {"python": platform.python_version()}
    for name in ("ablatory", *kind.libraries, *kind.other_libraries):
        with suppress(PackageNotFoundError):
            found[name] = version(name)
    return found


def peak_megabytes() -> int:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak // (2**20 if sys.platform == "darwin" else 2**10)
