"""The `labels` of a model and the `classes` of a dataset: a list, a file or a count."""

from typing import Annotated, Any

from pydantic import Discriminator, Field, PositiveInt, Tag

from modelassay.spec.source import ShortSource

MAX_COUNT = 1_000_000


def _list_or_file(value: Any) -> str:
    return "[list]" if isinstance(value, list | tuple) else "[file]"


def _count_list_or_file(value: Any) -> str:
    is_count = isinstance(value, int) or (isinstance(value, str) and value.isdecimal())
    return "[count]" if is_count else _list_or_file(value)


_List = Annotated[tuple[str, ...], Field(min_length=1), Tag("[list]")]
_File = Annotated[ShortSource, Tag("[file]")]

ClassNames = Annotated[_List | _File, Discriminator(_list_or_file)]
Classes = Annotated[
    Annotated[PositiveInt, Field(le=MAX_COUNT), Tag("[count]")] | _List | _File,
    Discriminator(_count_list_or_file),
]
