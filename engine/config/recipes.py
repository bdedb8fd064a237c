"""Defaults that suit the model and the data, for the options that a request leaves open."""

import math

from ..types import Options

PHOTO_BACKBONE = "timm:convnext_tiny.fb_in22k_ft_in1k"
SMALL_IMAGE = 64
"""Training from scratch takes images up to this size as they are, and reduces larger ones to it."""

LEARNING_RATES = {"muon": 0.16, "sgd": 0.1, "adam": 0.001}


def recipe(
    request: Options, *, pretrained: bool, side: int, images: int, energy: float = 1
) -> Options:
    """Complete `request` for `images` training images whose short side is `side`.

    `energy` is the mean squared length of a frozen backbone's features.
    """
    model = request.get("model", "fastnet")
    batch = 128 if images >= 4000 else 32

    def epochs(steps: int, least: int, most: int) -> int:
        """Count the epochs that make a number of steps, which small data sets need many for."""
        return min(max(math.ceil(steps * batch / images), least), most)

    defaults: Options = {"batch_size": batch, "translate": side // 16}
    if pretrained and not request.get("finetune"):
        # Adam would leave all classes' weights equally long, and τ-norm nothing to correct.
        defaults |= {"optimizer": "sgd", "lr": float(f"{20 / energy:.2g}"), "feature_noise": 1.5}
        defaults |= {"epochs": epochs(600, 10, 60), "translate": 0}
    elif pretrained:
        defaults |= {"optimizer": "adam", "lr": 1e-4, "batch_size": 32, "epochs": 5}
        defaults |= {"schedule": "cosine", "warmup_epochs": 0.5}
    elif model == "fastnet":
        defaults |= {
            "optimizer": "muon",
            "epochs": epochs(600, 8, 60),
            "stride": max(1, side // 32),
        }
        if request.get("turn"):
            # Eight poses repay more epochs, which a coarser first layer makes affordable.
            defaults |= {"epochs": epochs(3000, 8, 60), "stride": max(1, (side + 16) // 32)}
            # On held-out smears of blood cells, these two add about half a point of macro-F1.
            defaults |= {"sampler": "sqrt", "label_smoothing": 0.1}
        defaults |= {"flip_average": request.get("flip", False)}
    elif model == "plain-cnn":
        defaults |= {"optimizer": "adam", "schedule": "constant", "batch_size": 128, "epochs": 50}
        defaults |= {"translate": 0}
    else:
        defaults |= {"optimizer": "sgd", "weight_decay": 2e-4, "schedule": "cosine", "epochs": 200}
        defaults |= {"translate": side // 8, "warmup_epochs": request.get("epochs", 200) / 40}
    optimizer = (defaults | request)["optimizer"]
    if optimizer == "muon":
        defaults["weight_decay"] = 5e-4
    if optimizer != defaults["optimizer"] or "lr" not in defaults:
        defaults["lr"] = LEARNING_RATES[optimizer]
    return defaults | request
