"""Reports get published, so they say nothing of where their author keeps files."""

import os
import re
from typing import Any


def relative(value: Any) -> Any:
    """`value` with every absolute path in it made relative to the working folder."""
    if isinstance(value, dict):
        return {key: relative(item) for key, item in value.items()}
    if isinstance(value, list):
        return [relative(item) for item in value]
    return os.path.relpath(value) if isinstance(value, str) and os.path.isabs(value) else value


def without_folders(message: str) -> str:
    """`message` with each absolute path cut to its last part."""
    return re.sub(r"(?<![\w.:/])/(?:[^\s/'\"]+/)+", "", message)
