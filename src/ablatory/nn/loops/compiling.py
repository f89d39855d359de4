"""From a function of arrays to one of tensors, compiled on first use and kept on disk."""

import pickle
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
import torch
from filelock import FileLock
from torch import Tensor

Array = Any
"""A tensor as a loop sees it. Numba has no bfloat16, so that comes as its bits."""
NOTHING = torch.empty(0)
"""A row that loads as zeros."""

# Without Numba's runtime nothing can be allocated, and taking a row of an array costs nothing.
OPTIONS = {"_nrt": False, "error_model": "numpy"}
inlined: Callable[[Callable[..., Any]], Any] = numba.njit(forceinline=True, **OPTIONS)
called: Callable[[Callable[..., Any]], Any] = numba.njit(**OPTIONS)
"""For a long helper that a loop uses in several places, which would be slow to compile in each."""
SOURCES = sorted(Path(__file__).parent.glob("*.py"))
EDITION = str(zlib.crc32(b"".join(map(Path.read_bytes, SOURCES))))


class Compiled:
    """A loop for tensors. They may have any strides, but the rows that it loads must be dense."""

    def __init__(self, loop: Callable[..., None]) -> None:
        loop.__qualname__ += EDITION  # it names the cache, which notices changes to one file only
        self.loop = loop
        self.versions: dict[tuple[Any, ...], Callable[..., None]] = {}

    def __call__(self, *arguments: Any) -> None:
        values = [as_array(x) if isinstance(x, Tensor) else x for x in arguments]
        kinds = tuple([getattr(x, "dtype", type(x)) for x in values])
        if kinds not in self.versions:
            self.versions[kinds] = _compile(self.loop, values)
        self.versions[kinds](*values)

    def on_float32(self, *values: Any) -> None:
        """For arrays whose types never vary: later calls go straight to the machine code."""
        vars(self)["on_float32"] = _compile(self.loop, list(values))
        self.on_float32(*values)


def dense_rows(tensor: Tensor) -> Tensor:
    return tensor if tensor.stride(-1) == 1 else tensor.contiguous()


def as_array(tensor: Tensor) -> Array:
    return (tensor.view(torch.uint16) if tensor.dtype is torch.bfloat16 else tensor).numpy(
        force=True
    )


def _compile(loop: Callable[..., None], values: list[Any]) -> Callable[..., None]:
    signature = tuple(
        numba.typeof(x).copy(layout="A") if isinstance(x, np.ndarray) else numba.typeof(x)
        for x in values
    )
    try:
        function = numba.njit(cache=True, **OPTIONS)(loop)
        # Two workers that added to the cache at once could file their code under one name.
        with FileLock(Path(function.stats.cache_path, "loops.lock")):
            return function.compile(signature)
    except (RuntimeError, OSError, EOFError, pickle.UnpicklingError):  # no cache, or a damaged one
        return numba.njit(**OPTIONS)(loop).compile(signature)
