from dataclasses import fields, replace
from datetime import UTC, datetime

from hypothesis import given
from hypothesis import strategies as st

from modelassay.analysis.comparing import scoreboard
from modelassay.analysis.history import courses, level_of
from modelassay.store.records import MetricResult, Run, Timing
from support.answers import pairs_of


def timing(ms, threads=1, busy=0):
    known = {"scenario": "single-stream", "scope": "end-to-end", "duration": "short", "emulated": False}
    known |= {"p50_ms": ms, "p90_ms": ms, "threads": threads, "interference": {"other_load": busy}}
    return Timing(**dict.fromkeys((each.name for each in fields(Timing)), 0) | known)


def run(name, value, *timings, metric="top1", radius=0.01, **more):
    result = MetricResult(metric, 1, value, value - radius, value + radius, higher_is_better=metric != "wer")
    known = {"id": name, "model": name, "metrics": {metric: result}, "timings": timings, "samples": 100}
    known |= {"created_at": datetime(2026, 1, 1, tzinfo=UTC), "task": "image-classification"}
    return Run(**dict.fromkeys(each.name for each in fields(Run)) | known | more)


def ids(runs):
    return [each.id for each in runs]


def test_the_lowest_error_rate_leads_and_the_fastest_tie_is_named():
    figures = {"c": (0.30, 1), "a": (0.10, 90), "b": (0.115, 20)}
    runs = [run(name, wer, timing(ms), metric="wer") for name, (wer, ms) in figures.items()]
    ranking = scoreboard.rank(runs, "wer", {})
    assert list(scoreboard.answer(ranking, is_limited=False)) == [
        "Best: a, with wer 10.00% at 90.0 ms.",
        "Tied with it, as far as these 100 samples show: b.",
        "The fastest of the tied: b, with wer 11.50% at 20.0 ms.",
    ]
    assert ids(scoreboard.rank([*runs, run("untimed", 0, metric="wer")], "wer", {"p90_ms": 20}).within) == [
        "b",
        "c",
    ]


@given(st.lists(st.tuples(st.integers(1, 9), st.integers(1, 9)), min_size=1, unique=True), st.booleans())
def test_the_front_is_what_nothing_beats_on_both_counts(points, is_error):
    metric, sign = ("wer", -1) if is_error else ("top1", 1)
    runs = [run(str((value, ms)), value / 10, timing(ms), metric=metric) for value, ms in points]
    unbeaten = {
        str(own)
        for own in points
        if not any(
            other != own and sign * other[0] >= sign * own[0] and other[1] <= own[1] for other in points
        )
    }
    assert set(ids(scoreboard.rank(runs, metric, {}).front)) == unbeaten


def test_the_samples_part_runs_whose_intervals_overlap():
    best, worse = zip(*pairs_of({"aaa": 72, "aab": 8, "abb": 20}), strict=True)
    _, close = zip(*pairs_of({"aaa": 78, "aab": 2, "abb": 20}), strict=True)
    predictions = {"best": best, "close": close, "worse": worse}
    runs = [run(name, value, radius=0.08) for name, value in zip(predictions, (0.8, 0.78, 0.72), strict=True)]
    ranking = scoreboard.rank(runs, "top1", {})
    assert (ids(ranking.ties), ids(scoreboard.paired(ranking, predictions.get).ties)) == (
        ["close", "worse"],
        ["close"],
    )


def test_an_earlier_timing_stands_only_while_the_model_scores_the_same():
    newest_first = [
        run("untimed", 0.8),
        run("one thread", 0.8, timing(9)),
        run("one thread, earlier", 0.8, timing(5)),
        run("two threads", 0.8, timing(5, threads=2)),
        run("other weights", 0.9, timing(1, threads=4)),
    ]
    series = [replace(each, model="m") for each in newest_first]
    assert ids(scoreboard.standing(series)) == ["one thread", "two threads"]
    assert ids(scoreboard.standing([series[0], series[-1]])) == ["untimed"]


def test_a_history_s_levels_leave_out_busy_nights_and_other_samples():
    latencies = [10, 10.1, 9.9, 10, 10.1, 9.9, 12, 12.1, 11.9, 12]
    runs = [run(str(at), 0.8 if at < 3 else 0.7, timing(ms)) for at, ms in enumerate(latencies)]
    runs.insert(2, run("odd", 0.1, timing(50, busy=0.9), fingerprint="other"))
    found = [
        [(level[0].run.id, round(level_of(level), 1)) for level in course.levels()]
        for course in courses(runs, runs[0])
    ]
    assert found == [[("0", 80), ("3", 70)], [("0", 10), ("6", 12)]]
