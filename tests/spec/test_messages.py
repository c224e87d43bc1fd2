import pytest

from modelassay.spec.model import Model

GOOD = """\
kind: model
name: no
version: 1.10
task: image-classification
framework: {name: onnxruntime}
model:
  format: onnx
  source: m.onnx
preprocess:
  - decode
  - center_crop: {size: 8}
  - rescale: {divide_by: 1e-3}
labels: [no, null, 007]
batch_size: 010
"""


def test_the_schema_decides_types(tmp_path, catalog):
    (tmp_path / "m.yaml").write_text(GOOD)
    model = catalog().find(Model, "no").manifest
    assert (model.version, model.labels, model.batch_size) == ("1.10", ("no", "null", "007"), 10)
    assert [step.options for step in model.preprocess[1:]] == [
        {"size": 8, "rounding": "half-even"},
        {"divide_by": 0.001},
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("kind: model", "kind: modle", '1: unknown kind "modle"; did you mean "model"?'),
        ("kind: model", "", '2: "kind" is missing'),
        ("name: no", "name: a__b", '2: "a__b" can\'t be a name'),
        ("version: 1.10", "version: latest", '3: "latest" is not a version'),
        ("version: 1.10", "schema: 2", "3: schema 2 is not known"),
        ("task:", "tsak:", '4: unknown key "tsak"; did you mean "task"?'),
        ("onnxruntime}", "onnxruntime, version: 1.32}", '5: "1.32" is not a version range'),
        ("format: onnx", "format: keras", '7: unknown onnxruntime format "keras"'),
        ("source: m.onnx", "source: ftp://host/m", '8: unknown scheme "ftp://"'),
        ("source: m.onnx", "source: m.onnx\n  sha256: abc", "9: a sha256 is 64 hexadecimal digits"),
        ("center_crop", "centre_crop", '11: unknown step "centre_crop"; did you mean "center_crop"?'),
        ("size: 8", "size: 8, rounding: flor", '11: unknown rounding "flor"; did you mean "floor"?'),
        ("size: 8", "sise: 8", '11: unknown key "sise"; did you mean "size"?'),
        ("1e-3", "1/255", '12: "divide_by" must be a number; got "1/255"'),
        ("divide_by: 1e-3", "divide_by:255", '12: "divide_by:255" is read as one word; put a space after'),
        ("1e-3", "'0,5'", '12: "divide_by" must be a number with a decimal point'),
        ("1e-3", "nan", '12: "divide_by" must be a finite number'),
        ("[no, null, 007]", "[]", '13: "labels" is empty'),
        ("[no, null, 007]", "{sourc: a}", '13: unknown key "sourc"; did you mean "source"?'),
        ("010", "many", '14: "batch_size" must be a whole number; got "many"'),
        ("010", "0", '14: "batch_size" should be greater than 0'),
    ],
)
def test_one_fault_gives_one_message_at_its_line(tmp_path, problems, old, new, message):
    (tmp_path / "m.yaml").write_text(GOOD.replace(old, new))
    [problem] = problems()
    assert problem.startswith(f"m.yaml:{message}")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"format": "conll"}, "conll can't hold image-classification data"),
        ({"format": "file-names"}, 'needs "pattern"'),
        ({"format": "file-names", "pattern": r"(\d+)"}, "needs a group named label"),
        ({"format": "file-names", "pattern": "("}, "not a regular expression"),
        ({"columns": {"text": "a"}}, 'has no use for "columns"'),
        ({"classes": 0}, '"classes" should be greater than 0'),
    ],
)
def test_a_datasets_keys_must_fit_its_format(write, problems, fields, message):
    write("d", "dataset", task="image-classification", source="d", **{"format": "class-folders"} | fields)
    [problem] = problems()
    assert message in problem
