"""The last stages of any run, which need no torch: fitting heads, and the results."""

from ..analysis.classifiers import fit_classifiers
from ..analysis.keys import MODEL
from ..api.analysis import Analysis, run_scoring
from .reporter import Reporter


def fit_heads(reporter: Reporter, member: str = MODEL) -> None:
    """Fit and publish each classifier that the member still lacks."""
    writer = reporter.writer
    scoring = run_scoring(writer.manifest)
    for arrays in fit_classifiers(writer.run.outputs(), scoring, member, reporter.progress):
        writer.publish(arrays)


def conclude(reporter: Reporter) -> None:
    """Compute the results into the run's cache, and mark the run as finished."""
    writer = reporter.writer
    if writer.manifest.member is None:
        analysis = Analysis.of_run(writer.run)
        analysis.results(progress=reporter.progress)
        analysis.headline()
    writer.finish()
