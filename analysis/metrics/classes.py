"""Metrics of classifiers."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain
from statistics import fmean

from modelassay.analysis.statistics import wilson
from modelassay.protocols import Estimate, Metric, Scored


def _top(k: int) -> Metric:
    def hits(samples: Sequence[Scored]) -> list[bool]:
        return [sample.label in sample.answer[:k] for sample in samples]

    def estimate(samples: Sequence[Scored], confidence: float) -> Estimate:
        return wilson(fmean(hits(samples)), len(samples), confidence)

    return Metric(version=1, value=fmean, tally=hits, estimate=estimate)


def _cells(samples: Sequence[Scored]) -> list[tuple[str, str]]:
    return [(sample.label, sample.answer[0]) for sample in samples]


def _mean_f1(cells: Sequence[tuple[str, str]]) -> float:
    hits, mentions = Counter(label for label, answer in cells if label == answer), Counter(chain(*cells))
    return min(1.0, fmean(2 * hits[name] / count for name, count in mentions.items()))


def _macro_f1(samples: Sequence[Scored], confidence: float) -> Estimate:
    """The mean F1 of the classes that occur as a label or a prediction, as scikit-learn defines it.

    The interval is Wilson's, for the number of samples that would give a proportion the jackknife's variance.
    """
    cells = Counter(_cells(samples))
    hits: Counter[str] = Counter()
    # A class's labels plus its predictions: the denominator of its F1.
    mentions: Counter[str] = Counter()
    for (label, predicted), count in cells.items():
        hits[label] += count * (label == predicted)
        mentions[label] += count
        mentions[predicted] += count
    f1 = {name: 2 * hits[name] / count for name, count in mentions.items()}
    total, n = sum(f1.values()), len(samples)
    value = min(1.0, total / len(f1))

    def without_one(label: str, predicted: str) -> float:
        rest, classes = total, len(f1)
        for name in {label, predicted}:
            left = mentions[name] - (name == label) - (name == predicted)
            rest += (2 * (hits[name] - (label == predicted)) / left if left else 0) - f1[name]
            classes -= not left
        return rest / classes if classes else value

    jackknife = [(without_one(*cell), count) for cell, count in cells.items()]
    mean = sum(estimate * count for estimate, count in jackknife) / n
    variance = (n - 1) / n * sum(count * (estimate - mean) ** 2 for estimate, count in jackknife)
    # A rare class weighs as much as a common one, and the jackknife can't see errors that it hasn't made yet.
    by_class_sizes = len(f1) ** 2 / sum(2 / count for count in mentions.values())
    effective = value * (1 - value) / variance if variance > 1e-12 and 0 < value < 1 else n
    samples_worth = min(effective, by_class_sizes)
    # With few samples a class, F1 falls well short of the whole set's, above all because a class that is
    # predicted and has no sample yet counts as 0. So the interval also spans two corrected figures.
    without_bias = min(1.0, max(0.0, value + (n - 1) * (value - mean)))
    of_labelled = min(1.0, total / len({label for label, _ in cells}))
    intervals = [wilson(centre, samples_worth, confidence) for centre in (value, without_bias, of_labelled)]
    return Estimate(value, min(each.low for each in intervals), max(each.high for each in intervals))


TOP1 = _top(1)
TOP5 = _top(5)
MACRO_F1 = Metric(version=1, value=_mean_f1, tally=_cells, estimate=_macro_f1)
