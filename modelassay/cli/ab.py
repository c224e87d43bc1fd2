"""`ab`."""

import json
import math
import shutil
import tempfile
import time
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from typing import Any

from tqdm import tqdm

from modelassay.analysis import ratios, tables
from modelassay.analysis.timings import EMULATED
from modelassay.cli.output import print_blocks, print_json
from modelassay.errors import InputError
from modelassay.files import write_atomically
from modelassay.pipeline import stages
from modelassay.pipeline.context import RunContext
from modelassay.pipeline.interleaving import LEAST_ROUNDS, Configuration, Round, turns
from modelassay.pipeline.launchers.direct import direct_launcher
from modelassay.pipeline.machine import machine
from modelassay.pipeline.measuring import is_emulated
from modelassay.protocols import Json
from modelassay.spec.request import Request
from modelassay.spec.settings import POOL_SIZES, Settings
from modelassay.store.store import Store
from modelassay.workspace import Workspace


def _for_each_side(arguments: Namespace, name: str) -> list[Any]:
    given = getattr(arguments, name) or [None]
    if len(given) > 2:
        raise InputError(f"give --{name.replace('_', '-')} once for both sides, or twice for one each")
    return [given[0], given[-1]]


def _requests(arguments: Namespace) -> list[Request]:
    settings = Settings(sample=POOL_SIZES["short"])
    first_stack, second_stack = _for_each_side(arguments, "stack")
    shared = {"dataset": arguments.dataset, "target": arguments.target}
    first = Request.look_up(arguments.manifests, arguments.first, settings, stack=first_stack, **shared)
    second = Request.look_up(arguments.manifests, arguments.second, settings, stack=second_stack, **shared)
    if first.model.task == second.model.task and first.dataset != second.dataset:
        raise InputError(
            f"{first.model.name} names the dataset {first.dataset.name}, and {second.model.name} "
            f"{second.dataset.name}; choose one for both with --dataset"
        )
    return [first, second]


def _rounds(endless: Iterator[Round], arguments: Namespace) -> tuple[list[list[ratios.Pair]], list[Json]]:
    """Until the time is up, whatever they show. Also what each side found."""
    rounds: list[list[ratios.Pair]] = []
    began = time.monotonic()
    with tqdm(desc="Taking turns", unit=" rounds", disable=None, leave=False) as progress:
        while (
            len(rounds) < LEAST_ROUNDS
            or (time.monotonic() - began) * (1 + 1 / len(rounds)) <= arguments.seconds
        ):
            last = next(endless)
            rounds.append(last.pairs[arguments.scope])
            progress.update()
    return rounds, last.sides


def ab(arguments: Namespace) -> int:
    workspace, requests = Workspace.from_environment(), _requests(arguments)
    choices = list(
        zip(_for_each_side(arguments, "batch_size"), _for_each_side(arguments, "threads"), strict=True)
    )
    with ExitStack() as cleanup:
        launcher = cleanup.enter_context(direct_launcher(requests[0].target, "take turns"))
        # Nothing is scored, so these are no runs for the workspace's store.
        store = Store(f"sqlite:///{cleanup.enter_context(tempfile.TemporaryDirectory())}/sides.db")
        configurations = []
        for request, (batch_size, threads) in zip(requests, choices, strict=True):
            run = RunContext(workspace, store, store.begin_run(request))
            cleanup.callback(shutil.rmtree, workspace.run_folder(run.id), ignore_errors=True)
            stages.provision(run, request)
            stages.fetch(run)
            configurations.append(Configuration(run, batch_size or 1, threads))
        if launcher.uses_this_machine:
            cleanup.enter_context(machine(alone=True))
        rounds, found = _rounds(turns(launcher, configurations, [arguments.scope]), arguments)
        receipts = [
            store.receipt(each.run.id) | {"timing": side}
            for each, side in zip(configurations, found, strict=True)
        ]
        file = workspace.home / "ab" / f"{configurations[0].run.id}.json"
        summary = _summary(configurations, rounds, found, arguments.scope, file)
    write_atomically(file, json.dumps(summary | {"latencies_ns": rounds, "receipts": receipts}))
    if arguments.json:
        print_json(summary)
    else:
        print_blocks(*_blocks(summary))
    return 0


def _summary(
    configurations: Sequence[Configuration],
    rounds: Sequence[Sequence[ratios.Pair]],
    found: Sequence[Json],
    scope: str,
    file: Path,
) -> Json:
    target = configurations[0].run.plan.target
    sides = [
        {
            "model": each.run.plan.model.name,
            "stack": each.run.plan.environment.stack.name,
            "batch_size": each.batch_size,
            "threads": found[index]["threads"],
            "p50_ms": median(latency for pairs in rounds for pair in pairs for latency in pair[index]) / 1e6,
        }
        for index, each in enumerate(configurations)
    ]
    emulated = any(is_emulated(configurations[0].run.plan, each, each["placement"]) for each in found)
    notes = [EMULATED] * emulated
    # Between its turns a side saves up its allowance, and so outruns the limit.
    if any(each["threads"] > (each["hardware"]["cpu_quota"] or math.inf) for each in found):
        notes.append(
            "A side has more threads than its CPU limit, which short turns escape; use `run` for it."
        )
    return (
        vars(ratios.judge(rounds))
        | ({"verdict": "inconclusive"} if notes else {})
        | {
            "confidence": ratios.CONFIDENCE,
            "target": target.name,
            "scope": scope,
            "rounds": len(rounds),
            "sides": sides,
        }
        | {"notes": notes, "file": str(file)}
    )


def _blocks(summary: Json) -> list[tables.Table | str]:
    rows = [
        [
            label,
            side["model"],
            side["stack"],
            str(side["batch_size"]),
            str(side["threads"]),
            tables.milliseconds(side["p50_ms"]),
        ]
        for label, side in zip("AB", summary["sides"], strict=True)
    ]
    advice = (
        " More --seconds would narrow the interval."
        if summary["verdict"] == "inconclusive" and not summary["notes"]
        else ""
    )
    return [
        tables.Table(
            ["", "model", "stack", "batch", "threads", f"{summary['scope']}\np50 ms"], rows, range(3, 6)
        ),
        f"{summary['verdict']}: B takes {summary['ratio']:.3f} × as long as A "
        f"(99% interval {summary['low']:.3f} to {summary['high']:.3f}; "
        f"{summary['rounds']} rounds on {summary['target']}).{advice}",
        "\n".join(summary["notes"]),
    ]
