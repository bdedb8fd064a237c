"""The last stages of any run, which need no torch: fitting heads, and the results."""

from ..analysis.classifiers import fit_classifiers
from ..analysis.outputs import MODEL
from ..reporting.saved import headline, main_row, run_report
from .reporter import Reporter


def fit_heads(reporter: Reporter, member: str = MODEL) -> None:
    for arrays in fit_classifiers(reporter.writer.run.outputs(), member, reporter.progress):
        reporter.writer.publish(arrays)


def conclude(reporter: Reporter) -> None:
    """The report is computed here once, and then comes from the run's cache."""
    writer = reporter.writer
    if "member" in writer.manifest:
        writer.finish()
        return
    report = run_report(writer.run, progress=reporter.progress, use_choice=False)
    writer.finish(headline=headline(report["rows"][0], main_row(report)))
