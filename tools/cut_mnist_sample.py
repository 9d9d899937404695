"""Cut the shipped sample from full MNIST: python tools/cut_mnist_sample.py FOLDER"""

import sys

import numpy as np

from minigrad.vision import sources

full = sources.load("mnist", sys.argv[1])
if (len(full.train_images), len(full.test_images)) != (60_000, 10_000):
    sys.exit(f"Expected the whole of MNIST, but found {full.description}")

# An odd step across each set: MNIST's two groups of writers alternate in the training set, and
# the two halves of the test set differ in difficulty.
np.savez_compressed(
    sources.SAMPLE,
    x_train=full.train_images[:50_000:5],
    y_train=full.train_labels[:50_000:5].astype(np.uint8),
    x_test=full.test_images[::5],
    y_test=full.test_labels[::5].astype(np.uint8),
)
print(f"{sources.sample().description}: {sources.SAMPLE.stat().st_size:,} bytes")
