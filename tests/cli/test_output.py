import os
import subprocess
from datetime import UTC, datetime
from pathlib import Path

import pytest

from modelassay.cli.output import run_blocks
from modelassay.store.records import ClaimResult, MetricResult, Run
from support.colours import write_colours
from support.command import MODELASSAY


@pytest.mark.parametrize(
    ("task", "metric", "is_offered"),
    [("text-classification", "accuracy", True), ("tensors", "mae", False)],
)
@pytest.mark.parametrize("own_command", [None, "modelassay diagnose mine"])
def test_a_diagnosis_is_offered_only_where_there_is_one(task, metric, is_offered, own_command):
    names = dict.fromkeys(("id", "model", "model_version", "dataset", "stack", "target", "fingerprint"), "x")
    run = Run(
        **names,
        **dict.fromkeys(("notes", "findings", "timings", "quality_checks", "spans"), ()),
        **dict.fromkeys(("created_at", "finished_at"), datetime.now(UTC)),
        status="done",
        error=None,
        samples=1,
        metrics={metric: MetricResult(metric, 1, 0.5, 0.4, 0.6)},
        claims=[ClaimResult(metric, 0.9, "x", "refuted", "", None, None)],
        task=task,
    )
    blocks = list(map(str, run_blocks(run, own_command)))
    assert any(each.startswith("To find out why: modelassay diagnose") for each in blocks) == is_offered
    assert "x, 1 sample" in blocks
    assert not any("why: None" in each for each in blocks)


@pytest.mark.slow
def test_no_diagnosis_is_offered_beside_custom_code(command):
    write_colours(
        Path("manifests"),
        preprocess=["decode", {"custom": {"source": "own.py", "function": "cut"}}],
        claims=[{"metric": "top1", "value": "10%", "dataset": "swatches"}],
    )
    Path("manifests/own.py").write_text("def cut(pixels): return pixels[:8, :8]\n")
    for output in (command("run", "colours", "--scenario", "none"), command("show", "latest")):
        assert "refuted" in output
        assert "modelassay diagnose" not in output
    assert "has custom code" in command("diagnose", "colours", status=2)


def test_a_terminal_that_lacks_a_character_still_gets_the_output():
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert rb"ROLE=NAME,\u2026" in subprocess.check_output([MODELASSAY, "run", "--help"], env=environment)
