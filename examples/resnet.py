"""Classify a photograph with ResNet-18 (He et al., 2015), from a PyTorch checkpoint as it is.

The weights are timm/resnet18.a1_in1k by Ross Wightman (Apache 2.0), 47 MB from Hugging Face. They
number the ImageNet-1k classes without naming them; a file with a name on each line can.
The default photograph comes with scikit-learn, and is by danielbuechele on Flickr (CC BY 2.0).

Usage: python examples/resnet.py [photo.jpg [names.txt]]
"""

import sys
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from PIL import Image, ImageOps
from sklearn.datasets import load_sample_image

import xtensor as xt
from xtensor import nn
from xtensor.autograd import no_grad
from xtensor.nn import functional as F

REPOSITORY = "timm/resnet18.a1_in1k"
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, padding=1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        self.downsample = nn.Sequential()
        if stride > 1:
            self.downsample.append(nn.Conv2d(inputs, outputs, 1, stride, bias=False))
            self.downsample.append(nn.BatchNorm2d(outputs))

    def forward(self, x: xt.Array) -> xt.Array:
        change = self.bn2(self.conv2(F.relu(self.bn1(self.conv1(x)))))
        return F.relu(self.downsample(x) + change)


class ResNet18(nn.Module):
    def __init__(self) -> None:
        self.conv1 = nn.Conv2d(3, 64, 7, stride=2, padding=3, bias=False)
        self.bn1 = nn.BatchNorm2d(64)
        self.layer1 = nn.Sequential(Block(64, 64), Block(64, 64))
        self.layer2 = nn.Sequential(Block(64, 128, stride=2), Block(128, 128))
        self.layer3 = nn.Sequential(Block(128, 256, stride=2), Block(256, 256))
        self.layer4 = nn.Sequential(Block(256, 512, stride=2), Block(512, 512))
        self.fc = nn.Linear(512, 1000)

    def forward(self, x: xt.Array) -> xt.Array:
        x = F.max_pool2d(F.relu(self.bn1(self.conv1(x))), 3, stride=2, padding=1)
        x = self.layer4(self.layer3(self.layer2(self.layer1(x))))
        return self.fc(x.mean(axis=(2, 3)))


def pretrained() -> ResNet18:
    model = ResNet18()
    model.load_state_dict(nn.load(hf_hub_download(REPOSITORY, "model.safetensors")))
    return model.eval()


def prepare(photo: Image.Image) -> xt.Array:
    """The middle of a photograph, as a batch of one that is scaled as in training."""
    upright = ImageOps.exif_transpose(photo).convert("RGB")
    square = ImageOps.fit(upright, (224, 224), Image.Resampling.BICUBIC, bleed=0.025)
    pixels = (xt.asarray(np.asarray(square)) / 255 - MEAN) / DEVIATION
    return pixels.astype(xt.float32).transpose(2, 0, 1)[None]


def main(path: str | None = None, names_path: str | None = None) -> None:
    photo = Image.open(path) if path else Image.fromarray(load_sample_image("china.jpg"))
    names = Path(names_path).read_text().splitlines() if names_path else None
    with no_grad():
        chances = F.softmax(pretrained()(prepare(photo))[0], axis=0)
    best = xt.top_k(chances, 5)
    for chance, number in zip(best.values.tolist(), best.indices.tolist(), strict=True):
        print(f"{chance:6.1%}  {names[number] if names else f'ImageNet class {number}'}")


if __name__ == "__main__":
    main(*sys.argv[1:3])
