import io

import numpy as np
import pytest
import torch
from PIL import Image
from sklearn.datasets import load_digits
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import NearestNeighbors

from engine.data import neighbours
from engine.data.groups import relate
from engine.data.identities import identify
from engine.data.near_copies import Links, find_near_copies
from engine.data.sources.arrays import from_arrays
from tests.engine.data.pictures import bursts, scenes


def kinship_of(images, labels=None, features=None, links=None):
    rows = np.arange(len(images))
    source = from_arrays({"train": (images, rows % 2 if labels is None else labels)})
    links = links or find_near_copies(images.__getitem__, rows, features)
    return relate(source, rows, identify(source, rows), None, links)


@pytest.mark.parametrize(("count", "frames"), [(80, 3), (12, 20)])
def test_short_and_long_bursts_are_found(count, frames):
    images, truth = bursts(count, frames, np.random.default_rng(0))
    assert adjusted_rand_score(truth, kinship_of(images).copies.numbers) > 0.97


def test_crops_and_re_encodings_are_found_among_unrelated_images():
    images = scenes(100, np.random.default_rng(0), side=96)
    for row in range(10):
        images[row + 50] = Image.fromarray(images[row]).crop((4, 10, 86, 92)).resize((96, 96))
        Image.fromarray(images[row + 10]).save(file := io.BytesIO(), "JPEG", quality=20)
        images[row + 60] = Image.open(file)
    truth = np.r_[:50, :20, 70:100]
    assert adjusted_rand_score(truth, kinship_of(images).copies.numbers) == 1


def test_features_join_frames_whose_pixels_differ():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(100, 64)).astype(np.float32)
    features[1] = features[0] + rng.normal(0, 0.1, 64)
    numbers = kinship_of(scenes(100, rng), features=features).copies.numbers
    assert numbers[0] == numbers[1]
    assert len(set(numbers)) == 99


def test_digits_are_merely_alike():
    digits = (15 * load_digits().images[..., None]).astype(np.uint8)
    assert kinship_of(digits).copies.count == len(digits)
    sizes = np.bincount(kinship_of(digits.repeat(4, 1).repeat(4, 2)).copies.numbers)
    assert sizes.max() <= 10
    assert sizes[sizes > 1].sum() < 0.1 * 1797


@pytest.mark.parametrize(("counts", "noted"), [([200, 20, 5], False), ([12] * 10, True)])
def test_classes_that_are_one_pattern_each_are_not_merged(counts, noted):
    rng, labels = np.random.default_rng(0), np.repeat(np.arange(len(counts)), counts)
    images = scenes(len(counts), rng)[labels] + rng.normal(0, 10, (len(labels), 32, 32, 3))
    kinship = kinship_of(images.clip(0, 255).astype(np.uint8), labels)
    assert kinship.copies.count > 0.9 * len(labels)
    assert bool(kinship.notes) == noted


def test_a_huge_chain_is_cut_at_its_doubtful_links():
    first = np.arange(599)
    links = Links(first, first + 1, np.where(first % 3 == 2, 0.9, 0.2))
    images = np.random.default_rng(0).integers(256, size=(600, 4, 4), dtype=np.uint8)
    numbers = kinship_of(images, links=links).copies.numbers
    assert adjusted_rand_score(np.arange(600) // 3, numbers) == 1


@pytest.mark.parametrize("count", [1, 9, 40])
def test_few_or_blank_images_have_no_near_copies(count):
    images = np.broadcast_to(
        np.arange(count, dtype=np.uint8)[:, None, None, None], (count, 15, 17, 1)
    )
    assert not len(find_near_copies(images.copy().__getitem__, np.arange(count)).doubt)


@pytest.mark.parametrize("exact", [True, False])
def test_neighbours_match_scikit_learns(exact, monkeypatch):
    if not exact:
        monkeypatch.setattr(neighbours, "EXACT", 0)
        monkeypatch.setattr(neighbours, "CELL", 50)
    vectors = torch.nn.functional.normalize(torch.from_numpy(load_digits().data).float())
    distances, rows = neighbours.nearest(vectors, [0, 3])
    expected, _ = NearestNeighbors(n_neighbors=4, metric="cosine").fit(vectors).kneighbors()
    right = np.isclose(distances, expected[:, [0, 3]], atol=1e-5)
    assert right.all() if exact else right.mean() > 0.98
    assert 1 - (vectors * vectors[rows[:, 1]]).sum(1) == pytest.approx(distances[:, 1], abs=1e-5)
