"""Faults planted in the example manifests, and what each costs by the figures of other programs."""

from pathlib import Path

import pytest

from support.command import modelassay, modelassay_json

pytestmark = [pytest.mark.slow, pytest.mark.long]

RESNET, DISTILBERT = "resnet-50", "distilbert-sst2"
BGR, NO_RESCALING = ("color: RGB", "color: BGR"), ("  - rescale: {divide_by: 255}\n", "")
COSTS = {
    "as written": (396, 479),
    "OpenCV bilinear resize": (393, 477),
    "no crop: resized straight to 224×224": (392, 475),
    "mean and deviation 0.5": (390, 473),
    "nearest-neighbour resize": (386, 465),
    "no normalising": (382, 467),
    "BGR, with mean and deviation left in place": (357, 446),
    "no rescaling": (1, 3),
    "HWC bytes read as CHW": (1, 1),
}


@pytest.fixture
def planted(reference):
    """The arguments for a model's ONNX export, whose parent is an edited copy of the example."""

    def planted(model, *edits):
        examples = reference / "examples/core"
        text = (examples / f"models/{model}.yaml").read_text()
        for old, new in edits:
            assert old in text
            text = text.replace(old, new)
        Path("mine").mkdir()
        Path(f"mine/{model}.yaml").write_text(text)
        Path("mine/export.yaml").write_text((examples / f"models/{model}-onnx.yaml").read_text())
        return [f"{model}-onnx", "--manifests", "mine", "--manifests", examples]

    return planted


def with_key(line):
    return "\ndataset:", f"\n{line}\ndataset:"


@pytest.mark.parametrize(
    ("model", "edits", "aspects"),
    [
        (RESNET, [BGR], {"colour order"}),
        (RESNET, [NO_RESCALING], {"rescaling"}),
        (RESNET, [with_key("output: {label_offset: 1}")], {"label offset"}),
        (RESNET, [BGR, NO_RESCALING], {"colour order", "rescaling"}),
        (DISTILBERT, [with_key("label_map: {NEGATIVE: 1, POSITIVE: 0}")], {"label order"}),
        (DISTILBERT, [("512", "128, padding: max_length, attention_mask: false")], {"attention mask"}),
    ],
)
def test_faults_are_found_and_mended(planted, model, edits, aspects):
    arguments = planted(model, *edits)
    result = modelassay_json("diagnose", *arguments, "--write", "mine/export.yaml")
    assert result["verdict"] == "fault"
    assert {each["aspect"] for each in result["findings"]} == aspects
    assert result["inferences"] <= 9 * result["samples"]
    mended = modelassay_json("run", *arguments, "--scenario", "none")["metrics"][result["metric"]]["value"]
    assert mended == pytest.approx(396 / 500 if model == RESNET else 794 / 872, abs=0.01)


@pytest.mark.parametrize("model", [RESNET, DISTILBERT])
def test_the_right_manifests_have_no_fault(planted, model):
    result = modelassay("diagnose", *planted(model))
    assert "Found no fault" in result.stdout
    assert "warning" not in result.stderr


def test_a_missing_crop_is_named_and_its_cost_left_open(planted):
    edits = [("shorter_side: 235", "size: [224, 224]"), ("  - center_crop: {size: 224}\n", "")]
    result = modelassay("diagnose", *planted(RESNET, *edits))
    assert (
        "warning: mine/resnet-50.yaml:13: there is no crop, and the published pre-processing" in result.stderr
    )
    assert "500 samples can't settle its cost" in result.stdout


def test_the_sensitivity_table(planted):
    result = modelassay_json("diagnose", *planted(RESNET), "--sensitivity")
    rows = {each["mistake"]: (each["top1"], each["top5"]) for each in result["mistakes"]}
    for mistake, counts in COSTS.items():
        assert rows[mistake] == pytest.approx(counts, abs=2), mistake
    assert {"1 thread", "no graph optimisation"} <= {each["setting"] for each in result["speed"]}
