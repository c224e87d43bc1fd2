"""Faults planted in the catalog's manifests of other tasks than classification, on few samples."""

import json
from pathlib import Path

import pytest

from modelassay.diagnosis.records import read_result
from modelassay.diagnosis.report import diagnosis_text
from modelassay.launchers import machine
from reference.figures import write_manifests
from support.colours import write_manifest

pytestmark = [pytest.mark.slow, pytest.mark.long]

FOLDER = Path("manifests")
# The data and how many samples of it, the keys that plant the fault, and its aspect.
CASES = {
    "detr-resnet-50": ("coco-val2017-79", 15, {"labels": "coco.txt"}, "class ids"),
    "wav2vec2-base": (
        "librispeech-100",
        30,
        {"preprocess": [{"decode": {"sample_rate": 8000}}, "normalize"]},
        "sample rate",
    ),
    "bert-base-ner": (
        "conll2003-test",
        120,
        {"preprocess": [{"tokenize": {"lowercase": True}}]},
        "letter case",
    ),
    "all-minilm-l6-v2": ("stsb-test", 400, {"postprocess": [{"pool": {"method": "last"}}]}, "pooling"),
    "deeplabv3-mobilenet-v2-int8": (
        "coco-voc-masks",
        40,
        {"output": {"label_offset": 1}},
        "label offset",
    ),
}
CAPITALS = {
    "France": "Paris", "Japan": "Tokyo", "Italy": "Rome", "Germany": "Berlin", "Spain": "Madrid",
    "Egypt": "Cairo", "Russia": "Moscow", "China": "Beijing", "Greece": "Athens", "Portugal": "Lisbon",
    "Austria": "Vienna", "Ireland": "Dublin", "Norway": "Oslo", "Sweden": "Stockholm", "Poland": "Warsaw",
    "Peru": "Lima", "Cuba": "Havana", "Kenya": "Nairobi", "Iran": "Tehran", "Iraq": "Baghdad",
    "Hungary": "Budapest", "Finland": "Helsinki", "Denmark": "Copenhagen", "Thailand": "Bangkok",
    "Belgium": "Brussels", "Canada": "Ottawa", "Chile": "Santiago", "England": "London", "Syria": "Damascus",
    "Lebanon": "Beirut",
}  # fmt: skip


@pytest.fixture
def diagnose(reference, command, capsys, monkeypatch, tmp_path):
    """On one core, and without the machine's lock, for which the other half of the tests would wait."""
    monkeypatch.setattr(machine, "LOCK_FOLDER", tmp_path / "machine")
    monkeypatch.setenv("MODELASSAY_MIRRORS", str(reference / "data"))
    write_manifests(FOLDER, reference)
    write_manifest(FOLDER, "target", "local-cpu", extends="local-cpu", threads=1)
    # As most lists have them: the 80 classes, without the gaps in their ids.
    coco = json.loads((reference / "data/coco-val2017-79/annotations/instances_val2017.json").read_text())
    (FOLDER / "coco.txt").write_text("".join(f"{each['name']}\n" for each in coco["categories"]))

    def diagnose(*arguments):
        result = command("diagnose", *arguments, "--json")
        with capsys.disabled():
            print(f"\n{diagnosis_text(read_result(result))}")
        return result

    return diagnose


def figure(result, manifest):
    return result[manifest]["metrics"][result["metric"]]["value"]


@pytest.mark.parametrize("model", CASES)
def test_a_planted_fault_is_fixed_and_the_right_manifest_has_none(diagnose, model):
    dataset, count, keys, aspect = CASES[model]
    file = write_manifest(FOLDER, "model", "planted", extends=model, **keys)
    planted = diagnose("planted", "--dataset", dataset, "--sample", count, "--write", file)
    assert [each["aspect"] for each in planted["findings"]] == [aspect]
    right = diagnose(model, "--dataset", dataset, "--sample", count)
    assert (right["findings"], right["mends"]) == ([], [])
    assert figure(planted, "mended") == pytest.approx(figure(right, "as_written"), abs=1e-4)


def test_gpt2s_46_percent_on_lambada_is_of_the_last_token(diagnose):
    claims = [{"metric": "accuracy", "value": "46%", "dataset": "lambada"}]
    write_manifest(FOLDER, "model", "claimed", extends="gpt2", claims=claims)
    result = diagnose("claimed", "--dataset", "lambada", "--sample", 150)
    assert result["as_written"]["claims"][0]["verdict"] == "refuted"
    assert (result["verdict"], result["findings"], result["mends"]) == ("method", [], [])
    assert [each["metric"] for each in result["methods"] if each["fits"]] == ["last_token_accuracy"]


@pytest.mark.parametrize(
    ("steps", "stop", "aspect"),
    [(["tokenize"], [], "chat template"), (["chat", "tokenize"], [" is"], "stop strings")],
)
def test_a_chat_models_fault_is_fixed(diagnose, steps, stop, aspect):
    rows = "".join(f"What is the capital of {land}?,{city}\n" for land, city in CAPITALS.items())
    (FOLDER / "quiz.csv").write_text(f"text,label\n{rows}")
    write_manifest(FOLDER, "dataset", "quiz", task="text-generation", format="table", source="quiz.csv")
    weights = {"format": "transformers", "source": "hf://HuggingFaceTB/SmolLM2-135M-Instruct"}
    keys = {"task": "text-generation", "framework": {"name": "pytorch"}, "model": weights, "dataset": "quiz"}
    generate = {"generate": {"max_new_tokens": 10, "stop": stop}}
    file = write_manifest(FOLDER, "model", "planted", **keys, preprocess=steps, postprocess=[generate])
    result = diagnose("planted", "--write", file)
    assert [each["aspect"] for each in result["findings"]] == [aspect]
    assert figure(result, "mended") > 0.8
    assert "- chat\n" in file.read_text()
    assert "' is'" not in file.read_text()
