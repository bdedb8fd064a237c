"""What a user would otherwise run: ResNet-32 in a plain PyTorch script, with nothing of ltui's.

python -m benchmarks.reference DEVICE STEPS prints the images per second of training and of the
second stage of Kang et al., which trains only the head but still runs the backbone.
"""

import json
import sys
import time

import numpy as np
import torch
from PIL import Image
from torch import nn
from torchvision import transforms

BATCH, WARM_UP = 128, 3


class Block(nn.Module):
    def __init__(self, channels, out):
        super().__init__()
        self.pad = (out - channels) // 2
        self.body = nn.Sequential(
            nn.Conv2d(channels, out, 3, out // channels, 1, bias=False),
            nn.BatchNorm2d(out),
            nn.ReLU(),
            nn.Conv2d(out, out, 3, 1, 1, bias=False),
            nn.BatchNorm2d(out),
        )

    def forward(self, x):
        padding = (0, 0, 0, 0, self.pad, self.pad)
        shortcut = nn.functional.pad(x[:, :, ::2, ::2], padding) if self.pad else x
        return torch.relu(self.body(x) + shortcut)


class Images(torch.utils.data.Dataset):
    """Noise of CIFAR's shape, which takes as long as CIFAR."""

    def __init__(self, count):
        self.images = np.random.default_rng(0).integers(256, size=(count, 32, 32, 3), dtype="u1")
        self.transform = transforms.Compose(
            [
                transforms.RandomCrop(32, 4),
                transforms.RandomHorizontalFlip(),
                transforms.ToTensor(),
                transforms.Normalize(0.47, 0.25),
            ]
        )

    def __len__(self):
        return len(self.images)

    def __getitem__(self, index):
        return self.transform(Image.fromarray(self.images[index])), index % 10


def images_per_second(model, device, steps):
    # Beside a GPU, workers prepare the images; on a CPU they would only take its cores.
    loader = torch.utils.data.DataLoader(
        Images(BATCH * (steps + WARM_UP)), BATCH, shuffle=True, num_workers=4 * (device != "cpu")
    )
    optimizer = torch.optim.SGD(model.parameters(), 0.1, 0.9, weight_decay=2e-4)
    stamps = []
    for images, labels in loader:
        loss = nn.functional.cross_entropy(model(images.to(device)), labels.to(device))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        loss.item()
        stamps.append(time.perf_counter())
    return BATCH * steps / (stamps[-1] - stamps[WARM_UP - 1])


def main(device, steps):
    widths = [16] * 6 + [32] * 5 + [64] * 5
    backbone = nn.Sequential(
        nn.Conv2d(3, 16, 3, 1, 1, bias=False),
        nn.BatchNorm2d(16),
        nn.ReLU(),
        *map(Block, widths, widths[1:]),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
    )
    model = nn.Sequential(backbone, nn.Linear(64, 10)).to(device)
    training = images_per_second(model, device, steps)
    backbone.requires_grad_(False).eval()
    return {"training": training, "second stage": images_per_second(model, device, steps)}


if __name__ == "__main__":
    print(json.dumps(main(sys.argv[1], int(sys.argv[2]))))
