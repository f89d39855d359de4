"""A command's seconds and peak memory.

Linux starts a child's peak at its parent's, so this small file runs as the parent.
"""

import json
import resource
import subprocess
import sys
import time
from typing import Any


def timed(folder: str, *words: str, output: Any = subprocess.DEVNULL) -> tuple[float, int]:
    """Seconds, and the peak in megabytes, of `python -m …`."""
    command = [sys.executable, __file__, sys.executable, "-m", *words]
    done = subprocess.run(command, cwd=folder, stdout=output, stderr=subprocess.PIPE, check=False)
    if done.returncode:
        raise SystemExit(f"{' '.join(words)} failed")
    seconds, peak = json.loads(done.stderr)
    return seconds, peak


if __name__ == "__main__":
    started = time.perf_counter()
    subprocess.run(sys.argv[1:], stderr=subprocess.DEVNULL, check=True)
    seconds = time.perf_counter() - started
    json.dump([seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024], sys.stderr)
