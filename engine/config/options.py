"""Every option of a run, once: this class gives the flags, the TOML keys and their checks.

It is a plain dataclass, so that `--help` and the screen start without importing pydantic.
"""

from dataclasses import dataclass, field
from typing import Any, Literal

from ..analysis.tally import Goal
from ..analysis.tiers import DEFAULT_GROUP_LIMITS

PURPOSE, DATA, MODEL = "Purpose", "Data", "Model"
TRAINING, UNCERTAINTY, MACHINE = "Training", "Uncertainty", "Machine"

MAY_CHANGE = ("batch_size", "device")
"""The options that a run can be given when it is resumed."""


def option(default: Any, topic: str, description: str, **limits: float) -> Any:
    return field(default=default, metadata={"title": topic, "description": description, **limits})


@dataclass(frozen=True)
class Config:
    """A run's options. These defaults are the last resort; `recipes` has better ones."""

    __pydantic_config__ = {"extra": "forbid", "allow_inf_nan": False}  # noqa: RUF012

    goal: Goal = option("macro-f1", PURPOSE, "What the correction maximises; macro-f1 by default.")
    mix: str = option(
        "split",
        PURPOSE,
        "The class frequencies that you expect in use: split (as validation has them), balanced,"
        " train, or counts such as 900,90,10.",
    )

    data: str = option("digits", DATA, "A data set's name, or a path to images.")
    path_column: str | None = option(None, DATA, "A list's column of image paths or ids.")
    label_column: str | None = option(
        None, DATA, "A list's column of labels; a,b,c if one-hot; none to take the class folders."
    )
    images: str | None = option(None, DATA, "The folder that has a list's images.")
    group_by: str | None = option(
        None, DATA, "The column whose values, such as patients, each stay in one split; or none."
    )
    folds: int | None = option(
        None,
        DATA,
        "Cross-validate one pool in this many folds: 5 by default under a frozen backbone. 0 holds"
        " images out instead.",
        ge=0,
        le=100,
    )
    final: bool = option(
        False, DATA, "After holding images out, train again on them all, and ship that model."
    )
    benchmark: bool | None = option(
        False, DATA, "As papers do: split by class alone, score copies, and crop the centre."
    )
    """None leaves it to the data: only a set that comes with its splits is taken for a paper's."""
    imbalance: float | None = option(None, DATA, "Cut training to this head-to-tail ratio.", ge=1)
    cut: Literal["exponential", "step", "pareto"] = option("exponential", DATA, "The cut's shape.")
    counts: tuple[int, ...] = option((), DATA, "Cut training to these counts, one per class.")
    groups: tuple[int, int] = option(
        DEFAULT_GROUP_LIMITS, DATA, "Few is below the first count, many above the second."
    )
    limit: int | None = option(None, DATA, "Use a stratified sample of this size per split.", ge=1)
    image_size: int | None = option(
        None, DATA, "Side of the model's input, in pixels.", ge=4, le=1024
    )
    crop: float | None = option(None, DATA, "Share of the short side that is kept.", ge=0.1, le=1)
    interpolation: Literal["nearest", "bilinear", "bicubic", "lanczos"] | None = option(
        None, DATA, "How images are resized."
    )
    mean: tuple[float, ...] = option(
        (), DATA, "Subtracted from 0–1 pixels, per channel.", max_length=3
    )
    std: tuple[float, ...] = option((), DATA, "Then divides them, per channel.", max_length=3)
    classes: str | None = option(
        None, DATA, "A trained model's classes in output order: a file, or a,b,c."
    )
    subset: bool | None = option(
        None, DATA, "Score a trained model over only the classes that the data has."
    )
    train_counts: str | None = option(
        None, DATA, "A trained model's class counts: a file, or 5,9,2."
    )

    model: str = option(
        "fastnet",
        MODEL,
        "fastnet, resnet32, resnet18, resnet50, plain-cnn, timm:NAME, torchvision:NAME, hf:NAME,"
        " clip:ARCH/WEIGHTS, clip:hf-hub:REPOSITORY or package.module:factory.",
    )
    checkpoint: str | None = option(None, MODEL, "A file of your own weights for the model.")
    checkpoint_key: str | None = option(
        None, MODEL, "Which weights to take from a checkpoint with several, such as state_dict_ema."
    )
    finetune: bool = option(False, MODEL, "Train a pretrained backbone too, not just its head.")
    widths: tuple[int, ...] = option(
        (32, 96, 128), MODEL, "Channels of fastnet's blocks.", min_length=1, max_length=6
    )
    stride: int = option(1, MODEL, "Stride of fastnet's first convolution.", ge=1, le=16)
    stem: Literal["small", "imagenet"] = option(
        "small", MODEL, "First layers of resnet18 and resnet50."
    )

    sampler: Literal["instance", "class", "sqrt", "progressive"] = option(
        "instance", TRAINING, "How training images are drawn."
    )
    loss: Literal["cross-entropy", "balanced-softmax", "class-balanced", "focal"] = option(
        "cross-entropy", TRAINING, "The training loss."
    )
    epochs: int = option(10, TRAINING, "Passes over the training images.", ge=1, le=100_000)
    batch_size: int = option(128, TRAINING, "Images per step.", ge=2)
    optimizer: Literal["muon", "sgd", "adam"] = option("muon", TRAINING, "The optimiser.")
    lr: float = option(0.16, TRAINING, "Peak learning rate.", gt=0)
    momentum: float = option(0.9, TRAINING, "Momentum of SGD.", gt=0, lt=1)
    weight_decay: float = option(0.0, TRAINING, "L2 penalty.", ge=0)
    schedule: Literal["linear", "cosine", "constant"] = option(
        "linear", TRAINING, "How the learning rate falls."
    )
    warmup_epochs: float = option(0.0, TRAINING, "Epochs rising from a tenth of the rate.", ge=0)
    patience: int | None = option(
        None, TRAINING, "Stop after this many epochs with no gain on validation.", ge=1
    )
    label_smoothing: float = option(0.0, TRAINING, "Share of each label spread evenly.", ge=0, lt=1)
    mixup: float = option(0.0, TRAINING, "Mixup's α; 0 is off.", ge=0)
    cutmix: float = option(0.0, TRAINING, "Share of the steps that use CutMix instead.", ge=0, le=1)
    feature_noise: float = option(
        0.0, TRAINING, "On a frozen backbone: how much of other images' variation to add.", ge=0
    )
    translate: int = option(0, TRAINING, "Random crops: the largest offset, in pixels.", ge=0)
    shrink: float = option(
        0.0,
        TRAINING,
        "Share of the epochs, from the first, on slightly smaller images.",
        ge=0,
        lt=1,
    )
    flip: bool = option(
        False, TRAINING, "Mirror training images; by default, colour ones whose side is no clue."
    )
    turn: bool = option(
        False, TRAINING, "Flips and quarter turns too; by default, for images with no upright side."
    )
    flip_average: bool = option(False, TRAINING, "Predict from an image and its mirror image.")
    shift_average: bool = option(False, TRAINING, "Predict from two moved copies of it as well.")

    known: int | None = option(
        None, UNCERTAINTY, "Train on the first K classes; the rest are unknown.", ge=2
    )
    ensemble: int = option(1, UNCERTAINTY, "Models to train.", ge=1, le=100)
    dropout: float = option(0.0, UNCERTAINTY, "Dropout rate; above 0 adds MC dropout.", ge=0, lt=1)
    mc_passes: int = option(10, UNCERTAINTY, "Passes of MC dropout.", ge=2, le=1000)
    shifts: tuple[str, ...] = option(
        (),
        UNCERTAINTY,
        "Shifts to score beside rotate90, such as rotate30,noise0.1,blur1; or none.",
    )

    seed: int = option(
        0, MACHINE, "On a CPU, the same seed and threads repeat a result.", ge=0, lt=2**31
    )
    device: str = option("auto", MACHINE, "auto, cpu, mps, cuda or cuda:N.")
    precision: Literal["auto", "fp32", "bf16", "fp16"] = option(
        "auto", MACHINE, "auto is bf16 where the hardware has it, and fp16 on a T4 or V100."
    )
    threads: int | None = option(None, MACHINE, "CPU threads; all cores by default.", ge=1, le=1024)
