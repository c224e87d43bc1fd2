"""The command line's label map: whom each part of it is for, and the one to offer."""

import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from modelassay.artifacts.sources import Sources
from modelassay.datasets.labels import classes_in, match_labels, match_named_only
from modelassay.datasets.name_matching import LabelMismatch
from modelassay.datasets.shards import read_index
from modelassay.datasets.spelling import NameList, canonical_label
from modelassay.errors import InputError, listing
from modelassay.pipeline.drafting.draft import Key
from modelassay.pipeline.planning import class_lists
from modelassay.protocols import LABELS_WITH_CLASSES
from modelassay.registry import MODALITIES
from modelassay.spec.request import Request

_WHY = "from --label-map"
_MOST_OFFERED = 20


def mapping_key(label_map: Mapping[str, str], names: Sequence[str] | None) -> tuple[Key | None, set[str]]:
    """And the classes that it takes from the map. A model that has no class names is mapped by position."""
    if names:
        known = NameList(names)
        own = {name: label for name, label in label_map.items() if known.find(name)}
        return (Key("label_map", own, _WHY) if own else None), set(own)
    positions = [str(position) for position in range(sum(map(str.isdecimal, label_map)))]
    if len(positions) < 2 or not set(positions) <= label_map.keys():
        return None, set()
    return Key("labels", [label_map[each] for each in positions], _WHY), set(positions)


def _flags(proposal: Mapping[str, str]) -> str:
    pairs = [f"{name}={label}" for name, label in proposal.items()]
    values = pairs if any("," in pair for pair in pairs) else [",".join(pairs)]
    return " ".join(
        f"--label-map{'=' if each.startswith('-') else ' '}{shlex.quote(each)}" for each in values
    )


def require_matching_labels(requests: Sequence[Request], given: Mapping[str, str], sources: Sources) -> None:
    """Before any of the models runs, so that one map can be offered for all."""
    labels: dict[str, list[Any]] = {}
    faults, proposal = [], dict(given)
    for request in requests:
        if (kind := MODALITIES[request.model.task].contents.label) not in LABELS_WITH_CLASSES:
            continue
        if (name := request.dataset.name) not in labels:
            labels[name] = [sample.label for sample in read_index(request.dataset, sources).samples]
        used, lists = sorted(classes_in(labels[name], kind)), class_lists(request, sources)
        are_positions = kind == "class" and all(canonical_label(label).isdecimal() for label in used)
        if not (lists.model or are_positions):
            # A detector's numbers may have gaps.
            if kind == "boxes" or len(used) > _MOST_OFFERED:
                raise InputError(
                    f'{request.model.name} doesn\'t name its classes; give its manifest "labels", a file '
                    "with a line for each of its numbers. `modelassay new SOURCE --save` writes a manifest"
                )
            faults.append(
                f"{request.model.name}: it doesn't name its classes, so say which of the labels "
                f"{listing(used)} each of its outputs stands for"
            )
            proposal |= {str(position): "LABEL" for position in range(len(used))}
            continue
        try:
            if kind == "class":
                match_labels(used, lists.dataset, lists.model, request.model.label_map)
            else:
                match_named_only(labels[name], kind, lists.model, request.model.label_map)
        except LabelMismatch as mismatch:
            faults.append(f"{request.model.name}: {mismatch.fault}")
            proposal |= mismatch.proposal
    if faults:
        raise InputError(
            "\n".join([*faults, "Check this map of classes to labels, and add it:", _flags(proposal)])
        )
