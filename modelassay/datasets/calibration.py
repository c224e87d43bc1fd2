"""The samples from which a static quantisation takes its ranges."""

from modelassay.artifacts.cache import Cache
from modelassay.datasets.shards import Index, content_of, read_truth, shuffled, zip_samples
from modelassay.errors import InputError
from modelassay.files import hash_bytes
from modelassay.spec.plan import Data


def draw_calibration(index: Index, count: int, scored: Data, cache: Cache) -> str:
    """A shard of different samples, none with the sha256 of one that is scored. Returns its hash."""
    seen, chosen = {each.sha256 for each in read_truth(scored, cache)}, []
    for sample in (index.samples[position] for position in shuffled(len(index.samples), "calibration")):
        content = content_of(sample, index.tree)
        if (sha256 := hash_bytes(content)) not in seen:
            seen.add(sha256)
            chosen.append((sample, content))
        if len(chosen) == count:
            return cache.add_bytes(zip_samples([each for each, _ in chosen], [each for _, each in chosen]))
    raise InputError(
        f"calibrating takes {count} samples that are not scored, and its dataset has {len(chosen)}; "
        'name other data as "calibration", score fewer with --sample, or lower "samples"'
    )
