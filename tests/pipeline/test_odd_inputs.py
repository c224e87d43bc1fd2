"""What only a whole run shows of inputs that trip evaluation tools."""

from pathlib import Path

import pytest
from PIL import Image

from support.colours import write_colours, write_manifest
from support.words import write_tickets, write_words

pytestmark = pytest.mark.slow

UNTIMED = ("--scenario", "none")


def test_names_stay_text_and_photos_are_known_by_content(folder, command, store):
    odd = "<img src=x> $(touch ran) {{ 7*7 }} =1+1"
    steps = ["decode", {"resize": {"size": [8, 8], "library": "pillow", "filter": "bicubic"}}]
    write_colours(folder, labels=[odd, "green", "blue"], preprocess=steps)
    photos = (folder / "swatches").rename(folder / odd)
    (photos / "red").rename(photos / odd)
    (photos / "green/1.png").rename(photos / "green/1.JPEG")
    write_manifest(
        folder, "dataset", "swatches", task="image-classification", format="class-folders", source=odd
    )

    run = command("run", "colours", *UNTIMED, "--json")
    assert (run["samples"], run["metrics"]["top1"]["value"]) == (10, 0.8)
    assert {each.label for each in store.predictions(run["run"])} == {odd, "green", "blue"}
    resize = store.plan(run["run"]).model.preprocess[1].options
    assert (resize["library"], resize["filter"]) == ("pillow", "bicubic")
    page = Path(command("report", run["run"], "--json")["report"]).read_text()
    assert "&lt;img src=x&gt; $(touch ran) {{ 7*7 }} =1+1" in page
    assert "<img src=x" not in page
    assert not Path("ran").exists()

    Image.effect_noise((64, 64), 50).save(cut := photos / "blue/cut.jpg")
    cut.write_bytes(cut.read_bytes()[:-500])
    assert "blue/cut.jpg" in command("run", "colours", *UNTIMED, status=2)


def test_truncated_samples_are_counted(folder, command):
    write_words(folder / "words")
    write_tickets(folder / "tickets.csv")
    task, columns = "text-classification", {"text": "body", "label": "queue"}
    write_manifest(
        folder, "dataset", "tickets", task=task, format="table", source="tickets.csv", columns=columns
    )
    write_manifest(
        folder,
        "model",
        "words",
        task=task,
        framework={"name": "onnxruntime"},
        model={"format": "onnx", "source": "words/model.onnx"},
        preprocess=[
            {"prompt": {"template": "x {text}"}},
            {"tokenize": {"source": "words/tokenizer.json", "max_length": 3}},
        ],
        labels=["neg", "pos"],
        dataset="tickets",
    )
    [note] = command("run", "words", *UNTIMED, "--json")["notes"]
    assert note.startswith("7 of 12 samples were cut")
