"""The formats of the tasks on text: SQuAD's JSON, CoNLL's columns, and plain text."""

from collections.abc import Iterator
from itertools import groupby
from statistics import median_low

from modelassay.datasets.reading import read_text, reading_json
from modelassay.datasets.records import tag_names
from modelassay.errors import InputError, ManifestError, Problem
from modelassay.protocols import DatasetFiles, DatasetFormat, Sample

_NEW_DOCUMENT = "-DOCSTART-"


def _read_squad(files: DatasetFiles) -> Iterator[Sample]:
    with reading_json(files.tree, files.name, "SQuAD's") as content:
        for number, article in enumerate(content["data"]):
            for paragraph in article["paragraphs"]:
                for each in paragraph["qas"]:
                    answers = [answer["text"] for answer in each["answers"]]
                    parts = {"question": each["question"], "context": paragraph["context"]}
                    if not answers:
                        raise InputError(
                            f"the question {each['id']} of {files.tree.describe(files.name)} has no answer, "
                            "as in SQuAD 2.0, which can't be scored here; use only questions that have one"
                        )
                    if not all(isinstance(text, str) for text in (*answers, *parts.values())):
                        raise ValueError(f"the question {each['id']} has a part that is not text")
                    prompt = f"{parts['context']}\n\n{parts['question'].strip()}"
                    is_prompt = files.contents.roles[0] == "text"
                    yield Sample(str(each["id"]), answers, prompt if is_prompt else parts, str(number))


def _read_conll(files: DatasetFiles) -> Iterator[Sample]:
    text, where = read_text(files.tree, files.name)
    given = [files.columns.get(role, default) for role, default in (("words", "1"), ("label", "0"))]
    if "group" in files.columns or not all(each.isdecimal() for each in given):
        raise InputError('for conll, "columns" gives "words" and "label" by their numbers, as in {label: 2}')
    # The last column, unless another is named.
    word, tag = (int(each) - 1 for each in given)
    # A word may hold a no-break space, and where there are tabs, a plain one.
    delimiter = "\t" if "\t" in text else " "
    lines = [
        (number, [cell for each in line.split(delimiter) if (cell := each.strip(" "))])
        for number, line in enumerate(text.split("\n"), 1)
    ]
    width = median_low([len(cells) for _, cells in lines if cells] or [0])
    document, sentences, has_documents = 0, 0, _NEW_DOCUMENT in text
    for is_filled, block in groupby(lines, lambda line: bool(line[1])):
        rows: list[list[str]] = []
        for number, cells in block if is_filled else ():
            if cells[0].startswith(_NEW_DOCUMENT):
                document += 1
            elif len(cells) == width > max(word, tag, 1):
                rows.append(cells)
            elif not (cells[0].startswith("#") and not rows):
                cause = f"{len(cells)} fields, and most lines have {width}; write a word and its tag on each"
                raise ManifestError(Problem(where, number, cause))
        if rows:
            try:
                tags = tag_names([row[tag] for row in rows], files.classes)
            except ValueError as error:
                raise ManifestError(Problem(where, number, f"this sentence {error}; list them all")) from None
            words = [row[word] for row in rows]
            yield Sample(str(sentences), tags, {"words": words}, str(document) if has_documents else None)
            sentences += 1


def _read_plain(files: DatasetFiles) -> Iterator[Sample]:
    text, _ = read_text(files.tree, files.name)
    if text.strip():
        yield Sample("text", None, text)


SQUAD = DatasetFormat(
    lambda each: each.label == "texts" and each.roles[:-1] in (["question", "context"], ["text"]),
    False,
    [],
    [],
    _read_squad,
)
CONLL = DatasetFormat(lambda each: each.label == "tags", False, [], ["columns"], _read_conll)
TEXT = DatasetFormat(lambda each: each.roles == ["text"], False, [], [], _read_plain)
