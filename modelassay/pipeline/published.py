"""What comes with a checkpoint and says how to feed it, and where a manifest contradicts that."""

import logging
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from modelassay.artifacts.sources import Place, Sources
from modelassay.errors import ModelassayError
from modelassay.pipeline.setting_types import require_types
from modelassay.protocols import Json, Published
from modelassay.registry import MODALITIES, diagnosis_of
from modelassay.runtimes.model_files import read_json, read_settings_bytes, unreadable
from modelassay.spec.model import Model
from modelassay.spec.origins import changed_key, problem_at
from modelassay.spec.plan import Contradiction
from modelassay.spec.references import named_tokenizer
from modelassay.spec.request import Request
from modelassay.spec.source import HubPath, Source

log = logging.getLogger(__name__)

_CONFIG = "config.json"
# Long, and no part of the pre-processing.
_BULKY_KEYS = ("id2label", "label2id", "label_names", "label_descriptions", "added_tokens_decoder")


def read_published(request: Request, sources: Sources) -> Published:
    """Of the weights that run. A parent in `extends` may describe other weights, so it isn't asked."""
    if not (request.model.is_diagnosable and (diagnosis := diagnosis_of(request.model.task))):
        return Published({}, ())
    model = request.export[0] if request.export else request.model
    origin, model_format = model.model.origin, model.weights_format
    assert origin
    if model_format.is_served:
        return Published({}, ())
    place = sources.folder(origin) if model_format.is_folder else sources.file(origin)
    inputs = model_format.signature(place.tree, place.name) if model_format.signature else ()
    if not (folder := place if model_format.is_folder else _repository(origin, sources)):
        return Published({}, inputs)
    names = diagnosis.published_files
    # The checkpoint's settings are not those of a tokenizer from elsewhere.
    names = [name for name in names if not (name.startswith("tokenizer") and named_tokenizer(request.model))]
    names = _at_hand(folder, names)
    if _CONFIG in names and not (model_format.is_folder or has_checkpoint_config(folder)):
        names.remove(_CONFIG)
    return Published(require_files(folder, names), inputs)


def checked_json(folder: Place, name: str) -> Any:
    """One of a checkpoint's files of settings, which is refused if it is broken."""
    try:
        # NaN can't be stored.
        content = read_json(folder.tree, name, parse_constant=lambda _: None)
    except ValueError as error:
        raise unreadable(folder.tree, name, error) from None
    if isinstance(content, dict):
        require_types(folder.tree, name, content)
    return content


def _read_file(folder: Place, name: str) -> Json:
    if not isinstance(content := checked_json(folder, name), dict):
        raise unreadable(folder.tree, name, ValueError("it holds no JSON object"))
    return {key: value for key, value in content.items() if key not in _BULKY_KEYS}


def require_files(folder: Place, names: Iterable[str]) -> dict[str, Json]:
    """Those that it has. To skip a broken one would put defaults for the model's settings."""
    return {name: _read_file(folder, name) for name in filter(folder.tree.holds, names)}


def has_checkpoint_config(folder: Place) -> bool:
    """That beside a lone file may be another program's, or empty. A broken one is told by its keys."""
    try:
        config = read_json(folder.tree, _CONFIG)
    except ValueError:
        content = read_settings_bytes(folder.tree, _CONFIG).replace(b"\0", b"")
        return bool(re.search(rb"model_type|pretrained_cfg|architecture", content))
    return isinstance(config, dict) and bool({"model_type", "pretrained_cfg"} & config.keys())


def _at_hand(folder: Place, names: Iterable[str]) -> list[str]:
    """Those that it has, and that can be fetched. Weights in the cache run without the network."""
    found = []
    for name in filter(folder.tree.holds, names):
        try:
            folder.tree.open(name).close()
            found.append(name)
        except ModelassayError as error:
            log.warning("the manifest isn't checked against %s: %s", name, error)
    return found


def _repository(file: Source, sources: Sources) -> Place | None:
    """A lone file's neighbours may belong to anything, but a repository on the hub is one model's."""
    if isinstance(address := file.address, HubPath) and address.repo_type == "model":
        # With its hash, the file itself may have come from a mirror.
        with suppress(ModelassayError):
            return sources.folder(Source(source=file.source.rstrip("/").removesuffix(address.path)))
    return None


def find_contradictions(model: Model, published: Published) -> tuple[Contradiction, ...]:
    if not (model.is_diagnosable and (diagnosis := diagnosis_of(model.task))):
        return ()
    # The library itself is then the judge, and this only reads its settings.
    if model.verify and model.model.format in MODALITIES[model.task].references:
        return ()
    written = model.preprocessing
    return tuple(
        Contradiction(
            key=changed_key(written, change.apply(written)),
            message=f"{change.contradiction}; {change.description}",
        )
        for change in diagnosis.contradictions(written, published)
    )


def warn_of(contradictions: Iterable[Contradiction], request: Request) -> None:
    for each in contradictions:
        if request.entry:
            log.warning("%s", problem_at(request.entry, each.key, each.message))
        else:
            log.warning("%s: %s", request.model.name, each.message)
