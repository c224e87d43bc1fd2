"""Metrics of answers that are numbers, and the sums that other metrics are made of."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from modelassay.errors import InputError
from modelassay.modalities.custom import MAX_STORED_VALUES
from modelassay.protocols import Metric, Scored

# A sample's part of the numerator and of the denominator.
Terms = tuple[float, float]


def ratio(terms: Sequence[Terms]) -> float:
    below = math.fsum(each for _, each in terms)
    return math.fsum(each for each, _ in terms) / below if below else math.nan


def _pairs(samples: Sequence[Scored]) -> list[Terms]:
    return [(sample.label, sample.answer) for sample in samples]


def _correlation(pairs: Sequence[Terms], *, of_ranks: bool) -> float:
    from scipy import stats

    sides = np.array(pairs, np.float64).T
    if not np.ptp(sides, axis=1).all():
        return math.nan
    return float((stats.spearmanr if of_ranks else stats.pearsonr)(*sides).statistic)


def _array(value: Any, what: str) -> Any:
    if isinstance(value, dict | str) or value is None:
        raise InputError(
            f"mae and rmse take one array of up to {MAX_STORED_VALUES} numbers, which the {what} is not; "
            'choose an output with "output: {name: NAME}", or list a custom metric in "metrics"'
        )
    return np.squeeze(np.array(value, np.float64))


def _errors(power: int, samples: Sequence[Scored]) -> list[Terms]:
    terms = []
    for sample in samples:
        label, answer = _array(sample.label, "label"), _array(sample.answer, "answer")
        # NumPy would broadcast them, and give a figure.
        if label.shape != answer.shape:
            raise InputError(
                f"an answer has the shape {list(answer.shape)}, and its label {list(label.shape)}; "
                'bring it to the label\'s in a custom step of "postprocess"'
            )
        terms.append((float((np.abs(answer - label) ** power).sum()), float(label.size)))
    return terms


SPEARMAN = Metric(1, partial(_correlation, of_ranks=True), _pairs, "correlation")
PEARSON = Metric(1, partial(_correlation, of_ranks=False), _pairs, "correlation")
MAE = Metric(1, ratio, partial(_errors, 1), "positive", higher_is_better=False)
RMSE = Metric(
    1, lambda terms: math.sqrt(ratio(terms)), partial(_errors, 2), "positive", higher_is_better=False
)
PERPLEXITY = Metric(
    version=1,
    value=lambda terms: math.exp(ratio(terms)),
    tally=lambda samples: [(each.answer["loss"], each.answer["tokens"]) for each in samples],
    scale="positive",
    higher_is_better=False,
    detail=lambda terms: f"The perplexity is over {sum(count for _, count in terms):,} tokens.",
)
