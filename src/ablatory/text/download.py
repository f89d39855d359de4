"""The folder of named corpora, filled from their publishers' addresses."""

import http.client
import os
import shutil
import urllib.request
from importlib.metadata import version
from pathlib import Path

import platformdirs

from ablatory.errors import InputError
from ablatory.files import file_sha256, replacing, user_path
from ablatory.notices import say


def data_home() -> Path:
    chosen = os.environ.get("ABLATORY_DATA")
    return user_path(chosen) if chosen else platformdirs.user_cache_path("ablatory")


def fetch(path: Path, url: str, sha256: str | None) -> Path:
    """`path`, downloaded if it is missing, and checked either way if there is a checksum."""
    if path.exists():
        if sha256 and file_sha256(path) != sha256:
            raise InputError(
                f"{path} is not the published file (its checksum differs); remove it to download "
                "it again, or use it on purpose through data=files"
            )
        return path
    say(f"downloading {url}")
    # Some hosts refuse urllib's own name.
    request = urllib.request.Request(url, headers={"User-Agent": f"ablatory/{version('ablatory')}"})
    try:
        with replacing(path) as scratch:
            with (
                urllib.request.urlopen(request, timeout=30) as response,
                scratch.open("wb") as file,
            ):
                shutil.copyfileobj(response, file)
            if sha256 and (found := file_sha256(scratch)) != sha256:
                raise InputError(f"{url} has the checksum {found}, not {sha256}; it was not kept")
    except (OSError, http.client.HTTPException) as error:
        raise InputError(
            f"{path} is missing, and {url} could not be saved there ({error}); "
            "put the file there yourself, or set ABLATORY_DATA to a folder that has it"
        ) from None
    return path
