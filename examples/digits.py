"""Train a small convolutional network to read handwritten digits, and plot how it learns.

The 1,797 images of 8 by 8 pixels come with scikit-learn. They are from "Optical Recognition of
Handwritten Digits" by E. Alpaydin and C. Kaynak (UCI Machine Learning Repository, CC BY 4.0).

Usage: python examples/digits.py [curve.png]
   or: mpiexec -n 4 python examples/digits.py [curve.png]
"""

import math
import sys

from matplotlib.figure import Figure
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from tqdm import trange

import xtensor as xt
from xtensor import nn
from xtensor.autograd import no_grad
from xtensor.nn import distributed

EPOCHS, BATCH, RATE = 10, 32, 5e-3
RANK, RANKS = distributed.rank(), distributed.world_size()


def make_model() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(1, 16, 3, padding=1),
        nn.BatchNorm2d(16),
        nn.ReLU(),
        nn.Conv2d(16, 32, 3, padding=1),
        nn.BatchNorm2d(32),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Dropout(0.25),
        nn.Linear(32 * 4 * 4, 10),
    )


def train_epoch(
    model: nn.Module, optimizer: nn.optim.Optimizer, images: xt.Array, labels: xt.Array
) -> float:
    """One pass over the images in a random order. Return the mean loss."""
    model.train()
    # The ranks agree on an order and take equal shares of it, so all take as many steps.
    order = distributed.broadcast(xt.random.permutation(len(images)))
    share, size, total = order[RANK::RANKS][: len(order) // RANKS], math.ceil(BATCH / RANKS), 0.0
    for start in range(0, len(share), size):
        batch = share[start : start + size]
        loss = nn.functional.cross_entropy(model(images[batch]), labels[batch])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        total += loss.item() * len(batch)
    return distributed.all_reduce(total / len(share), "mean").item()


@no_grad()
def accuracy(model: nn.Module, images: xt.Array, labels: xt.Array) -> float:
    guesses = xt.argmax(model.eval()(images), axis=1)
    return int(xt.sum(guesses == labels)) / len(labels)


def main(path: str = "digits.png", seed: int = 0) -> float:
    digits = load_digits()
    pixels = (digits.images[:, None] / 16).astype("float32")
    parts = train_test_split(pixels, digits.target, stratify=digits.target, random_state=0)
    images, held_images, labels, held_labels = (xt.asarray(part) for part in parts)

    xt.random.seed(seed + RANK)  # so that each rank drops out other activations
    model = distributed.DistributedDataParallel(make_model())
    optimizer = nn.optim.AdamW(model.parameters())
    losses, accuracies = [], []
    for epoch in (progress := trange(EPOCHS, unit="epoch", disable=RANK > 0)):
        optimizer.param_groups[0]["lr"] = RATE * (1 + math.cos(math.pi * epoch / EPOCHS)) / 2
        losses.append(train_epoch(model, optimizer, images, labels))
        accuracies.append(accuracy(model, held_images, held_labels))
        progress.set_postfix(loss=losses[-1], accuracy=accuracies[-1])
    if RANK > 0:
        return accuracies[-1]

    figure, epochs = Figure((8, 3), layout="constrained"), range(1, EPOCHS + 1)
    figure.add_subplot(121, title="training loss", xlabel="epoch").semilogy(epochs, losses)
    figure.add_subplot(122, title="held-out accuracy", xlabel="epoch").plot(epochs, accuracies)
    figure.savefig(path)
    print(f"{accuracies[-1]:.1%} of {len(held_labels)} held-out digits are right. See {path}")
    return accuracies[-1]


if __name__ == "__main__":
    main(*sys.argv[1:2])
