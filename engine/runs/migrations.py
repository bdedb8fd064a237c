"""Files of earlier formats, as today's. They are converted on reading, and never rewritten."""

import re
from dataclasses import dataclass, replace

from ..analysis import keys
from ..analysis.method import Method
from ..analysis.shipping import Choice
from .records import FORMAT, DataCard, Manifest


def current_manifest(manifest: Manifest) -> Manifest:
    """Format 1 knew one goal, for which its heads were fitted."""
    if manifest.ltui_format == FORMAT:
        return manifest
    config = {"goal": "balanced-accuracy", **manifest.config}
    return replace(manifest, config=config, ltui_format=FORMAT)


def current_card(card: DataCard) -> DataCard:
    """Version 0.2 noted unreadable images by their whole paths, which reports must not hold."""
    above_class_folder = re.compile(r"(?<=[:,] )/(?:[^/]+/)*?(?=[^/]+/[^/]+ \()")
    return replace(card, notes=[above_class_folder.sub("", note) for note in card.notes])


@dataclass(frozen=True)
class Format1Choice:
    method: Method
    split: str
    threshold: float | None
    mix: str

    def current(self, manifest: Manifest) -> Choice:
        """The choice that gives the same model; or, where none does, one marked as outdated."""
        method, outdated = self.method, None
        has_scores = any(keys.belongs_to(key, keys.MODEL) for key in manifest.arrays)
        if method.calibrator == "none" and not self.threshold and has_scores:
            method = method.calibrated("temperature")
        has_bias = keys.part(keys.MODEL, "joint", "bias") in manifest.arrays
        if method.classifier == "tau-norm" and has_bias:
            outdated = "it is from ltui 0.2, whose τ-norm dropped the head's bias"
        elif self.threshold:
            outdated = (
                f"it is from ltui 0.2, and its threshold of {self.threshold:.4f} was no promise;"
                " set one with --target-accuracy or --review"
            )
        return Choice(method, "balanced-accuracy", self.mix, split=self.split, outdated=outdated)
