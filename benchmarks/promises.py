"""The pick, the shipped probabilities and the promises, through the API against a known truth."""

import time
import warnings
from collections import defaultdict
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

import ltui
from benchmarks.worlds import World
from engine.analysis.tally import GOAL_NAMES, GOALS
from engine.errors import InputError


def pick_gains(world, goal, size, draws, splits=("val", "test")):
    """What the shipped answers truly gain over the model as trained, in each draw."""
    rng, (inputs, fresh) = np.random.default_rng(0), world.fresh
    before = fresh.tally(world.logits(inputs).argmax(axis=1)).score(goal)
    gains = []
    for _ in range(draws):
        analysis = world.validated(rng, size, splits, goal=goal)
        # Thin validation keeps the papers' τ = 1 by rule, which is no pick to be judged.
        if analysis.pick.uncorrected or analysis.outputs.thin:
            gains.append(0.0)
        else:
            gains.append(fresh.tally(analysis.decide(inputs).answer).score(goal) - before)
    return np.array(gains)


def attainable(world, goal):
    """The most that any τ of `logit-adjust` truly gains."""
    inputs, fresh = world.fresh
    logits, logs = world.logits(inputs), np.log(world.train_shares)
    taus = np.linspace(0, 2, 21)
    scores = [fresh.tally((logits - tau * logs).argmax(axis=1)).score(goal) for tau in taus]
    return max(scores) - scores[0]


def biased_by(points, world, goal):
    """The world with just enough bias that so much of the goal can be had."""
    worlds = (replace(world, bias=bias) for bias in np.arange(0.3, 4, 0.025))
    return next(biased for biased in worlds if attainable(biased, goal) >= points)


def probability_errors(world, size, draws, **options):
    """Medians over draws of two errors of the shipped probabilities, each a mean over classes.

    One is the gap between an answered class's mean confidence and its precision. The other is
    how far a class's probabilities add up from its count, as a share of that.
    """
    rng, (inputs, fresh) = np.random.default_rng(0), world.fresh
    gaps, sums = [], []
    for _ in range(draws):
        predictor = world.validated(rng, size, **options).predictor()
        decided = predictor.decide(inputs)
        tally = fresh.tally(decided.answer)
        stated = np.bincount(decided.answer, fresh.weights * decided.confidence, world.classes)
        mass = np.bincount(decided.answer, fresh.weights, world.classes)
        gaps.append(np.nanmean(np.abs(stated / np.maximum(mass, 1e-12) - tally.precision)))
        totals = fresh.weights @ predictor.probabilities(inputs)
        sums.append(np.abs(totals / world.shares - 1).mean())
    return np.median(gaps), np.median(sums)


def achieved(targets, decided, fresh):
    """By how much fresh samples pass each target; negative for a miss."""
    labels, weights, tally = fresh.labels, fresh.weights, fresh.tally(decided.answer)
    slack = {}
    for label, target in targets.get("target_recall", {}).items():
        slack["recall"] = tally.recall[label] - target
    for label, target in targets.get("target_precision", {}).items():
        slack["precision"] = np.nan_to_num(tally.precision[label] - target)
    if target := targets.get("target_accuracy"):
        accepted = weights * decided.accepted
        slack["accuracy"] = accepted @ (decided.answer == labels) / accepted.sum() - target
    if target := targets.get("review"):
        slack["review"] = target - weights @ ~decided.accepted
    if target := targets.get("coverage"):
        covered = decided.sets[np.arange(len(labels)), labels]
        slack["coverage"] = weights @ covered - target
        slack["class-mean coverage"] = fresh.class_means(covered).mean() - target
    return slack


def promise_draws(world, size, asked, draws, **options):
    """Try each set of targets in `asked`.

    Gives the share of all draws that are refused, and each target's share missed and mean slack.
    """
    rng, (inputs, fresh) = np.random.default_rng(0), world.fresh
    slacks, refused = [defaultdict(list) for _ in asked], np.zeros(len(asked))
    for _ in range(draws):
        analysis = world.validated(rng, size, **options)
        for index, targets in enumerate(asked):
            try:
                decided = analysis.decide(inputs, **targets)
            except InputError:
                refused[index] += 1 / draws
                continue
            for name, slack in achieved(targets, decided, fresh).items():
                slacks[index][name].append(slack)
    return [
        (share, {name: (np.less(x, 0).sum() / draws, np.mean(x)) for name, x in found.items()})
        for share, found in zip(refused, slacks, strict=True)
    ]


def described(world, size):
    samples = f"{size:,} samples" if isinstance(size, int) else f"{size[0]} to {size[-1]} a class"
    return f"{world.classes} classes, {world.traffic}, bias {world.bias:.2g}, {samples}"


def pick_harm(settings):
    """Bias 0.6 is about right for macro-F1 on a long tail, 1 for accuracy, and 0 otherwise."""
    draws = settings.scaled(200)
    right = {"macro-f1": 0.6, "accuracy": 1, "balanced-accuracy": 0}
    sizes = {
        2: (5, 25, 200, 2000),
        3: (40, 90),
        10: (30, 100, 300),
        20: (100, 400),
        100: (600, 2000),
    }
    for goal, classes in product(GOALS, sizes):
        tail = World(classes, bias=right[goal], imbalance=20, given="weight")
        worlds = (
            tail,
            replace(tail, bias=1 - tail.bias),
            replace(tail, traffic="balanced", bias=0),
        )
        harm = {
            described(world, size): pick_gains(world, goal, size, draws) < -0.01
            for world, size in product(worlds, sizes[classes])
            if goal != "balanced-accuracy" or size >= max(25, 5 * classes)
        }
        worst = max(harm, key=lambda case: harm[case].mean())
        yield (
            f"Draws that lose over a point of {GOAL_NAMES[goal]}, {classes} classes",
            f"{np.mean(list(harm.values())):.1%}; at worst {harm[worst].mean():.1%} ({worst})",
        )
    for world, size, splits in (
        (World(3, "balanced", 0, given="features"), 90, ("val", "test")),
        (World(10, bias=0.6, given="features"), 150, ("val", "test")),
        (World(5, bias=0.6, given="features"), 100, ("test",)),
        (World(5, bias=0.6, given="weight"), 100, ("test",)),
    ):
        harm = pick_gains(world, "macro-f1", size, draws // 2, splits) < -0.01
        yield (
            f"The same from {world.given} of {' and '.join(splits)}: {described(world, size)}",
            f"{harm.mean():.1%}",
        )


def pick_power(settings):
    draws = settings.scaled(200)
    for classes, (goal, traffic) in product(
        (3, 5, 10),
        (("balanced-accuracy", "balanced"), ("macro-f1", "balanced"), ("macro-f1", "long-tailed")),
    ):
        world, taken = World(classes, traffic, given="weight"), []
        for points in (0.05, 0.07):
            biased = biased_by(points, world, goal)
            gains = pick_gains(biased, goal, round(30 / world.shares.min()), draws)
            taken.append(f"{np.mean(gains > attainable(biased, goal) / 2):.0%}")
        yield (
            f"Draws that take most of 5; 7 points of {GOAL_NAMES[goal]}: {classes} classes,"
            f" {traffic}, the rarest with about 30 samples",
            "; ".join(taken),
        )


def probabilities(settings):
    tail = World(10)
    for what, world, size in (
        ("A plain loss", tail, 2000),
        ("Little validation", tail, 100),
        ("Balanced validation, long-tailed use", tail, [30] * 10),
        ("Long-tailed validation, balanced use", World(10, "balanced"), list(tail.train_counts)),
        ("A prior-corrected loss", World(10, bias=0), 2000),
        ("No training counts", World(10, "balanced", given="logits alone"), 1000),
        ("Weights that grow with the count", World(10, "balanced", 0, 0.2, given="weight"), 1000),
        ("100 classes", World(100), 2000),
    ):
        gap, total = probability_errors(world, size, settings.scaled(30), goal="balanced-accuracy")
        yield (
            f"{what}: {described(world, size)}",
            f"confidence is {100 * gap:.1f} points from precision; sums are {total:.0%} off",
        )


def kept(settings):
    for world, size, goal in (
        (World(2, imbalance=10), 400, "macro-f1"),
        (World(5), [22] * 5, "macro-f1"),
        (World(5, imbalance=10), [200] * 5, "balanced-accuracy"),
        (World(5, imbalance=200), 150, "macro-f1"),
        (World(10, imbalance=10), 1500, "balanced-accuracy"),
        (World(20, "balanced", flaw=1.5), 600, "accuracy"),
        (World(100), 400, "macro-f1"),
    ):
        recall = {"target_recall": {world.classes - 1: 0.9}}
        precision = {"target_precision": {1: 0.7}}
        accuracy, review, coverage = {"target_accuracy": 0.8}, {"review": 0.2}, {"coverage": 0.9}
        alone = [recall, precision, accuracy, review, coverage]
        together = [recall | precision | accuracy | coverage, recall | review | coverage]
        results = promise_draws(world, size, alone + together, settings.scaled(200), goal=goal)
        texts = [
            ", ".join(f"{name} {missed:.1%}" for name, (missed, _) in found.items())
            + f" ({refused:.0%} refused)"
            for refused, found in results
            if found
        ]
        yield f"Promises missed: {described(world, size)}", "; ".join(texts)


def sets_beside_mapie(settings):
    """Coverage 0.9. MAPIE promises it on average over validation sets, and only overall."""
    from mapie.classification import SplitConformalClassifier
    from scipy.special import softmax
    from sklearn.base import BaseEstimator, ClassifierMixin

    class Softmax(ClassifierMixin, BaseEstimator):
        def fit(self, logits, labels):
            self.classes_ = np.arange(logits.shape[1])
            return self

        def predict_proba(self, logits):
            return softmax(logits, axis=1)

        def predict(self, logits):
            return logits.argmax(axis=1)

    def by_ltui(world, logits, labels, inputs):
        analysis = ltui.analyse(
            val_logits=logits, val_labels=labels, train_counts=world.train_counts
        )
        return analysis.decide(inputs, coverage=0.9).sets

    def by_mapie(score, world, logits, labels, inputs):
        model = SplitConformalClassifier(Softmax().fit(logits, labels), 0.9, score, random_state=0)
        return model.conformalize(logits, labels).predict_set(inputs)[1][..., 0]

    warnings.filterwarnings("ignore", module="mapie")  # Of classes that a draw lacks.
    tools = {"ltui": by_ltui} | {f"MAPIE {s}": partial(by_mapie, s) for s in ("lac", "aps")}
    for world, (name, tool) in product((World(10), World(100)), tools.items()):
        rng, (inputs, fresh), rows = np.random.default_rng(0), world.fresh, []
        for _ in range(settings.scaled(30)):
            labels = rng.choice(world.classes, 2000, p=world.shares)
            logits, start = world.inputs(rng, labels), time.process_time()
            sets = tool(world, logits, labels, inputs)
            seconds = time.process_time() - start
            covered = sets[np.arange(len(sets)), fresh.labels]
            by_class, size = fresh.class_means(covered), fresh.weights @ sets.sum(axis=1)
            rows.append((fresh.weights @ covered, by_class.mean(), by_class.min(), size, seconds))
        overall, mean, worst, size, seconds = np.mean(rows, axis=0)
        yield (
            f"{name}: {described(world, 2000)}",
            f"coverage {overall:.1%}, mean over classes {mean:.1%}, worst class {worst:.1%};"
            f" size {size:.2f}; {seconds:.2f} s of CPU to fit and decide {len(inputs):,}",
        )
