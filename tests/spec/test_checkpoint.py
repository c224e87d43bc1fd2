import pytest

from modelassay.errors import ManifestError
from modelassay.spec.catalog import Catalog
from modelassay.spec.model import Model
from modelassay.spec.references import stack_for
from support.colours import write_manifest


def test_a_quantised_model_inherits_no_claim():
    catalog = Catalog([])
    claims = [catalog.find(Model, f"distilbert-sst2-{each}").manifest.claims for each in ("onnx", "int8")]
    assert list(map(len, claims)) == [1, 0]


def test_timm_has_its_own_default_stack(tmp_path):
    write_manifest(tmp_path, "model", "mine", extends="resnet-50", model={"format": "timm", "source": "."})
    catalog = Catalog([tmp_path])
    assert stack_for(catalog, catalog.find(Model, "mine")).name == "pytorch-2.14-vision"


@pytest.mark.parametrize(
    ("parent", "keys", "message"),
    [
        ("resnet-50", {"format": "state-dict"}, 'needs "builder'),
        ("resnet-50", {"format": "transformers", "quantize": "dynamic"}, "can be quantised"),
        ("resnet-50-onnx", {"format": "onnx", "quantize": "static"}, "needs data"),
    ],
)
def test_keys_that_do_not_fit_the_format_are_refused(tmp_path, parent, keys, message):
    write_manifest(tmp_path, "model", "mine", extends=parent, model={"source": "."} | keys)
    with pytest.raises(ManifestError, match=rf"mine.yaml:\d+: .*{message}"):
        Catalog([tmp_path]).find(Model, "mine")
