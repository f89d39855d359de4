"""Whether to log online, decided without importing wandb and without ever prompting."""

import configparser
import netrc
import os
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from ablatory.config.schema import Logger
from ablatory.errors import InputError
from ablatory.files import digest

MODES_BY_ENVIRONMENT = {"offline": "offline", "dryrun": "offline", "disabled": "disabled"}
LONGEST_NAME = 128
NOT_IN_A_PROJECT = "/\\#?%:"


def choose_mode(logger: Logger) -> str:
    if logger.mode == "online" and not logged_in():
        raise InputError("logger.mode=online, but you are not logged in; run `wandb login` first")
    if logger.mode != "auto":
        return logger.mode
    return MODES_BY_ENVIRONMENT.get(_setting("mode") or "", "online" if logged_in() else "offline")


def choose_project(logger: Logger) -> str:
    """Return the project's name, which W&B would check only once training has begun."""
    project = logger.project or os.environ.get("WANDB_PROJECT") or "ablatory"
    if len(project) > LONGEST_NAME or set(project) & set(NOT_IN_A_PROJECT):
        raise InputError(
            f"W&B has no project such as '{project}'; give logger.project at most {LONGEST_NAME} "
            f"characters, without {' '.join(NOT_IN_A_PROJECT)}, and name a team in logger.entity"
        )
    return project


def shortened(name: str) -> str:
    """Return a run's or a group's name within W&B's limit. Names that differ still do."""
    return name if len(name) <= LONGEST_NAME else f"{name[: LONGEST_NAME - 9]}~{digest(name)[:8]}"


def logged_in() -> bool:
    if os.environ.get("WANDB_API_KEY") or os.environ.get("WANDB_IDENTITY_TOKEN_FILE"):
        return True
    host = urlsplit(_setting("base_url") or "https://api.wandb.ai").netloc
    try:
        return host in netrc.netrc(os.environ.get("NETRC") or Path.home() / ".netrc").hosts
    except (OSError, netrc.NetrcParseError):
        return False


def _setting(name: str) -> str | None:
    """From the environment, or from the files that `wandb offline` and `wandb login` write."""
    folder = Path(os.environ.get("WANDB_CONFIG_DIR") or Path.home() / ".config" / "wandb")
    files = configparser.ConfigParser(interpolation=None)
    with suppress(configparser.Error):
        files.read([folder / "settings", "wandb/settings"])
    return os.environ.get(f"WANDB_{name.upper()}") or files.get("default", name, fallback=None)
