"""From a model to a folder to ship: split the samples, search, gate, time the winner afresh, and write."""

import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from statistics import median

from modelassay.analysis.comparing import ladder, ratios
from modelassay.analysis.comparing.gate_report import Gate
from modelassay.analysis.comparing.gating import Verdict
from modelassay.analysis.reporting.html_format import as_html
from modelassay.artifacts.sources import Sources
from modelassay.comparison.ab import PairedTiming, time_both
from modelassay.comparison.gate import Margin, judged, read_margin, require_margins_fit, with_gated_metrics
from modelassay.datasets.shards import fitted, read_index
from modelassay.drafting.resolving import resolve
from modelassay.errors import InputError, ModelassayError
from modelassay.files import write_atomically
from modelassay.launchers.direct import direct_launcher
from modelassay.optimization.records import GateStep, Optimization, Outcome, Speed, Trial
from modelassay.optimization.report import optimization_report
from modelassay.optimization.search import Candidate, Search, latencies_ms, over_budget
from modelassay.optimization.splitting import Split, split
from modelassay.optimization.variants import Variants
from modelassay.pipeline.context import RunContext
from modelassay.pipeline.local import passing_run, run_stages
from modelassay.pipeline.planning import freeze
from modelassay.pipeline.tokenizers import tokenizer_file
from modelassay.shipping.folder import REPORT_FILE, OutputFolder, require_shippable
from modelassay.spec.catalog import Catalog, user_folders
from modelassay.spec.options import OptimizeOptions
from modelassay.spec.request import Request
from modelassay.spec.settings import Settings
from modelassay.store.store import Store, new_id
from modelassay.workspace import Workspace

log = logging.getLogger(__name__)

_OUTCOMES: Mapping[Verdict, Outcome] = {"pass": "passed", "fail": "failed", "inconclusive": "inconclusive"}
# Three rounds leave a 99% interval of ten standard errors, and nine one of three.
_MORE_TIMINGS = 2


def optimize(
    options: OptimizeOptions, workspace: Workspace, store: Store, origin: str | None = None
) -> Optimization:
    """The runs on the held-out samples are stored. `origin` is the DAG run that asks."""
    began = time.monotonic()
    if not options.max_drop:
        raise InputError("say how much worse the model may be, such as --max-drop accuracy=1%")
    margins = {metric: read_margin(given) for metric, given in options.max_drop.items()}
    output = OutputFolder(options.out) if options.out else None
    request, catalog = _request(options, margins, workspace)
    output = output or OutputFolder(f"{request.model.name}-optimized")
    report = workspace.home / "optimize" / new_id(datetime.now(UTC)) / REPORT_FILE
    with ExitStack() as cleanup:
        launcher = cleanup.enter_context(direct_launcher(request.target, "optimize a model"))
        variants = Variants(request, catalog)
        parts = _split(request, workspace, calibrates=variants.takes_int8)
        deadline = began + 60 * options.minutes
        search = Search(request, variants, parts, margins, options, workspace, launcher, cleanup, deadline)
        ending = _Ending(search, store, origin)
        ending.conclude(search.find())
        result = ending.result(str(report), time.monotonic() - began)
        write_atomically(report, html := as_html(optimization_report(result)))
        if result.run and result.verdict == "pass":
            run = RunContext(workspace, store, result.run)
            result = result.model_copy(update=output.write(run, options.folders, {REPORT_FILE: html}))
    return result


def _request(
    options: OptimizeOptions, margins: Mapping[str, Margin], workspace: Workspace
) -> tuple[Request, Catalog]:
    found = resolve([options.model], options, workspace, place=options.place)
    settings = Settings(scenario="none", sample=options.sample, seed=options.seed)
    request = Request.look_up(
        found.folders, found.models[0], settings, dataset=found.dataset, **options.place
    )
    require_shippable(request.model)
    require_margins_fit(margins, request.model.task, request.model.custom_metrics)
    return with_gated_metrics(request, margins), Catalog(user_folders(found.folders))


def _split(request: Request, workspace: Workspace, *, calibrates: bool) -> Split:
    # A task may cut its samples by the model's tokenizer, which a plan pins.
    probe = replace(request, settings=Settings(scenario="none", limit=1))
    with passing_run(probe, workspace) as run, Sources(workspace) as sources:
        plan = freeze(probe, run)
        tokenizer = partial(tokenizer_file, run.own_cache, plan.tokenizer, plan.tokenizer_converter)
        index = fitted(read_index(request.dataset, sources), plan.model, tokenizer)
        parts = split(index, request.settings, calibrates=calibrates)
    counts = parts.calibration, len(parts.selection), len(parts.held_out)
    log.info("Samples: %d to calibrate, %d to choose on, and %d held out", *counts)
    return parts


class _Ending:
    """All that follows the search, and alone sees the held-out samples."""

    def __init__(self, search: Search, store: Store, origin: str | None) -> None:
        self._search, self._store, self._origin = search, store, origin
        self._baseline: RunContext | None = None
        self._gates: dict[Candidate, Gate] = {}
        self._winner: Candidate | None = None
        self._speed: Speed | None = None
        self._speedup: float | None = None
        self._notes: list[str] = []
        self._verdict: Verdict = "fail"
        self._summary = ""

    def conclude(self, rungs: Sequence[Candidate]) -> None:
        for each in rungs:
            each.outcome = "not gated"
        self._winner = ladder.climb(self._in_time(rungs), self._gate)
        if self._winner:
            self._winner = self._worth_its_risk(rungs[: rungs.index(self._winner) + 1])
            self._verdict, self._summary = self._confirm(self._winner)
        elif self._gates:
            self._verdict, self._summary = self._without_pass(*next(iter(self._gates.items())))
        else:
            self._verdict, self._summary = self._without_gate()

    @property
    def _has_time(self) -> bool:
        return time.monotonic() <= self._search.deadline

    def _in_time(self, rungs: Sequence[Candidate]) -> Iterator[Candidate]:
        for each in rungs:
            if self._gates and not self._has_time:
                each.outcome = "out of time"
            else:
                yield each

    def _held_out_run(self, request: Request) -> RunContext:
        search = self._search
        request = replace(request, left_out=search.parts.all_but(search.parts.held_out))
        run = RunContext(search.workspace, self._store, self._store.begin_run(request, self._origin))
        run_stages(run, search.launcher, request)
        return run

    def _gate(self, candidate: Candidate) -> Verdict:
        """It is scored with the batch size and the threads that it would be shipped with."""
        search = self._search
        self._baseline = self._baseline or self._held_out_run(search.request)
        request = search.variants.request(candidate.variant)
        request = replace(
            request,
            settings=request.settings.model_copy(update={"batch_size": candidate.batch_size}),
            target=request.target.model_copy(update={"threads": candidate.threads or request.target.threads}),
        )
        try:
            gate = judged([self._baseline, self._held_out_run(request)], search.margins)
        except ModelassayError as error:
            candidate.drop_out("can't run", str(error).partition("\n")[0])
            return "fail"
        self._gates[candidate], candidate.outcome = gate, _OUTCOMES[gate.verdict]
        log.info("%s, on the held-out samples: %s", candidate.variant.label, gate.verdict)
        return gate.verdict

    def _timed(self, first: Candidate, second: Candidate) -> PairedTiming:
        search = self._search
        options = search.options.model_copy(update={"scope": search.options.timed_scope})
        sides = list(map(search.configuration, (first, second)))
        return time_both(search.launcher, sides, options, same_samples=True)

    def _worth_its_risk(self, passed: Sequence[Candidate]) -> Candidate:
        """Of those that passed, the safest first. One short round each can put them in the wrong order."""
        *safer, last = passed
        if not (safer and self._has_time):
            return last
        speedup = 1 / ratios.judge(self._timed(safer[-1], last).rounds).ratio
        if speedup >= ladder.LEAST_GAIN:
            return last
        last.drop_out("not the fastest", f"timed afresh, {speedup:.2f} × as fast as a safer candidate")
        return self._worth_its_risk(safer)

    def _confirm(self, winner: Candidate) -> tuple[Verdict, str]:
        """The timing that chose it is the best of several, and so too good."""
        search, label = self._search, winner.variant.label
        found = self._timed(search.baseline, winner)
        if ratios.judge(found.rounds).verdict == "inconclusive" and not found.caveats and self._has_time:
            # It is judged only once more, since each look is another chance of a false pass.
            for more in [self._timed(search.baseline, winner) for _ in range(_MORE_TIMINGS)]:
                found = PairedTiming(found.rounds + more.rounds, more.sides, found.caveats + more.caveats)
        ratio, pairs = ratios.judge(found.rounds), [pair for each in found.rounds for pair in each]
        self._speedup = 1 / ratio.ratio
        self._speed = Speed(
            low=1 / ratio.high,
            high=1 / ratio.low,
            rounds=len(found.rounds),
            baseline_p50_ms=ratios.median_ms(found.rounds, 0),
            p50_ms=ratios.median_ms(found.rounds, 1),
        )
        self._notes += found.caveats
        if over := over_budget(latencies_ms(pairs, 1), search.options.limits):
            winner.drop_out("over budget", over)
            return "fail", f"{label} is good enough, and in its last timing over the budget: {over}."
        if found.caveats or ratio.verdict != "faster":
            summary = f"{label} is good enough, and its last timing doesn't show it to be faster."
            if ratio.verdict == "inconclusive" and not found.caveats:
                summary += " More --seconds would narrow the interval."
            return "inconclusive", summary
        winner.outcome = "winner"
        held_out = len(search.parts.held_out)
        return (
            "pass",
            f"{label} is {self._speedup:.2f} × as fast, and passed on {held_out:,} held-out samples.",
        )

    def _without_pass(self, candidate: Candidate, gate: Gate) -> tuple[Verdict, str]:
        subject = f"The safest candidate, {candidate.variant.label},"
        if gate.verdict == "fail":
            return "fail", f"{subject} loses more than the margin."
        if gate.obstacles:
            return "inconclusive", gate.obstacles[0]
        settled = f"{subject} is neither shown to be within the margin nor beyond it."
        return "inconclusive", f"{settled} {self._advice(gate)}"

    def _without_gate(self) -> tuple[Verdict, str]:
        outcomes = {each.outcome for each in self._search.candidates}
        if "out of time" in outcomes:
            return (
                "inconclusive",
                "The time ran out before a faster candidate was found; give more --minutes.",
            )
        if "over budget" in outcomes:
            return "fail", "No faster candidate that may be good enough is within the budget."
        if "loses too much" in outcomes:
            return "fail", "Every faster candidate loses too much."
        return (
            "fail",
            "No candidate that runs is faster than the baseline, which `modelassay ship` can write.",
        )

    def _samples_needed(self, gate: Gate) -> int | None:
        needed = [each.samples_needed for each in gate.drops if each.verdict == "inconclusive"]
        if gate.verdict != "inconclusive" or None in needed:
            return None
        return self._search.parts.samples_for(max(filter(None, needed)))

    def _advice(self, gate: Gate) -> str:
        if not (needed := self._samples_needed(gate)):
            return "Its drop is so near the margin that no dataset would settle it."
        outcome = "pass" if all(each.drop < each.max_drop for each in gate.drops) else "fail"
        used = len(self._search.parts.drawn)
        return (
            f"At these rates, about {needed:,} samples in place of {used:,} would settle it, as a {outcome}."
        )

    def _all_notes(self) -> list[str]:
        search, notes = self._search, list(self._notes)
        for candidate, gate in self._gates.items():
            if self._winner and gate.verdict == "inconclusive" and not gate.obstacles:
                notes.append(
                    f"{candidate.variant.label} is faster still, and inconclusive. {self._advice(gate)}"
                )
        if (
            gate_shown := self._gates.get(self._winner)
            if self._winner
            else next(iter(self._gates.values()), None)
        ):
            notes += [*gate_shown.warnings, *gate_shown.notes]
        if search.parts.calibrates and not search.parts.calibration:
            notes.append(
                "Static int8 was not tried: the dataset has too few samples to spare some for calibration."
            )
        if search.is_machine_busy:
            notes.append(
                "Other programs kept this machine busy: the speeds are rough, and no threads were tuned."
            )
        if any(each.outcome == "out of time" for each in search.candidates):
            notes.append("The time limit cut the search short. More --minutes may find a faster model.")
        return list(dict.fromkeys(notes))

    def result(self, report: str, seconds: float) -> Optimization:
        search, parts = self._search, self._search.parts
        request, first = search.request, search.baseline.run
        assert first
        metrics = first.store.run(first.id).metrics
        gates = [
            GateStep(
                candidate=search.candidates.index(candidate),
                run=gate.candidate.id,
                verdict=gate.verdict,
                drops=list(gate.drops),
                samples_needed=self._samples_needed(gate),
            )
            for candidate, gate in self._gates.items()
        ]
        return Optimization(
            verdict=self._verdict,
            summary=self._summary,
            speedup=self._speedup,
            speed=self._speed,
            report=report,
            samples_needed=gates[0].samples_needed if gates else None,
            model=request.model.name,
            dataset=request.dataset.name,
            target=request.target.name,
            goal=search.options.goal,
            scope=search.options.timed_scope,
            budget=search.options.limits,
            scales={name: metrics[name].scale for name in search.margins},
            samples={
                "calibration": parts.calibration,
                "selection": len(parts.selection),
                "held_out": len(parts.held_out),
            },
            baseline_run=self._baseline.id if self._baseline else None,
            run=self._gates[self._winner].candidate.id if self._winner else None,
            candidates=list(map(_trial, search.candidates)),
            gates=gates,
            notes=self._all_notes(),
            seconds=seconds,
        )


def _trial(candidate: Candidate) -> Trial:
    variant = candidate.variant
    assert candidate.outcome
    return Trial(
        name=variant.label,
        framework=variant.framework,
        precision=variant.precision,
        quantize=variant.quantize.model_dump(mode="json") if variant.quantize else None,
        batch_size=candidate.batch_size,
        threads=candidate.threads,
        speedup=candidate.speedup or None,
        p50_ms=median(candidate.latencies_ms) if candidate.latencies_ms else None,
        drops=dict(candidate.drops),
        outcome=candidate.outcome,
        reason=candidate.reason,
    )
