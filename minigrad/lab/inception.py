"""A small network in the style of the paper's Inception."""

import minigrad
from minigrad import Tensor, nn

BRANCH = 16  # channels


class Branches(nn.Module):
    """Several views of one input, stacked along the channels."""

    def __init__(self, *branches: nn.Module) -> None:
        super().__init__()
        self.branches = nn.ModuleList(branches)

    def forward(self, x: Tensor) -> Tensor:
        return minigrad.cat([branch(x) for branch in self.branches], dim=1)


def inception(bn: bool, activation: type[nn.Module], lrn: bool, dropout: float) -> nn.Sequential:
    """For images (N, 1, 28, 28): a stem, two Inception blocks, average pooling and 10 scores."""

    def conv(inputs: int, size: int, outputs: int = BRANCH, stride: int = 1) -> nn.Module:
        return nn.Sequential(
            nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, bias=not bn),
            nn.BatchNorm2d(outputs) if bn else nn.Identity(),
            activation(),
        )

    def block(inputs: int, outputs: int) -> nn.Module:
        return Branches(
            conv(inputs, 1, outputs),
            nn.Sequential(conv(inputs, 1), conv(BRANCH, 3, outputs)),
            nn.Sequential(nn.MaxPool2d(3, 1, padding=1), conv(inputs, 1, outputs)),
        )

    return nn.Sequential(
        conv(1, 5, stride=2),  # 14 x 14
        nn.MaxPool2d(2),  # 7 x 7
        nn.LocalResponseNorm(5) if lrn else nn.Identity(),
        block(BRANCH, BRANCH),
        nn.MaxPool2d(3, 2, padding=1),  # 4 x 4
        block(3 * BRANCH, 2 * BRANCH),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Dropout(dropout),
        nn.Linear(6 * BRANCH, 10),
    )
