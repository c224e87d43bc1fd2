from dataclasses import replace

from modelassay.store import browsing, reading
from modelassay.store.store import Store
from support.stored_runs import store_runs


def test_each_series_gives_its_latest_finished_run(url, monkeypatch):
    monkeypatch.setattr(reading, "_IDS_AT_ONCE", 2)
    store = Store(url)
    others = [{key: "other"} for key in ("model", "model_version", "dataset", "stack", "target", "precision")]
    newest = {"metrics": {"top1": 0.25, "top5": 0.5}, "p90_ms": 40}
    store_runs(
        store, [{"metrics": {"top1": 0.9}}, newest, *others, {"status": "failed"}, {"status": "running"}]
    )
    found = store.latest_runs()
    assert [run.id for run in found] == ["r7", "r6", "r5", "r4", "r3", "r2", "r1"]
    whole = store.run("r1")
    assert (found[-1].metrics, found[-1].created_at) == (whole.metrics, whole.created_at)
    assert vars(found[-1].timing("end-to-end")) == vars(whole.timing("end-to-end")) | {"latencies_ms": ()}


def test_a_history_has_every_scenario_of_its_run_as_that_was_timed(url):
    store = Store(url)
    store_runs(store, [{"p90_ms": 40}, {"p90_ms": 50}])
    run = store.run("r1")
    offline, *single = run.timings

    def scenarios(*timings):
        history = browsing.history_of(store, replace(run, timings=timings), 10)
        return [[timing.scenario for timing in each.timings] for each in history]

    assert scenarios(offline, *single) == [["offline", "single-stream", "single-stream"]] * 2
    assert scenarios(replace(offline, batch_size=8), offline, *single) == [["single-stream"] * 2] * 2
    assert scenarios() == [[], []]
