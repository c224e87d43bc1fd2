"""Class names in the order of their numbers, where one line too many shifts every class."""

import re
from collections.abc import Sequence

from modelassay.artifacts.sources import Sources
from modelassay.datasets.reading import read_text, unquoted
from modelassay.errors import InputError, ManifestError, Problem
from modelassay.spec.source import Source

MAX_BYTES = 16 << 20
_WORD = r"(?:class(?:es)?|categor(?:y|ies)|(?:label|name|tag|synset|id|intent|target)s?|index|description)"
_CELL = rf"(?:(?:display|{_WORD})[ _-]?)?{_WORD}"
_NO_CLASS = re.compile(rf"# .*|```.*|sep=.?|\w.*:|[,;\t]?{_CELL}(?: ?[,;\t|] ?{_CELL})*[,;]*", re.I)


def listed_classes(classes: Sequence[str] | Source, sources: Sources) -> list[str]:
    if isinstance(classes, Source):
        return _in_file(classes, sources)
    names = [name.strip() for name in classes]
    if "" in names:
        raise InputError(f"class {names.index('')} of the manifest's list has no name; give it one")
    return names


def _in_file(source: Source, sources: Sources) -> list[str]:
    place = sources.file(source)
    text, where = read_text(place.tree, place.name, MAX_BYTES)
    first_line = len(text) - len(text := text.lstrip("\n")) + 1
    lines = [line.strip() for line in text.rstrip().split("\n")]
    # A spreadsheet adds empty columns and rows, and quotes a name that holds a comma.
    if all(line.endswith((",", ";")) for line in lines):
        lines = "\n".join(line.rstrip(",;") for line in lines).rstrip().split("\n")
    names = [name.strip() for name in unquoted(lines)]
    if _NO_CLASS.fullmatch(names[0][:200]):
        remedy = "remove the line, or if it is a class, list the names in the manifest"
        cause = f'"{names[0][:60]}" looks like a header, which would shift every class by one; {remedy}'
        raise ManifestError(Problem(where, first_line, cause))
    if "" in names:
        cause = "this line is empty, which would shift the classes below it; name its class, or remove it"
        raise ManifestError(Problem(where, first_line + names.index(""), cause))
    if names[0] == "0" and len(names) > 2 and not any(map(str.isdecimal, names[1:])):
        raise ManifestError(Problem(where, first_line, '"0" looks like a header from pandas; remove it'))
    return names
