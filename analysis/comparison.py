"""Runs side by side, and sample by sample where they scored the same samples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from modelassay.analysis.statistics import mcnemar
from modelassay.store.records import Prediction, Run

SIGNIFICANCE = 0.05

# The baseline's prediction and the other run's, for each sample.
Pairs = Sequence[tuple[Prediction, Prediction]]
Change = Literal["lost", "gained", "still wrong"]


@dataclass(frozen=True)
class Flip:
    """A sample whose best class changed."""

    sample: str
    label: str
    baseline_answer: str
    answer: str
    change: Change


@dataclass(frozen=True)
class Pairing:
    """How a run differs from a baseline in its best class for each sample."""

    baseline: Run
    run: Run
    samples: int
    agree: int
    # The samples that only this run, or only the baseline, got right.
    gained: Sequence[str]
    lost: Sequence[str]
    p_value: float
    # The outputs are the same bytes.
    identical: bool

    @property
    def is_significant(self) -> bool:
        return self.p_value < SIGNIFICANCE


@dataclass(frozen=True)
class Group:
    """Runs whose accuracy may be compared. Each is paired with the first."""

    runs: Sequence[Run]
    pairings: Sequence[Pairing]


def compare(runs: Sequence[Run], predictions_of: Callable[[str], Sequence[Prediction]]) -> list[Group]:
    members: list[list[Run]] = []
    for run in runs:
        group = next((each for each in members if all(run.is_comparable_with(other) for other in each)), None)
        if group is None:
            members.append([run])
        else:
            group.append(run)

    groups = []
    for baseline, *others in members:
        expected = predictions_of(baseline.id) if others else []
        pairings = [pair(baseline, run, aligned(expected, predictions_of(run.id))) for run in others]
        groups.append(Group([baseline, *others], pairings))
    return groups


def aligned(baseline: Sequence[Prediction], other: Sequence[Prediction]) -> Pairs:
    """By content, since the same samples may have other names or another order in another copy."""
    old, new = (sorted(side, key=lambda each: (each.sample_sha256, each.label)) for side in (baseline, other))
    return list(zip(old, new, strict=True))


def flips(pairs: Pairs) -> list[Flip]:
    """The lost first, then the gained, then those that went from one wrong answer to another."""
    found = [
        Flip(new.sample_id, new.label, old.ranked[0], new.ranked[0], _change(old, new))
        for old, new in pairs
        if old.ranked[0] != new.ranked[0]
    ]
    # By length first, so that the row numbers of a table are in order.
    return sorted(
        found, key=lambda each: (get_args(Change).index(each.change), len(each.sample), each.sample)
    )


def _change(old: Prediction, new: Prediction) -> Change:
    return "lost" if old.ranked[0] == old.label else "gained" if new.ranked[0] == new.label else "still wrong"


def pair(baseline: Run, run: Run, pairs: Pairs) -> Pairing:
    gained = sorted(new.sample_id for old, new in pairs if old.ranked[0] != old.label == new.ranked[0])
    lost = sorted(new.sample_id for old, new in pairs if old.ranked[0] == old.label != new.ranked[0])
    return Pairing(
        baseline=baseline,
        run=run,
        samples=len(pairs),
        agree=sum(old.ranked[0] == new.ranked[0] for old, new in pairs),
        gained=gained,
        lost=lost,
        p_value=mcnemar(len(gained), len(lost)),
        identical=all(old.output_sha256 == new.output_sha256 for old, new in pairs),
    )
