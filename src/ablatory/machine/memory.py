"""Going on with less work at a time when a device runs out of memory."""

import math
import re
from collections.abc import Callable, Sequence
from typing import TypeVar

from ablatory.errors import RunError
from ablatory.notices import say

Result = TypeVar("Result")

OUT_OF_MEMORY = re.compile(r"OutOfMemory|out of memory|can't allocate memory|_ALLOC_FAILED")
"""As torch's allocators, CUDA, cuBLAS and cuDNN put it."""
ADVICE = "use a smaller model, a lower data.max_length, or a device with more free memory"


def is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, RuntimeError):
        return bool(OUT_OF_MEMORY.search(f"{type(error).__name__} {error}"))
    return isinstance(error, MemoryError)


class Halving:
    """Runs batches, in halves where they do not fit. A size that has failed is not tried again."""

    def __init__(self) -> None:
        self._too_large = math.inf

    def __call__(
        self, run: Callable[[Sequence[int]], list[Result]], rows: Sequence[int], longest: int
    ) -> list[Result]:
        """Return what `run` gives for the rows, which are padded to `longest` tokens."""
        if len(rows) * longest < self._too_large or len(rows) == 1:
            try:
                return run(rows)
            except Exception as error:
                if not is_out_of_memory(error):
                    raise
                if len(rows) == 1:
                    what = f"out of memory on one sentence of {longest} tokens"
                    raise RunError(f"{what}; {ADVICE}") from None
            # Only here, outside the handler, are the tensors of the failed attempt freed.
            say(f"out of memory on {len(rows)} sentences; going on with half as many")
            self._too_large = len(rows) * longest
        middle = len(rows) // 2
        return self(run, rows[:middle], longest) + self(run, rows[middle:], longest)
