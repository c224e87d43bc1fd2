"""A dataset's file as text or as JSON."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from modelassay.errors import InputError, ManifestError, Problem
from modelassay.files import decode_text
from modelassay.protocols import Tree


def read_text(tree: Tree, name: str) -> tuple[str, Path]:
    """With what a message calls the file."""
    where = Path(tree.describe(name))
    with tree.open(name) as stream:
        content = stream.read()
    if content.startswith((b"PK\x03\x04", b"\x1f\x8b")):
        raise InputError(f'{where} is an archive; name the file in it with "member"')
    return decode_text(content, where), where


@contextmanager
def reading_json(tree: Tree, name: str, form: str) -> Iterator[Any]:
    """A key that is missing, or of another type, is a fault of the file."""
    text, where = read_text(tree, name)
    try:
        yield json.loads(text)
    except json.JSONDecodeError as error:
        raise ManifestError(
            Problem(
                where, error.lineno, f'this is not JSON ({error.msg}); get a whole copy, or check "format"'
            )
        ) from None
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError, OverflowError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise InputError(f'{where} is not in {form} form: {cause}; mend it, or check "format"') from None
