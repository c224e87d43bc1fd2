"""The checkpoints of transformers, on PyTorch."""

import inspect
import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from modelassay.errors import InputError, listing
from modelassay.protocols import ADAPTER_FOLDER, LoadRequest, ModelFormat, TensorSpec, Tree
from modelassay.runtimes import torch_adapters
from modelassay.runtimes.model_files import read_json, read_settings_bytes, unreadable
from modelassay.runtimes.selection import require, with_shards
from modelassay.runtimes.torch_generation import Generator
from modelassay.runtimes.torch_language import TorchLanguageModel
from modelassay.runtimes.torch_leftovers import foreign_weights
from modelassay.runtimes.torch_model import TorchModel, weights_dtype

_WEIGHTS = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)
_GENERATION_CONFIG = "generation_config.json"
_MAY_NAME_CODE = ("config.json", "tokenizer_config.json", "preprocessor_config.json", "processor_config.json")


def _files(tree: Tree, _: str) -> Sequence[str]:
    if tree.holds(torch_adapters.ADAPTER_CONFIG) and not any(map(tree.holds, _WEIGHTS)):
        raise InputError(
            f'{tree.describe("")} holds only an adapter; name it as the "adapter" of the model, and the '
            'checkpoint that it was trained on as the "source"'
        )
    if tree.holds(_GENERATION_CONFIG):
        _require_readable_generation_config(tree)
    return [
        require(tree, "transformers", "config.json"),
        *with_shards(tree, require(tree, "transformers", *_WEIGHTS)),
        *filter(tree.holds, [_GENERATION_CONFIG]),
        *(name for name in tree.names() if name.endswith(".py") and _own_code(tree)),
    ]


def _require_readable_generation_config(tree: Tree) -> None:
    """transformers takes one that it can't read for a missing one, and generates by its defaults."""
    try:
        read_json(tree, _GENERATION_CONFIG)
    except ValueError as error:
        raise unreadable(tree, _GENERATION_CONFIG, error) from None
    if json.detect_encoding(read_settings_bytes(tree, _GENERATION_CONFIG)) != "utf-8":
        raise InputError(
            f"{tree.describe(_GENERATION_CONFIG)}:1: transformers would skip a file in this encoding; save "
            "it as UTF-8 with no byte-order mark"
        )


def _own_code(tree: Tree) -> str | None:
    for name in filter(tree.holds, _MAY_NAME_CODE):
        with suppress(ValueError, AttributeError):
            if read_json(tree, name).get("auto_map"):
                return f'its {name} has an "auto_map"'
    return None


def _signature(tree: Tree, _: str) -> Sequence[TensorSpec]:
    try:
        config = read_json(tree, "config.json")
        if isinstance(channels := config.get("num_channels"), int):
            return [TensorSpec("pixel_values", shape=(None, channels, None, None))]
    except (ValueError, AttributeError):
        return ()
    is_text = "vocab_size" in config and not {"num_mel_bins", "conv_kernel"} & config.keys()
    return [TensorSpec("input_ids"), TensorSpec("attention_mask")] if is_text else ()


FORMAT = ModelFormat(
    is_folder=True,
    select=_files,
    signature=_signature,
    generates=True,
    holds_language_models=True,
    takes_adapter=True,
    own_code=_own_code,
)


class _LastTokenClassifier(TorchModel):
    """A decoder's head reads the last token that isn't its own id for padding, whatever the mask says."""

    def __init__(self, request: LoadRequest, module: Any, inputs: Sequence[TensorSpec]) -> None:
        super().__init__(request, module, inputs)
        config = module.config.get_text_config()
        if config.pad_token_id is None:
            # No text has this id. The embedding gets another in its place, which the mask then hides.
            config.pad_token_id = module.config.pad_token_id = -1
            module.get_input_embeddings().register_forward_pre_hook(lambda _, ids: ids[0].clamp(min=0))
        self._pad_id = config.pad_token_id

    def call(self, tensors: dict[str, Any]) -> dict[str, Any]:
        if "attention_mask" in tensors:
            ids = tensors["input_ids"].masked_fill(tensors["attention_mask"] == 0, self._pad_id)
            tensors = tensors | {"input_ids": ids}
        return super().call(tensors)


def _loader(request: LoadRequest, config: Any) -> str:
    if named := request.modality.transformers_class(config, request.generation is not None):
        return named
    if request.generation or request.modality.needs_language_model:
        return "AutoModelForSeq2SeqLM" if config.is_encoder_decoder else "AutoModelForCausalLM"
    return str((config.architectures or ["AutoModel"])[0])


def _trusted_loader(loader: str, config: Any) -> str:
    """Code may offer its class under another name than the task's, which would then load the built-in one."""
    offered = {name: str(each) for name, each in (getattr(config, "auto_map", None) or {}).items()}
    own = (config.architectures or [None])[0]
    if loader in offered:
        return loader
    return next((name for name, each in offered.items() if each.rpartition(".")[2] == own), loader)


def _require_pinned_code(folder: Path) -> None:
    offered = json.loads((folder / "config.json").read_bytes()).get("auto_map") or {}
    if elsewhere := sorted({str(each).partition("--")[0] for each in offered.values() if "--" in str(each)}):
        raise InputError(
            f"the checkpoint's code lies in {listing(elsewhere)}, so it can't be pinned with the weights; "
            f'copy those Python files into its folder, and remove "{elsewhere[0]}--" from its config.json'
        )


def _load_module(request: LoadRequest) -> Any:
    """As transformers builds it for the task, with its adapter merged and every weight accounted for."""
    # transformers copies trusted code to where it imports it from, by default under the home folder.
    os.environ["HF_MODULES_CACHE"] = str(Path("modules").absolute())
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    options = {"local_files_only": True, "trust_remote_code": request.trust_code}
    if request.trust_code:
        _require_pinned_code(request.path)
    config = transformers.AutoConfig.from_pretrained(request.path, **options)
    adapter = request.path / ADAPTER_FOLDER
    adapted = torch_adapters.saved_shapes(adapter) if adapter.is_dir() else {}
    if (classes := torch_adapters.class_count(adapted)) and classes != config.num_labels:
        config.num_labels = classes
    loader = _loader(request, config)
    module, report = getattr(
        transformers, _trusted_loader(loader, config) if request.trust_code else loader
    ).from_pretrained(
        request.path,
        config=config,
        dtype=weights_dtype(request),
        output_loading_info=True,
        ignore_mismatched_sizes=bool(adapted),
        **options,
    )
    # transformers would fill them with random numbers, and carry on.
    absent = {*report["missing_keys"], *(each[0] for each in report["mismatched_keys"])} - adapted.keys()
    # wav2vec2 masks frames only in training.
    absent -= {name for name in absent if name.endswith("masked_spec_embed")}
    if missing := sorted(name for name in absent if not name.startswith(request.modality.unused_weights)):
        raise InputError(
            f"the checkpoint has no weights for {listing(missing, 4)}; "
            f"use one that was trained for {request.task}"
        )
    if not request.trust_code and (foreign := foreign_weights(module, report["unexpected_keys"])):
        raise InputError(
            f"the checkpoint holds weights that {type(module).__name__} doesn't use ({listing(foreign, 4)}), "
            "so it was trained as another model; name its weights file with --builder FILE.py:FUNCTION, or "
            "if they don't matter, add --trust-code, "
            'or in a manifest "trust_code: true" under "model"'
        )
    return torch_adapters.merged(module, adapter, adapted) if adapted else module


def load(request: LoadRequest) -> TorchModel:
    module = _load_module(request)
    config = module.config
    config.update({"return_dict": True, "output_hidden_states": False, "output_attentions": False})
    accepted = set(inspect.signature(module.forward).parameters)
    # GPT-2 takes type ids, and adds a word's embedding for them even where they are zero.
    if not getattr(config, "type_vocab_size", 0) and config.model_type != "xlnet":
        accepted.discard("token_type_ids")
    # A model that joins any encoder to any decoder calls its input "inputs".
    main = (module.encoder if module.main_input_name == "inputs" else module).main_input_name
    inputs = [TensorSpec(main, "int64" if main == "input_ids" else "float32")]
    inputs += [TensorSpec(name, "int64") for name in request.optional_tensors if name in accepted]
    module.to(request.accelerator or "cpu").eval()
    model: TorchModel
    if request.modality.needs_language_model:
        model = TorchLanguageModel(request, module)
    elif request.generation:
        model = Generator(request, module, inputs)
    else:
        config.use_cache = False
        if hasattr(module, "score") and _loader(request, config) == "AutoModelForSequenceClassification":
            model = _LastTokenClassifier(request, module, inputs)
        else:
            model = TorchModel(request, module, inputs)
    model.settings |= {"attention": config._attn_implementation}
    return model
