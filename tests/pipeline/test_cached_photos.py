import json
import secrets
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import modelassay
from modelassay.store.store import Store
from support.colours import write_colours, write_manifest

pytestmark = pytest.mark.slow

CACHED = "read from the tensor cache"


def test_threads_and_the_cache_change_no_output_and_hide_no_change(monkeypatch, workspace):
    steps = ["decode", {"resize": {"size": [8, 8]}}, "rescale"]
    write_colours(folder := Path("manifests"), preprocess=steps)
    # The cache is shared with earlier test runs.
    random = np.random.default_rng(secrets.randbits(32))
    for file in folder.rglob("*.png"):
        Image.fromarray(random.integers(0, 256, (9, 13, 3), np.uint8)).save(file)
    for threads in (1, 2):
        write_manifest(folder, "target", f"threads-{threads}", extends="local-cpu", threads=threads)
    store = Store(workspace.database_url())

    def run(model="colours", threads=2):
        result = modelassay.evaluate(model, scenario="none", target=f"threads-{threads}")
        counts = {each.name: each.count for each in store.run(result["run"]).spans}
        assert counts["preprocess"] == counts.get(CACHED, 0) + counts.get("decode", 0) == 10
        return (
            [each.output_sha256 for each in store.predictions(result["run"])],
            counts.get(CACHED, 0),
            result,
        )

    plain, *_ = run(threads=1)
    monkeypatch.delenv("MODELASSAY_TENSOR_CACHE")
    assert run()[:2] == (plain, 0)
    *found, result = run()
    assert found == [plain, 10]
    assert "says nothing of what pre-processing costs" in result["findings"][1]
    events = json.loads(Path(result["trace"]).read_text())["traceEvents"]
    assert "slot 0, thread 1" in {each["args"].get("name") for each in events}

    nearest = ["decode", {"resize": {"size": [8, 8], "filter": "nearest"}}, "rescale"]
    write_manifest(folder, "model", "nearest", extends="colours", preprocess=nearest)
    outputs, cached, _ = run("nearest")
    assert (set(outputs) & set(plain), cached) == (set(), 0)

    Image.new("RGB", (5, 5)).save(next(folder.rglob("0.png")))
    outputs, cached, _ = run()
    assert (len(set(outputs) - set(plain)), cached < 10) == (1, True)

    monkeypatch.setenv("MODELASSAY_TENSOR_CACHE", "4")
    with pytest.raises(modelassay.InputError, match=r"MODELASSAY_TENSOR_CACHE.*give it a unit"):
        run()
