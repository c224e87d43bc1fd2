"""ONNX Runtime."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import PurePosixPath
from typing import IO, Any

from modelassay.errors import InputError, RunError
from modelassay.profiles import Profiler
from modelassay.protocols import (
    Json,
    LoadRequest,
    Medium,
    ModelFormat,
    Precision,
    Runtime,
    Tensors,
    TensorSpec,
    Tree,
)
from modelassay.runtimes import onnx_file, providers
from modelassay.runtimes.devices import check_request, device_settings, set_nvidia_tf32
from modelassay.runtimes.onnx_training import refuse_training_mode
from modelassay.runtimes.profiling.onnxruntime import OnnxProfiler

_DTYPES = {"float": "float32", "double": "float64"}
# A tensor's external_data entry in protobuf: the key "location", then the length of its value.
_LOCATION = re.compile(rb"\x0a\x08location\x12(?:([\x01-\x7f])|([\x80-\xff])([\x01-\x07]))")
# These operators take one scale from the whole batch.
_DYNAMIC_QUANTISATION = re.compile(rb"DynamicQuantize(Linear|MatMul|LSTM)")
_OVERLAP = 2048
# The highest level adds only the change of convolutions' memory format to the extended one.
_OPTIMIZATION_LEVELS = {
    "no graph optimisation": "ORT_DISABLE_ALL",
    "basic graph optimisation only": "ORT_ENABLE_BASIC",
    "the plain memory format, with no layout optimisation": "ORT_ENABLE_EXTENDED",
}


def _windows(stream: IO[bytes]) -> Iterator[bytes]:
    """Overlapping parts of a model, which is searched as bytes: the orchestrator has no ONNX parser."""
    window = b""
    while chunk := stream.read(1 << 24):
        window = window[-_OVERLAP:] + chunk
        yield window


def _with_external_data(tree: Tree, name: str) -> Sequence[str]:
    companions = set()
    with tree.open(name) as stream:
        for window in _windows(stream):
            for match in _LOCATION.finditer(window):
                length = match[1][0] if match[1] else match[2][0] - 128 + (match[3][0] << 7)
                if match.end() + length <= len(window):
                    companions.add(
                        PurePosixPath(window[match.end() : match.end() + length].decode(errors="replace"))
                    )
    for path in companions:
        if path.is_absolute() or ".." in path.parts or not tree.holds(str(path)):
            raise InputError(f"{tree.describe(name)} keeps its weights in {path}; put that file beside it")
    return [name, *map(str, companions)]


def _open_session(
    request: LoadRequest, chosen: providers.Providers, profile_prefix: str | None = None
) -> Any:
    # Its builds report their use to Microsoft unless this is set before they start.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime
    from onnxruntime.capi.onnxruntime_pybind11_state import EPFail, Fail

    onnxruntime.disable_telemetry_events()
    providers.require_available(chosen, onnxruntime.get_available_providers())
    if request.accelerator == "cuda" and hasattr(onnxruntime, "preload_dlls"):
        # NVIDIA's wheels put their libraries where the loader doesn't look.
        onnxruntime.preload_dlls()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = request.threads
    options.inter_op_num_threads = 1
    if request.tuning:
        level = _OPTIMIZATION_LEVELS[request.tuning]
        options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
    if profile_prefix:
        options.enable_profiling, options.profile_file_prefix = True, profile_prefix
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    if "NPU" in chosen.get(providers.OPENVINO, {}).get("device_type", ""):
        # Or OpenVINO takes a model that the NPU can't compile to the CPU, under its own name.
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    try:
        session = onnxruntime.InferenceSession(
            str(request.path), options, providers=list(chosen.items()), enable_fallback=False
        )
    except (EPFail, Fail, RuntimeError) as error:
        if (first := next(iter(chosen))) == providers.CPU:
            raise
        raise RunError(
            f"{first} can't load the model; check its options and its device, or try a CPU target. {error}"
        ) from error
    session.disable_fallback()
    providers.require_started(chosen, session)
    return session


class OnnxModel:
    def __init__(self, request: LoadRequest) -> None:
        chosen = providers.choose(request)
        self._open_session = partial(_open_session, request, chosen)
        self._session = self._open_session()
        options = self._session.get_session_options()
        self._outputs = [output.name for output in self._session.get_outputs()]
        self.inputs: Sequence[TensorSpec] = [
            TensorSpec(
                each.name,
                _DTYPES.get(element := each.type.removeprefix("tensor(").removesuffix(")"), element),
                tuple(size if isinstance(size, int) and size > 0 else None for size in each.shape) or None,
            )
            for each in self._session.get_inputs()
        ]
        with request.path.open("rb") as stream:
            self.batch_sensitive = any(_DYNAMIC_QUANTISATION.search(window) for window in _windows(stream))
        ordinal = next(iter(chosen.values())).get("device_id", "0") if request.accelerator == "cuda" else 0
        self.settings: Json = device_settings(request, int(ordinal)) | {
            "providers": self._session.get_providers(),
            "provider_options": {name: given for name, given in chosen.items() if given},
            "provider_nodes": providers.count_nodes(chosen, self._session),
            "threads": options.intra_op_num_threads,
            "graph_optimization": options.graph_optimization_level.name,
        }
        if any(providers.sets_precision(given) for _, given in request.providers):
            self.settings["precision"] = "set by provider_options"

    def peak_device_bytes(self) -> int | None:
        return None

    def profiler(self) -> Profiler:
        return OnnxProfiler(self._open_session)

    def run(self, feeds: Tensors) -> Tensors:
        # It copies the outputs to the host, and so waits for the device.
        return dict(zip(self._outputs, self._session.run(None, feeds), strict=True))


class OnnxRuntime:
    packages: Sequence[str] = ("onnxruntime", "onnxruntime-gpu", "onnxruntime-openvino")
    default_stack = "onnxruntime-1.32"
    formats: Mapping[str, ModelFormat] = {
        "onnx": ModelFormat(is_folder=False, select=_with_external_data, signature=onnx_file.signature)
    }
    accelerators: Sequence[str] = ("cuda",)
    takes_providers = True

    def precisions(self, model_format: str) -> Sequence[Precision]:
        return ("float32", "tf32")

    def needs(self, model_format: str) -> Sequence[str]:
        return []

    def tunings(self, medium: Medium) -> Sequence[str]:
        return list(_OPTIMIZATION_LEVELS)

    def load(self, request: LoadRequest) -> OnnxModel:
        check_request(self, request)
        refuse_training_mode(request.path)
        set_nvidia_tf32(request)
        return OnnxModel(request)


RUNTIME: Runtime = OnnxRuntime()
