"""What a dataset format must provide."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from modelassay.protocols.values import Json, Medium, Tree

# Between a text and its optional parts. Unicode keeps this code point out of all texts, for such use.
PART_SEPARATOR = "\n\uffff\n"


def with_strings(value: Any, change: Callable[[str], str]) -> Any:
    """A value of JSON, with each of its strings changed."""
    if isinstance(value, dict):
        return {key: with_strings(each, change) for key, each in value.items()}
    if isinstance(value, list):
        return [with_strings(each, change) for each in value]
    return change(value) if isinstance(value, str) else value


@dataclass(frozen=True)
class Contents:
    """What a task's samples are, which decides the dataset formats that can hold them."""

    medium: Medium
    # The name of a kind of label: "class", "number", "texts", "tags", "boxes", "tensor", or one of the
    # task's own `labels.py`. "none" for samples that have no label.
    label: str
    # The parts of a sample of text. With others than these, it reaches the pipeline as a JSON object.
    parts: Sequence[str] = ("text",)
    # Those that a table may add to a lone text, such as the second of a pair.
    optional_parts: Sequence[str] = ()

    @property
    def is_labelled(self) -> bool:
        return self.label != "none"

    @property
    def takes_any_dataset(self) -> bool:
        """A model of plain tensors may make what it likes of any task's samples."""
        return self.medium == "tensors"

    @property
    def roles(self) -> list[str]:
        """The columns of a table that holds such samples."""
        # A row of features is all the columns that have no role.
        own = {"text": self.parts, "table": [], "tensors": ["input"]}.get(self.medium, [self.medium])
        return [*own, "label"] if self.is_labelled else list(own)

    @property
    def all_roles(self) -> list[str]:
        """With the columns that such a table may have."""
        return [*self.roles, *self.optional_parts, "group"]

    def joined(self, parts: Json) -> str | Json:
        """A sample of text, from its parts by their roles."""
        return PART_SEPARATOR.join(parts.values()) if list(self.parts) == ["text"] else parts

    def with_texts(self, content: str, change: Callable[[str], str]) -> str:
        """A stored sample of text, with each of its parts changed."""
        if list(self.parts) == ["text"]:
            return PART_SEPARATOR.join(map(change, content.split(PART_SEPARATOR)))
        return json.dumps(with_strings(json.loads(content), change))


@dataclass(frozen=True)
class Attachment:
    """A label that is a file, such as the image that a model should give. It is read in the stack."""

    read: Callable[[], bytes]
    # Stored as the label beside the file's "sha256", which they may replace.
    details: Json = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Sample:
    """A labelled example. Without `content`, it is the file of the dataset's tree that `id` names."""

    id: str
    # Anything that JSON can hold, or an Attachment.
    label: Any
    content: str | bytes | Json | None = None
    # Such as the speaker or the article. Samples of one group are not treated as independent.
    group: str | None = None
    # The file and the line that hold its label, for a message.
    place: tuple[Path, int] | None = field(default=None, compare=False)
    # It is run and not scored, as a passage that queries may find. Its task has a `corpus.py`.
    in_corpus: bool = False
    # What makes it the same sample in two runs, where a model's manifest has added to its content.
    identity: bytes | None = None
    # The cells of the other columns that the dataset's prompt names.
    fields: Mapping[str, Any] = field(default_factory=dict, kw_only=True, hash=False)
    # The chosen samples are scored in this order, where a metric breaks ties by it. Equal ones keep theirs.
    rank: int = field(default=0, compare=False)


@dataclass(frozen=True)
class DatasetFiles:
    tree: Tree
    # The source's name in the tree, for a format that reads one file.
    name: str
    # The tree and name of `labels`.
    labels: tuple[Tree, str] | None
    columns: Mapping[str, str]
    pattern: str | None
    include: str | None
    contents: Contents
    # The names of numeric labels, where the manifest gives them.
    classes: Sequence[str] = ()
    # The columns that each sample is to have as its `fields`.
    fields: Sequence[str] = field(default=(), kw_only=True)
    # The `spec.dataset.Dataset` and the `artifacts.cache.Cache`, for a format that is read in a stack.
    manifest: Any = field(default=None, kw_only=True)
    cache: Any = field(default=None, kw_only=True)


@dataclass(frozen=True)
class DatasetFormat:
    holds: Callable[[Contents], bool]
    is_folder: bool
    # Manifest keys that only some formats take.
    required_keys: Sequence[str]
    optional_keys: Sequence[str]
    read: Callable[[DatasetFiles], Iterable[Sample]]
    labels_are_folder: bool = False
    # Its samples are finished prompts.
    holds_prompts: bool = field(default=False, kw_only=True)
    # Given a `drafting.data.Data`: the keys of its manifest, or None if it is not in this format.
    draft: Callable[[Any], list[Any] | None] | None = None
