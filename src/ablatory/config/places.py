"""Where files are looked for: the user's folders first, then the packaged ones."""

from collections.abc import Sequence
from pathlib import Path

from ablatory.errors import InputError

PACKAGE = Path(__file__).parents[1]


def packaged(folder: str) -> Path:
    """Return a shipped folder such as `conf`: in the package, or at the top of a checkout."""
    return PACKAGE / folder if (PACKAGE / folder).is_dir() else PACKAGE.parents[1] / folder


def own_config_dirs(config_dirs: Sequence[str | Path]) -> list[Path]:
    for folder in config_dirs:
        if not Path(folder).is_dir():
            raise InputError(f"--config-dir {folder} is not a folder")
    found = [Path(folder).resolve() for folder in (*config_dirs, "conf") if Path(folder).is_dir()]
    return [folder for folder in found if folder != packaged("conf").resolve()]


def import_roots(config_dirs: Sequence[Path]) -> list[str]:
    """Where a user's package may stand without being installed."""
    beside = [place for folder in config_dirs for place in (folder.parent, folder)]
    return list(dict.fromkeys(map(str, [Path.cwd(), *beside])))
