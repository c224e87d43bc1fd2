"""The run that is to be repeated, wherever it was kept."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from modelassay.protocols import Json
from modelassay.spec.plan import Image, Plan
from modelassay.store.records import Prediction, Run
from modelassay.store.store import Store


@dataclass(frozen=True)
class Original:
    run: Run
    receipt: dict[str, Json]
    # In the order of the samples.
    predictions: Sequence[Prediction]
    # Whoever wrote a bundle is not trusted, as the author of a manifest is.
    is_foreign: bool = False

    @classmethod
    def stored(cls, store: Store, run: Run) -> Self:
        return cls(run, store.receipt(run.id), store.predictions(run.id))

    @cached_property
    def plan(self) -> Plan:
        return Plan.model_validate(self.receipt["plan"])

    @cached_property
    def image(self) -> Image | None:
        return Image.model_validate(self.receipt["image"]) if "image" in self.receipt else None
