"""What regression heads share: which output is the label's, and whether a sigmoid follows."""

from collections.abc import Mapping
from itertools import islice
from typing import Any

from modelassay.datasets.spelling import canonical_label
from modelassay.datasets.tables import read_rows
from modelassay.drafting.drafter import Checkpoint, Data, Drafter, Key, Stated
from modelassay.tasks.common.drafting.classifiers import has_one_score, other_problem
from modelassay.tasks.common.regression import Number

_INSPECTED_ROWS = 1000


def number_step(checkpoint: Checkpoint, activation: Any = "none") -> Number:
    """Of several outputs, the one that is named as the labels' column is."""
    names = [name.strip().casefold() for name in checkpoint.configured_names]
    header = (checkpoint.context.columns or {}).get("label", "").strip().casefold()
    stated = None
    if names[1:] and names.count(header) == 1:
        stated = str(names.index(header)), f'that output is called "{header}"'
    if not (stated or "position" in checkpoint.conventions.given):
        return Number(activation=activation)
    position = checkpoint.conventions.choose("position", ["0"], stated=stated, others=r"\d{1,6}")
    return Number(position=int(position), activation=activation)


class Regressor(Drafter):
    needs_asking = True
    card_metrics = {"pearson": "(correlation )?pearsonr?", "spearman": "(correlation )?spearmanr?"}

    def stated(self, checkpoint: Checkpoint) -> Stated | None:
        if not (found := super().stated(checkpoint)):
            return None
        if other_problem(checkpoint) == "regression":
            return Stated(found.tasks, "it was trained for regression", on_request=found.on_request)
        if checkpoint.config.get("problem_type") or not has_one_score(checkpoint):
            return None
        # One score may as well choose between two classes. Only labels can tell.
        return Stated([], found.why, on_request=found.tasks) if checkpoint.context.medium else found

    def stated_activation(self, checkpoint: Checkpoint) -> tuple[str, str] | None:
        """And the reason."""
        if other_problem(checkpoint) == "regression":
            return "none", "it was trained for regression"
        if checkpoint.format not in ("transformers", "timm") and not checkpoint.config:
            return "none", "a lone file gives its answer as it is"
        return None

    def finish(self, keys: list[Key], checkpoint: Checkpoint) -> list[Key]:
        stated = self.stated_activation(checkpoint)
        activation = checkpoint.conventions.choose("activation", ["none", "sigmoid"], stated=stated)
        kept = [key for key in keys if key.name != "postprocess"]
        return [*kept, self.decoder_key(number_step(checkpoint, activation), "its output is the answer")]

    def table_keys(self, data: Data, columns: Mapping[str, str]) -> list[Key] | None:
        """Unless the model can do nothing else, labels of two values are classes."""
        if list(data.wanted) != [self.task]:
            rows = islice(
                read_rows(data.place.tree, data.place.name, list(columns.values())), _INSPECTED_ROWS
            )
            labels = {canonical_label(str(row[list(columns).index("label")])) for _, row in rows}
            if len(labels) < 3 or any(map(str.isalpha, labels)):
                return None
        return super().table_keys(data, columns)
