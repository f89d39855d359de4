"""Tells Lightning that every rank is running. It would start them by running the command again."""

from importlib import import_module
from types import ModuleType
from typing import Any

from ablatory.process_group import ProcessGroup


def launched(pl: ModuleType, team: ProcessGroup, per_node: int) -> Any:
    """Return an environment in which Lightning starts no rank, and takes over no signal.

    `pl` is whichever of Lightning's two packages the trainer comes from.
    """
    environments = import_module(f"{pl.__name__}.plugins.environments")

    class Launched(environments.LightningEnvironment):  # type: ignore[misc, name-defined]
        creates_processes_externally = True

        def node_rank(self) -> int:
            return team.rank // per_node

        def local_rank(self) -> int:
            return team.rank % per_node

    return Launched()
