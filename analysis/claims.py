"""Whether a run bears out a published figure."""

from collections.abc import Sequence

from modelassay.protocols import Scored
from modelassay.registry import METRICS
from modelassay.spec.claim import Claim
from modelassay.spec.dataset import Dataset
from modelassay.spec.plan import Plan, Selection
from modelassay.spec.request import DEFAULT_TARGET
from modelassay.store.records import ClaimResult, Run, Verdict

CONFIDENCE = 0.99
# A figure that lies exactly on the tolerance must not turn on binary rounding.
_ROUNDING = 1e-12


def is_refuted(run: Run) -> bool:
    return any(claim.verdict == "refuted" for claim in run.claims)


def diagnose_command(run: Run) -> str:
    target = "" if run.target == DEFAULT_TARGET else f" --target {run.target}"
    return f"modelassay diagnose {run.model}@{run.model_version} --dataset {run.dataset}{target}"


def judge_claims(plan: Plan, samples: Sequence[Scored]) -> list[ClaimResult]:
    return [
        ClaimResult(
            claim.metric,
            claim.claimed,
            claim.dataset,
            *judge(claim, plan.dataset, plan.data.selection, samples),
            claim.source,
            plan.claims_inherited_from,
        )
        for claim in plan.model.claims
    ]


def judge(
    claim: Claim, dataset: Dataset, selection: Selection, samples: Sequence[Scored]
) -> tuple[Verdict, str]:
    """Return the verdict and the reason for it."""
    if claim.dataset not in (dataset.name, dataset.sample_of):
        return "not-judged", f"the claim is about {claim.dataset}, and this run is on {dataset.name}"
    if selection == "first":
        return "not-judged", f"the first {len(samples)} samples are no random sample; draw one with --sample"
    estimate = METRICS[claim.metric].estimate(samples, CONFIDENCE)
    tolerance = claim.allowed_difference
    if selection == "all" and claim.dataset == dataset.name:
        difference = estimate.value - claim.claimed
        holds = abs(difference) <= tolerance + _ROUNDING
        reason = (
            f"{estimate.value:.2%} on all of {dataset.name} is {abs(difference) * 100:.3f} points "
            f"{'above' if difference > 0 else 'below'} it, and the tolerance is {tolerance * 100:.3f}"
        )
        return "reproduced" if holds else "refuted", reason
    low, high = estimate.low - tolerance, estimate.high + tolerance
    holds = low - _ROUNDING <= claim.claimed <= high + _ROUNDING
    reason = (
        f"a random sample of {len(samples)} admits {max(low, 0):.2%} to {min(high, 1):.2%}, at 99% confidence"
    )
    return "consistent" if holds else "refuted", reason
