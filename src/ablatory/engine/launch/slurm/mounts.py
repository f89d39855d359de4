"""Whether a folder's file locks hold across hosts.

NFS keeps `flock` locks on its server, which frees them when their holder or its host dies.
Some mount options keep them on each host instead, where they would exclude nobody.
"""

import re
from pathlib import Path

from ablatory.errors import InputError

MOUNTS = Path("/proc/self/mounts")
HOST_ONLY = {"nolock", "local_lock=all", "local_lock=flock", "localflock", "noflock"}


def check_locks(folder: Path) -> None:
    mounts = [line.split() for line in MOUNTS.read_text().splitlines()] if MOUNTS.exists() else []
    options = {_unescaped(point): set(listed.split(",")) for _, point, _, listed, *_ in mounts}
    point = next((at for at in (folder, *folder.parents) if str(at) in options), None)
    if point and (found := options[str(point)] & HOST_ONLY):
        raise InputError(
            f"{point} is mounted with {min(found)}, so the store's locks would not hold across "
            "hosts; set ABLATORY_HOME to a shared folder that has locking"
        )


def _unescaped(point: str) -> str:
    return re.sub(r"\\(\d{3})", lambda code: chr(int(code[1], 8)), point)
