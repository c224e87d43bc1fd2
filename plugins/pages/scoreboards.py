"""Which model should I ship?"""

import math
from collections.abc import Callable, Iterator, Sequence

from modelassay.analysis import tables
from modelassay.analysis.comparing import scoreboard
from modelassay.analysis.comparing.comparison import comparable
from modelassay.analysis.document import Block, Document, Field, Form, Heading, Links, Note
from modelassay.analysis.tables import ABSENT, Rich, Table, moment
from modelassay.analysis.timings import is_disturbed
from modelassay.errors import InputError, unknown
from modelassay.plugins.actions import hidden
from modelassay.plugins.pages.runs import nothing_yet
from modelassay.plugins.visit import Page, Visit, address, missing
from modelassay.store import browsing
from modelassay.store.browsing import Board
from modelassay.store.records import Run

# Each field's label, the field of a timing that it limits, and its unit in that field's.
_LIMITS = {
    "latency": ("p90 ms at most", "p90_ms", 1),
    "memory": ("Peak MiB at most", "peak_host_bytes", 2**20),
    "cost": ("Cost a million at most", "cost_per_million", 1),
}
_SAMPLES_DIGITS = 12


def link(board: Board) -> str:
    return address(f"scoreboards/{board.dataset}", samples=board.fingerprint[:_SAMPLES_DIGITS])


def fuller(first: Board, second: Board) -> Board:
    """A comparison before a lone run, and then the one with more samples."""
    return max(first, second, key=lambda each: (each.models > 1, each.samples))


def groups_on(visit: Visit, board: Board) -> list[list[Run]]:
    return comparable(scoreboard.standing(browsing.runs_on(visit.store, board)))


def index(visit: Visit) -> Page:
    boards, more = visit.page_of(
        sorted(browsing.boards(visit.store), key=lambda each: (each.task or "", each.dataset, -each.samples))
    )
    rows = [
        [
            *(each.task or ABSENT, Rich(each.dataset, href=link(each))),
            *(f"{each.samples:,}", str(each.models), moment(each.last_run)),
        ]
        for each in boards
    ]
    table = Table(["task", "dataset", "samples", "models", "last run, UTC"], rows, range(2, 4))
    subtitle = "Runs stand together only if they scored the same samples and labels."
    return Page(Document("Scoreboards", subtitle, [table, more] if rows else nothing_yet()))


def page(visit: Visit, dataset: str) -> Page:
    boards = [each for each in browsing.boards(visit.store) if each.dataset == dataset]
    if not (chosen := [each for each in boards if each.fingerprint.startswith(visit.text("samples"))]):
        raise missing(f"such scoreboard of {dataset}")
    board = chosen[0]
    for each in chosen:
        board = fuller(board, each)
    groups = groups_on(visit, board)
    metrics = list(dict.fromkeys(name for group in groups for run in group for name in run.metrics))
    if visit.text("metric") not in ("", *metrics):
        raise InputError(unknown("metric", visit.text("metric"), metrics))
    others = [
        Rich(f"{each.samples:,} other samples, last run on {each.last_run:%Y-%m-%d}", href=link(each))
        for each in boards
        if each != board
    ]
    blocks: list[Block] = [_form(visit, board, [run for group in groups for run in group], metrics)]
    if len(kept := [own for group in groups if (own := list(filter(_chosen(visit), group)))]) > 1:
        blocks.append(
            Note(["These runs share no definition of a metric. Each table is ranked apart."], "warn")
        )
    blocks += [block for group in kept for block in _ranked(visit, group)]
    blocks += [] if kept else [Note(["No run has this model, target and metric. Choose others above."])]
    blocks += [Heading("Not comparable with these", 3), Links(others[:20])] * bool(
        others and not visit.format
    )
    return Page(
        Document(dataset, ", ".join(filter(None, [board.task, f"{board.samples:,} samples"])), blocks)
    )


def _chosen(visit: Visit) -> Callable[[Run], bool]:
    model, target, metric = map(visit.text, ("model", "target", "metric"))
    return lambda run: model in run.model and target in ("", run.target) and metric in ("", *run.metrics)


def _form(visit: Visit, board: Board, runs: Sequence[Run], metrics: Sequence[str]) -> Form:
    def choice(name: str, label: str, default: str, values: Sequence[str]) -> list[Field]:
        options = [("", default), *((each, each) for each in values)]
        return [Field(name, label, visit.text(name), options=options)] * (len(values) > 1)

    timings = [timing for run in runs if (timing := run.timing(scoreboard.SCOPE))]
    limits = [
        Field(name, label, visit.text(name), "number")
        for name, (label, key, _) in _LIMITS.items()
        if visit.text(name) or any(getattr(each, key) for each in timings)
    ]
    fields = [
        *hidden(samples=board.fingerprint[:_SAMPLES_DIGITS]),
        *limits,
        *choice("metric", "Metric", "the first", metrics),
        *choice("target", "Target", "any", sorted({run.target for run in runs})),
        Field("model", "Model's name holds", visit.text("model")),
        *choice("order", "Sort by", "the metric", [each.name for each in limits]),
    ]
    return Form(f"scoreboards/{board.dataset}", fields, "Find the best")


def _ranked(visit: Visit, runs: Sequence[Run]) -> Iterator[Block]:
    limits = {
        key: limit * unit
        for name, (_, key, unit) in _LIMITS.items()
        if (limit := visit.number(name)) is not None
    }
    metric = visit.text("metric") or next(iter(runs[0].metrics))
    ranking = scoreboard.rank(runs, metric, limits)
    is_paired = bool(ranking.ties) and visit.pairs([ranking.within[0], *ranking.ties])
    is_partly = len(ranking.ties) > scoreboard.MOST_PAIRED
    ranking = scoreboard.paired(ranking, visit.store.predictions) if is_paired else ranking
    yield Note(list(scoreboard.answer(ranking, bool(limits))), "good" if ranking.within else "bad")
    if ranking.ties and not is_paired:
        yield Links(
            [Rich("Test the ties sample by sample, which tells more apart", href=visit.here(paired=1))]
        )
    yield scoreboard.ranking_chart(ranking, limits.get("p90_ms"))
    shown, more = visit.page_of(sorted(ranking.runs, key=_order(visit.text("order"))))
    yield from (Heading(f"Ranked by {metric}", 3), scoreboard.ranking_table(ranking, shown), more)
    timings = [timing for run in shown if (timing := run.timing(scoreboard.SCOPE))]
    remarks = ["A run is worse if its interval lies clear of the best one's"]
    if is_paired:
        remarks[0] += ", or if it loses to that one sample by sample at the 5% level"
        remarks[0] += f" (of the tied, the first {scoreboard.MOST_PAIRED} were tested)" * is_partly
    remarks[0] += "."
    if timings:
        remarks.append(
            "Latencies are end to end, one sample at a time, and are set side by side across targets and "
            "threads. Each was timed at its own time, so a small difference may be the machine's."
        )
    yield " ".join([*remarks, *[tables.DISTURBED] * any(map(is_disturbed, timings))])


def _order(name: str) -> Callable[[Run], float]:
    if name and name not in _LIMITS:
        raise InputError(unknown("order", name, _LIMITS))
    key = _LIMITS[name][1] if name else ""
    return lambda run: getattr(run.timing(scoreboard.SCOPE), key, None) or math.inf
