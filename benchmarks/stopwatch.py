"""Runs a command, and writes its seconds and its peak in megabytes to stderr, as JSON.

Linux starts a child's peak at its parent's, so the parent has to be as small as this one.
"""

import json
import resource
import subprocess
import sys
import time

if __name__ == "__main__":
    started = time.perf_counter()
    subprocess.run(sys.argv[1:], stderr=subprocess.DEVNULL, check=True)
    seconds = time.perf_counter() - started
    json.dump([seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024], sys.stderr)
