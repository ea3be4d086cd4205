"""Train a small convolutional autoencoder on patches of a photograph, and try it on another.

Strided convolutions squeeze the 3,072 numbers of a patch into 256, and transposed ones widen them
again. The two photographs come with scikit-learn. They are by danielbuechele and vultilion on
Flickr (CC BY 2.0).

Usage: python examples/autoencoder.py [reconstructions.png]
"""

import math
import sys

from matplotlib.figure import Figure
from sklearn.datasets import load_sample_image
from tqdm import trange

import xtensor as xt
from xtensor import nn
from xtensor.autograd import no_grad

STEPS, BATCH, RATE, SIDE = 2000, 16, 3e-3, 32


def make_model() -> nn.Module:
    halving = {"kernel_size": 4, "stride": 2, "padding": 1}  # and doubling, when transposed
    encoder = nn.Sequential(nn.Conv2d(3, 32, **halving), nn.GELU(), nn.Conv2d(32, 4, **halving))
    decoder = nn.Sequential(
        nn.ConvTranspose2d(4, 32, **halving), nn.GELU(), nn.ConvTranspose2d(32, 3, **halving)
    )
    return nn.Sequential(encoder, decoder)


def photograph(name: str) -> xt.Array:
    """As (colours, height, width), from -0.5 to 0.5."""
    return xt.moveaxis(xt.asarray(load_sample_image(name), dtype=xt.float32), 2, 0) / 255 - 0.5


def random_patches(image: xt.Array) -> xt.Array:
    """Each has its colours shuffled, so that the model learns some that the image lacks."""
    rows, columns = (xt.random.integers(0, n - SIDE, BATCH).tolist() for n in image.shape[1:])
    patches = [image[:, i : i + SIDE, j : j + SIDE] for i, j in zip(rows, columns, strict=True)]
    return xt.stack([patch[xt.random.permutation(3)] for patch in patches])


def draw(images: list[xt.Array], results: list[xt.Array], path: str) -> None:
    figure = Figure((9, 6.4), layout="constrained")
    rows = figure.subplots(2, 2, subplot_kw={"xticks": [], "yticks": []})
    for row, use, *pair in zip(rows, ("trained on", "unseen"), images, results, strict=True):
        titles = f"input ({use})", "reconstruction from a twelfth of the numbers"
        for axes, title, x in zip(row, titles, pair, strict=True):
            axes.imshow(xt.clip(xt.moveaxis(x, 0, 2) + 0.5, 0, 1))
            axes.set_title(title)
    figure.savefig(path)


def main(path: str = "autoencoder.png", steps: int = STEPS, seed: int = 0) -> float:
    # The model halves an image twice, so its sides must be multiples of four.
    seen, unseen = (photograph(name)[:, :424] for name in ("china.jpg", "flower.jpg"))

    xt.random.seed(seed)
    model = make_model()
    optimizer = nn.optim.Adam(model.parameters())
    for step in (progress := trange(steps, unit="step")):
        optimizer.param_groups[0]["lr"] = RATE * (1 + math.cos(math.pi * step / steps)) / 2
        patches = random_patches(seen)
        loss = nn.functional.mse_loss(model(patches), patches)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        progress.set_postfix(loss=loss.item(), refresh=False)

    with no_grad():  # convolutions take images of any size
        results = [model(seen), model(unseen)]
    draw([seen, unseen], results, path)
    decibels = -10 * math.log10(nn.functional.mse_loss(results[1], unseen).item())
    print(f"The unseen photograph comes back with a PSNR of {decibels:.1f} dB. See {path}")
    return decibels


if __name__ == "__main__":
    main(*sys.argv[1:2])
