"""The best of several runs among those that keep to a latency budget."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from modelassay.analysis.comparing.comparison import aligned
from modelassay.analysis.comparing.drops import is_shown_worse
from modelassay.analysis.tables import milliseconds, run_label
from modelassay.analysis.timings import is_disturbed
from modelassay.analysis.units import shown
from modelassay.errors import listing
from modelassay.store.records import Prediction, Run

_SCOPE = "end-to-end"


@dataclass(frozen=True)
class Choice:
    limits: Mapping[str, float]
    metric: str
    # The best first.
    within: Sequence[Run]
    # Those of the others within the budget that the samples don't show to be worse.
    ties: Sequence[Run]


def is_within(run: Run, limits: Mapping[str, float]) -> bool:
    """The keys are a timing's fields. What wasn't measured keeps to no limit."""
    timing = run.timing(_SCOPE)
    return all(
        (own := getattr(timing, key, None)) is not None and own <= limit for key, limit in limits.items()
    )


def choose(
    runs: Sequence[Run], limits: Mapping[str, float], predictions_of: Callable[[str], Sequence[Prediction]]
) -> Choice:
    """Of comparable runs, by the first metric that all have. Of equals, the faster is the better."""
    metric = next(name for name in runs[0].metrics if all(name in run.metrics for run in runs))
    within = sorted(
        (run for run in runs if is_within(run, limits)),
        key=lambda run: (
            runs[0].metrics[metric].lead_over(run.metrics[metric]),
            getattr(run.timing(_SCOPE), next(iter(limits))),
        ),
    )
    best = predictions_of(within[0].id) if within[1:] else []
    ties = [
        run for run in within[1:] if not is_shown_worse(run, metric, aligned(best, predictions_of(run.id)))
    ]
    return Choice(limits, metric, within, ties)


def choice_text(choice: Choice, runs: Sequence[Run]) -> str:
    def with_latency(run: Run) -> str:
        timing = run.timing(_SCOPE)
        found = (f"{key} {milliseconds(getattr(timing, key))}" for key in choice.limits if timing)
        mark = ", on a busy machine" * bool(timing and is_disturbed(timing))
        return f"{run_label(run, runs)} ({', '.join(found) or 'emulated'}{mark})"

    budget = " and ".join(f"{key}={limit:g}" for key, limit in choice.limits.items())
    lines = [f"No model is within {budget}, end to end."]
    if choice.within:
        best = choice.within[0]
        value = shown(best.metrics[choice.metric].value, best.metrics[choice.metric].scale)
        lines = [f"Best within {budget}, end to end: {with_latency(best)}, with {choice.metric} {value}."]
    if choice.ties:
        lines.append(
            f"Tied with it, as far as these samples show: {listing(map(with_latency, choice.ties))}."
        )
    if over := [run for run in runs if run not in choice.within]:
        lines.append(f"Over the budget: {listing(map(with_latency, over))}.")
    return "\n".join(lines)
