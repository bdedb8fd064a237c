"""The stage that turns a job's images into features."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import torch

from ..data.augment import to_float
from ..data.shifts import shift
from ..data.sources.source import digest
from ..models.names import is_factory
from ..models.network import Backbone, Extractor, Views
from ..types import Floats, Ints, Pixels
from .extract import features_by_batch
from .feature_cache import cached_features, shared_folder
from .job import Job
from .reporter import Reporter


@dataclass(frozen=True)
class Extraction:
    """A backbone, and the folder in which its features are kept."""

    backbone: Backbone
    folder: Path
    reporter: Reporter
    passes: int = 0
    """Of MC dropout; 0 for the plain features."""

    @classmethod
    def frozen(cls, job: Job, reporter: Reporter) -> "Extraction":
        """The job's own backbone. Its features are shared with every run that has the same one."""
        backbone = job.model.network.place_on(job.hardware.device).backbone
        # A user's code can change while its name and weights stay the same.
        if is_factory(job.config.model):
            return cls(backbone, reporter.writer.scratch("frozen"), reporter)
        weights = (tensor.numpy(force=True) for tensor in backbone.state_dict().values())
        setting = job.config.model, job.model.preprocessing, job.scoring_hardware.precision
        key = digest([version("longtail-tui"), setting, *weights])
        return cls(backbone, shared_folder(key), reporter)

    def of_splits(self, job: Job) -> dict[str, Floats]:
        """The features of every split and shift, each as (passes, samples, width)."""
        parts = job.scored_rows
        averaged = Views(job.config.flip_average, job.config.shift_average)
        before, total, features = 0, sum(map(len, parts.values())), {}
        for name, rows in parts.items():
            features[name] = self.of(
                job,
                rows,
                # Heads gain nothing from averaged training features, which would cost far more.
                views=Views() if name == "train" else averaged,
                shifted=name if name in job.shifts else None,
                share=range(before, total),
            )
            before += len(rows)
        return features

    def of(
        self,
        job: Job,
        rows: Ints,
        *,
        views: Views = Views(),
        shifted: str | None = None,
        share: range | None = None,
    ) -> Floats:
        """The features of some rows, as (passes, samples, width).

        Progress is shown as going from the start of `share` towards its stop.
        """
        hardware, span = job.scoring_hardware, share or range(len(rows))
        example = to_float(torch.from_numpy(job.read(rows[:1]))).to(hardware.device)
        extractor = Extractor(self.backbone, example, views, self.passes)
        read = _shifted(job, shifted) if shifted else job.read
        task = "MC dropout passes" if self.passes else "Extracting features"
        return cached_features(
            self.folder.with_name(f"{self.folder.name}-{digest([views, shifted])[:8]}"),
            job.kinship.identities[rows],
            lambda places: features_by_batch(extractor, read, rows[places], hardware),
            lambda done: self.reporter.progress(task, span.start + done, span.stop),
        )


def _shifted(job: Job, name: str) -> Callable[[Ints], Pixels]:
    change = shift(name)
    return lambda rows: change(job.read(rows))
