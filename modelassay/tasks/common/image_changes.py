"""How an image pipeline goes wrong."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from modelassay.protocols import Change, Diagnoser, Preprocessing, Published
from modelassay.tasks.common import image_edits as edits
from modelassay.tasks.common.changes import because
from modelassay.tasks.common.image_edits import dimensions, find
from modelassay.tasks.common.image_processors import Processor
from modelassay.tasks.common.image_recipes import MODEL_CONFIG, Extent, Recipe, read_recipe
from modelassay.tasks.common.image_steps import (
    MAX_SIDE,
    MISREAD_LAYOUTS,
    CenterCrop,
    Normalize,
    Rescale,
    Resize,
    extent_after,
)
from modelassay.tasks.common.images import OPENCV
from modelassay.tasks.common.references import PROCESSOR_FILES

_CROP_RATIOS = (0.875, 0.95, 1.0)
_SIDES = (224, 256, 299, 384)
_HALVES = Normalize(0.5, 0.5)
_COLOUR_NORMS = (
    Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),
    # Caffe's, for BGR bytes.
    Normalize([103.939, 116.779, 123.68]),
)
# MNIST's.
_GREY_NORMS = (Normalize(0.1307, 0.3081),)
# Of a model that answers for a whole photo: those of YOLO and SegFormer, and the sides of DETR and R-CNN.
_WHOLE_SIDES, _SHORTER_SIDE = (512, 640), (800, 1333)
_SCALING = ("rescaling", "mean and deviation")
_OF_DECODING = ("colour order", "decoder", "EXIF")
_SIGNATURE = "the model's input signature"


def _contradictions(preprocessing: Preprocessing, published: Published) -> Iterator[Change]:
    """A crop's ratio is none: the same weights are published with several."""
    found = list(_against_signature(preprocessing, published))
    if (recipe := read_recipe(published)).file:
        found += [*_against_framing(preprocessing.steps, recipe), *_against_values(preprocessing, recipe)]
    aspects = [change.aspect for change in found]
    return (change for index, change in enumerate(found) if change.aspect not in aspects[:index])


def _against_signature(preprocessing: Preprocessing, published: Published) -> Iterator[Change]:
    shape = published.inputs[0].shape if len(published.inputs) == 1 else None
    if not shape or len(shape) != 4:
        return
    readings = {"CHW": (shape[1], shape[2:]), "HWC": (shape[3], shape[1:3])}
    possible = [name for name, (channels, _) in readings.items() if channels in (1, 3)]
    if not possible:
        return
    layout = preprocessing.layout if preprocessing.layout in possible else possible[0]
    channels, (height, width) = readings[str(layout)]
    takes, color = f"{_SIGNATURE} takes {dimensions(shape)}", preprocessing.steps[0].color
    if layout != preprocessing.layout:
        yield because(edits.layout(str(layout)), f"the layout is {preprocessing.layout}, and {takes}")
    if (channels == 1) != (color == "L"):
        yield because(edits.colour("L" if channels == 1 else "RGB"), f"the colours are {color}, and {takes}")
    extent = extent_after(preprocessing.steps)
    if extent and height and width and extent != (height, width) and max(height, width) <= MAX_SIDE:
        yield because(edits.resolution((height, width)), f"the image is {dimensions(extent)}, and {takes}")


def _against_framing(steps: Sequence[Any], recipe: Recipe) -> Iterator[Change]:
    source = f"the published pre-processing ({recipe.file})"
    resize, extent = find(steps, Resize), extent_after(steps)
    if recipe.extents:
        wanted = extent if extent in recipe.extents else recipe.extents[0]
        assert wanted
        if recipe.crops and not find(steps, CenterCrop):
            ratio = recipe.crop_ratio or _CROP_RATIOS[0]
            if resize and resize.shorter_side and resize.shorter_side >= max(wanted):
                ratio = max(wanted) / (resize.shorter_side + 0.5)
            yield because(edits.crop(wanted, ratio), f"there is no crop, and {source} crops the centre")
        elif recipe.crops is False and extent and resize and resize.shorter_side:
            yield because(edits.no_crop(wanted), f"the centre is cropped, and {source} has no crop")
        elif extent != wanted:
            size = dimensions(extent) if extent else "of any size"
            reason = f"the image is {size}, and {source} gives {dimensions(wanted)}"
            yield because(edits.resolution(wanted), reason)
    if resize and recipe.filter not in (None, resize.filter):
        reason = f"the resize filter is {resize.filter}, and {source} has {recipe.filter}"
        yield because(edits.resize_filter(str(recipe.filter)), reason)
    if resize and recipe.filter and resize.library == "opencv":
        yield because(edits.resize_library("pillow"), f"OpenCV resizes, and {source} resizes as Pillow does")


def _black_and_white(steps: Sequence[Any]) -> Any:
    pixels = np.array([[[0] * 3, [255] * 3]], np.float32)
    for step in steps:
        pixels = step(pixels) if isinstance(step, Rescale | Normalize) else pixels
    return pixels


def _against_values(preprocessing: Preprocessing, recipe: Recipe) -> Iterator[Change]:
    source, color = f"the published pre-processing ({recipe.file})", preprocessing.steps[0].color
    if recipe.color not in (None, color):
        yield because(
            edits.colour(str(recipe.color)), f"the colours are {color}, and {source} has {recipe.color}"
        )
    # A model that takes bytes does its own arithmetic.
    if not recipe.scaling or preprocessing.dtype == "uint8":
        return
    rescale, normalize = recipe.scaling
    wanted = _black_and_white(recipe.scaling)
    rescaling = because(edits.rescaling(rescale), f"the pixels are not scaled as in {source}")
    normalising = because(edits.normalising(normalize), f"the pixels are not normalised as in {source}")
    # By their effect, since a mean of 123.675 on bytes is one of 0.485 on fractions.
    for changes in ([], [rescaling], [normalising], [rescaling, normalising]):
        changed = preprocessing
        for change in changes:
            changed = change.apply(changed)
        if np.allclose(_black_and_white(changed.steps), wanted, rtol=0, atol=0.005 * np.ptp(wanted)):
            yield from changes
            return


def _extents_to_try(extent: Extent, recipe: Recipe) -> list[Extent]:
    usual = [(side, side) for side in _SIDES if max(extent) / 2 <= side <= max(extent) * 2]
    return list(dict.fromkeys([*recipe.extents, *usual]))


def _candidates(preprocessing: Preprocessing, published: Published) -> Iterator[Change]:
    steps, recipe = preprocessing.steps, read_recipe(published)
    decode, is_grey = steps[0], steps[0].color == "L"
    if not is_grey:
        yield edits.colour("BGR" if decode.color == "RGB" else "RGB")
    yield edits.layout("HWC" if preprocessing.layout == "CHW" else "CHW")
    yield from map(edits.rescaling, (Rescale(), None))
    yield from map(edits.normalising, (*(_GREY_NORMS if is_grey else _COLOUR_NORMS), _HALVES, None))
    if norm := find(steps, Normalize):
        mean, std = (each[::-1] if isinstance(each, list) else each for each in (norm.mean, norm.std))
        yield edits.normalising(Normalize(mean, std))
    extent = extent_after(steps) or next(iter(recipe.extents), (_SIDES[0], _SIDES[0]))
    yield from (edits.crop(extent, ratio) for ratio in filter(None, (recipe.crop_ratio, *_CROP_RATIOS)))
    yield edits.no_crop(extent)
    yield from map(edits.resolution, _extents_to_try(extent, recipe))
    yield from map(edits.resize_filter, ("bicubic", "bilinear", "lanczos", "nearest"))
    yield edits.resize_library("pillow")
    yield from (edits.resize_library("opencv", name) for name in ("bilinear", "area"))
    yield edits.decoder("opencv" if decode.library == "pillow" else "pillow")
    yield from map(edits.conversion_order, (False, True))
    yield edits.exif("apply" if decode.exif == "ignore" else "ignore")


def _mistakes(preprocessing: Preprocessing) -> Iterator[Change]:
    steps, decode = preprocessing.steps, preprocessing.steps[0]
    named = {"OpenCV bilinear resize": edits.resize_library("opencv", "bilinear")}
    if (extent := extent_after(steps)) and find(steps, Resize):
        named[f"no crop: resized straight to {dimensions(extent)}"] = edits.no_crop(extent)
    named |= {
        "mean and deviation 0.5": edits.normalising(_HALVES),
        "nearest-neighbour resize": edits.resize_filter("nearest"),
        "no normalising": edits.normalising(None),
    }
    if decode.color != "L":
        swapped = "BGR" if decode.color == "RGB" else "RGB"
        named[f"{swapped}, with mean and deviation left in place"] = edits.colour(swapped)
    named["no rescaling"] = edits.rescaling(None)
    named |= {
        name: edits.layout(name)
        for name, (_, read_as) in MISREAD_LAYOUTS.items()
        if read_as == preprocessing.layout and decode.color != "L"
    }
    named["converted to floats before resizing"] = edits.conversion_order(True)
    policy = "apply" if decode.exif == "ignore" else "ignore"
    named[f"EXIF orientation {'applied' if policy == 'apply' else 'ignored'}"] = edits.exif(policy)
    return (replace(change, description=name) for name, change in named.items())


def _feasible(changes: Iterable[Change], preprocessing: Preprocessing) -> Iterator[Change]:
    """The checkpoint's own processor does all but the decoding."""
    has_processor = find(preprocessing.steps, Processor)
    return (each for each in changes if not has_processor or each.aspect in _OF_DECODING)


class ImageDiagnoser(Diagnoser):
    """Of a model that says one thing of a photo, and so may see only its centre."""

    published_files: Sequence[str] = (*PROCESSOR_FILES, MODEL_CONFIG)
    diagnosis_needs: Sequence[str] = (OPENCV,)

    def contradictions(self, preprocessing: Preprocessing, published: Published) -> Iterator[Change]:
        return iter(()) if find(preprocessing.steps, Processor) else _contradictions(preprocessing, published)

    def candidates(self, preprocessing: Preprocessing, published: Published) -> Iterator[Change]:
        return _feasible(_candidates(preprocessing, published), preprocessing)

    def mistakes(self, preprocessing: Preprocessing) -> Iterator[Change]:
        return _feasible(_mistakes(preprocessing), preprocessing)


class WholeImageDiagnoser(ImageDiagnoser):
    """Of one that finds objects or masks. Each photo costs it much, so fewer steps are tried."""

    diagnosis_needs: Sequence[str] = ()

    def contradictions(self, preprocessing: Preprocessing, published: Published) -> Iterator[Change]:
        return (each for each in super().contradictions(preprocessing, published) if each.aspect != "crop")

    def candidates(self, preprocessing: Preprocessing, published: Published) -> Iterator[Change]:
        recipe, steps = read_recipe(published), preprocessing.steps
        shapes = [spec.shape for spec in published.inputs if spec.shape and len(spec.shape) == 4]
        # Where the checkpoint states them, a difference is a contradiction.
        aspects = {
            "colour order",
            "EXIF",
            *(() if recipe.scaling else _SCALING),
            *(() if shapes else ["layout"]),
        }
        found = [each for each in _candidates(preprocessing, published) if each.aspect in aspects]
        found += map(edits.resize_filter, () if recipe.filter else ("bilinear", "bicubic"))
        if not (recipe.extents or any(all(shape[1:]) for shape in shapes)):
            found += (edits.resolution((side, side)) for side in _WHOLE_SIDES if extent_after(steps))
            found.append(edits.shorter_side(*_SHORTER_SIDE))
        return _feasible(found, preprocessing)

    def mistakes(self, preprocessing: Preprocessing) -> Iterator[Change]:
        return (
            each for each in super().mistakes(preprocessing) if each.aspect not in ("crop", "resize library")
        )
