"""The pre-processing that an image model's authors publish, as transformers and timm write it down."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from modelassay.protocols import Json, Published
from modelassay.tasks.common.image_steps import CenterCrop, Normalize, Rescale

PROCESSOR_CONFIG, MODEL_CONFIG = "preprocessor_config.json", "config.json"
_ALL_PROCESSORS = "processor_config.json"
# By Pillow's numbers for them.
FILTERS: dict[int, Any] = {0: "nearest", 1: "lanczos", 2: "bilinear", 3: "bicubic", 4: "area"}
# From this size on, ConvNeXt's processor, which ResNet's checkpoints use too, resizes and doesn't crop.
_CONVNEXT_UNCROPPED_FROM = 384

Extent = tuple[int, int]


@dataclass(frozen=True)
class Recipe:
    """None, or nothing, stands for what the file leaves open."""

    file: str = ""
    color: str | None = None
    extents: Sequence[Extent] = ()
    crops: bool | None = None
    # The crop's share of the shorter side.
    crop_ratio: float | None = None
    filter: str | None = None
    scaling: tuple[Rescale | None, Normalize | None] | None = None


def processor_settings(files: Mapping[str, Json]) -> tuple[str, Json]:
    """With their file. transformers 5 keeps them all in one, and prefers that to the older one."""
    for key in ("feature_extractor", "audio_processor", "image_processor"):
        if isinstance(nested := files.get(_ALL_PROCESSORS, {}).get(key), dict):
            return _ALL_PROCESSORS, nested
    return PROCESSOR_CONFIG, files.get(PROCESSOR_CONFIG, {})


def read_recipe(published: Published) -> Recipe:
    """A file that can't be understood says nothing."""
    file, processor = processor_settings(published.files)
    try:
        if processor:
            recipe = _of_transformers(file, processor)
        elif timm := published.files.get(MODEL_CONFIG, {}).get("pretrained_cfg"):
            recipe = _of_timm(timm)
        else:
            return Recipe()
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
        return Recipe()
    return recipe if 0.1 <= (recipe.crop_ratio or 1) <= 2 else replace(recipe, crop_ratio=None)


def _extent(size: Any) -> Extent:
    if isinstance(size, dict):
        size = [size["height"], size["width"]] if "height" in size else size["shortest_edge"]
    return CenterCrop([int(side) for side in size] if isinstance(size, list) else int(size)).extent


def normalize_step(mean: Any, std: Any) -> Normalize:
    def numbers(value: Any) -> float | list[float]:
        values = [float(each) for each in (value if isinstance(value, list) else [value])]
        if len(values) not in (1, 3):
            raise ValueError
        return values if len(set(values)) > 1 else values[0]

    return Normalize(numbers(mean), numbers(std))


def _of_timm(config: Json) -> Recipe:
    channels, *size = config["input_size"]
    mode = config.get("crop_mode", "center")
    return Recipe(
        MODEL_CONFIG,
        "L" if channels == 1 else "RGB",
        [_extent(size), *([_extent(test[1:])] if (test := config.get("test_input_size")) else [])],
        crops=True if mode == "center" else None,
        crop_ratio=float(config.get("crop_pct", 0.875)),
        filter=name if (name := config.get("interpolation")) in FILTERS.values() else None,
        scaling=(Rescale(), normalize_step(config["mean"], config["std"])),
    )


def _of_transformers(file: str, config: Json) -> Recipe:
    # Its class flips the channels unless told not to, and saves a mean that it never subtracts.
    if str(config.get("image_processor_type") or config.get("feature_extractor_type")).startswith(
        "MobileViT"
    ):
        config = {"do_flip_channel_order": True, **config, "do_normalize": False}
    mean = config.get("image_mean")
    is_grey = config.get("do_convert_grayscale") or (isinstance(mean, list) and len(mean) == 1)
    color = "L" if is_grey else "BGR" if config.get("do_flip_channel_order") else "RGB"
    recipe = Recipe(file, color, filter=FILTERS.get(config.get("resample", -1)), scaling=_scaling(config))
    size = config.get("size")
    if not size or not config.get("do_resize", True):
        return replace(recipe, filter=None)
    extent, ratio = _extent(size), config.get("crop_pct")
    if config.get("do_center_crop") and config.get("crop_size"):
        crop = _extent(config["crop_size"])
        return replace(recipe, extents=[crop], crops=True, crop_ratio=float(ratio or min(crop) / min(extent)))
    if ratio and "do_center_crop" not in config:
        crops = min(extent) < _CONVNEXT_UNCROPPED_FROM
        return replace(recipe, extents=[extent], crops=crops, crop_ratio=float(ratio))
    # Whether it crops, and what a bare number means, is otherwise up to its class.
    is_plain = isinstance(size, dict) and "height" in size and not config.get("crop_size")
    if is_plain or config.get("feature_extractor_type") == "ViTFeatureExtractor":
        return replace(recipe, extents=[extent], crops=False)
    return recipe


def _scaling(config: Json) -> tuple[Rescale | None, Normalize | None] | None:
    # EfficientNet's processor has further arithmetic.
    if config.get("rescale_offset") or config.get("include_top"):
        return None
    rescale = Rescale(round(1 / config.get("rescale_factor", 1 / 255), 4))
    normalizes = config.get("do_normalize", True)
    if normalizes and not (config.get("image_mean") is not None and config.get("image_std")):
        return None
    return (
        rescale if config.get("do_rescale", True) else None,
        normalize_step(config["image_mean"], config["image_std"]) if normalizes else None,
    )
