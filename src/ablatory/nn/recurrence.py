"""Recurrent layers, on torch's fused kernels."""

import torch
from torch import Tensor, nn

CELLS = {"rnn": nn.RNN, "lstm": nn.LSTM, "gru": nn.GRU}


class Recurrence(nn.Module):
    """One layer in one direction. Its state is (rows, vectors, width), with two for an LSTM."""

    def __init__(self, cell: str, inputs: int, width: int) -> None:
        super().__init__()
        self.cell = CELLS[cell](inputs, width, batch_first=True)
        self.vectors = 2 if cell == "lstm" else 1

    def forward(self, inputs: Tensor, state: Tensor | None = None) -> tuple[Tensor, Tensor]:
        # Rounding would add up over the steps, and not every processor has a bf16 kernel.
        with torch.autocast(inputs.device.type, enabled=False):
            parts = () if state is None else state.float().transpose(0, 1).contiguous().split(1)
            before = (parts if self.vectors == 2 else parts[0]) if parts else None
            outputs, after = self.cell(inputs.float(), before)
        return outputs, (torch.cat(after) if self.vectors == 2 else after).transpose(0, 1)


class Reading(nn.Module):
    """Reads whole sentences in one direction or both, each direction filling half of the width.

    Reversing each sentence within its length keeps padding out of the way. Packing would too, but
    it waits for the host, and has no fused kernel on a CPU.
    """

    def __init__(self, cell: str, width: int, bidirectional: bool) -> None:
        super().__init__()
        backward = width // 2 if bidirectional else 0
        self.onward = Recurrence(cell, width, width - backward)
        self.backward = Recurrence(cell, width, backward) if bidirectional else None

    def forward(self, states: Tensor, lengths: Tensor) -> Tensor:
        onward = self.onward(states)[0]
        if self.backward is None:
            return onward
        backward = self.backward(reverse(states, lengths))[0]
        return torch.cat([onward, reverse(backward, lengths)], -1)

    def final(self, states: Tensor, lengths: Tensor) -> Tensor:
        """(batch, width): each direction's channels where that direction ends."""
        rows, split = torch.arange(len(states), device=states.device), self.onward.cell.hidden_size
        last = states[rows, lengths - 1]
        return torch.cat([last[:, :split], states[:, 0, split:]], -1)


def reverse(states: Tensor, lengths: Tensor) -> Tensor:
    mirrored = (
        lengths[:, None] - 1 - torch.arange(states.size(1), device=states.device)
    ) % states.size(1)
    return states.gather(1, mirrored[..., None].expand_as(states))
