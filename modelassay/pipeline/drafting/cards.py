"""The licence and the claims in the metadata of a model's card."""

import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from modelassay.artifacts.sources import Place
from modelassay.errors import ModelassayError, listing
from modelassay.files import decode_text
from modelassay.pipeline.drafting.draft import Key
from modelassay.protocols import Json
from modelassay.registry import MODALITIES
from modelassay.spec.claim import Claim

log = logging.getLogger(__name__)

CARD_FILE = "README.md"
_MAX_BYTES = 1 << 20
_METADATA = re.compile(r"\s*---[ \t]*\n(.*?)\n---[ \t]*$", re.DOTALL | re.MULTILINE)
_SHIPPED_DATASETS = {
    "glue-sst2-validation": "sst2-dev",
    "sst2-validation": "sst2-dev",
    "imagenet-1k-validation": "imagenet-val",
}


def card_keys(folder: Place, task: str) -> Iterator[Key]:
    if not folder.tree.holds(CARD_FILE):
        return
    where = folder.tree.describe(CARD_FILE)
    try:
        with folder.tree.open(CARD_FILE) as stream:
            found = _METADATA.match(decode_text(stream.read(), Path(where))[:_MAX_BYTES])
        # Every value stays text: a figure's digits set its tolerance.
        metadata = (found and yaml.load(found[1], yaml.BaseLoader)) or {}
        licence, figures = metadata.get("license"), list(_figures(metadata))
    except (ModelassayError, yaml.YAMLError, RecursionError, AttributeError, TypeError) as error:
        log.warning(
            "the metadata of %s can't be read, so no claim is drafted: %s",
            where,
            " ".join(str(error).split())[:200],
        )
        return
    if isinstance(licence, str) and licence:
        yield Key("license", licence)
    claims: dict[tuple[str, str], Json] = {}
    others = set()
    for dataset, figure in figures:
        if claim := _claim(dataset, figure, task):
            claims.setdefault((claim["metric"], dataset), claim | {"source": where})
        else:
            others.add(str(figure.get("type")))
    if claims:
        why = f"from the card's metadata{f', without its {listing(sorted(others))}' if others else ''}"
        yield Key("claims", list(claims.values()), f"{why}; each is judged only on a dataset of that name")


def _figures(metadata: Json) -> Iterator[tuple[str, Json]]:
    for model in metadata.get("model-index") or ():
        for result in model.get("results") or ():
            dataset = result.get("dataset") or {}
            parts = [dataset.get("type", "").rpartition("/")[2], dataset.get("config"), dataset.get("split")]
            words = re.findall(
                "[a-z0-9]+", " ".join(part for part in parts if part and part != "default").lower()
            )
            # With "card-", it can't be taken for a file that is called "imdb" or "test" too.
            name = _SHIPPED_DATASETS.get("-".join(words), "-".join(["card", *words]))
            yield from ((name, {**figure}) for figure in result.get("metrics") or ())


def _metric(figure: Json) -> str | None:
    """A bare "f1" may be a binary, micro or weighted one, so it is none of ours."""
    words = re.findall("[a-z]+|[0-9]+", f"{figure.get('type', '')} {figure.get('name', '')}".lower())
    said = set(words) - {"test", "validation", "val", "eval", "dev", "score"}
    if said == {"f", "1", "macro"}:
        return "macro_f1"
    if said and said <= {"accuracy", "acc"}:
        return "accuracy"
    return {"1 top": "top1", "5 top": "top5"}.get(" ".join(sorted(said - {"accuracy", "acc"})))


def _claim(dataset: str, figure: Json, task: str) -> Json | None:
    metric, value = _metric(figure), figure.get("value")
    if metric not in MODALITIES[task].metrics or not isinstance(value, str):
        return None
    for written in (value, f"{value}%"):
        claim: dict[str, Any] = {"metric": metric, "value": written, "dataset": dataset}
        with suppress(ValueError):
            # A bare 1 is as likely all as one percent.
            return (
                claim
                if not any(Claim(**claim).faults("share")) and (written == value or float(value) > 1)
                else None
            )
    return None
