"""`run`."""

import shlex
from argparse import Namespace

from modelassay.analysis.claims import is_refuted
from modelassay.cli.dispatch import Order, evaluate
from modelassay.cli.main import REFUTED
from modelassay.cli.output import print_blocks, print_json, run_blocks
from modelassay.pipeline.results import from_summary
from modelassay.spec.settings import Settings
from modelassay.workspace import Workspace


def run(arguments: Namespace) -> int:
    settings = Settings.from_choices({name: getattr(arguments, name) for name in Settings.model_fields})
    references = {kind: getattr(arguments, kind) for kind in ("dataset", "stack", "target")}
    order = Order(arguments.manifests, arguments.model, settings, references)
    summary = evaluate(order, Workspace.from_environment(), airflow=arguments.airflow)
    result = from_summary(summary)
    if arguments.json:
        print_json(summary)
    else:
        named = {"LoadGen's logs": summary["mlperf"], "Report": summary["report"]}
        named |= {"Trace": summary["trace"]} if settings.trace_passes else {}
        files = "\n".join(f"{name}: {path}" for name, path in named.items() if path)
        print_blocks(*run_blocks(result, _diagnose_command(arguments)), files)
    return REFUTED if arguments.strict and is_refuted(result) else 0


def _diagnose_command(arguments: Namespace) -> str:
    """For the same manifests and samples."""
    flags = [("manifests", folder) for folder in arguments.manifests]
    flags += [(name, getattr(arguments, name)) for name in ("dataset", "stack", "target", "sample", "seed")]
    words = [word for name, value in flags if value for word in (f"--{name}", str(value))]
    return shlex.join(["modelassay", "diagnose", arguments.model, *words, *["--airflow"] * arguments.airflow])
