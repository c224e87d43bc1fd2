"""The checkpoints of transformers, on PyTorch."""

import inspect
import json
import time
from collections.abc import Sequence
from typing import Any

from modelassay.errors import InputError, listing
from modelassay.protocols import LoadRequest, ModelFormat, Tensors, TensorSpec, Tree
from modelassay.runtimes.selection import require, with_shards
from modelassay.runtimes.torch_model import TorchModel, weights_dtype

# Any other task gets the architecture that the checkpoint names.
_LOADERS = {
    "image-classification": "AutoModelForImageClassification",
    "language-modelling": "AutoModelForCausalLM",
    "object-detection": "AutoModelForObjectDetection",
    "question-answering": "AutoModelForQuestionAnswering",
    "sentence-similarity": "AutoModel",
    "speech-recognition": "AutoModelForCTC",
    "text-classification": "AutoModelForSequenceClassification",
    "token-classification": "AutoModelForTokenClassification",
}
_WEIGHTS = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)
_GENERATION_CONFIG = "generation_config.json"
# Those of the checkpoint's own that still steer a search without sampling.
_STEERING = (
    "early_stopping",
    "length_penalty",
    "min_length",
    "min_new_tokens",
    "no_repeat_ngram_size",
    "repetition_penalty",
)


def _files(tree: Tree, _: str) -> Sequence[str]:
    return [
        require(tree, "transformers", "config.json"),
        *with_shards(tree, require(tree, "transformers", *_WEIGHTS)),
        *filter(tree.holds, [_GENERATION_CONFIG]),
    ]


def _signature(tree: Tree, _: str) -> Sequence[TensorSpec]:
    try:
        with tree.open("config.json") as stream:
            config = json.load(stream)
        if isinstance(channels := config.get("num_channels"), int):
            return [TensorSpec("pixel_values", shape=(None, channels, None, None))]
    except (ValueError, AttributeError):
        return ()
    is_text = "vocab_size" in config and not {"num_mel_bins", "conv_kernel"} & config.keys()
    return [TensorSpec("input_ids"), TensorSpec("attention_mask")] if is_text else ()


FORMAT = ModelFormat(is_folder=True, select=_files, signature=_signature, generates=True)


class _Generator(TorchModel):
    def __init__(self, request: LoadRequest, module: Any, inputs: Sequence[TensorSpec]) -> None:
        super().__init__(request, module, inputs, positional=0, batch_sensitive=False)
        assert request.generation
        wanted, own = request.generation, module.generation_config
        ends = own.eos_token_id
        self._ends = ends if isinstance(ends, list) else [] if ends is None else [ends]
        self._options: dict[str, Any] = {
            "do_sample": False,
            "num_beams": wanted.beams,
            "max_new_tokens": wanted.max_new_tokens,
            "num_return_sequences": 1,
        }
        if own.pad_token_id is None and self._ends:
            own.pad_token_id = self._ends[0]
        if wanted.language:
            if not getattr(own, "is_multilingual", False):
                raise InputError('this model has one language; remove "language"')
            self._options |= {"language": wanted.language, "task": "transcribe"}
        steering = {name: value for name in _STEERING if (value := getattr(own, name, None)) is not None}
        self.settings["generation"] = steering | self._options
        self._watch: dict[str, Any] = {}

    def call(self, tensors: dict[str, Any]) -> dict[str, Any]:
        torch, config = self._torch, self.module.config
        # Whisper gives only what is new, and other encoder-decoders their start token too.
        given = int(config.model_type != "whisper")
        if not config.is_encoder_decoder:
            given = tensors["input_ids"].shape[1]
            room = getattr(config, "max_position_embeddings", None)
            if room and given + self._options["max_new_tokens"] > room:
                raise InputError(
                    f"a prompt of {given} tokens and max_new_tokens don't fit the model's {room} positions; "
                    'lower "max_length" or "max_new_tokens"'
                )
            # A decoder goes on from its last position, so the padding must come first.
            order = tensors["attention_mask"].argsort(dim=1, stable=True)
            tensors = {name: each.gather(1, order) for name, each in tensors.items()}
        tokens = self.module.generate(**tensors, **self._options, **self._watch)[:, given:]
        is_end = torch.isin(tokens, torch.tensor(self._ends, dtype=tokens.dtype, device=tokens.device))
        return {"tokens": tokens.masked_fill(is_end.cumsum(1) - is_end.long() > 0, -1)}

    def token_times(self, feeds: Tensors) -> list[int]:
        import transformers

        times: list[int] = []

        def note(ids: Any, *_: Any, **__: Any) -> Any:
            # Reading a value waits for the device.
            ids[0, -1].item()
            times.append(time.perf_counter_ns() - began)
            return ids.new_zeros(len(ids), dtype=self._torch.bool)

        self._watch = {"stopping_criteria": transformers.StoppingCriteriaList([note])}
        began = time.perf_counter_ns()
        try:
            self.run(feeds)
        finally:
            self._watch = {}
        return times


def _loader(request: LoadRequest, config: Any) -> str:
    if request.generation and request.task == "speech-recognition":
        return "AutoModelForSpeechSeq2Seq"
    if request.generation:
        return "AutoModelForSeq2SeqLM" if config.is_encoder_decoder else "AutoModelForCausalLM"
    if request.task == "speech-recognition" and config.is_encoder_decoder:
        raise InputError('this model generates its words; add "postprocess: [generate]"')
    own = str((config.architectures or ["AutoModel"])[0])
    # transformers would load it as a decoder that sees the token which it is to predict.
    if request.task == "language-modelling" and (own.endswith("ForMaskedLM") or config.is_encoder_decoder):
        raise InputError(
            f"a {own} doesn't predict from left to right, so it has no perplexity; use a decoder"
        )
    return _LOADERS.get(request.task, own)


def load(request: LoadRequest) -> TorchModel:
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    options = {"local_files_only": True, "trust_remote_code": False}
    loader = getattr(
        transformers, _loader(request, transformers.AutoConfig.from_pretrained(request.path, **options))
    )
    module, report = loader.from_pretrained(
        request.path, dtype=weights_dtype(request), output_loading_info=True, **options
    )
    # transformers would fill them with random numbers, and carry on.
    if missing := sorted(name for name in report["missing_keys"] if not _is_unused(name, request.task)):
        raise InputError(
            f"the checkpoint has no weights for {listing(missing, 4)}; "
            f"use one that was trained for {request.task}"
        )
    config = module.config
    config.update({"return_dict": True, "output_hidden_states": False, "output_attentions": False})
    accepted = set(inspect.signature(module.forward).parameters)
    # GPT-2 takes type ids, and adds a word's embedding for them even where they are zero.
    if not getattr(config, "type_vocab_size", 0) and config.model_type != "xlnet":
        accepted.discard("token_type_ids")
    main = module.main_input_name
    inputs = [TensorSpec(main, "int64" if main == "input_ids" else "float32")]
    inputs += [TensorSpec(name, "int64") for name in request.optional_tensors if name in accepted]
    module.to(request.accelerator or "cpu").eval()
    model: TorchModel
    if request.generation:
        model = _Generator(request, module, inputs)
    else:
        config.use_cache = False
        # Decoders and XLNet classify from the last token, which padding moves.
        reads_last_token = hasattr(module, "score") or getattr(config, "summary_type", None) == "last"
        model = TorchModel(request, module, inputs, positional=0, batch_sensitive=reads_last_token)
    model.settings |= {"attention": config._attn_implementation}
    return model


def _is_unused(weight: str, task: str) -> bool:
    """wav2vec2 masks frames with the one only in training, and embeddings are read before the other."""
    return weight.endswith("masked_spec_embed") or (
        task == "sentence-similarity" and weight.startswith("pooler.")
    )
