"""Reports get published, so they say nothing of where their author keeps files."""

import os
import re
from typing import Any

from ablatory.config.tree import map_values


def relative(value: Any) -> Any:
    """`value` with every absolute path in it made relative to the working folder."""
    return map_values(value, _relative)


def _relative(value: Any) -> Any:
    return os.path.relpath(value) if isinstance(value, str) and os.path.isabs(value) else value


def without_folders(message: str) -> str:
    """`message` with each absolute path cut to its last part."""
    return re.sub(r"(?<![\w.:/])/(?:[^\s/'\"]+/)+", "", message)
