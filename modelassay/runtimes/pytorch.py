"""PyTorch: the checkpoints of transformers and timm, `torch.export` programs, TorchScript and state dicts."""

import inspect
import json
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from modelassay.errors import InputError, listing
from modelassay.profiles import Profiler
from modelassay.protocols import (
    Json,
    LoadedModel,
    LoadRequest,
    Medium,
    ModelFormat,
    Precision,
    Runtime,
    Tensors,
    TensorSpec,
    Tree,
)
from modelassay.runtimes import torch_checkpoints
from modelassay.runtimes.devices import check_request, device_settings, no_cuda, set_nvidia_tf32
from modelassay.runtimes.profiling.pytorch import TorchProfiler
from modelassay.runtimes.selection import only_itself, require, with_shards

# For each task: the class that loads it, and the inputs that its models may take.
_TRANSFORMERS_TASKS = {
    "image-classification": ("AutoModelForImageClassification", {"pixel_values": "float32"}),
    "text-classification": (
        "AutoModelForSequenceClassification",
        {"input_ids": "int64", "attention_mask": "int64", "token_type_ids": "int64"},
    ),
}
_HALF_PRECISIONS: Sequence[Precision] = ("float16", "bfloat16")
_CHANNELS_LAST, _NO_ONEDNN = "the channels-last memory format", "oneDNN off"
_WEIGHTS = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)


def _transformers_files(tree: Tree, _: str) -> Sequence[str]:
    return [
        require(tree, "transformers", "config.json"),
        *with_shards(tree, require(tree, "transformers", *_WEIGHTS)),
    ]


def _timm_files(tree: Tree, _: str) -> Sequence[str]:
    return [
        require(tree, "timm", "config.json"),
        require(tree, "timm", "model.safetensors", "pytorch_model.bin"),
    ]


def _transformers_signature(tree: Tree, _: str) -> Sequence[TensorSpec]:
    try:
        with tree.open("config.json") as stream:
            config = json.load(stream)
        if isinstance(channels := config.get("num_channels"), int):
            return [TensorSpec("pixel_values", shape=(None, channels, None, None))]
    except (ValueError, AttributeError):
        return ()
    return [TensorSpec("input_ids"), TensorSpec("attention_mask")] if "vocab_size" in config else ()


def _named(output: Any) -> dict[str, Any]:
    import torch

    if isinstance(output, torch.Tensor):
        return {"output": output}
    items = (
        output.items()
        if isinstance(output, Mapping)
        else ((f"output_{i}", each) for i, each in enumerate(output))
    )
    return {name: each for name, each in items if isinstance(each, torch.Tensor)}


class TorchModel:
    def __init__(
        self,
        request: LoadRequest,
        module: Any,
        inputs: Sequence[TensorSpec],
        positional: int,
        batch_sensitive: bool,
    ) -> None:
        import torch

        self._torch = torch
        self.module = module
        self.inputs = inputs
        self._positional = [spec.name for spec in inputs[:positional]]
        self.batch_sensitive = batch_sensitive
        self._device = request.accelerator or "cpu"
        is_half = request.precision in _HALF_PRECISIONS
        self._float_inputs = getattr(torch, request.precision) if is_half else None
        self._channels_last = request.tuning == _CHANNELS_LAST
        if self._channels_last:
            module.to(memory_format=torch.channels_last)
        self.settings: Json = device_settings(request) | {
            "threads": torch.get_num_threads(),
            "onednn": torch.backends.mkldnn.enabled,
        }
        if self._device == "cuda":
            self.settings |= {"cuda": torch.version.cuda, "cudnn": torch.backends.cudnn.version()}

    def peak_device_bytes(self) -> int | None:
        if self._device != "cuda":
            return None
        peak = int(self._torch.cuda.max_memory_allocated())
        self._torch.cuda.reset_peak_memory_stats()
        return peak

    def profiler(self) -> Profiler:
        return TorchProfiler(self)

    def forward(self, tensors: dict[str, Any]) -> dict[str, Any]:
        if self._float_inputs:
            tensors = {
                name: tensor.to(self._float_inputs) if tensor.is_floating_point() else tensor
                for name, tensor in tensors.items()
            }
        if self._channels_last:
            tensors = {
                name: tensor.to(memory_format=self._torch.channels_last) if tensor.ndim == 4 else tensor
                for name, tensor in tensors.items()
            }
        keywords = {name: tensor for name, tensor in tensors.items() if name not in self._positional}
        return _named(self.module(*(tensors[name] for name in self._positional), **keywords))

    def run(self, feeds: Tensors) -> Tensors:
        torch = self._torch
        with torch.inference_mode():
            outputs = self.forward(
                {name: torch.from_numpy(array).to(self._device) for name, array in feeds.items()}
            )
        if self._device == "cuda":
            torch.cuda.synchronize()
        # NumPy has no bfloat16.
        return {
            name: (each.float() if each.dtype == torch.bfloat16 else each).numpy(force=True)
            for name, each in outputs.items()
        }


def _load_transformers(request: LoadRequest) -> TorchModel:
    import torch
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    loader, dtypes = _TRANSFORMERS_TASKS[request.task]
    dtype = request.precision if request.precision in _HALF_PRECISIONS else "float32"
    module, report = getattr(transformers, loader).from_pretrained(
        request.path,
        dtype=getattr(torch, dtype),
        local_files_only=True,
        trust_remote_code=False,
        output_loading_info=True,
    )
    # transformers would fill them with random numbers, and carry on.
    if missing := sorted(report["missing_keys"]):
        raise InputError(
            f"the checkpoint has no weights for {listing(missing, 4)}; "
            f"use one that was trained for {request.task}"
        )
    config = module.config
    config.update(
        {"return_dict": True, "output_hidden_states": False, "output_attentions": False, "use_cache": False}
    )
    accepted = set(inspect.signature(module.forward).parameters)
    # GPT-2 takes type ids, and adds a word's embedding for them even where they are zero.
    if not getattr(config, "type_vocab_size", 0) and config.model_type != "xlnet":
        accepted.discard("token_type_ids")
    inputs = [TensorSpec(name, dtypes[name]) for name in dtypes if name in accepted]
    # Decoders and XLNet classify from the last token, which padding moves.
    reads_last_token = hasattr(module, "score") or getattr(config, "summary_type", None) == "last"
    module.to(request.accelerator or "cpu").eval()
    model = TorchModel(request, module, inputs, positional=0, batch_sensitive=reads_last_token)
    model.settings |= {"attention": config._attn_implementation}
    return model


_MODULES = {
    "timm": torch_checkpoints.timm_module,
    "torchscript": torch_checkpoints.script_module,
    "state-dict": torch_checkpoints.built_module,
}


def _load_module(request: LoadRequest) -> TorchModel:
    import torch

    module = _MODULES[request.format](request).to(request.accelerator or "cpu").eval()
    if request.format != "torchscript":
        module.to(getattr(torch, request.precision if request.precision in _HALF_PRECISIONS else "float32"))
    _, known = _TRANSFORMERS_TASKS[request.task]
    inputs = [TensorSpec(name) for name in torch_checkpoints.input_names(module, list(known))]
    # A lone argument may be one of `*args`, and have no name.
    positional = int(len(inputs) == 1 and inputs[0].name not in known)
    return TorchModel(
        request, module, inputs, positional, batch_sensitive=torch_checkpoints.is_quantised(module)
    )


def _load_program(request: LoadRequest) -> TorchModel:
    import torch
    from torch.export.passes import move_to_device_pass

    _refuse_pickle(request.path)
    # The loader insists on the suffix of a path, and takes any open file.
    with request.path.open("rb") as file:
        program = torch.export.load(file)
    _refuse_training_mode(program)
    nodes = {node.name: node for node in program.graph.nodes if node.op == "placeholder"}
    arguments, keywords = program.call_spec.in_spec.children()
    names = list(program.graph_signature.user_inputs)
    if len(names) != arguments.num_children + keywords.num_children or not all(
        name in nodes for name in names
    ):
        raise InputError("the program takes nested or constant arguments; export it with plain tensors only")
    inputs = []
    for name, given_as in zip(names, [*names[: arguments.num_children], *keywords.context], strict=True):
        example = nodes[name].meta["val"]
        shape = tuple(size if isinstance(size, int) else None for size in example.shape)
        inputs.append(TensorSpec(given_as, str(example.dtype).removeprefix("torch."), shape))
    # `Module.to` would miss the constants, and the devices that are written into the graph.
    module = move_to_device_pass(program, request.accelerator or "cpu").module()
    return TorchModel(request, module, inputs, positional=arguments.num_children, batch_sensitive=False)


def _refuse_pickle(path: Path) -> None:
    names = []
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
    if not any(name.endswith(("archive_format", "serialized_exported_program.json")) for name in names):
        raise InputError(
            "this is not a torch.export program. "
            "What torch.save writes is a pickle, which runs code when it is "
            "loaded; save the model with torch.export.save(torch.export.export(model.eval(), example), FILE)"
        )


def _refuse_training_mode(program: Any) -> None:
    """An exported graph keeps the mode that it was traced in, and can't be switched."""
    for node in program.graph.nodes:
        schema = getattr(node.target, "_schema", None)
        if schema is None:
            continue
        given = (
            dict(zip((argument.name for argument in schema.arguments), node.args, strict=False)) | node.kwargs
        )
        # A batch norm that keeps no statistics is marked as training in both modes.
        keeps_statistics = given.get("running_mean", True) is not None
        is_active = (given.get("training") or given.get("train")) and given.get("p", given.get("dropout", 1))
        if (is_active and keeps_statistics) or given.get("dropout_p"):
            raise InputError(
                f"the program was exported in training mode ({node.target}); "
                "call model.eval(), and export it again"
            )


class PyTorch:
    packages: Sequence[str] = ("torch",)
    default_stack = "pytorch-2.13"
    formats: Mapping[str, ModelFormat] = {
        "transformers": ModelFormat(
            is_folder=True, select=_transformers_files, signature=_transformers_signature
        ),
        "torch-export": ModelFormat(is_folder=False, select=only_itself),
        "timm": ModelFormat(is_folder=True, select=_timm_files, default_stack="pytorch-2.14-vision"),
        "torchscript": ModelFormat(is_folder=False, select=only_itself),
        "state-dict": ModelFormat(is_folder=False, select=only_itself, needs_builder=True),
    }
    export_needs: Sequence[str] = ("onnx", "onnxscript")
    accelerators: Sequence[str] = ("cuda",)
    takes_providers = False

    def precisions(self, model_format: str) -> Sequence[Precision]:
        # A program has its types written into its graph.
        return (
            "float32",
            "tf32",
            *(() if model_format in ("torch-export", "torchscript") else _HALF_PRECISIONS),
        )

    def needs(self, model_format: str) -> Sequence[str]:
        return {"transformers": ["transformers>=4.56"], "timm": ["timm>=1.0.16"]}.get(model_format, [])

    def tunings(self, medium: Medium) -> Sequence[str]:
        return [_CHANNELS_LAST, _NO_ONEDNN] if medium == "file" else [_NO_ONEDNN]

    def load(self, request: LoadRequest) -> TorchModel:
        check_request(self, request)
        set_nvidia_tf32(request)
        import torch

        if request.accelerator:
            # A ROCm build answers to the name "cuda" too.
            if not (torch.version.cuda and torch.cuda.is_available()):
                raise no_cuda("PyTorch", is_cuda_build=bool(torch.version.cuda))
            if request.precision == "bfloat16" and not torch.cuda.is_bf16_supported(
                including_emulation=False
            ):
                raise InputError('this GPU has no bfloat16; use "float16", or a newer GPU')
            # cuDNN's is on by default.
            torch.backends.cudnn.allow_tf32 = request.precision == "tf32"
            torch.backends.cuda.matmul.allow_tf32 = request.precision == "tf32"
        torch.set_num_threads(request.threads)
        if request.tuning == _NO_ONEDNN:
            torch.backends.mkldnn.enabled = False
        if request.format in _MODULES:
            return _load_module(request)
        return _load_transformers(request) if request.format == "transformers" else _load_program(request)

    def export(self, model: LoadedModel, example: Tensors, free_axes: Sequence[int], path: Path) -> None:
        import torch

        assert isinstance(model, TorchModel)
        names, outputs, forward = list(example), list(model.run(example)), model.forward

        if isinstance(model.module, torch.jit.ScriptModule):
            # torch.export can't read TorchScript, which the older exporter starts from.
            tensors = tuple(torch.from_numpy(example[spec.name]) for spec in model.inputs)
            names = [spec.name for spec in model.inputs]
            axes = {
                name: [axis for axis in free_axes if name in names or axis == 0]
                for name in (*names, *outputs)
            }
            torch.onnx.export(
                model.module,
                tensors,
                path,
                input_names=names,
                output_names=outputs,
                dynamic_axes=axes,
                dynamo=False,
            )
            return

        class Flat(torch.nn.Module):  # type: ignore[misc]
            def __init__(self, inner: Any) -> None:
                super().__init__()
                self.inner = inner
                self.training = False

            def forward(self, *tensors: Any) -> tuple[Any, ...]:
                return tuple(forward(dict(zip(names, tensors, strict=True))).values())

        free = dict.fromkeys(free_axes, torch.export.Dim.AUTO)
        program = torch.export.export(
            Flat(model.module),
            tuple(torch.from_numpy(array) for array in example.values()),
            dynamic_shapes=(tuple(free for _ in names),),
            strict=False,
        )
        torch.onnx.export(
            program, f=path, input_names=names, output_names=outputs, dynamo=True, verbose=False
        )


RUNTIME: Runtime = PyTorch()
