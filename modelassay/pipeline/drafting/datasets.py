"""A dataset's manifest, from the shape of its files."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from modelassay.artifacts.sources import Place, Sources
from modelassay.datasets.images import CLASS_FOLDERS, IMAGE_LIST
from modelassay.datasets.tables import MissingColumns, read_rows
from modelassay.errors import InputError, ManifestError, Problem, listing
from modelassay.pipeline.drafting import imagenet
from modelassay.pipeline.drafting.checkpoints import IMAGES, TEXTS
from modelassay.pipeline.drafting.draft import Key, pinned, source_keys, within
from modelassay.protocols import DatasetFiles
from modelassay.registry import MODALITIES
from modelassay.spec.source import Source

_USUAL_HEADERS = {
    "text": ("text", "sentence", "body", "review", "content", "message", "comment", "tweet", "utterance"),
    "label": ("label", "labels", "class", "category", "target", "sentiment", "intent"),
}
_ARCHIVE_ENDINGS = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
_LIST_ENDINGS = (".txt", ".csv", ".tsv")
TABLE_ENDINGS = (".csv", ".tsv", ".jsonl", ".parquet")
_SPLITS = {"train", "training", "val", "valid", "validation", "dev", "test"}


def dataset_keys(source: Source, columns: Mapping[str, str], sources: Sources) -> list[Key]:
    place = sources.locate(source)
    source = pinned(source, place)
    if place.name and not place.name.lower().endswith(_ARCHIVE_ENDINGS):
        first = None if columns else _first_photo(place)
        return _listed_beside(source, place, first) if first else _table(source, place, columns)
    folder = sources.folder(source)
    if columns or all(not name.lower().endswith((".jpg", ".jpeg", ".png")) for name in folder.tree.names()):
        tables = [name for name in folder.tree.names() if name.lower().endswith(TABLE_ENDINGS)]
        if len(tables) == 1 and not _first_photo(Place(folder.tree, tables[0])):
            table = within(source, tables[0], is_archive=bool(place.name))
            return _table(table, sources.file(table), columns)
        if columns or len(tables) > 1:
            raise InputError(
                f"{folder} is a folder; name one table (it holds {listing(tables or folder.tree.names())})"
            )
    return list(_photos(source, folder, sources, is_archive=bool(place.name)))


def _head(task: str, dataset_format: str, why: str, source: Source) -> list[Key]:
    places = [Key(name, value) for name, value in source_keys(source).items()]
    return [Key("task", task), Key("format", dataset_format, why), *places]


def _table(source: Source, file: Place, given: Mapping[str, str]) -> list[Key]:
    columns = choose_columns(file, list(_USUAL_HEADERS), given)
    why = "" if columns == given else "by their headers; --columns text=NAME,label=NAME names others"
    return [*_head(TEXTS, "table", "a table of labelled texts", source), Key("columns", columns, why)]


def choose_columns(file: Place, roles: Sequence[str], given: Mapping[str, str]) -> dict[str, str]:
    """Never by position: a header must be the role's own name, or the only one that is usual for it."""
    columns = {role: given.get(role, role) for role in roles}
    try:
        next(read_rows(file.tree, file.name, list(columns.values())), None)
        return columns
    except MissingColumns as error:
        header, [problem] = {cell.strip().casefold(): cell for cell in error.header}, error.problems
        found = listing((f'"{cell[:40]}"' for cell in error.header), 20)
    for role, name in columns.items():
        usual = [cell for folded, cell in header.items() if folded in _USUAL_HEADERS[role]]
        if name.strip().casefold() in header:
            continue
        if role in given or len(usual) != 1:
            fault = (
                f'there is no column "{name}"'
                if role in given
                else f"no header says which column is the {role}"
            )
            flag = ",".join(f"{each}=NAME" for each in roles)
            message = f"{fault}; choose from {found or 'none'} with --columns {flag}"
            raise ManifestError(Problem(problem.file, problem.line, message))
        columns[role] = usual[0]
    return columns


def _first_photo(file: Place) -> str | None:
    """If the file is a list of photos with their classes."""
    if not file.name.lower().endswith(_LIST_ENDINGS):
        return None
    try:
        samples = IMAGE_LIST.read(
            DatasetFiles(file.tree, "", (file.tree, file.name), {}, None, None, MODALITIES[IMAGES].contents)
        )
        return next((each.id for each in samples), None)
    except ManifestError:
        return None


def _image_list(photos: Source, labels: Source, name: str) -> list[Key]:
    keys = source_keys(labels)
    head = _head(IMAGES, "image-list", f"{name} lists photos with their classes", photos)
    return [*head, Key("labels", keys if len(keys) > 1 else keys["source"])]


def _listed_beside(source: Source, file: Place, first: str) -> list[Key]:
    folders = (
        [path.parent, *sorted(path.parent.iterdir())] if isinstance(path := source.address, Path) else []
    )
    found = [folder for folder in folders if (folder / first).is_file()]
    if len(found) != 1:
        raise InputError(
            f"{file} lists photos, and {len(found)} folders beside it hold {first}; put the list into the "
            "folder of its photos"
        )
    return _image_list(Source(source=str(found[0])), source, file.name)


def _photos(source: Source, folder: Place, sources: Sources, *, is_archive: bool) -> Iterator[Key]:
    names = folder.tree.names()
    tops = {name.partition("/")[0] for name in names}
    if len(tops) == 1 and any(name.count("/") > 1 for name in names):
        inner = within(source, tops.pop(), is_archive=is_archive)
        yield from _photos(inner, sources.folder(inner), sources, is_archive=is_archive)
        return
    lists = [
        (name, each.removesuffix(first).rstrip("/"))
        for name in names
        if "/" not in name and (first := _first_photo(Place(folder.tree, name)))
        for each in names
        if f"/{each}".endswith(f"/{first}")
    ]
    if len(lists) > 1:
        raise InputError(
            f"{folder} has several sets of listed photos; name one list of {listing(dict(lists))}"
        )
    if lists:
        [(name, inner_folder)] = lists
        photos, labels = (within(source, each, is_archive=is_archive) for each in (inner_folder, name))
        yield from _image_list(photos, labels, name)
        return
    samples = list(
        CLASS_FOLDERS.read(DatasetFiles(folder.tree, "", None, {}, None, None, MODALITIES[IMAGES].contents))
    )
    classes = {each.label for each in samples}
    if classes and {name.lower() for name in classes} <= _SPLITS:
        raise InputError(f"{folder} holds the splits {listing(sorted(classes))}; name one of them")
    yield from _head(
        IMAGES,
        "class-folders",
        f"{len(samples)} files in {len(classes)} folders, each named for a class",
        source,
    )
    if classes and all(re.fullmatch(r"n\d{8}", name) for name in classes):
        known = imagenet.imagenet_classes(sources)
        if classes <= {name.split()[0] for name in known}:
            yield Key("classes", known, f"the folders are named for {imagenet.ORIGIN}")
