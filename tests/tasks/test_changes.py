import io
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from modelassay.artifacts.trees import FolderTree
from modelassay.protocols import Preprocessing, Published, TensorSpec
from modelassay.runtimes.onnx_file import signature
from modelassay.tasks.common.image_recipes import Recipe, read_recipe
from modelassay.tasks.common.image_steps import CenterCrop, Decode, Normalize, Rescale, Resize
from modelassay.tasks.common.images import ImagePipeline
from modelassay.tasks.common.text_steps import Tokenize
from modelassay.tasks.image_classification.diagnosis import DIAGNOSER as IMAGES
from modelassay.tasks.image_classification.pipeline import MODALITY
from modelassay.tasks.speech_recognition import steps as speech_steps
from modelassay.tasks.speech_recognition.diagnosis import DIAGNOSER as CLIPS
from modelassay.tasks.text_classification.diagnosis import DIAGNOSER as TEXTS
from support.colours import write_channel_means

MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
RIGHT = {
    "decode": Decode(),
    "resize": Resize(235, filter="bicubic", library="pillow"),
    "crop": CenterCrop(224),
    "rescale": Rescale(),
    "normalize": Normalize(MEAN, STD),
}
PROCESSOR = {"crop_pct": 0.875, "image_mean": MEAN, "image_std": STD, "resample": 3, "size": 224}
TIMM = {"input_size": [3, 224, 224], "interpolation": "bicubic", "crop_pct": 0.95, "mean": MEAN, "std": STD}
FILES = [
    {"preprocessor_config.json": PROCESSOR},
    {"processor_config.json": {"image_processor": PROCESSOR}, "preprocessor_config.json": {"resample": 0}},
    {"config.json": {"pretrained_cfg": TIMM}},
]


def steps(layout="CHW", **changed):
    return Preprocessing([step for step in (RIGHT | changed).values() if step], layout, None)


def contradicted(module, preprocessing, published):
    """The aspects, once it is seen that their changes leave no contradiction."""
    found = list(module.contradictions(preprocessing, published))
    for change in found:
        preprocessing = change.apply(preprocessing)
    assert not list(module.contradictions(preprocessing, published))
    return [change.aspect for change in found]


@pytest.mark.parametrize("files", FILES, ids=["transformers 4", "transformers 5", "timm"])
def test_contradictions_of_the_published_steps(files):
    on_bytes = Normalize([123.675, 116.28, 103.53], [58.395, 57.12, 57.375])
    for changed, aspects in [
        ({}, []),
        ({"rescale": None, "normalize": on_bytes}, []),
        ({"decode": Decode(color="BGR")}, ["colour order"]),
        ({"crop": None}, ["crop"]),
        ({"crop": None, "resize": Resize(None, [224, 224], "bicubic", "pillow")}, ["crop"]),
        ({"crop": CenterCrop(200)}, ["resolution"]),
        ({"resize": Resize(256, library="opencv")}, ["resize filter", "resize library"]),
        ({"rescale": None}, ["rescaling"]),
        ({"normalize": Normalize(0.5, 0.5)}, ["mean and deviation"]),
        ({"rescale": None, "normalize": None}, ["rescaling", "mean and deviation"]),
    ]:
        assert contradicted(IMAGES, steps(**changed), Published(files, ())) == aspects


def test_contradictions_of_a_feature_extractor_as_transformers_5_saves_it():
    files = {"processor_config.json": {"feature_extractor": {"sampling_rate": 8000, "do_normalize": True}}}
    assert files.keys() <= set(CLIPS.published_files)
    written = Preprocessing([speech_steps.Decode()], None, None)
    assert contradicted(CLIPS, written, Published(files, ())) == ["sample rate", "scaling"]


def test_contradictions_of_an_onnx_signature():
    write_channel_means(Path("m.onnx"))
    Path("not.onnx").write_text("kind: model")
    inputs = signature(FolderTree(Path()), "m.onnx")
    assert (inputs, signature(FolderTree(Path()), "not.onnx")) == (
        [TensorSpec("image", None, (None, 3, 8, 8))],
        [],
    )
    wrong = steps("HWC", decode=Decode(color="L"), normalize=None)
    assert contradicted(IMAGES, wrong, Published({}, inputs)) == [
        "layout",
        "colour order",
        "resolution",
    ]


@pytest.mark.parametrize(
    ("config", "extents", "crops"),
    [
        ({"size": {"height": 224, "width": 192}}, [(224, 192)], False),
        ({"size": {"shortest_edge": 256}, "do_center_crop": True, "crop_size": 224}, [(224, 224)], True),
        ({"size": {"shortest_edge": 384}, "crop_pct": 0.875}, [(384, 384)], False),
        ({"size": 256, "crop_size": 224}, (), None),
    ],
)
def test_a_processor_says_no_more_than_its_file_does(config, extents, crops):
    recipe = read_recipe(Published({"preprocessor_config.json": config}, ()))
    assert (recipe.extents, recipe.crops, recipe.scaling) == (extents, crops, None)


@pytest.mark.parametrize(
    "config",
    [
        {"feature_extractor_type": "MobileViTFeatureExtractor", "do_flip_channels": True},
        {"image_processor_type": "MobileViTImageProcessor", "do_flip_channel_order": True}
        | {"image_mean": [0.5] * 3, "image_std": [0.5] * 3},
    ],
    ids=["transformers 4", "transformers 5"],
)
def test_mobilevit_takes_bgr_from_0_to_1_as_its_processor_gives(config):
    published = Published({"preprocessor_config.json": config}, ())
    assert contradicted(IMAGES, steps(decode=Decode(color="BGR"), normalize=None), published) == []
    assert contradicted(IMAGES, steps(), published) == ["colour order", "mean and deviation"]


@pytest.mark.parametrize(
    "odd", [{"size": "big"}, {"size": -1}, {"rescale_factor": 0}, {"image_mean": [1, 2]}]
)
def test_a_file_that_makes_no_sense_says_nothing(odd):
    assert read_recipe(Published({"preprocessor_config.json": PROCESSOR | odd}, ())) == Recipe()


def test_each_classic_mistake_has_a_candidate_that_undoes_it():
    right = steps()
    for mistake in IMAGES.mistakes(right):
        wrong = mistake.apply(right)
        assert wrong != right
        assert not list(MODALITY.check(wrong))
        mends = [each.apply(wrong) for each in IMAGES.candidates(wrong, Published({}, ()))]
        # OpenCV's mistake changes the filter too.
        assert any(replace(each, steps=[*each.steps]) == right for each in mends) != (
            "OpenCV" in mistake.description
        )


def test_a_misread_layout_keeps_the_bytes_in_their_order():
    pixels, file = np.arange(24, dtype=np.uint8).reshape(2, 4, 3), io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG")
    pipeline = ImagePipeline(Preprocessing([Decode()], "HWC bytes read as CHW", None))
    [tensor] = pipeline.prepare(file.getvalue(), nullcontext).tensors.values()
    assert tensor.tolist() == pixels.reshape(3, 2, 4).tolist()


def test_contradictions_of_a_tokenizer():
    files = {"tokenizer_config.json": {"do_lower_case": False, "model_max_length": 10**30}}
    files["config.json"] = {"max_position_embeddings": 512}
    published = Published(files, [TensorSpec("input_ids"), TensorSpec("attention_mask")])

    def aspects(step, published=published):
        return contradicted(TEXTS, Preprocessing([step], None, None), published)

    assert aspects(Tokenize()) == aspects(Tokenize(max_length=64, padding="max_length")) == []
    wrong = Tokenize(max_length=1024, lowercase=True, special_tokens=False, attention_mask=False)
    assert aspects(wrong) == ["attention mask", "special tokens", "letter case", "truncation"]
    assert aspects(wrong, Published({}, [TensorSpec("ids", shape=(None, 128))])) == ["truncation"]
    # RoBERTa's positions begin at 2, so 514 of them hold 512 tokens.
    roberta = Published({"config.json": {"model_type": "roberta", "max_position_embeddings": 514}}, ())
    assert [aspects(Tokenize(max_length=each), roberta) for each in (512, 513)] == [[], ["truncation"]]
