"""What is known about each data set: its names, its mirrors and the checksums of its files."""

from dataclasses import dataclass

# The published names of the images and the labels. Both data sets use the same ones.
IDX_NAMES = {
    "train": ("train-images-idx3-ubyte.gz", "train-labels-idx1-ubyte.gz"),
    "test": ("t10k-images-idx3-ubyte.gz", "t10k-labels-idx1-ubyte.gz"),
}
FULL_SIZE = 60_000, 10_000  # training and test examples, in either


@dataclass(frozen=True)
class Source:
    title: str
    folder: str  # torchvision keeps the files in <root>/<folder>/raw
    blank: tuple[float, float]  # bounds on the share of pixels that are 0
    mirrors: tuple[str, ...]
    sha256: tuple[str, ...]  # in the order of IDX_NAMES


SOURCES = {
    "mnist": Source(
        title="MNIST",
        folder="MNIST",
        blank=(0.70, 0.95),  # 0.81 over the whole set
        mirrors=(
            "https://ossci-datasets.s3.amazonaws.com/mnist/",
            "https://storage.googleapis.com/cvdf-datasets/mnist/",
        ),
        sha256=(
            "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
            "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
            "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
            "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
        ),
    ),
    "fashion-mnist": Source(
        title="Fashion-MNIST",
        folder="FashionMNIST",
        blank=(0.25, 0.66),  # 0.50 over the whole set
        mirrors=(
            "https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion/",
            "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
        ),
        sha256=(
            "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84",
            "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845",
            "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073",
            "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5",
        ),
    ),
}


class DatasetNotFound(FileNotFoundError, RuntimeError):
    """The files are not there. It is a RuntimeError too, since that is what torchvision raises."""
