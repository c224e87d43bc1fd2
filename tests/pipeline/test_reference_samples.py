"""Which samples the reference check takes, and what it calls a difference."""

import io
import json

import numpy as np
import pytest
from PIL import Image

from modelassay.artifacts.cache import Cache
from modelassay.artifacts.trees import FolderTree
from modelassay.datasets.shards import Index, pack
from modelassay.pipeline.reference import choose_samples, verdict_notes
from modelassay.protocols import PART_SEPARATOR, Sample
from modelassay.registry import MODALITIES
from modelassay.runner.reference import Record, input_difference
from modelassay.spec.settings import Settings
from modelassay.tasks.common.classification import best_classes, ranking_difference
from modelassay.tasks.common.prompting import Prompted


def chosen(tmp_path, task, contents):
    cache, samples = Cache(tmp_path / "cache"), [Sample(name, "a", each) for name, each in contents.items()]
    data = pack(Index(FolderTree(tmp_path), samples), Settings(), 3, cache)
    return choose_samples(cache, data, MODALITIES[task])


def photo(size, mode="RGB", orientation=1):
    tags, file = Image.Exif(), io.BytesIO()
    tags[0x0112] = orientation
    Image.new(mode, size).save(file, "JPEG", exif=tags)
    return file.getvalue()


def test_the_longest_and_the_oddest_texts_are_found_in_any_shard(tmp_path):
    texts = {str(number): "a plain text" for number in range(7)}
    texts |= {
        "short": "no",
        "loud": "NOT NOW",
        "spaced": "a  b\n",
        "foreign": "naïve",
        "long": "word " * 9 + ".",
    }
    assert list(chosen(tmp_path, "text-classification", texts)) == [
        "long",
        "loud",
        "spaced",
        "foreign",
        "short",
    ]


def test_the_library_gets_only_the_start_of_a_very_long_text(tmp_path):
    long, start = '"é"\n' * 50_000, ('"é"\n' * 2**15).strip()
    pair = chosen(tmp_path, "text-classification", {"a": f"{long}{PART_SEPARATOR}b "})["a"]
    assert pair.decode().split(PART_SEPARATOR) == [start, "b "]
    parts = chosen(tmp_path, "question-answering", {"a": {"question": "b ", "context": long}})["a"]
    assert json.loads(parts) == {"question": "b ", "context": start}


def test_a_long_sample_is_cut_by_its_tasks_form_whatever_it_begins_with(tmp_path):
    def cut(task, content):
        return chosen(tmp_path, task, {"a": content})["a"].decode()

    document = json.dumps({"log": ["x"] * 50_000})
    assert cut("text-classification", document) == document[: 2**17].rstrip()
    long, short = (Prompted("x" * length, [["q", "a"]]).stored() for length in (200_000, 2**17))
    assert cut("text-generation", long) == short
    asked = {"choices": ["a", "b"], "question": long}
    assert json.loads(cut("multiple-choice", asked)) == asked | {"question": short}
    window = {"ids": [1000] * 50_000, "scored": 1, "text": "a"}
    assert json.loads(cut("language-modelling", window)) == window


def test_the_oddest_photos_are_found_and_a_damaged_one_stops_nothing(tmp_path):
    photos = {"plain": photo((20, 16)), "large": photo((600, 500)), "same": photo((20, 16)), "bad": b"?"}
    photos |= {"turned": photo((20, 16), orientation=6), "grey": photo((20, 16), "L")}
    photos |= {"wide": photo((90, 8)), "tall": photo((8, 90))}
    assert set(chosen(tmp_path, "image-classification", photos)) == photos.keys() - {"plain", "same"}


@pytest.mark.parametrize(
    ("theirs", "expected"),
    [
        ({"ids": [1, 2, 3], "pixels": [0.5, 2.00001], "other": [7]}, None),
        ({"ids": [1, 2, 4]}, "ids from position 2 is [3] here, and [4] there"),
        ({"ids": [1, 2]}, "the shape of ids is [3] here, and [2] there"),
        ({"pixels": [0.5 + 1 / 255, 2]}, "pixels is up to 0.00392 away"),
        ({"pixels": [np.nan, 2]}, "pixels is up to nan away"),
    ],
)
def test_inputs_differ_by_a_token_or_a_grey_level_and_not_by_rounding(tmp_path, theirs, expected):
    ours = {"ids": np.array([1, 2, 3]), "pixels": np.array([0.5, 2])}
    Record(inputs={"a": [{name: np.array(each) for name, each in theirs.items()}]}).save(tmp_path / "a.npz")
    assert input_difference([ours], Record.load(tmp_path / "a.npz").inputs["a"], 1e-4) == expected


def test_classes_that_tie_may_change_places_and_no_others():
    [ours] = best_classes(np.array([[1, 3, 3.00001]]))
    assert not ranking_difference(ours, [1.0, 3.00001, 3.0])
    assert "the order of the classes" in ranking_difference(ours, [3.0, 1.0, 3.0])
    assert "the list of scores" in ranking_difference(ours, [1.0, 3.1, 3.2])


def test_a_check_of_no_sample_is_not_passed_in_silence():
    verdict = {"against": "transformers", "failure": None, "contradictions": []}
    [note] = verdict_notes(verdict | {"inputs": []})
    assert "not checked against transformers" in note
    assert not list(verdict_notes(verdict | {"inputs": ["1"]}))
