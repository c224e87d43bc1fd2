"""Intervals and paired tests of any metric, held to their coverage in simulation."""

from itertools import product
from statistics import fmean

import numpy as np
import pytest

from modelassay.analysis.answers import mistakes
from modelassay.analysis.comparing.comparison import aligned, pair
from modelassay.analysis.comparing.gating import check_drop
from modelassay.analysis.estimates import Tallied, Worsening
from modelassay.analysis.metrics.numbers import ratio
from modelassay.analysis.rules.accuracy import judge_accuracy
from modelassay.protocols import Metric, Scored
from modelassay.registry import METRICS
from support.answers import predictions_of, run_of

# Groups, and the samples in each.
GRID = [(10, 1), (30, 1), (200, 1), (3, 10), (5, 20), (10, 10), (40, 5)]
TRIALS = 100


def own_tallies(scale, value=fmean):
    return Metric(1, value, lambda samples: [each.answer for each in samples], scale)


def hits(rng, effect):
    return [
        ("a", ["a" if each else "b"]) for each in rng.random(len(effect)) < 1 / (1 + np.exp(-1.5 - effect))
    ]


def word_errors(rng, effect):
    words = rng.integers(3, 40, len(effect))
    errors = rng.binomial(words, 1 / (1 + np.exp(2 - effect / 2 + rng.normal(0, 0.5, len(effect)))))
    return [(None, each) for each in zip(errors.tolist(), words.tolist(), strict=True)]


def losses(rng, effect):
    return [(None, {"loss": 512 * rng.normal(3.6 + each / 5, 0.2), "tokens": 512}) for each in effect]


def similarities(rng, effect):
    labels = effect / 2 + rng.normal(size=len(effect))
    return list(zip(labels, labels + rng.normal(0, 0.7, len(effect)), strict=True))


KINDS = {
    "top1": (METRICS["top1"], hits),
    "share": (
        own_tallies("share"),
        lambda rng, effect: [(None, each) for each in rng.beta(0.6 * np.exp(effect), 0.2)],
    ),
    "rate": (own_tallies("rate", ratio), word_errors),
    "perplexity": (METRICS["language-modelling.perplexity"], losses),
    "correlation": (METRICS["pearson"], similarities),
    "number": (
        own_tallies("number"),
        lambda rng, effect: [(None, each) for each in rng.normal(30 + effect, 2)],
    ),
}


def drawn(kind, rng, groups, size):
    metric, draw = KINDS[kind]
    pairs = draw(rng, np.repeat(rng.normal(0, 0.8, groups), size))
    return Tallied(
        kind, metric, [Scored(*each, str(at // size) if size > 1 else None) for at, each in enumerate(pairs)]
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "kind", [each if each != "correlation" else pytest.param(each, marks=pytest.mark.long) for each in KINDS]
)
def test_95_percent_intervals_cover_the_truth(kind):
    rng = np.random.default_rng(0)
    truth = drawn(kind, rng, 50_000, 1).value
    estimates = [drawn(kind, rng, *sizes).estimate() for sizes, _ in product(GRID, range(TRIALS))]
    covered = fmean(each.low <= truth <= each.high for each in estimates)
    print(f"{kind}: {covered:.1%}")
    assert 0.93 <= covered < 0.995


@pytest.mark.slow
def test_two_equally_good_models_seldom_differ_and_seldom_leave_the_bounds():
    rng, found = np.random.default_rng(0), []
    for (groups, size), _ in product(GRID, range(TRIALS // 2)):
        found.append(Worsening.between(*(drawn("rate", rng, groups, size) for _ in "ab")))
    assert fmean(each.p_value < 0.05 for each in found) <= 0.07
    assert fmean(each.bounds(0.95).high < 0 for each in found) <= 0.06


def test_groups_widen_an_interval():
    def width(groups):
        samples = [Scored("a", ["ab"[at >= 80]], group) for at, group in enumerate(groups)]
        found = Tallied("top1", METRICS["top1"], samples).estimate()
        return found.high - found.low

    assert width([str(at // 10) for at in range(100)]) > 3 * width([None] * 100) == 3 * width(["one"] * 100)


def transcribed(errors):
    label = {"texts": ["a b c d e f g h i j"], "normalizer": "none"}
    answers = [{"text": "x " * each + label["texts"][0][2 * each :]} for each in errors]
    return run_of("speech-recognition", wer=sum(errors) / 10 / len(errors)), predictions_of(
        [label] * len(errors), answers
    )


def test_where_lower_is_better_a_rise_is_the_loss():
    (old_run, old), (new_run, new) = transcribed([1, 2] * 20), transcribed([3, 2] * 20)
    pairing = pair(old_run, new_run, aligned(old, new))
    assert (len(pairing.lost), pairing.gained, pairing.is_significant, pairing.is_better) == (
        20,
        [],
        True,
        False,
    )
    assert check_drop(old_run, "wer", 0.01, aligned(old, new)).verdict == "fail"
    assert check_drop(old_run, "wer", 0.01, aligned(new, old)).verdict == "pass"
    judgement = judge_accuracy(old_run, new_run, (old, new), [], 0.005)
    assert (judgement.conclusion, judgement.sentences[0][:30]) == ("worse", "wer went from 15.00% to 25.00%")
    assert judge_accuracy(new_run, old_run, (new, old), [], 0.005).conclusion == "sound"


def test_few_equal_answers_dont_show_that_nothing_changed():
    run, predictions = transcribed([0, 4] * 3)
    check = check_drop(run, "wer", 0.005, aligned(predictions, predictions))
    assert (check.verdict, check.drop, check.samples_needed > 100) == ("inconclusive", 0, True)


def test_mistakes_come_worst_first_and_leave_out_the_right():
    found = mistakes(*transcribed([1, 0, 3]))
    assert [(each.position, each.figure) for each in found] == [(2, "wer 30.0%"), (0, "wer 10.0%")]
    assert (found[0].label, found[0].answer) == ("a b c d e f g h i j", "x x x d e f g h i j")


@pytest.mark.parametrize(("factor", "lost"), [(1 + 1e-7, 0), (1.001, 40)])
def test_rounding_that_always_goes_one_way_is_no_difference(factor, lost):
    old, new = (
        predictions_of([None] * 40, [{"loss": (30 + at) * each, "tokens": 10} for at in range(40)])
        for each in (1, factor)
    )
    run = run_of("language-modelling", perplexity=1)
    pairing = pair(run, run, aligned(old, new))
    assert (len(pairing.lost), pairing.is_significant) == (lost, bool(lost))
