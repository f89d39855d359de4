"""Which code, libraries and hardware made a step."""

import platform
import resource
import sys
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version

from ablatory.config.fingerprint import fingerprint
from ablatory.config.places import PACKAGE
from ablatory.pipeline.steps import KINDS

LIBRARIES = ("ablatory", "torch", "pytorch-lightning", "sentencepiece", "sacrebleu", "numpy")


@cache
def step_fingerprint(kind: str) -> str:
    """Names the parts of this package that such a step runs."""
    return fingerprint(PACKAGE / part for part in (*KINDS[kind].CODE, f"pipeline/steps/{kind}.py"))


def other_libraries(kind: str, then: Mapping[str, str]) -> list[str]:
    """Name the versions that made such a step, where they matter and others are installed."""
    differing = (x for x in KINDS[kind].LIBRARIES if x in then and then[x] != libraries()[x])
    return [f"{name} {then[name]}" for name in differing]


@cache
def libraries() -> dict[str, str]:
    return {"python": platform.python_version(), **{name: version(name) for name in LIBRARIES}}


def peak_megabytes() -> int:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak // (2**20 if sys.platform == "darwin" else 2**10)
