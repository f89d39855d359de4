import torch.nn.functional as F
from torch import Tensor, nn

from ablatory.nn.shape import linear


class GatedConvolution(nn.Module):
    """Gehring et al. 2017: (batch, length + kernel - 1, width) -> (batch, length, width)

    It is one matrix product over windows, so states keep the layout that other layers use.
    """

    def __init__(self, width: int, kernel: int) -> None:
        super().__init__()
        self.kernel = kernel
        self.project = linear(kernel * width, 2 * width)

    def forward(self, padded: Tensor) -> Tensor:
        return F.glu(self.project(padded.unfold(1, self.kernel, 1).mT.flatten(2)))
