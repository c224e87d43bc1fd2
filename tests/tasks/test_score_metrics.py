"""A classifier's metrics from its scores, against scikit-learn."""

from dataclasses import replace
from statistics import fmean

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import binomtest
from sklearn import metrics as sk

from modelassay.analysis.comparing.comparison import Sides
from modelassay.analysis.comparing.gating import check_drop
from modelassay.analysis.estimates import MetricEstimate, PairedDelta, tally_all
from modelassay.analysis.failures import slices
from modelassay.analysis.rules.accuracy import TO_ACCEPT, judge_accuracy
from modelassay.analysis.trivial import why_trivial
from modelassay.errors import InputError
from modelassay.protocols import BestClasses, ClassScores, Scored
from modelassay.registry import METRICS
from modelassay.store.records import PredictionRow
from modelassay.tasks.common.classification import SCORE_METRICS
from modelassay.tasks.common.views import Answered, view_of
from support.populations import coverage
from support.scored import TASK, by_scikit_learn, drawn, ece, figures, run_with, scored_by


@pytest.mark.parametrize("threshold", [None, 0.2])
@pytest.mark.parametrize("form", ["logits", "probabilities", "a forest's tied votes"])
@pytest.mark.parametrize(("classes", "positive"), [(2, None), (2, "0"), (7, "3")])
def test_the_metrics_of_a_positive_class_are_scikit_learns(classes, positive, form, threshold):
    labels, logits = drawn(300, classes)
    chances = softmax(logits, axis=1)
    if form == "a forest's tied votes":
        chances = np.random.default_rng(0).multinomial(10, chances) / 10
    found = figures(scored_by(labels, logits if form == "logits" else chances, positive, threshold))
    at = int(positive or 1)
    truth, own = labels == at, chances[:, at]
    answers = own >= threshold if threshold else chances.argmax(axis=1) == at
    assert found == pytest.approx(by_scikit_learn(truth, answers, own), abs=1e-12)


@pytest.mark.parametrize("classes", [3, 12])
def test_with_no_positive_class_they_are_scikit_learns_macro_averages(classes):
    labels, logits = drawn(400, classes)
    # One class is never answered.
    logits[:, -1] -= 9
    chances, answers = softmax(logits, axis=1), logits.argmax(axis=1)
    averages = sk.precision_recall_fscore_support(labels, answers, average="macro", zero_division=0)
    expected = dict(zip(("precision", "recall", "f1"), averages, strict=False)) | {
        "roc_auc": sk.roc_auc_score(labels, chances, multi_class="ovr"),
        "pr_auc": sk.average_precision_score(labels, chances),
        "ece": ece(labels == answers, chances.max(axis=1)),
    }
    assert figures(scored_by(labels, logits)) == pytest.approx(expected, abs=1e-12)


def test_logits_whose_probabilities_round_to_1_keep_their_order_through_the_store():
    labels, logits = drawn(200, 2)
    stored = [PredictionRow.of(each).prediction() for each in scored_by(labels, 400 * logits)]
    expected = sk.roc_auc_score(labels, logits[:, 1] - logits[:, 0])
    assert figures(stored)["roc_auc"] == pytest.approx(expected)
    assert sk.roc_auc_score(labels, softmax(400 * logits, axis=1)[:, 1]) < expected - 0.005


def test_one_sample_whose_logits_sum_to_1_is_read_as_the_others_are():
    first = scored_by([0, 1], np.array([[0.9, 0.1], [-2.0, 3.0]]))[0]
    assert first.answer.class_scores.probability("0") == pytest.approx(softmax([0.9, 0.1])[0])


def test_outputs_that_share_a_label_add_up():
    labels, logits = drawn(100, 3)
    found = scored_by(labels.clip(0, 1), logits, names=["0", "1", "1"])
    expected = softmax(logits, axis=1)[:, 1:].sum(axis=1)
    assert [each.answer.class_scores.probability("1") for each in found] == pytest.approx(expected)


def test_of_a_thousand_classes_the_best_scores_give_ece_and_no_curve():
    labels, logits = drawn(60, 1000, gap=7)
    found, chances = scored_by(labels, logits), softmax(logits, axis=1)
    expected = ece(labels == logits.argmax(axis=1), chances.max(axis=1))
    assert figures(found, ["ece"])["ece"] == pytest.approx(expected)
    with pytest.raises(InputError, match="only the best scores are kept"):
        figures(found, ["roc_auc"])


@pytest.mark.parametrize(
    ("names", "second", "positive"),
    [
        (["1", "0"], 5, "1"),
        (["NEGATIVE", "POSITIVE"], 9, "POSITIVE"),
        (["toxic", "non-toxic"], 5, "toxic"),
        (["ham", "spam"], 2, "spam"),
        (["cat", "dog"], 5, None),
    ],
)
def test_the_positive_class_is_evident_from_its_name_or_its_rarity(names, second, positive):
    labels = (np.arange(10) < second).astype(int)
    assert scored_by(labels, drawn(10, 2)[1], names=names)[0].answer.positive == positive


@pytest.mark.parametrize(
    ("positive", "threshold", "message"),
    [("dgo", None, "choose from cat, dog"), (None, 0.3, "none is evident"), ("dog", 30, "is no probability")],
)
def test_what_is_stated_must_fit(positive, threshold, message):
    with pytest.raises(InputError, match=message):
        scored_by([0, 1], drawn(2, 2)[1], positive, threshold, names=["cat", "dog"])


def test_predict_follows_the_manifests_threshold():
    def answers(names, **stated):
        rows = np.array([[0.9, 0.1], [0.7, 0.3]], np.float32)
        given = [Answered((), (), row, lambda _: names, 1, "float32", 0.2, **stated) for row in rows]
        return [each["label"] for each in view_of(TASK).predictions(given)]

    assert answers(["NO", "YES"]) == ["NO", "YES"]
    assert answers(["ham", "spam"], positive="1", label_map={"ham": "0", "spam": "1"}) == ["ham", "spam"]
    with pytest.raises(InputError, match="which of ham, spam is positive"):
        answers(["ham", "spam"])


def test_a_run_gains_only_the_metrics_that_its_samples_define():
    def more(labels, outputs):
        return list(view_of(TASK).more_metrics([each.scored for each in scored_by(labels, outputs)]))

    labels, logits = drawn(50, 2)
    assert more(labels, logits) == list(SCORE_METRICS)
    assert "roc_auc" not in more(np.ones(50, int), logits)
    assert "ece" not in more(labels, 0.3 * softmax(logits, axis=1))
    assert more(*drawn(50, 3)) == []


def test_a_slice_of_one_class_keeps_the_runs_positive_class_and_has_no_curve():
    labels, logits = drawn(200, 2)
    predictions = scored_by(labels, logits, names=["ham", "spam"])
    values = np.where(labels == 0, "mostly ham", "spam")
    values[np.flatnonzero(labels)[:20]] = "mostly ham"
    found = {each.value: each.metrics for each in slices(run_with(predictions), predictions, list(values))}
    own = values == "mostly ham"
    expected = sk.average_precision_score(labels[own], logits[own, 1] - logits[own, 0])
    assert found["mostly ham"]["pr_auc"].value == pytest.approx(expected)
    assert "roc_auc" not in found["spam"]
    assert found["spam"]["recall"].definition == 'of the class "spam"'


def drop_of(name, old, new):
    return Sides(TASK, list(zip(old, new, strict=True))).drop(name, METRICS[name])


def test_a_worse_ranking_is_found_where_no_answer_changed():
    labels, logits = drawn(600, 2)
    margins = logits[:, 1] - logits[:, 0]
    shuffled = np.sign(margins) * np.random.default_rng(0).permutation(np.abs(margins))
    old, new = (scored_by(labels, np.c_[0 * each, each]) for each in (margins, shuffled))
    assert [each.answer for each in old] == [each.answer for each in new]
    assert drop_of("roc_auc", old, new).p_value < 0.001
    assert check_drop(drop_of("roc_auc", old, new), 0.01).verdict == "fail"
    assert judge_accuracy(run_with(old), run_with(new), (old, new), [], 0.005).conclusion == "worse"


@pytest.mark.parametrize(("lost", "gained"), [(12, 4), (9, 0), (3, 3)])
def test_two_recalls_get_mcnemars_test_on_the_positives(lost, gained):
    at = np.arange(1000)
    labels = (at < 60).astype(int)
    # Each model has false alarms of its own, which say nothing of recall.
    found = (at < 40) | (at >= 990), ((lost <= at) & (at < 40 + gained)) | ((at >= 900) & (at < 930))
    drop = drop_of("recall", *(scored_by(labels, np.c_[0 * at, 2.0 * each - 1]) for each in found))
    assert drop.p_value == pytest.approx(binomtest(lost, lost + gained).pvalue)
    assert (drop.bounds(0.975).low > 0) == (drop.p_value < 0.05)
    check = check_drop(drop, 0.01)
    assert (check.losses, check.gains, check.drop) == pytest.approx((lost, gained, (lost - gained) / 60))


@pytest.mark.parametrize("name", ["recall", "pr_auc", "roc_auc"])
def test_many_negatives_dont_let_a_gate_pass_on_ten_positives(name):
    labels = (np.arange(1000) < 10).astype(int)
    same = scored_by(labels, np.c_[np.zeros(1000), 9 * labels - 4 + np.linspace(0, 1, 1000)])
    assert check_drop(drop_of(name, same, same), 0.05).verdict == "inconclusive"


def test_a_gate_on_recall_goes_by_recalls_own_baseline():
    """To find every positive, with as many false alarms, is no more accurate than to find none."""

    def reasons(answered):
        labels, margins = (np.arange(500) < 40).astype(int), np.where(np.arange(500) < answered, 1.0, -1.0)
        predictions = scored_by(labels, np.c_[0 * margins, margins])
        estimates = tally_all(
            {name: METRICS[name] for name in ("accuracy", "recall")}, [each.scored for each in predictions]
        )
        return why_trivial(view_of(TASK), estimates, ["recall"], predictions)

    assert reasons(answered=80) == []
    assert reasons(answered=500)[0].startswith("recall 100.00% is no better than")


def test_runs_with_different_positive_classes_are_not_compared():
    old, new = (scored_by(*drawn(50, 2), positive) for positive in "01")
    assert not run_with(old).is_comparable_with(run_with(new))
    judged = judge_accuracy(run_with(old), run_with(new), (old, new), [], 0.005)
    assert judged.conclusion == "inconclusive"
    assert judged.sentences[0].endswith(TO_ACCEPT)


def test_a_baseline_that_kept_only_its_best_scores_is_still_watched():
    new = scored_by(*drawn(200, 2))
    old = [replace(each, answer=BestClasses(each.answer, each.answer.scores)) for each in new]
    judged = judge_accuracy(run_with(old, ["accuracy"]), run_with(new), (old, new), [], 0.005)
    assert judged.conclusion == "sound"
    assert "accept this run to watch them too" in judged.sentences[-1]


@pytest.mark.long
@pytest.mark.slow
@pytest.mark.parametrize("name", SCORE_METRICS)
def test_two_equally_good_models_seldom_differ(name):
    rng = np.random.default_rng(1)

    def side(labels, margins):
        scores = (ClassScores("log_odds", {"1": each}) for each in margins.tolist())
        answers = (BestClasses("01"[each.values["1"] > 0], (), each, "1") for each in scores)
        return MetricEstimate(name, METRICS[name], list(map(Scored, map(str, labels.tolist()), answers)))

    def delta():
        labels = (rng.random(300) < 0.1).astype(int)
        shared = 2 * labels + rng.normal(-1, 0.8, 300)
        return PairedDelta.between(
            *(side(labels, 2 * (shared + rng.normal(0, 0.6, 300)) - 2.2) for _ in range(2))
        )

    found = [delta() for _ in range(600)]
    assert fmean(each.p_value < 0.05 for each in found) <= 0.075
    assert fmean(each.bounds(0.95).high < 0 for each in found) <= 0.06


@pytest.mark.slow
@pytest.mark.parametrize("name", SCORE_METRICS)
def test_the_interval_covers_the_truth_on_ten_positives(name):
    assert coverage("a scored class of 10%", name, 100, 150)[0] >= 0.92


def test_a_perfect_recall_on_ten_positives_has_their_interval():
    labels = (np.arange(500) < 10).astype(int)
    samples = [each.scored for each in scored_by(labels, np.c_[np.zeros(500), 4 * labels - 2.0])]
    # Wilson's low end for 10 of 10.
    assert MetricEstimate("recall", METRICS["recall"], samples).estimate().low == pytest.approx(
        0.7225, abs=1e-4
    )
