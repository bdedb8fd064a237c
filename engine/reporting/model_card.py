"""What an exported file says of itself."""

import os
from dataclasses import dataclass

from .. import VERSION
from ..analysis.predictor import Predictor
from ..analysis.shipping import Shipment
from ..analysis.tally import Goal
from ..analysis.targets import Targets
from ..geometry import Geometry
from ..model_folders import with_folder
from ..runs.records import DataCard, Manifest
from ..types import Options
from .records import Headline

PATH_OPTIONS = ("data", "images", "checkpoint", "classes", "train_counts", "mix")


def without_paths(config: Options) -> Options:
    """A run's options with only the last part of each path, for what is passed on to others."""

    def end(value: str) -> str:
        return os.path.basename(value) if os.path.isabs(value) else value

    ends = {key: end(config[key]) for key in PATH_OPTIONS if config.get(key)}
    if "model" in config:
        ends["model"] = with_folder(config["model"], end)
    return config | ends


@dataclass(frozen=True, kw_only=True)
class ModelCard:
    """The method, who chose it, its figures and its origin, without the paths of this machine."""

    classes: list[str]
    inference: str
    classifier: str
    calibrator: str
    tau: float | None
    temperature: float
    threshold: float | None
    """The confidence below which a sample is not accepted."""
    chosen_by: str
    goal: Goal
    targets: Targets
    figures: Headline
    run: str
    config: Options
    data_fingerprint: str | None
    preprocessing: Geometry | None
    ltui: str = VERSION

    @classmethod
    def of(
        cls,
        name: str,
        manifest: Manifest,
        data: DataCard,
        shipment: Shipment,
        predictor: Predictor,
        headline: Headline,
    ) -> "ModelCard":
        return cls(
            classes=predictor.classes,
            inference=headline.inference,
            classifier=headline.classifier,
            calibrator=headline.calibrator,
            tau=headline.tau,
            temperature=float(predictor.calibration.temperature),
            threshold=predictor.decision.threshold,
            chosen_by=shipment.reason,
            goal=headline.goal,
            targets=shipment.targets,
            figures=headline,
            run=name,
            config=without_paths(manifest.config),
            data_fingerprint=data.fingerprint,
            preprocessing=data.preprocessing.geometry if data.preprocessing else None,
        )
