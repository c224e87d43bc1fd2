"""The steps of a detector, from its image processor or the names of its outputs."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from modelassay.errors import InputError, listing
from modelassay.modalities.image_recipes import PROCESSOR_CONFIG, read_recipe
from modelassay.modalities.image_steps import Decode, Rescale, Resize
from modelassay.modalities.object_detection import Corners, Detr
from modelassay.pipeline.drafting.checkpoints import Checkpoint
from modelassay.pipeline.drafting.draft import Key
from modelassay.pipeline.drafting.graphs import DETECTIONS
from modelassay.pipeline.drafting.images import IMAGENET, as_taken
from modelassay.pipeline.drafting.steps import borrowed, decoder_key, fitted, inexpressible, step_keys
from modelassay.pipeline.drafting.tasks import DETECTION, IMAGES
from modelassay.protocols import Json, Preprocessing, Published
from modelassay.spec.model import Model

_DETR = {
    "size": {"shortest_edge": 800, "longest_edge": 1333},
    "image_mean": IMAGENET.mean,
    "image_std": IMAGENET.std,
}
# The defaults of each processor that these steps can stand in for. YOLOS's rounds each side down to 16.
_PROCESSORS: dict[str, Json] = {
    "Detr": _DETR,
    "ConditionalDetr": _DETR,
    "DeformableDetr": _DETR,
    "RTDetr": _DETR | {"size": {"height": 640, "width": 640}, "do_normalize": False},
}


def needs_timm(config: Json) -> bool:
    """DETR's backbone is timm's, unless it has a configuration of its own."""
    if isinstance(backbone := config.get("backbone_config"), dict):
        return backbone.get("model_type") == "timm_backbone"
    return bool(config.get("backbone") and config.get("use_timm_backbone", True))


def detection_keys(checkpoint: Checkpoint, peer: Sequence[Model]) -> list[Key]:
    if processor := checkpoint.published.files.get(PROCESSOR_CONFIG):
        return _from_processor(processor, checkpoint)
    if not peer:
        return _from_signature(checkpoint)
    lent, why = peer[0].preprocessing, borrowed(peer)
    return [*step_keys(lent, DETECTION, {}, why, True), decoder_key(lent.decoder, DETECTION, why, True)]


def _from_processor(processor: Json, checkpoint: Checkpoint) -> list[Key]:
    name = (
        processor.get("image_processor_type")
        or processor.get("feature_extractor_type")
        or "unnamed processor"
    )
    if (family := re.sub("(ImageProcessor|FeatureExtractor).*", "", str(name))) not in _PROCESSORS:
        raise inexpressible(checkpoint, f"has its images prepared by a {name}")
    if processor.get("pad_size") and processor.get("do_pad", family != "RTDetr"):
        raise inexpressible(checkpoint, "pads its images to one size")
    if checkpoint.config.get("use_focal_loss") is False:
        raise inexpressible(checkpoint, "ranks its boxes without focal loss")
    settings = _PROCESSORS[family] | {key: value for key, value in processor.items() if value is not None}
    # Its size is read here, where the longer side has a limit too.
    recipe = read_recipe(Published({PROCESSOR_CONFIG: settings | {"do_resize": True, "size": 1}}, ()))
    if not recipe.scaling:
        raise inexpressible(checkpoint, "scales its pixels in a way of its own")
    resize = (
        [_resize(settings, recipe.filter or "bilinear", checkpoint)]
        if settings.get("do_resize", True)
        else []
    )
    steps = Preprocessing([Decode(), *resize, *filter(None, recipe.scaling)], "CHW", None)
    decoder = Detr(activation="softmax" if family == "Detr" else "sigmoid")
    if family == "RTDetr":
        decoder = replace(decoder, max_boxes=int(checkpoint.config.get("num_queries") or 300))
    return [
        *step_keys(steps, DETECTION, {}, f"from the {PROCESSOR_CONFIG} {checkpoint.whereabouts}", False),
        decoder_key(decoder, DETECTION, f"as its {name} reads the outputs"),
    ]


def _resize(settings: Json, filter_name: Any, checkpoint: Checkpoint) -> Resize:
    size = settings["size"]
    if isinstance(size, int):
        size = {"shortest_edge": size, "longest_edge": settings.get("max_size", 1333)}
    sides = {key: side for key, side in size.items() if type(side) is int} if isinstance(size, dict) else {}
    if sides.keys() == {"height", "width"}:
        return Resize(size=[sides["height"], sides["width"]], filter=filter_name)
    if sides.keys() - {"longest_edge"} == {"shortest_edge"}:
        return Resize(sides["shortest_edge"], max_side=sides.get("longest_edge"), filter=filter_name)
    raise inexpressible(checkpoint, f"resizes its images to {size}")


def _from_signature(checkpoint: Checkpoint) -> list[Key]:
    names = [each.name for each in checkpoint.outputs]
    classes = next((name for name in ("classes", "labels") if name in names), None)
    why = "by the names of its outputs"
    if set(Detr.outputs) <= set(names):
        scaling, after = [Rescale(), IMAGENET], [decoder_key(Detr(), DETECTION, why, True)]
    elif classes and {"boxes", "scores"} <= set(names):
        scaling, after = [Rescale()], [decoder_key(Corners(), DETECTION, why, True)]
        after += [Key("output", {"names": {"classes": classes}})] * (classes != "classes")
    elif set(DETECTIONS.values()) <= set(names):
        corners, why = (
            Corners(order="yxyx", units="shares"),
            "as TensorFlow's Object Detection API gives them",
        )
        scaling, after = [], [decoder_key(corners, DETECTION, why), Key("output", {"names": DETECTIONS})]
    else:
        raise InputError(
            f"nothing says how to read boxes from {checkpoint.place}, whose outputs are "
            f'{listing(names) or "not stated"}; write a manifest with a "postprocess" for them'
        )
    signature = Published({}, checkpoint.published.inputs)
    # A size that the signature doesn't replace is free.
    free = Resize(size=[1, 1])
    steps = fitted(Preprocessing([Decode(), free, *scaling], "CHW", None), IMAGES, signature)
    # A frozen detector resizes by itself.
    usual = None if checkpoint.format == "frozen-graph" else Resize(800, max_side=1333)
    steps = replace(steps, steps=[*filter(None, (usual if step == free else step for step in steps.steps))])
    why = "nothing with the checkpoint says, so it is the usual one"
    return [*step_keys(as_taken(steps, checkpoint), DETECTION, {}, why, True), *after]
