"""The example manifests, as written, against figures that other programs computed."""

import platform
import tarfile
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.metrics import roc_auc_score

import modelassay
from modelassay.tasks.common.classification import SCORE_METRICS
from support.colours import write_manifest
from support.command import modelassay_json
from support.scored import by_scikit_learn
from support.traces import read_chrome

pytestmark = pytest.mark.slow


def right(result, metric):
    return round(result["metrics"][metric]["value"] * result["samples"])


def assert_traces_resnet_50(result):
    slices = read_chrome(Path(result["trace"]).read_text())
    predicts = [
        each for each in slices if each["name"] == "predict" and each["parent"]["name"] == "layer pass"
    ]
    convolutions = Counter(id(each["parent"]) for each in slices if each["args"].get("type") == "convolution")
    assert {convolutions[id(each)] for each in predicts} == {53}
    shown = modelassay_json("show", result["run"])
    assert sum(each["flops"] or 0 for each in shown["profile"]["layers"]) == pytest.approx(8.18e9, rel=0.02)
    # TensorFlow uses oneDNN only on recent processors, so a small model has its test.
    if result["model"] == "resnet-50" and platform.machine() == "x86_64":
        launchers = [each["parent"] for each in slices if each["name"].startswith("convolution ")]
        assert {each["args"]["type"] for each in launchers} == {"convolution"}


def on_three_frameworks(reference, **choices):
    """Their results, and on how many photos the other two agree with PyTorch at the least."""
    results = [
        modelassay.evaluate(model, manifests=reference / "examples/core", scenario="none", **choices)
        for model in ("resnet-50", "resnet-50-tensorflow", "resnet-50-onnx")
    ]
    first, second = modelassay_json("compare", *(result["run"] for result in results))["pairs"]
    return results, min(first["agree"], second["agree"])


@pytest.mark.long
def test_resnet_50_is_scored_and_traced_on_three_frameworks(reference):
    results, agreeing = on_three_frameworks(reference, limit=100, trace="library")
    assert agreeing >= 99
    for result in results:
        assert right(result, "top1") == pytest.approx(81, abs=1)
        assert_traces_resnet_50(result)


@pytest.mark.long
def test_resnet_50_on_all_500_photos(reference):
    results, agreeing = on_three_frameworks(reference)
    assert agreeing >= 499
    for result in results:
        assert result["samples"] == 500
        assert (right(result, "top1"), right(result, "top5")) == pytest.approx((396, 479), abs=2)
        assert [claim["verdict"] for claim in result["claims"]] == ["consistent"] * 2


@pytest.mark.parametrize(
    ("model", "limit", "expected"),
    [
        ("distilbert-sst2", 100, (94, "not-judged")),
        ("distilbert-sst2-onnx", 100, (94, "not-judged")),
        pytest.param("distilbert-sst2", None, (794, "reproduced"), marks=pytest.mark.long),
    ],
)
def test_distilbert(reference, model, limit, expected):
    """All of SST-2 on ONNX Runtime is scored through Airflow's tests."""
    result = modelassay.evaluate(model, manifests=reference / "examples/core", scenario="none", limit=limit)
    assert (right(result, "accuracy"), result["claims"][0]["verdict"]) == expected


def test_imagenet_from_a_tar_file_like_the_official_one(reference, monkeypatch, tmp_path):
    """The shipped dataset, with its 50,000 labels from a mirror, and only its photos' file replaced."""
    with tarfile.open(tmp_path / "ILSVRC2012_img_val.tar", "w") as archive:
        for photo in sorted((reference / "data/imagenet-val-500/images").iterdir(), reverse=True):
            archive.add(photo, photo.name)
    write_manifest(
        tmp_path, "dataset", "imagenet-val", extends="imagenet-val", source="ILSVRC2012_img_val.tar"
    )
    monkeypatch.setenv("MODELASSAY_MIRRORS", str(reference / "data"))
    choices = {"dataset": "imagenet-val", "manifests": tmp_path / "imagenet-val.yaml", "scenario": "none"}
    assert right(modelassay.evaluate("resnet-50-onnx", limit=100, **choices), "top1") == pytest.approx(
        81, abs=2
    )
    with pytest.raises(modelassay.InputError, match="lacks 49500 of the listed files"):
        modelassay.evaluate("resnet-50-onnx", **choices)


@pytest.mark.long
@pytest.mark.parametrize("positives", [444, 45])
def test_distilberts_metrics_from_scores_are_scikit_learns(reference, tmp_path, positives):
    """On all of SST-2, and on its 428 negatives with a few positives."""
    header, *rows = (reference / "data/sst2/dev.tsv").read_text().splitlines()
    left_out = [row for row in rows if row.endswith("1")][positives:]
    rows = [row for row in rows if row not in left_out]
    (tmp_path / "some.tsv").write_text("\n".join([header, *rows]))
    result = modelassay.evaluate("distilbert-sst2", dataset=tmp_path / "some.tsv", scenario="none")
    shards = sorted(Path(result["report"]).parent.glob("shards/*.npy"), key=lambda file: int(file.stem))
    logits = np.concatenate(list(map(np.load, shards))).astype(float)
    chances = softmax(logits, axis=1)[:, 1]
    labels = np.array([row.endswith("1") for row in rows])
    found = {name: result["metrics"][name]["value"] for name in SCORE_METRICS}
    assert found == pytest.approx(by_scikit_learn(labels, chances > 0.5, chances), abs=1e-12)
    if not left_out:
        # As the model's card has them.
        published = {"precision": 0.897826, "recall": 0.930180, "f1": 0.913717}
        assert {name: found[name] for name in published} == pytest.approx(published, abs=1e-5)
        # The card's area ranks by the positive class's logit alone, and ours by its probability.
        assert roc_auc_score(labels, logits[:, 1]) == pytest.approx(0.971663, abs=1e-5)
