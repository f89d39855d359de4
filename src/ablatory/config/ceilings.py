"""Limits on a request, far above any real one. Each is raised by an environment variable."""

import os
from dataclasses import dataclass

from ablatory.errors import InputError


@dataclass(frozen=True)
class Ceiling:
    variable: str
    default: int
    unit: str

    @property
    def most(self) -> int:
        text = os.environ.get(self.variable) or str(self.default)
        try:
            return int(text)
        except ValueError:
            raise InputError(f"{self.variable}={text} should be a whole number") from None

    def check(self, count: int, subject: str) -> None:
        if count > self.most:
            raise InputError(
                f"{subject} over the limit of {self.most:,} {self.unit}; if that is meant, "
                f"raise {self.variable}"
            )


RUNS = Ceiling("ABLATORY_MAX_RUNS", 10_000, "runs")
YAML_BYTES = Ceiling("ABLATORY_MAX_YAML_BYTES", 2_000_000, "bytes")
YAML_DEPTH = Ceiling("ABLATORY_MAX_YAML_DEPTH", 32, "levels of nesting")
YAML_NODES = Ceiling("ABLATORY_MAX_YAML_NODES", 50_000, "keys and values, with aliases expanded")
