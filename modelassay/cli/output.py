"""Printing results."""

import json
import sys
from argparse import Namespace
from collections.abc import Mapping

from modelassay.analysis.claims import is_refuted
from modelassay.analysis.commands import diagnose_command, retry_command
from modelassay.analysis.reporting import run_tables
from modelassay.analysis.reporting.document import Block, Document, Note
from modelassay.analysis.reporting.text_formats import as_markdown, as_text
from modelassay.analysis.reporting.timing_tables import timing_blocks
from modelassay.cli.output_files import OutputFile
from modelassay.errors import InputError
from modelassay.protocols import Json
from modelassay.store.records import Run


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def print_blocks(*blocks: Block) -> None:
    print(as_text(blocks), flush=True)


def require_consent(refusal: str) -> None:
    """To what has just been printed."""
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        raise InputError("there is no terminal to ask on; read the list above, and agree to it with --yes")
    print("Go on? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise InputError(refusal)


class CiOutput:
    """The output of a command with `--json`, `--markdown` and `--junit`. Make it before the work."""

    def __init__(self, arguments: Namespace) -> None:
        markdown, junit = arguments.markdown, arguments.junit
        if markdown and junit and markdown.resolve() == junit.resolve() and not markdown.is_char_device():
            raise InputError(f"--markdown and --junit both name {junit}; give each a file of its own")
        self._as_json = arguments.json
        self._markdown = OutputFile(markdown, "markdown") if markdown else None
        self._junit = OutputFile(junit, "junit") if junit else None

    def deliver(self, document: Document, summary: Json, junit: bytes) -> None:
        """A file that is standard output takes the place of the plain text."""
        if self._as_json:
            print_json(summary)
        elif not any(file and file.is_stdout for file in (self._markdown, self._junit)):
            print_blocks(*document.blocks)
        if self._markdown:
            self._markdown.write(as_markdown(document))
        if self._junit:
            self._junit.write(junit)


def run_blocks(
    run: Run,
    diagnose: str | None = None,
    *,
    is_traced: bool = False,
    receipt: Mapping[str, Json] | None = None,
) -> list[Block]:
    """`diagnose` is the command to offer for a refuted claim, where the user's own arguments are known."""
    resuming = f"To try again: {retry_command(run)}" if run.status == "failed" and run.samples else None
    if not run.metrics:
        return [f"The run {run.id} of {run.model} on {run.dataset} {_state(run)}", resuming]
    usual = diagnose_command(run, receipt) if is_refuted(run) else None
    return [
        Note(run.warnings),
        Note(run.opening),
        None if run.status == "done" else f"This run {_state(run)}",
        resuming,
        run_tables.heading([run]),
        run_tables.results_table([run]),
        run_tables.defined_metrics_table([run]),
        run_tables.claims_table(run),
        f"To find out why: {diagnose or usual}" if usual else None,
        *timing_blocks(run),
        Note(run.findings) if run.timings or is_traced else None,
        Note(run.remarks),
    ]


def _state(run: Run) -> str:
    return f"failed in {run.error}" if run.status == "failed" else "has not ended."
