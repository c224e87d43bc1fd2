"""Telling a source from a name, and naming what is drafted from one."""

import logging
import re
import unicodedata
from collections.abc import Collection, Iterator
from itertools import count
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from pydantic import ValidationError

from modelassay.errors import InputError
from modelassay.spec.catalog import SUFFIXES, Catalog
from modelassay.spec.dataset import Dataset
from modelassay.spec.messages import explain
from modelassay.spec.model import Model
from modelassay.spec.source import HubPath, Source

log = logging.getLogger(__name__)

_LONGEST = 80
_ENDING = re.compile(
    r"(\.tar|\.json)?\.(onnx|pt[h2]?|ts|bin|ckpt|safetensors|keras|pb|caffemodel"
    r"|[ct]sv|jsonl?|parquet|txt|zip|t?gz|tar|npz|conllu?)$",
    re.I,
)
Kind = type[Model] | type[Dataset]


def is_source(reference: str, kind: Kind, catalog: Catalog) -> bool:
    """A manifest's name comes before a file of that name, which `./` picks."""
    if reference.lower().endswith(SUFFIXES):
        return False
    if reference.partition("@")[0] in {*catalog.names(kind), *catalog.unreadable_names(kind)}:
        if Path(reference).exists() and not _is_saved(source_of(reference), kind, catalog, reference):
            log.warning(
                "%s is taken for the manifest of that name; for the path, write ./%s", reference, reference
            )
        return False
    return "/" in reference or bool(_ENDING.search(reference)) or Path(reference).exists()


def source_of(reference: str) -> Source:
    try:
        source = Source.model_validate({"source": reference}, context={"folder": Path.cwd()})
    except ValidationError as error:
        raise InputError(next(explain(error, Source))[1]) from None
    if isinstance(path := source.address, Path) and not path.exists():
        is_repository = re.fullmatch(r"\w[\w.-]*/[\w.-]+", reference) and not _ENDING.search(reference)
        remedy = f"for the hub's repository, write hf://{reference}" if is_repository else "check the path"
        raise InputError(f"{reference} doesn't exist; {remedy}")
    return source


def _tidy(*parts: str) -> str:
    text = unicodedata.normalize("NFKD", _ENDING.sub("", "-".join(parts))).encode("ascii", "ignore").decode()
    return re.sub(r"[^A-Za-z0-9._]+|[._]{2,}", "-", text)[-_LONGEST:].strip("-._")


def _proposals(source: Source, kind: Kind) -> Iterator[str]:
    address = source.address
    if isinstance(address, HubPath):
        owner, _, repository = address.repo.rpartition("/")
        parts = [
            *[owner] * (not repository.startswith(owner)),
            repository,
            *PurePosixPath(address.path).parts,
        ]
        first = _tidy(*parts)
        yield first
        yield _tidy(*parts, (address.revision or "main")[:12])
    else:
        parts = list((address if isinstance(address, Path) else Path(urlsplit(source.source).path)).parts)
        first = _tidy(*parts[-1:]) or kind.__name__.lower()
        yield first
        yield _tidy(*parts[-2:])
    yield from (f"{first}-{number}" for number in count(2))


def _is_saved(source: Source, kind: Kind, catalog: Catalog, name: str) -> bool:
    """Whether the manifest of this name is of the source, or of a file in it, at whatever revision."""

    def whereabouts(each: Source) -> str:
        return f"{address.at(None) if isinstance(address := each.address, HubPath) else each.source}/"

    manifests = (entry.manifest for entry in catalog.versions(kind, name))
    origins = (each.model.origin if isinstance(each, Model) else each for each in manifests)
    return any(whereabouts(each).startswith(whereabouts(source)) for each in origins if each)


def name_for(source: Source, kind: Kind, catalog: Catalog, taken: Collection[str]) -> str:
    """Never that of a manifest of something else, whose history and claims would seem to be its own."""
    known, own = catalog.names(kind), catalog.names(kind, shipped=False)
    name = next(
        name
        for name in _proposals(source, kind)
        if name
        and name not in taken
        and (name not in known or (name in own and _is_saved(source, kind, catalog, name)))
    )
    if name in known:
        log.info("You have a manifest of %s, which this draft doesn't read; name %s to use it", source, name)
    return name
