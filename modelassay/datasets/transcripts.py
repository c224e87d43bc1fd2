"""Clips with their words, one "NAME WORDS" a line, as in LibriSpeech and Kaldi."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import PurePosixPath

from modelassay.datasets.reading import read_text
from modelassay.errors import InputError, ManifestError, Problem, listing
from modelassay.protocols import DatasetFiles, DatasetFormat, Sample

_CLIP = re.compile(r"\.(flac|wav|mp3|ogg|opus|aiff?|m4a|sph)$", re.I)
_LISTS = (".trans.txt", "transcripts.txt")
_LINE = re.compile(r"([^\t|]+?)\s*[\t|]\s*(\S.*)|(\S+)\s+(\S.*)")
_LIBRISPEECH = re.compile(r"(\d+)-\d+-\d+")


def _speaker(clip: PurePosixPath) -> str:
    return named[1] if (named := _LIBRISPEECH.fullmatch(clip.stem)) else str(clip.parent)


def _read(files: DatasetFiles) -> Iterator[Sample]:
    names = sorted(files.tree.names())
    clips, called = [name for name in names if _CLIP.search(name)], defaultdict(set)
    for clip in clips:
        for name in (clip, PurePosixPath(clip).name):
            called[name].add(clip)
            called[_CLIP.sub("", name)].add(clip)
    lists = (
        [files.labels] if files.labels else [(files.tree, name) for name in names if name.endswith(_LISTS)]
    )
    if not lists:
        raise InputError(
            f'{files.tree.describe("")} has no transcripts.txt; name the transcripts as "labels"'
        )
    seen: set[str] = set()
    for text, where in (read_text(*each) for each in lists):
        for number, line in enumerate(text.split("\n"), 1):
            if not line.strip():
                continue
            if not (match := _LINE.fullmatch(line.strip())):
                raise ManifestError(Problem(where, number, 'write a clip and its words as "NAME WORDS"'))
            name, words = filter(None, match.groups())
            if len(found := called[name.replace("\\", "/")]) != 1 or found <= seen:
                cause = (
                    "is listed twice" if len(found) == 1 else f"fits {listing(sorted(found)) or 'no clip'}"
                )
                raise ManifestError(Problem(where, number, f'"{name[:60]}" {cause}; mend or remove the line'))
            seen |= found
            yield Sample(min(found), [words], group=_speaker(PurePosixPath(min(found))))
    if not files.labels and (left := [clip for clip in clips if clip not in seen]):
        raise InputError(f'{listing(left, 3)} have no transcript; add them, or name the list as "labels"')


TRANSCRIPTS = DatasetFormat(
    lambda each: (each.medium, each.label) == ("audio", "texts"), True, [], ["labels"], _read
)
