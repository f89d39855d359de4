"""Lays the site out as the repository is, so that one link serves MkDocs and GitHub alike."""

import subprocess
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[2]
LINKED = ["*.md", "*.svg", "*.tex", "*.yaml", "LICENSE"]
LINKED += ["src/ablatory/models/sequential/transformer.py"]


def on_files(files: Files, config: Any) -> Files:
    listed = subprocess.check_output(
        ["git", "ls-files", "-z", *LINKED, ":!tests"], cwd=ROOT, text=True
    )
    theme = [file for file in files if file.src_dir != config.docs_dir]
    own = [File(name, str(ROOT), config.site_dir, False) for name in listed.split("\0")[:-1]]
    return Files([*own, *theme])
