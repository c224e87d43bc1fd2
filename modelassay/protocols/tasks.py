"""What a task must provide."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Protocol

from modelassay.protocols.datasets import (
    Contents,
    Sample,
)
from modelassay.protocols.metrics import ScoreScale
from modelassay.protocols.values import Generation, Json, Span, Tensors

if TYPE_CHECKING:
    from numpy.typing import NDArray

# In the metadata of a step's option: its value in a plan that was stored before the option existed.
FORMERLY = "formerly"


@dataclass(frozen=True)
class Preprocessing:
    """A manifest's steps, as instances of the modality's step classes, and the form of the input."""

    steps: Sequence[Any]
    layout: str | None
    dtype: str | None
    # The last step of "postprocess", which reads the outputs.
    decoder: Any = None


@dataclass(frozen=True)
class Prepared:
    """One sample, ready for a batch."""

    tensors: Tensors
    truncated: bool = False
    # A sample may take several rows of a batch: the windows of a long text, or the two of a pair.
    more_rows: Sequence[Tensors] = ()
    # Whatever post-processing must know of it.
    context: Any = None

    @property
    def rows(self) -> list[Tensors]:
        return [self.tensors, *self.more_rows]


@dataclass(frozen=True)
class Decision:
    """How a run turned scores into answers, which a shipped script keeps to."""

    threshold: float | None
    # For each of so many outputs, whether it counts for the run's positive class.
    is_positive: Callable[[int], Sequence[bool]]
    # That of the run's class scores. A few samples alone may not show it.
    scale: ScoreScale | None


class Pipeline(Protocol):
    def prepare(self, content: bytes, span: Span) -> Prepared:
        """Pre-process one sample. Raise InputError if it can't be read."""

    def walk(self, content: bytes) -> Iterator[tuple[str, NDArray[Any]]]:
        """Pre-process one sample, and yield each step's name with what it gave."""

    def collate(self, samples: Sequence[Prepared]) -> Tensors:
        """All the rows of all the samples, in order."""

    def postprocess(self, outputs: Any, sample: Prepared) -> Any:
        """From the sample's rows of each output to its answer, which is anything that JSON can hold."""


class Modality:
    """A task. Subclass it, and give what differs: a later release may add to it."""

    contents: Contents
    # Frozen dataclasses by step name. A field is an option; `__post_init__` may raise ValueError.
    steps: Mapping[str, type]
    # Likewise, the ways to read the outputs. The first is the default.
    decoders: Mapping[str, type] = MappingProxyType({})
    # Without, a manifest that names no decoder gets none.
    needs_decoder: bool = True
    metrics: Sequence[str] = ()
    default_metrics: Sequence[str] = ()
    # Which of a manifest's "positive" and "threshold" its view's `decided` reads.
    decision_keys: Sequence[str] = ()
    # Other tasks, whose datasets have its kind of samples and labels.
    takes_data_of: Sequence[str] = ()
    default_layout: str | None = None
    # The tensor that marks padding. A model that doesn't take it gets one sample at a time.
    padding_mask: str | None = None
    # It speaks to a `LanguageModel` in text, and sees no tensor.
    needs_language_model: bool = False
    # It asks that model to generate, and not to score.
    generates_text: bool = False
    # Its pipeline works without a tokenizer, for a server that gives each text's embedding.
    takes_embeddings: bool = False
    # A manifest of one task of a family also runs on the datasets of the others.
    family: str | None = None
    # By step: the options for such a manifest of another task, where they aren't the step's defaults.
    borrowing: Mapping[str, dict[str, Any]] = MappingProxyType({})
    # The template for a dataset that names none. With None, its samples go into no prompt.
    default_prompt: str | None = None
    # The tensors that a model may do without.
    optional_tensors: Sequence[str] = ()
    # Given one sample, a model may give outputs that have no axis for the batch, as detectors do.
    may_drop_batch_axis: bool = False
    # The most rows in one call of the model, for a task whose samples may have very many.
    rows_at_once: int | None = None
    # Its answers are as large as photos, so `recorded` compares each with its label's file in the stack.
    compares_files: bool = False
    # By the model's format: the library's class that builds this task's model from a checkpoint.
    model_classes: Mapping[str, str] = MappingProxyType({})
    # How the names begin of the weights that the task never reads, and that a checkpoint may lack.
    unused_weights: tuple[str, ...] = ()
    # By the model's format: the subclass of `references.Reference` that the steps are checked against.
    references: Mapping[str, Any] = MappingProxyType({})

    def pipeline(self, preprocessing: Preprocessing, tokenizer: Path | None) -> Pipeline:
        raise NotImplementedError

    def transformers_class(self, config: Any, generates: bool) -> str | None:
        """Where it depends on the checkpoint's configuration. None takes the architecture that this names."""
        return self.model_classes.get("transformers")

    def oddities(self, content: bytes) -> Mapping[str, float]:
        """How far a sample goes in each way that may upset its steps. The furthest above 0 is checked."""
        return {}

    def with_texts(self, content: str, change: Callable[[str], str]) -> str:
        """As `contents` does it, unless the task stores its samples in a form of its own."""
        return self.contents.with_texts(content, change)

    def complete(self, steps: Sequence[Any]) -> Sequence[Any]:
        """Fill in the defaults that depend on other steps."""
        return steps

    def check(self, preprocessing: Preprocessing) -> Iterator[tuple[int, str]]:
        """Yield the position and description of each fault in the sequence of steps."""
        return iter(())

    def needs(self, preprocessing: Preprocessing) -> Sequence[str]:
        """Requirements that the pipeline adds to a stack."""
        return ()

    def outputs(self, preprocessing: Preprocessing) -> Sequence[str]:
        """The names under which `postprocess` gets the outputs. With none, it gets all as they are."""
        return ("logits",)

    def generation(self, preprocessing: Preprocessing) -> Generation | None:
        return None

    def input_shape(self, preprocessing: Preprocessing) -> Sequence[int] | None:
        """The extent of one sample where the steps fix it. An export is made for each."""
        return None

    def class_names(self, preprocessing: Preprocessing) -> Sequence[str]:
        """Where the steps decide the classes, and not the checkpoint."""
        return ()

    def default_batch_size(self, preprocessing: Preprocessing) -> int:
        return 1

    def adapt(
        self, samples: Sequence[Sample], preprocessing: Preprocessing, tokenizer: Callable[[], Path]
    ) -> Sequence[Sample]:
        """The samples as they are scored. What is put into them here decides which runs are comparable."""
        return samples

    def right_answer(self, sample: Sample) -> str:
        """Of a task with a prompt: what a solved example shows, from the sample as the dataset has it."""
        raise NotImplementedError

    def metrics_for(self, samples: Sequence[Sample]) -> Sequence[str]:
        """Those of a manifest that names none, for these samples as the dataset has them."""
        return self.default_metrics

    def converted(self, outputs: Tensors, preprocessing: Preprocessing) -> Tensors:
        """A sample's outputs as they are kept, and as `postprocess` gets them."""
        return outputs

    def settled(self, answers: Sequence[Any]) -> Sequence[Any]:
        """A run's answers as `labelled` gets them, with whatever only all of them together show."""
        return answers

    def is_truncated(self, sample: Prepared, outputs: Tensors) -> bool:
        """Whether the model read only a part of the sample."""
        return sample.truncated

    def recorded(self, answer: Any, content: bytes, label: bytes | None, preprocessing: Preprocessing) -> Any:
        """With `compares_files`: what is stored of an answer. An input of `predict` has no label."""
        raise NotImplementedError

    def labelled(self, answer: Any, labels: Callable[[int | None], Sequence[str | None]]) -> Any:
        """The answer in the dataset's terms. `labels` gives the label of each of so many outputs."""
        return answer

    def shipped_input(self, parts: Json) -> str | Json:
        """The sample of text that a shipped script makes of an input's parts, by their roles."""
        return self.contents.joined(parts)

    def shipped_answer(
        self, answer: Any, labels: Callable[[int | None], Sequence[str]], decision: Decision
    ) -> Json:
        """What a shipped script gives for a settled answer. `labels` are the model's own."""
        return {"answer": self.labelled(answer, labels)}

    def metric_label(self, label: Any) -> Any:
        """From a label's JSON or file to what a manifest's custom metric is given."""
        return label

    def notes(self, answers: Sequence[Any]) -> Iterable[str]:
        """What a reader of the figures should know."""
        return ()
