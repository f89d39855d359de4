"""Reads back what W&B wrote offline."""

import json
import struct
from pathlib import Path

from wandb.proto import wandb_internal_pb2

BLOCK, HEADER = 32_768, 7


def records(file):
    """W&B's offline file is a LevelDB log of protocol buffers."""
    content, at, pending = file.read_bytes(), HEADER, b""
    while at < len(content):
        if BLOCK - at % BLOCK < HEADER:
            at += BLOCK - at % BLOCK
            continue
        _, length, kind = struct.unpack_from("<IHB", content, at)
        pending += content[at + HEADER : at + HEADER + length]
        at += HEADER + length
        if kind in (1, 4):  # whole, or the last part
            yield wandb_internal_pb2.Record.FromString(pending)
            pending = b""


def values(items):
    return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}


def logged_runs():
    found = []
    for file in Path("runs/wandb").glob("offline-run-*/*.wandb"):
        run = {"history": [], "summary": {}}
        for record in records(file):
            if record.HasField("run"):
                run.update(group=record.run.run_group, config=values(record.run.config.update))
            elif record.HasField("history"):
                run["history"].append(values(record.history.item))
            elif record.HasField("summary"):
                run["summary"] |= values(record.summary.update)
            elif record.HasField("exit"):
                run["exit"] = record.exit.exit_code
        found.append(run)
    return found
