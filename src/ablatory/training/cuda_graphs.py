"""The forward and backward passes as CUDA graphs, one for each shape of batch.

A small model's kernels finish sooner than Python can launch them. A graph launches all at once.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ablatory.hyperparameters import Architecture, TrainingConfig
from ablatory.models import Batch, Loss, Seq2Seq

MOST_GRAPHS = 1000


def can_replay(config: TrainingConfig, device: torch.device, precision: str) -> bool:
    """A graph repeats kernels and no Python, so it is kept to code that is known to allow that."""
    parts = [getattr(config, x) for x in Architecture.model_fields if x != "model"]
    return (
        config.trainer.cuda_graphs
        and device.type == "cuda"
        and precision != "16-mixed"  # its gradients are scaled
        and config.trainer.ranks == config.trainer.accumulate_grad_batches == 1
        and all(part and not part.is_own for part in parts)
        and "stepwise" in config.decoder.provides  # a parallel one's shapes depend on its data
    )


class Recording(NamedTuple):
    graph: "torch.cuda.CUDAGraph"
    inputs: Batch


class CudaGraphRunner:
    """All graphs work in one pool of memory, and leave their results in the same tensors."""

    def __init__(self, model: Seq2Seq, losses_of: Callable[[Batch], Loss]) -> None:
        self.parameters, self.losses_of = list(model.parameters()), losses_of
        self.gradients: dict[Tensor, Tensor] = {}
        self.losses: Loss = {}
        self.recordings: dict[tuple[torch.Size, ...], Recording] = {}
        self.progress = torch.zeros((), dtype=torch.float64, device=model.device)
        self.stream = torch.cuda.Stream(model.device)  # type: ignore[no-untyped-call]
        self.pool = torch.cuda.graph_pool_handle()

    def __call__(self, batch: Batch) -> Loss:
        """Run both passes and return the losses, which the next call overwrites."""
        shapes = tuple(each.shape for each in batch if isinstance(each, Tensor))
        if not self.losses:
            with self._aside():  # libraries set themselves up in a first pass
                self._compute(batch)
        elif shapes in self.recordings or len(self.recordings) < MOST_GRAPHS:
            self._replay(self.recordings.get(shapes) or self._record(shapes, batch), batch)
        else:
            self._compute(batch)
        return self.losses

    def hand_over_gradients(self) -> None:
        for parameter, gradient in self.gradients.items():
            parameter.grad = gradient

    def _record(self, shapes: tuple[torch.Size, ...], batch: Batch) -> Recording:
        fields: list[Any] = [each.clone() if isinstance(each, Tensor) else each for each in batch]
        # Were the progress a number, the graph would keep its present value.
        graph, inputs = torch.cuda.CUDAGraph(), Batch(*fields)._replace(progress=self.progress)  # type: ignore[arg-type]
        with self._aside():  # `torch.cuda.graph` would wait for the device and empty its cache
            graph.capture_begin(self.pool)
            try:
                self._compute(inputs)
            finally:
                graph.capture_end()
        return self.recordings.setdefault(shapes, Recording(graph, inputs))

    def _replay(self, recording: Recording, batch: Batch) -> None:
        self.progress.fill_(batch.progress)
        for place, value in zip(recording.inputs, batch, strict=True):
            if isinstance(place, Tensor) and isinstance(value, Tensor):
                place.copy_(value)
        recording.graph.replay()

    def _compute(self, batch: Batch) -> None:
        losses = self.losses_of(batch)
        with torch.autocast("cuda", enabled=False):
            found = torch.autograd.grad(losses["loss"], self.parameters, allow_unused=True)
        used = {p: each for p, each in zip(self.parameters, found, strict=True) if each is not None}
        if not self.losses:
            self.losses = {name: torch.empty_like(value) for name, value in losses.items()}
            self.gradients = {parameter: torch.empty_like(parameter) for parameter in used}
        torch._foreach_copy_(list(self.gradients.values()), [x.contiguous() for x in used.values()])
        for name, value in losses.items():
            self.losses[name].copy_(value.detach())

    @contextmanager
    def _aside(self) -> Iterator[None]:
        """Run on a stream of its own, since the default one cannot be recorded."""
        usual = torch.cuda.current_stream(self.stream.device)
        self.stream.wait_stream(usual)
        with torch.cuda.stream(self.stream):
            yield
        usual.wait_stream(self.stream)
