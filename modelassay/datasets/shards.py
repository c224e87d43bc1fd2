"""Choosing a dataset's samples and packing them, by hash, into the files that runners read."""

import hashlib
import io
import json
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass

from tqdm import tqdm

from modelassay.artifacts.cache import Cache
from modelassay.artifacts.sources import Sources
from modelassay.artifacts.trees import SourceTree
from modelassay.datasets.spelling import canonical_label
from modelassay.errors import InputError, listing
from modelassay.files import hash_bytes, hash_json
from modelassay.protocols import DatasetFiles, Sample
from modelassay.registry import DATASET_FORMATS
from modelassay.runner.job import SHARD_INDEX
from modelassay.spec.dataset import Dataset
from modelassay.spec.plan import Data, Selection, Shard
from modelassay.spec.settings import Settings


@dataclass(frozen=True)
class Truth:
    id: str
    sha256: str
    label: str


@dataclass(frozen=True)
class Index:
    """Every sample of a dataset, and the tree that holds their files."""

    tree: SourceTree
    samples: Sequence[Sample]


def read_index(dataset: Dataset, sources: Sources) -> Index:
    reader = DATASET_FORMATS[dataset.format]
    place = sources.folder(dataset) if reader.is_folder else sources.file(dataset)
    labels = sources.file(dataset.labels) if dataset.labels else None
    files = DatasetFiles(
        tree=place.tree,
        name=place.name,
        labels=(labels.tree, labels.name) if labels else None,
        columns={str(role): header for role, header in (dataset.columns or {}).items()},
        pattern=dataset.pattern,
        include=dataset.include,
    )
    samples = [Sample(each.id, canonical_label(each.label), each.text) for each in reader.read(files)]
    if not samples:
        raise InputError(f"the dataset {dataset.name} has no samples; check {labels or place}")
    if dataset.samples not in (None, len(samples)):
        raise InputError(
            f"{dataset.name} should have {dataset.samples} samples, and {labels or place} has "
            f"{len(samples)}; "
            'get the whole set, or describe this part under another name with its own "samples"'
        )
    return Index(place.tree, samples)


def shuffled(count: int, seed: int | str) -> list[int]:
    """A hash gives the same order in every version of Python, which its generators don't promise."""
    return sorted(range(count), key=lambda position: hashlib.sha256(f"{seed}:{position}".encode()).digest())


def select(samples: Sequence[Sample], settings: Settings) -> tuple[Sequence[Sample], Selection]:
    if settings.limit and settings.limit < len(samples):
        return samples[: settings.limit], "first"
    if settings.sample and settings.sample < len(samples):
        drawn = shuffled(len(samples), settings.seed)[: settings.sample]
        return [samples[position] for position in sorted(drawn)], "random"
    return samples, "all"


def pack(index: Index, settings: Settings, shard_size: int, cache: Cache) -> Data:
    chosen, selection = select(index.samples, settings)
    if missing := [each.id for each in chosen if each.text is None and not index.tree.holds(each.id)]:
        raise InputError(
            f"{index.tree.describe('')} lacks {len(missing)} of the listed files: {listing(missing, 3)}; "
            'supply them, or mend "source" and "member" (it holds '
            f"{listing(index.tree.names(), 3) or 'nothing'})"
        )
    shards, truth = [], []
    for start in tqdm(
        range(0, len(chosen), shard_size), "Packing shards", disable=None, leave=False, delay=1
    ):
        samples = chosen[start : start + shard_size]
        contents = [content_of(each, index.tree) for each in samples]
        truth += [
            [each.id, hash_bytes(content), each.label]
            for each, content in zip(samples, contents, strict=True)
        ]
        shards.append(Shard(sha256=cache.add_bytes(zip_samples(samples, contents)), samples=len(samples)))
    return Data(
        shards=tuple(shards),
        truth=cache.add_bytes(json.dumps(truth).encode()),
        fingerprint=hash_json(sorted(row[1:] for row in truth)),
        revision=index.tree.revision,
        selection=selection,
        available=len(index.samples),
    )


def draw_pool(data: Data, size: int, cache: Cache) -> str:
    """A shard of samples from all over the data, which may be sorted by class or length. Returns its hash."""
    places = [(shard.sha256, member) for shard in data.shards for member in range(shard.samples)]
    count = min(size, len(places))
    samples, contents = [], []
    for sha256, member in (places[index * len(places) // count] for index in range(count)):
        with zipfile.ZipFile(cache.blob(sha256)) as archive:
            samples.append(Sample(json.loads(archive.read(SHARD_INDEX))[member], label=""))
            contents.append(archive.read(str(member)))
    return cache.add_bytes(zip_samples(samples, contents))


def read_truth(data: Data, cache: Cache) -> list[Truth]:
    return [Truth(*row) for row in json.loads(cache.blob(data.truth).read_bytes())]


def text_bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def content_of(sample: Sample, tree: SourceTree) -> bytes:
    if sample.text is not None:
        return text_bytes(sample.text)
    with tree.open(sample.id) as stream:
        return stream.read()


def zip_samples(samples: Sequence[Sample], contents: Sequence[bytes]) -> bytes:
    """No labels, which a runner has no need of, and no dates, so that equal samples give equal bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(zipfile.ZipInfo(SHARD_INDEX), json.dumps([sample.id for sample in samples]))
        for position, content in enumerate(contents):
            archive.writestr(zipfile.ZipInfo(str(position)), content)
    return buffer.getvalue()
