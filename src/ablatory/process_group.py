"""The processes that make one step together, one for each device."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import torch
import torch.distributed as dist

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class ProcessGroup:
    """Every rank must make the same calls, in the same order. Rank 0 leads."""

    rank: int = 0
    size: int = 1
    hosts: "dist.ProcessGroup | None" = None
    """Carries plain values, so that they never wait for a GPU."""

    @classmethod
    def meet(cls, file: Path, rank: int, size: int, device: torch.device) -> "ProcessGroup":
        """The ranks find each other through a file, which needs no free port to be agreed on."""
        if size == 1:
            return cls()
        if device.type == "cuda":
            torch.cuda.set_device(device)
        backend = "nccl" if device.type == "cuda" else "gloo"
        store = dist.FileStore(str(file), size)  # type: ignore[attr-defined]
        dist.init_process_group(backend, store=store, rank=rank, world_size=size)
        return cls(rank, size, dist.new_group(backend="gloo"))

    def gather(self, value: Result) -> list[Result]:
        """Return every rank's value, in the order of the ranks."""
        values = [value] * self.size
        if self.size > 1:
            dist.all_gather_object(values, value, self.hosts)
        return values

    def map(self, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """The ranks take the items in turn, and each gets all the results, in order."""
        shares = self.gather([function(item) for item in items[self.rank :: self.size]])
        return [shares[index % self.size][index // self.size] for index in range(len(items))]

    def by_leader(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """The leader alone makes the call, and the others wait for its result."""
        box: list[Any] = [function(*arguments) if self.rank == 0 else None]
        if self.size > 1:
            dist.broadcast_object_list(box, 0, self.hosts)
        result: Result = box[0]
        return result

    def any(self, *flags: bool) -> list[bool]:
        """For each flag, whether it is set on some rank."""
        if self.size == 1:
            return list(flags)
        counts = torch.tensor(flags, dtype=torch.int32)
        dist.all_reduce(counts, group=self.hosts)
        return [count > 0 for count in counts.tolist()]


ALONE = ProcessGroup()
