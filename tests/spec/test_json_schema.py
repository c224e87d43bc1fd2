import pytest
import yaml
from jsonschema import Draft202012Validator

from modelassay.spec.catalog import SHIPPED, manifest_files
from modelassay.spec.json_schema import manifest_schema


@pytest.fixture(scope="module")
def validator():
    return Draft202012Validator(manifest_schema())


def faults(validator, folder):
    files = list(manifest_files(folder))
    assert files
    documents = [(file, each) for file in files for each in yaml.safe_load_all(file.read_text())]
    return [(file.name, error.message) for file, each in documents for error in validator.iter_errors(each)]


def test_it_is_a_schema_that_every_shipped_manifest_fits(validator):
    validator.check_schema(validator.schema)
    assert faults(validator, SHIPPED) == []


def test_the_examples_fit(validator, reference):
    assert faults(validator, reference / "examples/core") == []


def test_what_an_editor_reads_as_a_number_may_be_text(validator, write, tmp_path):
    write("m", version=1.1, labels=[0, 1, False], metrics=["top1"])
    assert faults(validator, tmp_path) == []


@pytest.mark.parametrize(
    "wrong",
    [
        {"kind": "modle"},
        {"tsak": "x"},
        {"task": "painting"},
        {"framework": {"name": "theano"}},
        {"model": {"source": "m.onnx"}},
        {"preprocess": ["centre_crop"]},
        {"preprocess": [{"center_crop": {"size": 8, "round": "floor"}}]},
        {"batch_size": 0},
        {"claims": [{"metric": "top1"}]},
        {"kind": "dataset"},
    ],
    ids=str,
)
def test_a_wrong_manifest_does_not_fit(validator, write, tmp_path, wrong):
    write("m", **wrong)
    assert faults(validator, tmp_path)
