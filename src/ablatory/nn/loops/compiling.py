"""From a function of arrays to one of tensors, compiled on first use and kept on disk."""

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

# Without Numba's runtime nothing can be allocated, and taking a row of an array costs nothing.
OPTIONS = {"_nrt": False, "error_model": "numpy"}
inlined = numba.njit(forceinline=True, **OPTIONS)


def compiled(loop: Callable[..., None]) -> Callable[..., None]:
    """Tensors may have any strides, but `load` and `store` need a row's elements side by side."""
    versions: dict[tuple[Any, ...], Callable[..., None]] = {}

    def call(*arguments: Any) -> None:
        kinds = tuple([x.dtype if isinstance(x, Tensor) else type(x) for x in arguments])
        values = [_array(x) if isinstance(x, Tensor) else x for x in arguments]
        if kinds not in versions:
            versions[kinds] = _compile(loop, values)
        versions[kinds](*values)

    return call


def dense_rows(tensor: Tensor) -> Tensor:
    return tensor if tensor.stride(-1) == 1 else tensor.contiguous()


def _array(tensor: Tensor) -> Array:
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
    except RuntimeError:  # there is no folder to write to
        return numba.njit(**OPTIONS)(loop).compile(signature)  # type: ignore[no-any-return]
    # Two workers that added to the cache at once could each file their code under the other's name.
    with FileLock(Path(function.stats.cache_path, "loops.lock")):
        return function.compile(signature)  # type: ignore[no-any-return]
