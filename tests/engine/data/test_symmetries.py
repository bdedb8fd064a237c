import numpy as np
import pytest
from sklearn.datasets import load_digits

from engine.data.sketches import Sketches
from engine.data.symmetries import find_symmetries


def symmetries(images, labels, groups=None):
    rows = np.arange(len(labels))
    sketches = Sketches.of(images.clip(0, 255).astype(np.uint8).__getitem__, rows, labels)
    return find_symmetries(sketches, labels, rows if groups is None else groups)


def cells(labels, rng):
    """Ellipses at any angle, longer in each class."""
    down, right = np.indices((32, 32)) - 15.5
    angle = rng.uniform(0, np.pi, (len(labels), 1, 1))
    along = down * np.cos(angle) + right * np.sin(angle)
    across = right * np.cos(angle) - down * np.sin(angle)
    inside = np.hypot(along / (6 + 3 * labels[:, None, None]), across / 6) < 1
    return 60 + 100 * inside[..., None] + rng.normal(0, 20, (len(labels), 32, 32, 3))


@pytest.mark.parametrize("arrows", [False, True])
def test_two_rare_classes_that_mirror_each_other_rule_out_mirroring(arrows):
    rng, labels = np.random.default_rng(0), np.repeat(np.arange(5), [400, 200, 100, 15, 15])
    patterns = rng.integers(160, size=(5, 21, 21, 3))
    if arrows:
        patterns[4] = patterns[3, :, ::-1]
    images = patterns[labels] + rng.integers(90, size=(len(labels), 21, 21, 3))
    either_way = (rng.random(len(labels)) < 0.5) & ((labels < 3) | (not arrows))
    images[either_way] = images[either_way, :, ::-1]
    found = symmetries(images, labels)
    assert found.sided.tolist() == ([3, 4] if arrows else [])
    assert not found.any_way_up


def test_cells_have_no_upright_side_and_digits_have():
    labels = np.arange(300) % 3
    assert symmetries(cells(labels, np.random.default_rng(0)), labels).any_way_up
    digits = load_digits()
    found = symmetries(15 * digits.images[..., None], digits.target)
    assert not found.any_way_up
    assert {2, 3, 7} <= set(found.sided)


def test_stripes_too_fine_for_a_sketch_rule_out_turns():
    labels = np.arange(400) % 4
    images = cells(np.minimum(labels, 2), np.random.default_rng(0))
    images[labels == 3, ::2] += 30
    assert not symmetries(images, labels).any_way_up


def test_siblings_and_noise_are_no_evidence():
    rng, scenes = np.random.default_rng(0), np.arange(400) // 2
    images = rng.integers(200, size=(200, 16, 16, 3))[scenes] + rng.integers(
        20, size=(400, 16, 16, 3)
    )
    assert len(symmetries(images, scenes % 4).sided)
    found = symmetries(images, scenes % 4, scenes)
    assert not len(found.sided)
    assert not found.any_way_up
