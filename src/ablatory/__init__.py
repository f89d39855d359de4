"""Ablation studies for sequence-to-sequence models, from question to table.

Each function takes its command's words, and returns what that command prints with `--json`:

    results = ablatory.study("positions=sinusoidal,none", "seed=1,2,3")
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ablatory.errors import InputError

if TYPE_CHECKING:
    from ablatory.commands.checking import check
    from ablatory.commands.comparing import compare
    from ablatory.commands.doctor import doctor
    from ablatory.commands.generating import generate
    from ablatory.commands.inspecting import inspect
    from ablatory.commands.previewing import data
    from ablatory.commands.rendering import report
    from ablatory.commands.running import study, train
    from ablatory.commands.scoring import score
    from ablatory.commands.storekeeping import runs
    from ablatory.commands.sweeping import sweep

__all__ = [
    "InputError",
    "check",
    "compare",
    "data",
    "doctor",
    "generate",
    "inspect",
    "report",
    "runs",
    "score",
    "study",
    "sweep",
    "train",
]
__version__ = "0.1.0"

_MODULES = {
    "check": "checking",
    "compare": "comparing",
    "data": "previewing",
    "doctor": "doctor",
    "generate": "generating",
    "inspect": "inspecting",
    "report": "rendering",
    "runs": "storekeeping",
    "score": "scoring",
    "study": "running",
    "sweep": "sweeping",
    "train": "running",
}


def __getattr__(name: str) -> Any:
    """Imports a command on first use, so that `--help` waits for none of them."""
    if name not in _MODULES:
        raise AttributeError(f"module 'ablatory' has no attribute '{name}'")
    return getattr(import_module(f"ablatory.commands.{_MODULES[name]}"), name)
