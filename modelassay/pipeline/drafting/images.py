"""The steps of an image classifier, from what is published with it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from modelassay.errors import listing
from modelassay.modalities.image_recipes import MODEL_CONFIG, PROCESSOR_CONFIG, Extent, Recipe, read_recipe
from modelassay.modalities.image_steps import MAX_SIDE, CenterCrop, Decode, Normalize, Rescale, Resize
from modelassay.pipeline.drafting.checkpoints import Checkpoint
from modelassay.pipeline.drafting.draft import Key
from modelassay.pipeline.drafting.steps import borrowed, fitted, step_keys
from modelassay.pipeline.drafting.tasks import IMAGES
from modelassay.protocols import Preprocessing, Published
from modelassay.spec.model import Model

IMAGENET = Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
_USUAL = Recipe(
    color="RGB",
    extents=[(224, 224)],
    crops=True,
    crop_ratio=0.875,
    filter="bilinear",
    scaling=(Rescale(), IMAGENET),
)
# Caffe's reference models take BGR bytes less ImageNet's mean, and its LeNet takes 256ths.
_CAFFE = replace(_USUAL, color="BGR", scaling=(None, Normalize([104.0, 117.0, 123.0])))
_CAFFE_RESIZE, _CAFFE_GREY = 256, (Rescale(256), None)
# Inception and MobileNet, the most common of TF-Slim's, take values from -1 to 1.
_SLIM = replace(_USUAL, scaling=(Rescale(), Normalize(0.5, 0.5)))
# Images up to this size, such as MNIST's and CIFAR's, are used whole.
_SMALL_SIDE = 64
# Their processors read a bare size as both sides, and others as the shorter one.
_SQUARE_FAMILIES = ("vit", "deit", "beit", "swin", "swinv2", "data2vec-vision")


def image_keys(task: str, checkpoint: Checkpoint, peer: Sequence[Model]) -> list[Key]:
    usual, whose = _usual(checkpoint)
    steps, assumed = _image_steps(checkpoint.published, usual)
    if file := read_recipe(checkpoint.published).file:
        why = f"from the {file} {checkpoint.whereabouts}" + (
            f", which doesn't give the {listing(assumed)}" if assumed else ""
        )
    elif peer:
        steps, why = peer[0].preprocessing, borrowed(peer)
    else:
        why = f"nothing with the checkpoint says, so it is the usual one for {whose}"
    if not file and not any(each.shape for each in checkpoint.published.inputs):
        steps = replace(steps, layout="HWC" if checkpoint.framework == "tensorflow" else "CHW")
    steps = fitted(steps, IMAGES, Published({}, checkpoint.published.inputs))
    return step_keys(as_taken(steps, checkpoint), task, {}, why, bool(assumed))


def as_taken(steps: Preprocessing, checkpoint: Checkpoint) -> Preprocessing:
    """A model that takes bytes does its own arithmetic."""
    if [each.dtype for each in checkpoint.published.inputs] != ["uint8"]:
        return steps
    kept = [step for step in steps.steps if not isinstance(step, Rescale | Normalize)]
    return replace(steps, steps=kept, dtype="uint8")


def _usual(checkpoint: Checkpoint) -> tuple[Recipe, str]:
    """For a model of its format and its input's shape, and what that is usual for."""
    is_caffe = checkpoint.format == "caffemodel"
    by_format = {"caffemodel": (_CAFFE, "Caffe"), "frozen-graph": (_SLIM, "TF-Slim")}
    usual, whose = by_format.get(checkpoint.format, (_USUAL, "ImageNet"))
    plain = Preprocessing([Decode(), Resize(size=list(usual.extents[0]))], "CHW", None)
    decode, resize = fitted(plain, IMAGES, Published({}, checkpoint.published.inputs)).steps
    side, whole = max(resize.size), replace(usual, extents=[tuple(resize.size)], crops=False)
    if decode.color == "L":
        return replace(whole, color="L", scaling=_CAFFE_GREY if is_caffe else (Rescale(), None)), "MNIST"
    if is_caffe and _SMALL_SIDE < side < _CAFFE_RESIZE:
        return replace(whole, crops=True, crop_ratio=side / _CAFFE_RESIZE), whose
    return whole if is_caffe or side <= _SMALL_SIDE else usual, whose


def _image_steps(published: Published, usual: Recipe) -> tuple[Preprocessing, list[str]]:
    """And the parts of it that nothing published states."""
    recipe = _with_bare_size(read_recipe(published), published)
    parts = {"size": recipe.extents, "resize filter": recipe.filter, "scaling": recipe.scaling}
    assumed = [name for name, stated in parts.items() if not stated]
    framing = recipe if recipe.extents else usual
    timm = (
        published.files.get(MODEL_CONFIG, {}).get("pretrained_cfg") if recipe.file == MODEL_CONFIG else None
    )
    if timm and timm.get("crop_mode") == "border":
        assumed.append("crop")
    scaling = recipe.scaling or (usual.scaling if recipe.color != "L" else None) or (Rescale(),)
    steps = [
        Decode(color=recipe.color or usual.color),  # type: ignore[arg-type]
        *_framed(framing, recipe.filter or "bilinear", published),
        *filter(None, scaling),
    ]
    return Preprocessing(steps, "CHW", None), assumed


def _is_square_family(published: Published) -> bool:
    return published.files.get(MODEL_CONFIG, {}).get("model_type") in _SQUARE_FAMILIES


def _with_bare_size(recipe: Recipe, published: Published) -> Recipe:
    size = published.files.get(PROCESSOR_CONFIG, {}).get("size")
    if recipe.extents or not (
        isinstance(size, int) and 0 < size <= MAX_SIDE and _is_square_family(published)
    ):
        return recipe
    is_vit = published.files[MODEL_CONFIG]["model_type"] == "vit"
    return replace(
        recipe, extents=[(size, size)], crops=False, filter=recipe.filter or ("bilinear" if is_vit else None)
    )


def _framed(recipe: Recipe, filter_name: Any, published: Published) -> list[Any]:
    extent: Extent = recipe.extents[0]
    if recipe.crops is False:
        return [Resize(size=list(extent), filter=filter_name)]
    # A ratio that was worked out from two sizes must give the larger back.
    sides = [min(int(side / (recipe.crop_ratio or 1) + 1e-6), MAX_SIDE) for side in extent]
    is_transformers = recipe.file == PROCESSOR_CONFIG
    size = published.files[PROCESSOR_CONFIG]["size"] if is_transformers else None
    if isinstance(size, dict) and "height" in size:
        resize = Resize(size=[int(size["height"]), int(size["width"])], filter=filter_name)
    elif recipe.crops is None or (isinstance(size, int) and _is_square_family(published)):
        resize = Resize(size=sides, filter=filter_name)
    else:
        resize = Resize(shorter_side=max(sides), filter=filter_name)
    crop = extent[0] if extent[0] == extent[1] else list(extent)
    return [resize, CenterCrop(crop, "floor" if is_transformers else "half-even")]
