"""The only process that imports wandb. It acts on the tracker's messages, a JSON line each."""

import json
import os
import shutil
import sys
import traceback
import uuid
from pathlib import Path
from typing import Any

import wandb

from ablatory.files import Json, write_text

SECONDS_TO_CONNECT = 20


class Publisher:
    def __init__(self, mode: str, where: Json) -> None:
        self.mode, self.where = mode, where
        self.as_asked, self.suffix = True, ""
        self.runs: dict[str, wandb.Run] = {}

    def open(self, run_id: str, **about: Any) -> None:
        run = self.runs[run_id] = self._init_somewhere(run_id, about)
        if run.resumed:  # it brings its summary and tags, which say how it ended before
            for key in {"error", "pruned"} & dict(run.summary).keys():
                del run.summary[key]  # type: ignore[no-untyped-call]
            if "pruned" in (tags := run.tags or ()):
                run.tags = [tag for tag in tags if tag != "pruned"]

    def log(self, run_id: str, points: list[Json]) -> None:
        run = self.runs[run_id]
        for point in points:
            if point["update"] >= run.step:  # a resumed online run has the earlier ones
                run.log(point, step=point["update"], commit=True)

    def finish(self, run_id: str, summary: Json, samples: list[list[str]], mark: str) -> None:
        run = self.runs.pop(run_id)
        if samples:
            table = wandb.Table(columns=list(samples[0]), data=samples[1:])
            run.log({"valid/samples": table})
        run.summary.update(summary)
        run.finish()
        if self.as_asked:
            write_text(Path(mark), "")

    def tables(self, run_id: str, sheets: dict[str, list[list[Any]]], mark: str) -> None:
        self.runs[run_id].log(
            {
                name: wandb.Table(columns=header, data=rows, allow_mixed_types=True)
                for name, (header, *rows) in sheets.items()
            }
        )
        self.finish(run_id, summary={}, samples=[], mark=mark)

    def fail(self, run_id: str, reason: str) -> None:
        run = self.runs.pop(run_id)
        run.summary["error"] = reason
        run.finish(exit_code=1)

    def prune(self, run_id: str, reason: str) -> None:
        run = self.runs.pop(run_id)
        run.tags = (*(run.tags or ()), "pruned")
        run.summary["pruned"] = reason
        run.finish()

    def _init_somewhere(self, run_id: str, about: Json) -> wandb.Run:
        """Try its own id, then a new one, then offline. The later runs go where this one did."""
        while True:
            try:
                return self._init(run_id + self.suffix, about)
            except wandb.Error:
                if self.mode == "offline":
                    raise
                traceback.print_exc()
            if self.suffix:  # a failed try holds its id
                self.mode, self.suffix, self.as_asked = "offline", "-offline", False
            else:  # the id of a deleted run is refused, which shows here as a time-out
                self.suffix = f"-{uuid.uuid4().hex[:6]}"

    def _init(self, run_id: str, about: Json) -> wandb.Run:
        if self.mode == "offline":
            # An offline run cannot be resumed, so its whole curve goes to a file that replaces it.
            for earlier in Path(self.where["dir"]).glob(f"wandb/offline-run-*-{run_id}"):
                shutil.rmtree(earlier)
        settings = wandb.Settings(
            console="off",
            silent=True,
            disable_git=True,
            init_timeout=float(os.environ.get("WANDB_INIT_TIMEOUT") or SECONDS_TO_CONNECT),
            x_disable_stats=True,  # they would describe this process, not the worker
            x_disable_meta=True,
            x_save_requirements=False,
        )
        return wandb.init(
            id=run_id,
            mode="online" if self.mode == "online" else "offline",
            resume="allow" if self.mode == "online" else None,
            reinit="create_new",
            settings=settings,
            **self.where,
            **about,
        )


def main() -> int:
    publisher = Publisher(sys.argv[1], json.loads(sys.argv[2]))
    troubled = False
    for line in sys.stdin:
        try:
            message = json.loads(line)
            getattr(publisher, message.pop("action"))(**message)
        except Exception:
            traceback.print_exc()
            troubled = True
    for run_id in list(publisher.runs):
        publisher.fail(run_id, "interrupted")
    return int(troubled or not publisher.as_asked)


if __name__ == "__main__":
    sys.exit(main())
