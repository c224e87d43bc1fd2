import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from modelassay.artifacts.sources import Place
from modelassay.artifacts.trees import FolderTree
from modelassay.drafting.draft import Draft, Key
from modelassay.errors import InputError
from modelassay.pipeline.planning import configured_names
from modelassay.spec.document import read_documents
from support.checkpoints import checkpoint
from support.colours import write_colours
from support.words import write_tickets, write_words

HALVES = {"image_mean": [0.5] * 3, "image_std": [0.5] * 3}
SCALED = ["rescale", {"normalize": {"mean": 0.5, "std": 0.5}}]
CARD = """---
license: mit
model-index:
- results:
  - dataset: {type: nyu-mll/glue, config: sst2, split: validation}
    metrics:
    - {type: accuracy, value: 91.30}
    - {type: f1, value: 0.92}
    - {type: f1, name: F1 Macro, value: 0.90}
  - dataset: {type: imdb}
    metrics: [{type: accuracy, name: Top 5, value: 0.99}, {type: accuracy, name: Balanced, value: 0.5}]
---
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "processor", "framing"),
    [
        ("vit", {"size": 224}, [{"resize": {"size": [224, 224]}}]),
        (
            "deit",
            {"size": 256, "do_center_crop": True, "crop_size": 224, "resample": 2},
            [{"resize": {"size": [256, 256]}}, {"center_crop": {"size": 224, "rounding": "floor"}}],
        ),
        (
            "bit",
            {"size": {"shortest_edge": 232}, "do_center_crop": True, "crop_size": 224, "resample": 2},
            [{"resize": {"shorter_side": 232}}, {"center_crop": {"size": 224, "rounding": "floor"}}],
        ),
    ],
)
def test_steps_follow_the_published_processor(drafted, family, processor, framing):
    config = {"architectures": ["AForImageClassification"], "model_type": family}
    [model] = drafted(checkpoint(config, preprocessor_config=processor | HALVES)).values()
    assert model["preprocess"] == [{"decode": {"exif": "apply"}}, *framing, *SCALED]


def test_a_timm_folder(drafted):
    published = {
        "input_size": [3, 224, 224],
        "crop_pct": 0.95,
        "interpolation": "bicubic",
        "mean": 0.5,
        "std": 0.5,
    }
    [model] = drafted(
        checkpoint({"architecture": "resnet50", "num_classes": 2, "pretrained_cfg": published})
    ).values()
    assert model["model"] == {"format": "timm", "source": "checkpoint"}
    assert model["preprocess"][1:3] == [
        {"resize": {"shorter_side": 235, "filter": "bicubic"}},
        {"center_crop": {"size": 224}},
    ]


@pytest.mark.parametrize(
    ("saved", "names"),
    [
        ({"label_names": {"1": "cat", "0": "dog"}}, ["dog", "cat"]),
        ({"pretrained_cfg": {"label_names": ["dog", "cat"]}}, ["dog", "cat"]),
        ({"pretrained_cfg": {"label_names": ["ant", "bee", "fly"]}}, None),
    ],
    ids=["by number", "saved again", "of an earlier head"],
)
def test_class_names_are_found_wherever_timm_saves_them(saved, names):
    folder = Path(checkpoint({"architecture": "resnet50", "num_classes": 2} | saved))
    assert configured_names(Place(FolderTree(folder))) == names


def test_only_the_figures_of_a_card_that_are_ours_become_claims(drafted):
    checkpoint({"architectures": ["BertForSequenceClassification"]}, tokenizer={})
    Path("checkpoint/README.md").write_text(CARD)
    model = drafted("checkpoint")["checkpoint"]
    assert [(each["metric"], each["value"], each["dataset"]) for each in model["claims"]] == [
        ("accuracy", "91.30%", "sst2-dev"),
        ("macro_f1", "0.90", "sst2-dev"),
        ("top5", "0.99", "card-imdb"),
    ]
    assert model["license"] == "mit"


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"architectures": ["BertForMaskedLM"]}, "is for no task by itself"),
        ({"problem_type": "multi_label_classification"}, "trained for multi_label_classification"),
        ({"architectures": ["BertForSequenceClassification"]}, "comes with no tokenizer"),
    ],
)
def test_what_cannot_be_scored_is_refused(drafted, config, message):
    with pytest.raises(InputError, match=message):
        drafted(checkpoint(config))


def test_a_bare_file_borrows_from_another_model_only_if_told_to_or_shown_right(as_offered):
    shutil.copy(write_words(Path("words")) / "model.onnx", "bare.onnx")
    found = as_offered("bare.onnx", "words")
    assert found["words"]["preprocess"] == [{"tokenize": {"max_length": 64, "source": "words"}}]
    assert [found["bare"][key] for key in ("preprocess", "labels")] == [
        found["words"]["preprocess"],
        ["NEGATIVE", "POSITIVE"],
    ]
    assert "steps=peer,labels=peer from --convention" in found["bare"]["description"]


def test_data_is_known_by_its_shape_and_never_takes_a_catalog_name(drafted):
    write_colours(Path("data"))
    Path("data/swatches").rename("imagenet-val")
    [(name, folders)] = drafted(dataset="./imagenet-val").items()
    assert (name != "imagenet-val", folders["format"]) == (True, "class-folders")

    Path("imagenet-val/red/val.csv").write_text("image,label\n0.png,1\n")
    Path("set").mkdir()
    Path("imagenet-val/red").rename("set/photos")
    Path("set/photos/val.csv").rename("set/val.csv")
    for reference in ("set", "set/val.csv"):
        [listed] = drafted(dataset=reference).values()
        assert [listed[key] for key in ("format", "source", "labels")] == [
            "image-list",
            "set/photos",
            "set/val.csv",
        ]


def test_columns_are_guessed_only_from_usual_headers(drafted):
    write_tickets(Path("tickets.csv"))
    with pytest.raises(InputError, match=r'tickets.csv:1: .* the label; choose from "body", "queue"'):
        drafted(dataset="tickets.csv")
    assert drafted(dataset="tickets.csv", columns={"label": "queue"})["tickets"]["columns"] == {
        "text": "body",
        "label": "queue",
    }


def test_a_header_is_found_below_a_title_and_never_among_the_rows(drafted):
    Path("titled.csv").write_text("Report,,\nreview,sentiment,kind\ngood,pos,mail\nbad,neg,text\n")
    assert drafted(dataset="titled.csv")["titled"]["columns"] == {"text": "review", "label": "sentiment"}


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=25)
@given(
    st.lists(st.text(min_size=1) | st.sampled_from(["no", "null", "1.10", "a: b", "# c", "\x85"]), min_size=1)
)
def test_users_text_stays_text(tmp_path, names):
    keys = [
        Key("labels", names, why="\n".join(names)),
        Key("label_map", dict(zip(names, names, strict=True))),
    ]
    (tmp_path / "draft.yaml").write_text(Draft("model", "a", keys).text())
    [document] = read_documents(tmp_path / "draft.yaml")
    assert [document.data[key.name] for key in keys] == [key.value for key in keys]


def test_a_folder_that_a_manifests_name_hides_is_pointed_out(drafted, caplog):
    Path("resnet-50").mkdir()
    assert drafted("resnet-50") == {}
    assert "write ./resnet-50" in caplog.text
