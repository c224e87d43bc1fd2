"""COCO's mean average precision.

pycocotools matches the boxes. Its own summing is too slow to repeat for an interval, so that is done here,
and a test holds the two to the same figure.
"""

import contextlib
import io
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from modelassay.errors import InputError
from modelassay.protocols import Json, Metric, Scored

_MOST_BOXES = 100
_RECALLS = np.linspace(0, 1, 101)


@dataclass(frozen=True)
class _Matches:
    """Of one class in one image. The arrays of hits and misses have a row for each overlap."""

    labelled: int
    scores: NDArray[Any]
    hits: NDArray[Any]
    misses: NDArray[Any]


def as_coco(images: Sequence[Sequence[Json]], classes: Sequence[str]) -> Any:
    from pycocotools.coco import COCO

    ids = {name: index for index, name in enumerate(classes)}
    boxes = ((image, each) for image, own in enumerate(images) for each in own if each["class"] in ids)
    coco = COCO()
    coco.dataset = {
        "images": [{"id": image} for image in range(len(images))],
        "categories": [{"id": index} for index in ids.values()],
        # From 1: a match with the id 0 would be taken for none.
        "annotations": [
            {
                "id": number,
                "image_id": image,
                "category_id": ids[each["class"]],
                "bbox": each["box"],
                "area": abs(each["box"][2] * each["box"][3]),
                "iscrowd": int(each.get("crowd", 0)),
                "score": each.get("score"),
            }
            for number, (image, each) in enumerate(boxes, 1)
        ],
    }
    coco.createIndex()
    return coco


def _matches(overlaps: Sequence[float] | None, samples: Sequence[Scored]) -> list[dict[str, _Matches]]:
    from pycocotools.cocoeval import COCOeval

    tallies = []
    for sample in samples:
        if sample.label["size"] not in (None, sample.answer["size"]):
            given, decoded = ("×".join(map(str, side["size"])) for side in (sample.label, sample.answer))
            raise InputError(
                f"a photo's boxes were drawn at {given} pixels, and it decodes to {decoded}; "
                'use the photos at their original size, or change "exif" in decode'
            )
        sides = sample.label["boxes"], sample.answer["boxes"]
        classes = sorted({each["class"] for side in sides for each in side})
        with contextlib.redirect_stdout(io.StringIO()):
            evaluation = COCOeval(*(as_coco([side], classes) for side in sides), "bbox")
            options = evaluation.params
            options.areaRng, options.maxDets = options.areaRng[:1], [_MOST_BOXES]
            options.iouThrs = options.iouThrs if overlaps is None else np.array(overlaps)
            evaluation.evaluate()
        tally = {}
        for each in filter(None, evaluation.evalImgs):
            counts, is_matched = ~each["dtIgnore"], each["dtMatches"] > 0
            labelled = int(np.count_nonzero(each["gtIgnore"] == 0))
            tally[classes[each["category_id"]]] = _Matches(
                labelled, np.array(each["dtScores"]), counts & is_matched, counts & ~is_matched
            )
        tallies.append(tally)
    return tallies


def _average_precision(matches: Sequence[_Matches]) -> float:
    order = np.argsort(-np.concatenate([each.scores for each in matches]), kind="stable")
    hits = np.hstack([each.hits for each in matches])[:, order].cumsum(axis=1)
    answers = hits + np.hstack([each.misses for each in matches])[:, order].cumsum(axis=1)
    # At each recall, the best precision from there on; past the last, none.
    precisions = np.pad(hits / np.maximum(answers, 1), [(0, 0), (0, 1)])
    best = np.maximum.accumulate(precisions[:, ::-1], axis=1)[:, ::-1]
    recalls = hits / sum(each.labelled for each in matches)
    return fmean(
        row[np.searchsorted(recall, _RECALLS)].mean() for row, recall in zip(best, recalls, strict=True)
    )


def _mean(tallies: Sequence[dict[str, _Matches]]) -> float:
    by_class = defaultdict(list)
    for tally in tallies:
        for name, matches in tally.items():
            by_class[name].append(matches)
    present = [each for each in by_class.values() if any(matches.labelled for matches in each)]
    return fmean(map(_average_precision, present)) if present else math.nan


MAP, AP50, AP75 = (Metric(1, _mean, partial(_matches, overlaps)) for overlaps in (None, [0.5], [0.75]))
