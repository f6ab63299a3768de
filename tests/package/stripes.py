"""A small data set in the files of Fashion-MNIST, which a perceptron learns at once."""

import gzip
import struct

IMAGES, LABELS = "train-images-idx3-ubyte", "train-labels-idx1-ubyte"
COUNT = 650  # not a whole number of batches


def idx(sizes, elements):
    return struct.pack(f">{len(sizes) + 1}I", 0x800 + len(sizes), *sizes) + bytes(elements)


def stripe(label):
    """An image that is black but for one row, which gives its label away."""
    return bytes(28 * label) + b"\xff" * 28 + bytes(28 * (27 - label))


LABEL_BYTES = bytes(index % 10 for index in range(COUNT))
GOOD_IMAGES = idx((COUNT, 28, 28), b"".join(map(stripe, LABEL_BYTES)))
GOOD_LABELS = idx((COUNT,), LABEL_BYTES)


def write_to(folder):
    """The training files are plain, and the test files gzipped."""
    (folder / IMAGES).write_bytes(GOOD_IMAGES)
    (folder / LABELS).write_bytes(GOOD_LABELS)
    (folder / "t10k-images-idx3-ubyte.gz").write_bytes(gzip.compress(GOOD_IMAGES))
    (folder / "t10k-labels-idx1-ubyte.gz").write_bytes(gzip.compress(GOOD_LABELS))
    return folder
