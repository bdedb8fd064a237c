"""Generated images with a known truth."""

import numpy as np
from PIL import Image


def scenes(count, rng, side=32, grid=8):
    """Unrelated pictures of smooth, coloured blobs."""
    blobs = rng.integers(256, size=(count, grid, grid, 3), dtype=np.uint8)
    return np.stack([np.asarray(Image.fromarray(b).resize((side, side), 3)) for b in blobs])


def bursts(count, frames, rng):
    """Consecutive frames of each scene, each moved, relit and noisy; and each frame's scene."""
    images = []
    for scene in scenes(count, rng, side=36):
        for down, right in rng.integers(5, size=(frames, 2)):
            frame = scene[down : down + 32, right : right + 32] * rng.uniform(0.9, 1.1)
            images.append(frame + rng.normal(0, 5, frame.shape))
    return np.clip(images, 0, 255).astype(np.uint8), np.repeat(np.arange(count), frames)
