"""Ablation studies, from question to table.

Each function takes its command's words, and returns what that command prints with `--json`:

    results = ablatory.study("positions=sinusoidal,none", "seed=1,2,3")
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ablatory.errors import InputError
from ablatory.progress import context, log

if TYPE_CHECKING:
    from ablatory.analysis.reporter import Reporter
    from ablatory.commands.check import check
    from ablatory.commands.compare import compare
    from ablatory.commands.data import data
    from ablatory.commands.doctor import doctor
    from ablatory.commands.export import export
    from ablatory.commands.generate import generate
    from ablatory.commands.inspect import inspect
    from ablatory.commands.report import report
    from ablatory.commands.runs import runs
    from ablatory.commands.score import score
    from ablatory.commands.study import study
    from ablatory.commands.sweep import sweep
    from ablatory.commands.train import train
    from ablatory.config.schema import Config
    from ablatory.engine.result import Result
    from ablatory.engine.step import Context, Resources, Step
    from ablatory.measurement import Measurement
    from ablatory.studies.recipe import Recipe

__all__ = [
    "Config",
    "Context",
    "InputError",
    "Measurement",
    "Recipe",
    "Reporter",
    "Resources",
    "Result",
    "Step",
    "check",
    "compare",
    "context",
    "data",
    "doctor",
    "export",
    "generate",
    "inspect",
    "log",
    "report",
    "runs",
    "score",
    "study",
    "sweep",
    "train",
]
__version__ = "0.2.0"

_TYPES = {
    "Config": "config.schema",
    "Context": "engine.step",
    "Measurement": "measurement",
    "Recipe": "studies.recipe",
    "Reporter": "analysis.reporter",
    "Resources": "engine.step",
    "Result": "engine.result",
    "Step": "engine.step",
}


def __getattr__(name: str) -> Any:
    """Import a command or a type on first use, so that `--help` waits for none of them."""
    if name not in __all__:
        raise AttributeError(f"module 'ablatory' has no attribute '{name}'")
    return getattr(import_module(f"ablatory.{_TYPES.get(name, f'commands.{name}')}"), name)
