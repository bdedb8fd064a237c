import numpy as np
import pytest
import torch
from torchvision.transforms import functional

from engine.config.options import Config
from engine.data import cuts, samplers, shifts
from engine.data.augment import crop_and_orient
from engine.data.groups import relate
from engine.data.identities import identify
from engine.data.sources.arrays import from_arrays
from engine.data.splits import limited, split_for_training
from engine.errors import InputError
from engine.training.batches import Batches
from engine.training.losses import make_loss

NAMES = [str(n) for n in range(100)]


def source_of(**counts):
    labels = {split: np.repeat(np.arange(len(sizes)), sizes) for split, sizes in counts.items()}
    return from_arrays(
        {split: (np.zeros((len(y), 4, 4), np.uint8), y) for split, y in labels.items()}
    )


def split(source, **options):
    """As the presets do."""
    rows = np.arange(len(source.labels))
    kinship = relate(source, rows, identify(source, rows), None)
    return split_for_training(source, rows, Config(benchmark=True, **options), kinship)


@pytest.mark.parametrize(("classes", "each", "total"), [(10, 5000, 12_406), (100, 500, 10_847)])
def test_exponential_cut_gives_the_literatures_totals(classes, each, total):
    counts = cuts.shaped_counts(np.full(classes, each), "exponential", 100, NAMES)
    assert counts.sum() == total
    assert (cuts.shaped_counts(counts, "exponential", 100, NAMES) == counts).all()


def test_the_other_shapes():
    assert cuts.shaped_counts(np.full(4, 100), "step", 10, NAMES).tolist() == [100, 100, 10, 10]
    assert cuts.shaped_counts(np.full(4, 160), "pareto", 16, NAMES).tolist() == [160, 40, 17, 10]


def test_the_head_shrinks_until_every_class_can_supply_its_share():
    assert cuts.shaped_counts(np.array([1000, 20, 1000]), "exponential", 100, NAMES).tolist() == [
        209,
        20,
        2,
    ]


def test_a_class_too_small_is_named():
    with pytest.raises(InputError, match="class '0' has 50 training images"):
        cuts.shaped_counts(np.full(3, 50), "exponential", 100, NAMES)
    with pytest.raises(
        InputError, match="class '1' has 5 training images, too few for a count of 6"
    ):
        cuts.explicit_counts(np.array([9, 5]), [9, 6], NAMES[:2])


def test_a_cut_keeps_no_image_twice_and_validation_is_a_fifth_of_test():
    splits = split(source_of(train=[100] * 3, test=[50] * 3), imbalance=4)
    assert splits.train_counts.tolist() == [100, 50, 25]
    assert np.bincount(splits.labels_of("val")).tolist() == [10] * 3
    assert np.bincount(splits.labels_of("test")).tolist() == [40] * 3
    rows = np.concatenate(list(splits.rows.values()))
    assert len(set(rows)) == len(rows)


def test_a_pool_is_split_by_class_and_every_class_trains():
    splits = split(source_of(train=[100, 3, 2, 1]))
    counts = {
        name: np.bincount(splits.labels_of(name), minlength=4).tolist() for name in splits.rows
    }
    assert counts == {"train": [70, 1, 1, 1], "val": [15, 1, 0, 0], "test": [15, 1, 1, 0]}


def test_known_classes_alone_shape_the_cut():
    source = source_of(train=[100] * 5, test=[10] * 5)
    splits = split(source, known=3, imbalance=100)
    assert splits.train_counts.tolist() == [100, 10, 1]
    assert source.labels[splits.rows["unknown"]].tolist() == [3] * 10 + [4] * 10
    assert set(source.splits[splits.rows["unknown"]]) == {"test"}


def test_a_limit_is_stratified_and_keeps_every_class():
    source = source_of(train=[900, 99, 1])
    assert np.bincount(source.labels[limited(source, 100)]) == pytest.approx([89, 10, 1], abs=1)


@pytest.mark.parametrize(
    ("sampler", "epoch", "share"),
    [
        ("instance", 0, 0.9),
        ("sqrt", 0, 0.75),
        ("class", 0, 0.5),
        ("progressive", 0, 0.9),
        ("progressive", 2, 0.7),
        ("progressive", 4, 0.5),
    ],
)
def test_samplers_draw_their_shares(sampler, epoch, share):
    labels = np.repeat([0, 1], [1800, 200])
    shares = samplers.class_shares(sampler, np.bincount(labels), epoch, 5)
    order = samplers.epoch_order(labels, shares, np.random.default_rng(0))
    assert shares[0] == pytest.approx(share)
    assert (labels[order] == 0).mean() == pytest.approx(share, abs=0.02)
    assert share != 0.9 or sorted(order) == list(range(2000))


@pytest.mark.parametrize("name", ["balanced-softmax", "class-balanced"])
def test_a_balanced_sampler_and_a_corrected_loss_correct_once(name):
    counts = np.array([900, 100])
    logits = torch.tensor([[1.0, 0], [0.5, 0.2]])
    labels = torch.tensor([0, 1])
    losses = {
        sampler: make_loss(
            Config(loss=name),
            samplers.class_shares(sampler, counts, 0, 1) * 1000,
            torch.device("cpu"),
        )(logits, labels).item()
        for sampler in ("class", "instance")
    }
    plain = torch.nn.functional.cross_entropy(logits, labels).item()
    assert losses["class"] == pytest.approx(plain)
    assert losses["instance"] > plain + 0.1


def test_batched_crops_equal_torchvisions():
    images = torch.randint(256, (3, 6, 8, 3), dtype=torch.uint8)
    offsets = torch.tensor([[0, 0], [-2, 1], [2, -2]])
    mirror = torch.tensor([0, 1, 0])
    found = crop_and_orient(images, torch.tensor([2, 0, 1]), offsets, mirror)
    for image, (down, right), mirrored, result in zip(
        images[[2, 0, 1]], offsets, mirror, found, strict=True
    ):
        expected = functional.crop(
            functional.pad(image.permute(2, 0, 1), [2], padding_mode="reflect"),
            2 + down,
            2 + right,
            6,
            8,
        )
        assert torch.equal(result.permute(2, 0, 1), expected.flip(2) if mirrored else expected)


@pytest.mark.parametrize(("width", "count"), [(4, 8), (6, 4)])
def test_turns_give_every_pose_that_keeps_the_shape(width, count):
    image = np.arange(4 * width, dtype=np.uint8).reshape(4, width)
    images, labels = np.stack([image, image])[..., None], np.array([0, 1])
    batches = Batches(images.__getitem__, labels, labels, Config(turn=True), torch.device("cpu"))
    seen = {
        (255 * batch.inputs[batch.labels == 0]).round().byte().numpy().tobytes()
        for epoch in range(8)
        for batch in batches.epoch(0, epoch, np.array([0.5, 0.5]))
    }
    poses = [np.rot90(side, turns) for side in (image, image[:, ::-1]) for turns in range(4)]
    assert seen == {pose.tobytes() for pose in poses if pose.shape == image.shape}
    assert len(seen) == count


def test_feature_noise_lends_each_image_anothers_departure_from_its_class():
    features, labels = np.array([[1.0], [3], [50], [50]], "f4"), np.array([0, 0, 1, 1])
    batches = Batches(features, np.arange(4), labels, Config(feature_noise=10), torch.device("cpu"))
    seen = {
        float(value)
        for epoch in range(20)
        for batch in batches.epoch(0, epoch, np.array([0.5, 0.5]))
        for value in batch.inputs[batch.labels == 1]
    }
    assert seen == {40, 50, 60}


def test_shifts():
    image = np.zeros((1, 9, 9, 1), np.uint8)
    image[0, 0, 8] = 255
    assert shifts.shift("rotate90")(image)[0, 0, 0] == 255
    assert 0 < shifts.shift("blur1")(image)[0, 1, 8] < 255
    assert shifts.shift("noise0.1")(np.full((9, 9, 9, 1), 128, np.uint8)).std() == pytest.approx(
        25.5, rel=0.1
    )
    with pytest.raises(InputError, match="rotate30"):
        shifts.shift("fog")
