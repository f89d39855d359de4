"""Whether to log online, decided without importing wandb and without ever prompting."""

import configparser
import netrc
import os
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from ablatory.config.schema import Logger
from ablatory.errors import InputError

MODES_BY_ENVIRONMENT = {"offline": "offline", "dryrun": "offline", "disabled": "disabled"}


def choose_mode(logger: Logger) -> str:
    if logger.mode == "online" and not logged_in():
        raise InputError("logger.mode=online, but you are not logged in; run `wandb login` first")
    if logger.mode != "auto":
        return logger.mode
    return MODES_BY_ENVIRONMENT.get(_setting("mode") or "", "online" if logged_in() else "offline")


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
