"""BN against GroupNorm in a small CNN, on a folder of pictures with a subfolder for each class.

Without a folder, it writes 1,000 of the shipped digits as PNG files, and uses those.
"""

import argparse
import tempfile
from pathlib import Path

from PIL import Image

from minigrad import lab, nn, optim
from minigrad.vision import sources

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", nargs="?", type=Path, help="such as pets/, with cats/ and dogs/")
parser.add_argument("--classes", type=int, default=10, help="at least as many as the folder has")
parser.add_argument("--steps", type=int, default=200)
args = parser.parse_args()


def write_digits(folder):
    digits = sources.sample()
    for index in range(0, 10_000, 10):
        path = folder / str(digits.train_labels[index]) / f"{index}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(digits.train_images[index]).save(path)
    return folder


def cnn(norm):
    def block(inputs, outputs):
        return nn.Conv2d(inputs, outputs, 3, stride=2, padding=1), norm(outputs), nn.ReLU()

    return nn.Sequential(
        *block(3, 8),  # pictures come as RGB
        *block(8, 16),
        nn.AdaptiveAvgPool2d(4),  # so that any size fits
        nn.Flatten(),
        nn.Linear(16 * 4 * 4, args.classes),
    )


with tempfile.TemporaryDirectory() as scratch:
    result = lab.compare(
        {
            "BN": lambda: cnn(nn.BatchNorm2d),
            "GroupNorm": lambda: cnn(lambda channels: nn.GroupNorm(4, channels)),
        },
        args.folder or write_digits(Path(scratch) / "digits"),
        optimizer=optim.Adam,
        steps=args.steps,
        batch_size=32,
    )
print(result)
result.save("results")
