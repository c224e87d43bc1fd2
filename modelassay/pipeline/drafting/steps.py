"""A checkpoint's pre-processing, from what is published with it."""

from dataclasses import asdict, replace
from typing import Any

from modelassay.modalities.image_recipes import MODEL_CONFIG, PROCESSOR_CONFIG, Extent, Recipe, read_recipe
from modelassay.modalities.image_steps import MAX_SIDE, CenterCrop, Decode, Normalize, Rescale, Resize
from modelassay.modalities.text_changes import TOKENIZER_CONFIG
from modelassay.modalities.text_steps import MAX_TOKENS, Tokenize
from modelassay.pipeline.drafting.draft import Key
from modelassay.protocols import Diagnosable, Json, Preprocessing, Published
from modelassay.registry import MODALITIES
from modelassay.spec.mending import shortest
from modelassay.spec.steps import Step

_USUAL = Recipe(
    color="RGB",
    extents=[(224, 224)],
    crops=True,
    crop_ratio=0.875,
    filter="bilinear",
    scaling=(Rescale(), Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])),
)
# Their processors read a bare size as both sides, and others as the shorter one.
_SQUARE_FAMILIES = ("vit", "deit", "beit", "swin", "swinv2", "data2vec-vision")


def image_steps(published: Published) -> tuple[Preprocessing, list[str]]:
    """And the parts of it that nothing published states."""
    recipe = _with_bare_size(read_recipe(published), published)
    parts = {"size": recipe.extents, "resize filter": recipe.filter, "scaling": recipe.scaling}
    assumed = [name for name, stated in parts.items() if not stated]
    framing = recipe if recipe.extents else _USUAL
    timm = (
        published.files.get(MODEL_CONFIG, {}).get("pretrained_cfg") if recipe.file == MODEL_CONFIG else None
    )
    if timm and timm.get("crop_mode") == "border":
        assumed.append("crop")
    scaling = recipe.scaling or (_USUAL.scaling if recipe.color != "L" else None) or (Rescale(),)
    steps = [
        Decode(color=recipe.color or "RGB"),  # type: ignore[arg-type]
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


def text_steps(published: Published) -> Preprocessing:
    limit = published.files.get(TOKENIZER_CONFIG, {}).get("model_max_length")
    step = Tokenize(max_length=limit) if isinstance(limit, int) and 3 <= limit <= MAX_TOKENS else Tokenize()
    return Preprocessing([step], None, None)


def fitted(preprocessing: Preprocessing, task: str, published: Published) -> Preprocessing:
    """To the model's own inputs and limits."""
    modality = MODALITIES[task]
    assert isinstance(modality, Diagnosable)
    for change in modality.contradictions(preprocessing, published):
        preprocessing = change.apply(preprocessing)
    return preprocessing


def step_keys(
    preprocessing: Preprocessing, task: str, tokenizer: Json, why: str, is_assumed: bool
) -> list[Key]:
    modality = MODALITIES[task]
    names = {step_class: name for name, step_class in modality.steps.items()}
    written = []
    for step in preprocessing.steps:
        options = asdict(step)
        if isinstance(step, Tokenize):
            options |= {"source": None, "member": None, "sha256": None} | tokenizer
        written.append(shortest(Step.model_validate({names[type(step)]: options}), task))
    form = {
        "layout": preprocessing.layout != modality.default_layout and preprocessing.layout,
        "dtype": preprocessing.dtype,
    }
    given = {key: value for key, value in form.items() if value}
    return [
        Key("preprocess", written, why, is_assumed),
        *([Key("input", given, "as the model takes it")] if given else []),
    ]
