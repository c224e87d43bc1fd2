"""Runs side by side, and sample by sample where they scored the same samples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from modelassay.analysis.statistics import mcnemar
from modelassay.store.records import Prediction, Run

SIGNIFICANCE = 0.05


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

    def in_order(run: Run) -> list[Prediction]:
        # By content, since the same samples may have other names or another order in another copy.
        return sorted(predictions_of(run.id), key=lambda each: (each.sample_sha256, each.label))

    groups = []
    for baseline, *others in members:
        expected = in_order(baseline) if others else []
        pairings = [_pair(baseline, run, list(zip(expected, in_order(run), strict=True))) for run in others]
        groups.append(Group([baseline, *others], pairings))
    return groups


def _pair(baseline: Run, run: Run, pairs: Sequence[tuple[Prediction, Prediction]]) -> Pairing:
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
