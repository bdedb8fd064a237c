"""Coverage of the intervals, false alarms of the tests, and kept promises, against known truths."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import ndtr

from engine.analysis.bounds import UnsupportedError, purity_threshold, share_threshold
from engine.analysis.intervals import (
    Samples,
    class_intervals,
    figure_interval,
    mean_interval,
    paired_gain,
    share_interval,
)
from engine.analysis.reliability import reliability
from engine.analysis.tally import GOAL_NAMES, GOALS

COUNTS = {
    "2 classes, 300 and 5": np.array([300, 5]),
    "19 of 100 and one of 3": np.array([100] * 19 + [3]),
    "10 of 100": np.full(10, 100),
    "10 from 200 to 1": np.geomspace(200, 1, 10).astype(int),
    "100 from 50 to 1": np.geomspace(50, 1, 100).astype(int),
    "1,000 from 10 to 1": np.geomspace(10, 1, 1000).astype(int),
}
CLUSTERINGS = (None, "bursts", "patients")
PASSES = ("calibrated within noise", "too few samples to tell")


def luck(rng, count, clustering):
    """A uniform number for each sample, and the clusters that they depend on."""
    if clustering is None:
        return rng.random(count), None
    if clustering == "bursts":
        clusters, correlation = np.arange(count) // 4, 0.9
    else:
        clusters, correlation = rng.integers(25, size=count), 0.3
    shared = rng.normal(size=clusters.max() + 1)[clusters]
    return ndtr(
        correlation**0.5 * shared + (1 - correlation) ** 0.5 * rng.normal(size=count)
    ), clusters


@dataclass
class Model:
    """Has a known recall for each class. Its errors go half to the next class, half anywhere."""

    counts: np.ndarray
    recall: np.ndarray
    mix: np.ndarray | None = None

    @classmethod
    def long_tailed(cls, counts, error, mix=None):
        return cls(counts, 1 - error * np.linspace(0.5, 1.5, len(counts)), mix)

    @property
    def labels(self):
        return np.repeat(np.arange(len(self.counts)), self.counts)

    @property
    def shares(self):
        return self.counts / self.counts.sum() if self.mix is None else self.mix

    def answers(self, rng, chance):
        labels, classes = self.labels, len(self.counts)
        step = np.where(rng.random(len(labels)) < 0.5, 1, rng.integers(1, classes, len(labels)))
        return np.where(chance < self.recall[labels], labels, (labels + step) % classes)

    def truth(self):
        found, lost = self.shares * self.recall, self.shares * (1 - self.recall)
        false = np.roll(lost, 1) / 2 + (lost.sum() - lost) / (len(lost) - 1) / 2
        f1 = 2 * found / (self.shares + found + false)
        return {
            "accuracy": found.sum(),
            "balanced-accuracy": self.recall.mean(),
            "macro-f1": f1.mean(),
            "recall": self.recall,
            "precision": found / (found + false),
            "f1": f1,
        }


def interval_draws(model, clustering, draws):
    """For each figure: its coverage, and its width over that of the estimates' middle 95%."""
    rng, labels = np.random.default_rng(0), model.labels
    other = Model(model.counts, model.recall[::-1] * 0.3 + model.recall * 0.7, model.mix)
    truth, other_truth = model.truth(), other.truth()
    found = defaultdict(list)
    for _ in range(draws):
        chance, clusters = luck(rng, len(labels), clustering)
        samples = Samples(labels, len(model.counts), model.mix, clusters)
        answers, others = model.answers(rng, chance), other.answers(rng, chance)
        tally = samples.tally(answers)
        for goal in GOALS:
            interval = figure_interval(goal, answers, samples)
            found[GOAL_NAMES[goal]].append((*interval, tally.score(goal), truth[goal]))
            gain = paired_gain(goal, answers, others, samples)
            found[f"gain in {GOAL_NAMES[goal]}"].append(
                (*gain.interval, gain.difference, truth[goal] - other_truth[goal])
            )
        per_class = class_intervals(answers, samples)
        for name, (place, c) in product(
            ("recall", "precision", "f1"), (("commonest", 0), ("rarest", -1))
        ):
            low, high = getattr(per_class, name)
            row = (low[c], high[c], getattr(tally, name)[c], truth[name][c])
            found[f"{name} of the {place} class"].append(row)
        right, kept = answers == labels, rng.random(len(labels)) < 0.6
        share = np.average(right[kept], weights=samples.weights[kept])
        interval = share_interval(right, kept, samples)
        found["accuracy of a subset"].append((*interval, share, truth["accuracy"]))
        loss = rng.exponential(np.where(right, 0.05, 3))
        expected = 0.05 * truth["accuracy"] + 3 * (1 - truth["accuracy"])
        found["NLL"].append((*mean_interval(loss, samples), samples.weights @ loss, expected))
    results = {}
    for name, rows in found.items():
        low, high, value, true = np.array([row for row in rows if not np.isnan(row[0])]).T
        ideal = 2 * np.quantile(np.abs(value - true), 0.95)
        missed = ((true < low) | (high < true)).sum()
        results[name] = 1 - missed / draws, np.mean(high - low) / max(ideal, 1e-9)
    return results


def calibration_draws(count, classes, sharpness, clustering, weighted, draws, lag=0.0):
    """How often the verdict finds fault, and how often the ECE's interval covers."""
    rng = np.random.default_rng(0)
    alarms = covered = 0
    for _ in range(draws):
        accuracy = rng.beta(sharpness, 1, count)
        answers = (classes * rng.random(count) ** 3).astype(int)
        chance, clusters = luck(rng, count, clustering)
        right = chance < accuracy * (1 - lag)
        rows, weights = np.ones(count, bool), None
        if weighted:
            # Some labels are undersampled, and their weight makes up for it.
            labels = np.where(right, answers, rng.integers(classes, size=count))
            sampled = np.geomspace(1, 0.05, classes)[labels]
            rows = rng.random(count) < sampled
            weights = 1 / sampled[rows]
        diagram = reliability(
            accuracy[rows],
            right[rows],
            weights=weights,
            answers=answers[rows],
            clusters=None if clusters is None else clusters[rows],
        )
        alarms += diagram.verdict not in PASSES
        low, high = diagram.ece_interval
        covered += low <= lag * sharpness / (sharpness + 1) <= high
    return alarms / draws, covered / draws


def share_draws(counts, balanced, target, clustering, draws):
    """How often a share is missed or refused, and its mean. Rarer classes score lower."""
    rng = np.random.default_rng(0)
    labels = np.repeat(np.arange(len(counts)), counts)
    weights = 1 / counts[labels] if balanced else np.ones(len(labels))
    power = np.linspace(1, 3 if balanced else 1, len(counts))
    shares = []
    for _ in range(draws):
        chance, clusters = luck(rng, len(labels), clustering)
        try:
            threshold = share_threshold(chance ** power[labels], weights, target, clusters)
        except UnsupportedError:
            continue
        shares.append(np.mean(1 - threshold ** (1 / power)))
    shares = np.array(shares)
    return (
        (shares < target).sum() / draws,
        1 - len(shares) / draws,
        shares.sum() / max(len(shares), 1),
    )


ERROR_CURVES = {
    "calibrated": lambda rank, allowed: 6 * allowed * rank**3,
    "over-confident": lambda rank, allowed: allowed * (0.4 + 6 * rank**3),
    "sure of some errors": lambda rank, allowed: allowed * (6 * rank**3 + 3 * (rank < 0.03)),
    "just short throughout": lambda rank, allowed: allowed * 1.01 + 0 * rank,
}


def purity_draws(count, curve, target, clustering, weighted, draws):
    """How often a purity is missed, the mean share kept, and the share that an oracle keeps."""
    rng, allowed = np.random.default_rng(0), 1 - target
    grid = np.linspace(0, 1, 20_001)[1:]
    stated, error = ERROR_CURVES["calibrated"], ERROR_CURVES[curve]
    risk = np.cumsum(error(grid, allowed)) / np.arange(1, len(grid) + 1)
    missed = kept = 0
    for _ in range(draws):
        chance, clusters = luck(rng, count, clustering)
        rank = rng.random(count)
        weights = np.where(np.arange(count) < count // 20, 10.0 if weighted else 1.0, 1.0)
        right = chance > error(rank, allowed)
        try:
            threshold = purity_threshold(
                1 - stated(rank, allowed), right, weights, target, clusters
            )
        except UnsupportedError:
            continue
        share = min(((1 - threshold) / 6 / allowed) ** (1 / 3), 1)
        missed += np.interp(share, grid, risk) > allowed
        kept += share
    return missed / draws, kept / draws, grid[risk <= allowed].max(initial=0)


def mixes(classes):
    steep = np.geomspace(100, 1, classes)
    return {"no mix": None, "balanced": np.full(classes, 1 / classes), "steep": steep / steep.sum()}


def coverage(settings):
    draws = settings.scaled(400)
    figures = defaultdict(list)
    for (name, counts), error, clustering in product(
        COUNTS.items(), (0.5, 0.15, 0.01), CLUSTERINGS
    ):
        for mix_name, mix in mixes(len(counts)).items():
            model = Model.long_tailed(counts, error, mix)
            case = f"{name}, error {error}, {mix_name}, {clustering or 'independent'}"
            for figure, (covered, width) in interval_draws(model, clustering, draws).items():
                figures[figure].append((covered, width, case))
    for figure, rows in figures.items():
        covered, widths, cases = zip(*rows, strict=True)
        yield (
            f"Interval of {figure}, {len(rows)} cases",
            f"covers {np.median(covered):.0%}, at least {min(covered):.0%}"
            f" ({cases[np.argmin(covered)]}); {np.median(widths):.2f}× the ideal width",
        )
    yield from gains(draws * 5)
    yield from verdicts(draws)
    yield from promises(draws)


def gain_draws(goal, counts, better, worse, draws):
    """How often a gain is called real, where each class turns right or wrong at these rates."""
    rng = np.random.default_rng(0)
    labels = np.repeat(np.arange(len(counts)), counts)
    samples, wrong = Samples(labels, len(counts)), (labels + 1) % len(counts)
    better, worse = (np.broadcast_to(rate, len(counts))[labels] for rate in (better, worse))
    real = 0
    for _ in range(draws):
        chance = rng.random(len(labels))
        answers = np.where(chance > 1 - worse, wrong, labels)
        baseline = np.where(chance < better, wrong, labels)
        real += not paired_gain(goal, answers, baseline, samples).within_noise
    return real / draws


def gains(draws):
    alarms = gain_draws("balanced-accuracy", [2000, 5], [0, 0.1], [0.1, 0], draws)
    yield "No gain: a class of 5 wins what one of 2,000 loses", f"called real in {alarms:.1%}"
    for name, worse in product(("10 of 100", "100 from 50 to 1"), (0.08, 0.03)):
        real = [gain_draws(goal, COUNTS[name], 0.08, worse, draws) for goal in GOALS]
        rates = ", ".join(f"{GOAL_NAMES[g]} {r:.0%}" for g, r in zip(GOALS, real, strict=True))
        yield (
            f"Gain of {100 * (0.08 - worse):.0f} points of recall, {name}",
            f"called real: {rates}",
        )


def verdicts(draws):
    cases = list(product((100, 2000), (2, 100), (1, 6, 200), CLUSTERINGS, (False, True)))
    alarms, covered = np.array([calibration_draws(*case, draws) for case in cases]).T
    yield (
        f"Calibrated model, {len(cases)} cases",
        f"false alarms {np.median(alarms):.1%}, at most {alarms.max():.1%};"
        f" ECE's interval covers at least {covered.min():.0%}",
    )
    for lag in (0.02, 0.04):
        power, covered = calibration_draws(2000, 10, 6, None, False, draws, lag)
        yield (
            f"Over-confident by {lag * 6 / 7:.1%}, 2,000 samples",
            f"found in {power:.0%}; ECE's interval covers {covered:.0%}",
        )


def promises(draws):
    cases = product(COUNTS.values(), (False, True), (0.8, 0.9), CLUSTERINGS)
    missed, refused, _ = np.array([share_draws(*case, draws) for case in cases]).T
    yield (
        f"Promised share, {len(missed)} cases",
        f"missed in {np.median(missed):.1%}, at most {missed.max():.1%};"
        f" refused in {refused.mean():.0%}",
    )
    cases = product((300, 5000), ERROR_CURVES, (0.9, 0.99), CLUSTERINGS, (False, True))
    missed = np.array([purity_draws(*case, draws)[0] for case in cases])
    yield f"Promised accuracy, {len(missed)} cases", f"missed in at most {missed.max():.1%}"
    for count, target in ((500, 0.9), (5000, 0.9), (5000, 0.99), (50_000, 0.999)):
        _, kept, oracle = purity_draws(count, "calibrated", target, None, False, draws)
        yield (
            f"Accuracy of {target}, {count:,} samples",
            f"keeps {kept:.0%}; an oracle {oracle:.0%}",
        )
