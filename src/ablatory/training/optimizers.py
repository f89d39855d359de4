"""The packaged optimisers, and the groups of parameters that every optimiser is given."""

import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from ablatory.config.settings import Count, Positive, Share, SharePair
from ablatory.errors import InputError
from ablatory.hyperparameters import Optim
from ablatory.nn.shape import Head

Group = dict[str, Any]
NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)


def build_optimizer(optim: Optim, model: nn.Module, precision: str) -> torch.optim.Optimizer:
    """Build it on three groups: the layers' matrices, the other matrices, and the vectors."""
    hidden, parameters = hidden_matrices(model), list(model.parameters())
    matrices = [each for each in parameters if each.dim() > 1]
    shared = {"lr": optim.lr, "weight_decay": optim.weight_decay, "hidden": False}
    groups = [
        {**shared, "params": [each for each in matrices if each in hidden], "hidden": True},
        {**shared, "params": [each for each in matrices if each not in hidden]},
        {**shared, "params": [each for each in parameters if each.dim() <= 1], "weight_decay": 0.0},
    ]
    groups = [group for group in groups if group["params"]]
    built = optim.build(groups, lr=optim.lr) if optim.is_own else optim.build(groups, precision)
    if not isinstance(built, torch.optim.Optimizer):
        raise InputError(f"optim._target_={optim.target} is no torch.optim.Optimizer")
    if optim.weight_decay and "weight_decay" not in built.defaults:
        raise InputError(f"{optim.target} has no weight decay; set optim.weight_decay=0")
    return built


def hidden_matrices(model: nn.Module) -> set[Tensor]:
    """Return the matrices that map states to states: no embeddings, tables or output layers."""
    inner, outer = set[Tensor](), set[Tensor]()
    for name, module in model.named_modules():
        matrices = {each for each in module.parameters(recurse=False) if each.dim() == 2}
        # `Conv1D` is the linear layer of transformers' GPT-2.
        is_linear = isinstance(module, nn.Linear | nn.RNNBase) or type(module).__name__ == "Conv1D"
        is_output = isinstance(module, Head) or name.endswith("lm_head")
        (inner if is_linear and not is_output else outer).update(matrices)
    return inner - outer


class AdamW(torch.optim.AdamW):
    def __init__(
        self, groups: list[Group], precision: Any, betas: SharePair, eps: Positive
    ) -> None:
        is_scaled = precision == "16-mixed"  # a fused step would unscale after the clipping
        pair = betas[0], betas[1]
        super().__init__(groups, betas=pair, eps=eps, fused=not is_scaled, foreach=is_scaled)


class SGD(torch.optim.SGD):
    def __init__(
        self, groups: list[Group], precision: Any, momentum: Share, nesterov: bool
    ) -> None:
        super().__init__(groups, momentum=momentum, nesterov=nesterov and momentum > 0)


class Adafactor(torch.optim.Adafactor):
    def __init__(self, groups: list[Group], precision: Any, beta2_decay: float) -> None:
        super().__init__(groups, beta2_decay=beta2_decay)


class Muon(torch.optim.Optimizer):
    """Jordan et al. 2024: a hidden matrix moves by its orthogonalised momentum. Adam has the rest.

    A step is scaled to the size of Adam's (Liu et al. 2025), so that Adam's rates carry over.
    Unlike torch's, it takes all matrices of one shape at once, and bf16 only if training does.
    """

    def __init__(
        self,
        groups: list[Group],
        precision: Any,
        momentum: Share,
        ns_steps: Count,
        adam_ratio: Positive,
        betas: SharePair,
        eps: Positive,
    ) -> None:
        # With `fused`, loading a state puts Adam's counts of steps on the parameters' device.
        super().__init__(groups, {"weight_decay": 0.0, "fused": True})
        self.momentum, self.ns_steps, self.adam_ratio = momentum, ns_steps, adam_ratio
        self.betas, self.eps = betas, eps
        self.dtype = torch.bfloat16 if precision == "bf16-mixed" else torch.float32

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        with torch.no_grad():
            for group in self.param_groups:
                if moving := [each for each in group["params"] if each.grad is not None]:
                    move = self._move_by_muon if group["hidden"] else self._move_by_adam
                    move(moving, group["lr"], group["weight_decay"])
        return loss

    def _move_by_muon(self, matrices: list[Tensor], lr: float, decay: float) -> None:
        by_shape: defaultdict[torch.Size, list[Tensor]] = defaultdict(list)
        for each in matrices:
            by_shape[each.shape].append(each)
        for shape, alike in by_shape.items():
            gradients, means = _gradients(alike), self._buffers("momentum", alike)
            torch._foreach_lerp_(means, gradients, 1 - self.momentum)
            ahead = torch.stack(torch._foreach_lerp(gradients, means, self.momentum))  # Nesterov
            moves = orthogonalised(ahead, self.ns_steps, self.dtype).to(ahead.dtype)
            torch._foreach_mul_(alike, 1 - lr * decay)
            torch._foreach_add_(alike, moves.unbind(), alpha=-lr * 0.2 * math.sqrt(max(shape)))

    def _move_by_adam(self, parameters: list[Tensor], lr: float, decay: float) -> None:
        adamw(
            parameters,
            _gradients(parameters),
            self._buffers("exp_avg", parameters),
            self._buffers("exp_avg_sq", parameters),
            [],
            self._buffers("step", parameters),
            fused=True,
            amsgrad=False,
            beta1=self.betas[0],
            beta2=self.betas[1],
            lr=lr * self.adam_ratio,
            weight_decay=decay / self.adam_ratio,
            eps=self.eps,
            maximize=False,
        )

    def _buffers(self, name: str, parameters: list[Tensor]) -> list[Tensor]:
        for each in parameters:
            if name not in self.state[each]:
                self.state[each][name] = each.new_zeros(() if name == "step" else each.shape)
        return [self.state[each][name] for each in parameters]


def orthogonalised(matrices: Tensor, steps: int, dtype: torch.dtype) -> Tensor:
    """(count, rows, columns) -> the same, with each singular value brought near to 1."""
    a, b, c = NEWTON_SCHULZ
    is_tall = matrices.size(1) > matrices.size(2)
    norms = torch.linalg.vector_norm(matrices, dim=(1, 2), keepdim=True).clamp(min=1e-7)
    wide: Tensor = ((matrices.mT if is_tall else matrices) / norms).to(
        dtype, memory_format=torch.contiguous_format
    )
    for _ in range(steps):
        gram = wide @ wide.mT
        factor = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
        wide = torch.baddbmm(wide, factor, wide, beta=a)
    return wide.mT if is_tall else wide


def _gradients(parameters: list[Tensor]) -> list[Tensor]:
    return [each.grad for each in parameters if each.grad is not None]
