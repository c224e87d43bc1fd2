import json
import math
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
from airflow.sdk.exceptions import AirflowFailException
from airflow.serialization.serialized_objects import DagSerialization

import modelassay
from modelassay.analysis.reporting.html_format import as_html
from modelassay.comparison.ab import PairedTiming
from modelassay.operators.optimizing import build_optimize_dag
from modelassay.optimization import optimizing
from modelassay.optimization.records import Optimization
from modelassay.optimization.report import optimization_report
from modelassay.optimization.search import Candidate, over_budget
from modelassay.optimization.variants import Variant
from modelassay.spec.options import OptimizeOptions
from support.stacks import stack_python
from support.wide_model import write_wide
from support.words import write_tickets, write_words


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "say how much worse"),
        (["--max-drop", "top1=3"], "in points"),
        (["--max-drop", "wer=1%"], 'unknown metric "wer"'),
        (["--max-drop", "top1=1%", "--budget", "p95_ms=3"], "did you mean"),
        (["--max-drop", "top1=1%", "--goal", "memory"], "throughput"),
        (["--max-drop", "top1=1%", "--out", "manifests"], "modelassay didn't write"),
        (["--max-drop", "top1=1%", "--out", "."], "you are in it"),
    ],
)
def test_a_wrong_request_is_refused_before_any_work(flags, message, folder, command, store):
    assert message in command("optimize", "colours", *flags, status=2)
    assert store.runs(1) == []


def test_a_budget_is_of_percentiles():
    latencies = list(range(1, 101))
    assert over_budget(latencies, {"p50_ms": 50, "p90_ms": 90}) == ""
    assert over_budget(latencies, {"p50_ms": 50, "p99_ms": 90}) == "p99_ms is 99"


def ending_with(monkeypatch, speedups, deadline=math.inf):
    """`speedups` gives those of a timing's rounds, from its two candidates."""

    def time_both(launcher, sides, *_, **__):
        return PairedTiming([[([each], [1])] for each in speedups(*sides)], [], [])

    monkeypatch.setattr(optimizing, "time_both", time_both)
    search = SimpleNamespace(
        options=OptimizeOptions(model="any"),
        configuration=lambda candidate: candidate,
        baseline=None,
        launcher=None,
        parts=SimpleNamespace(held_out=[]),
        deadline=deadline,
    )
    return optimizing._Ending(search, None, None)


@pytest.mark.parametrize(
    ("speedups", "deadline", "verdict", "rounds"),
    # By hand: the logarithms' mean is 0.405. With t(0.995, 2) = 9.925 the first two half-widths are 0.04 and
    # 1.65, and with t(0.995, 8) = 3.355 the next two are 0.28 and 1.07.
    [
        ((1.49, 1.5, 1.51), math.inf, "pass", 3),
        ((1.125, 1.5, 2), 0, "inconclusive", 3),
        ((1.125, 1.5, 2), math.inf, "pass", 9),
        ((0.5, 1.5, 4.5), math.inf, "inconclusive", 9),
        ((0.49, 0.5, 0.51), math.inf, "inconclusive", 3),
    ],
)
def test_a_winner_passes_only_if_its_whole_interval_is_faster(
    speedups, deadline, verdict, rounds, monkeypatch
):
    ending = ending_with(monkeypatch, lambda *_: speedups, deadline)
    assert ending._confirm(Candidate(Variant("onnxruntime", "onnx")))[0] == verdict
    assert ending._speed.rounds == rounds


@pytest.mark.parametrize(("speeds", "winner"), [((2, 3, 4), 2), ((2, 3, 3.1), 1), ((3, 2.5, 2.5), 0)])
def test_a_riskier_candidate_wins_only_if_it_is_faster_when_timed_afresh(speeds, winner, monkeypatch):
    rungs = [Candidate(Variant("onnxruntime", "onnx")) for _ in speeds]
    truth = {None: 1, **dict(zip(rungs, speeds, strict=True))}
    ending = ending_with(monkeypatch, lambda first, second: [truth[second] / truth[first]] * 3)
    monkeypatch.setattr(ending, "_gate", lambda _: "pass")
    ending.conclude(rungs)
    assert [each.outcome for each in rungs[winner:]] == ["winner", *["not the fastest"] * (2 - winner)]
    assert ending._speedup == pytest.approx(speeds[winner])


def run_dag(folder, conf):
    dag = build_optimize_dag([folder])
    assert DagSerialization.from_dict(DagSerialization.to_dict(dag)).task_ids == ["optimize"]
    ti = SimpleNamespace(dag_id=dag.dag_id, xcom_push=lambda *_: None, get_dagrun_state=lambda *_: "running")
    context = {"run_id": "one", "params": dag.params.dump(), "dag_run": SimpleNamespace(conf=conf), "ti": ti}
    return dag.get_task("optimize").execute(context)


@pytest.mark.parametrize(
    ("conf", "message"),
    [
        ({"model": "colours"}, "give both"),
        ({"model": "manifests/colours.yaml", "max_drop": {"top1": "1%"}}, "unknown model"),
        ({"model": "colours", "max_drop": {"top1": "1%"}, "out": "here"}, 'unknown parameter "out"'),
        ({"model": "colours", "max_drop": "top1=1%"}, "max_drop"),
    ],
)
def test_a_wrong_form_fails_without_a_retry(conf, message, folder):
    with pytest.raises(AirflowFailException, match=message):
        run_dag(folder, conf)


@pytest.mark.slow
def test_eight_bits_win_and_the_script_answers_as_the_held_out_run_did(tmp_path, command, store):
    write_wide(tmp_path / "manifests")
    whole = command("run", "wide", "--scenario", "none", "--json")["run"]
    result = command("optimize", "wide", "--max-drop", "top1=3%", "--out", "best", "--seconds", 1, "--json")
    assert not [note for note in result["notes"] if "changed since" in note]
    [winner] = (each for each in result["candidates"] if each["outcome"] == "winner")
    assert (result["verdict"], bool(winner["quantize"])) == ("pass", True)
    assert result["samples"] == {"calibration": 20, "selection": 64, "held_out": 236}
    assert {each.id for each in store.runs(9)} == {
        whole,
        result["baseline_run"],
        *(each["run"] for each in result["gates"]),
    }
    assert all(each["name"] in Path(result["report"]).read_text() for each in result["candidates"])

    predictions = store.predictions(result["run"])
    files = [f"manifests/tints/{each.sample_id}" for each in predictions]
    python = stack_python("onnxruntime-1.32")
    lines = subprocess.check_output([python, "-I", result["script"], *files]).splitlines()
    answers = [(each["label"], each["score"]) for each in map(json.loads, lines)]
    assert answers == [(each.answer[0], each.answer.scores[0]) for each in predictions]
    assert command("reproduce", result["run"], "--json")["verdict"] == "identical"


@pytest.mark.slow
@pytest.mark.long
def test_the_harmful_layer_stays_in_float_in_a_dag_that_seeks_throughput(tmp_path):
    write_wide(folder := tmp_path / "manifests", fragile=True)
    conf = {"model": "wide", "max_drop": {"top1": "3%"}, "goal": "throughput", "seconds": 1}
    result = run_dag(folder, conf)
    print(json.dumps(result))
    [winner] = (each for each in result["candidates"] if each["outcome"] == "winner")
    assert "head" in winner["quantize"]["keep_float"]
    assert "wide" not in winner["quantize"]["keep_float"]
    assert "loses too much" in {each["outcome"] for each in result["candidates"]}
    assert winner["batch_size"] > 1
    assert Path(result["manifest"]).is_file()
    assert "pass: " in as_html(optimization_report(Optimization.model_validate(result)))


@pytest.mark.slow
@pytest.mark.long
def test_with_too_few_samples_it_says_how_many_would_do(tmp_path):
    write_wide(tmp_path / "manifests", photos=30)
    result = modelassay.optimize("wide", max_drop={"top1": "3%"}, out="best", seconds=1)
    assert (result["verdict"], result["manifest"]) == ("inconclusive", None)
    assert f"about {result['samples_needed']} samples in place of 30" in result["summary"]
    # Two models that always agree need 120 to pass this margin.
    assert 120 < result["samples_needed"] < 200
    assert not Path("best").exists()
    assert "inconclusive" in Path(result["report"]).read_text()


@pytest.mark.slow
@pytest.mark.long
def test_nothing_is_shipped_over_the_budget_of_a_checkpoint_with_no_manifest(tmp_path, command):
    write_words(tmp_path / "words", ("neg", "pos"))
    write_tickets(tmp_path / "tickets.csv")
    flags = ["--columns", "text=body,label=queue", "--max-drop", "accuracy=50%", "--budget", "p90_ms=0.0001"]
    result = command("optimize", "words/model.onnx", "--dataset", "tickets.csv", *flags, "--json", status=3)
    assert (result["scope"], result["gates"], result["folder"]) == ("end-to-end", [], None)
