"""OpenVINO on its own, on the CPU."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from modelassay.errors import InputError, RunError
from modelassay.profiles import Profiler
from modelassay.protocols import LoadRequest, ModelFormat, Precision, Runtime, Tensors, TensorSpec
from modelassay.runtimes import onnx_file, openvino_file, tflite_file
from modelassay.runtimes.devices import check_request, device_settings
from modelassay.runtimes.profiling.openvino import OpenVinoProfiler
from modelassay.runtimes.selection import numbered
from modelassay.telemetry import switch_off_telemetry

_TYPES: Mapping[Precision, str] = {"float32": "f32", "bfloat16": "bf16", "float16": "f16"}
_PRECISION, _THREADS = "INFERENCE_PRECISION_HINT", "INFERENCE_NUM_THREADS"


def _cause(error: Exception) -> str:
    """Without the places in OpenVINO's source."""
    lines = str(error).splitlines()
    return " ".join(line.strip() for line in lines if line.strip() and "src/" not in line)


def _names(kind: str, ports: Sequence[Any]) -> list[str]:
    places = numbered(kind, len(ports))
    return [port.any_name if port.names else place for port, place in zip(ports, places, strict=True)]


def _compile(request: LoadRequest, *, profiled: bool = False) -> tuple[Any, list[str], list[str]]:
    """With the names of its inputs and outputs as the file has them.

    Compiling gives those tensors the names of each Identity and Cast that it removes beside them.
    """
    switch_off_telemetry()
    import openvino as ov

    core = ov.Core()
    options = {
        _PRECISION: _TYPES[request.precision],
        # Or it would quantise activations and caches of its own accord.
        "EXECUTION_MODE_HINT": "ACCURACY",
        "PERFORMANCE_HINT": "LATENCY",
        "NUM_STREAMS": 1,
        _THREADS: request.threads,
        "ENABLE_HYPER_THREADING": True,
        # The processes of one run would all be pinned to the first cores.
        "ENABLE_CPU_PINNING": False,
        "PERF_COUNT": profiled,
    }
    try:
        model = core.read_model(request.path)
        inputs, outputs = _names("input", model.inputs), _names("output", model.outputs)
        # NumPy has no bfloat16, and would be given its bits as float16.
        ends = ov.preprocess.PrePostProcessor(model)
        for ports, end in ((model.inputs, ends.input), (model.outputs, ends.output)):
            for position, port in enumerate(ports):
                if port.element_type == ov.Type.bf16:
                    end(position).tensor().set_element_type(ov.Type.f32)
        compiled = core.compile_model(ends.build(), "CPU", options)
    except (RuntimeError, ov.frontend.GeneralFailure, ov.frontend.OpConversionFailure) as error:
        raise InputError(
            f"OpenVINO can't load {request.path.name} ({_cause(error)}); check that it is a whole "
            f"{request.format} file, or run it on another framework"
        ) from None
    # A hint that the processor can't follow is replaced in silence.
    if compiled.get_property(_PRECISION).get_type_name() != _TYPES[request.precision]:
        raise RunError(
            f'OpenVINO can\'t compute in {request.precision} on this processor; remove "precision"'
        )
    return compiled, inputs, outputs


def _specs(names: Sequence[str], ports: Sequence[Any]) -> list[TensorSpec]:
    return [
        TensorSpec(
            name,
            port.element_type.to_dtype().name,
            tuple(size.get_length() if size.is_static else None for size in port.partial_shape)
            if port.partial_shape.rank.is_static
            else None,
        )
        for name, port in zip(names, ports, strict=True)
    ]


def _as_in_litert(
    ports: Sequence[Any], stated: Collection[tuple[int, TensorSpec]], names: Sequence[str]
) -> list[TensorSpec]:
    """OpenVINO takes and gives a quantised tensor as it is stored, and doesn't tell its scale."""
    specs = [spec for port in ports for index, spec in stated if names[index] in port.names]
    if len(specs) != len(ports):
        raise InputError("OpenVINO names this file's tensors otherwise than LiteRT does; run it on litert")
    return specs


class OpenVinoModel:
    def __init__(self, request: LoadRequest) -> None:
        network = tflite_file.network_at(request.path) if request.format == "tflite" else None
        self._request = request
        compiled, inputs, outputs = _compile(request)
        self._call = compiled.create_infer_request()
        self._has_state = bool(self._call.query_state())
        self.inputs: Sequence[TensorSpec] = _specs(inputs, compiled.inputs)
        self._outputs = _specs(outputs, compiled.outputs)
        if network:
            self.inputs = _as_in_litert(compiled.inputs, network.inputs.items(), network.tensor_names)
            self._outputs = _as_in_litert(compiled.outputs, network.outputs, network.tensor_names)
        self.batch_sensitive = request.format == "onnx" and onnx_file.quantizes_by_batch(request.path)
        # It takes no more than one a logical processor.
        self.settings = device_settings(request) | {"threads": compiled.get_property(_THREADS)}

    def peak_device_bytes(self) -> None:
        return None

    def profiler(self) -> Profiler:
        return OpenVinoProfiler(lambda: _compile(self._request, profiled=True)[0], self._infer)

    def _infer(self, call: Any, feeds: Tensors) -> Tensors:
        if self._has_state:
            call.reset_state()
        found = call.infer([feeds[spec.name] for spec in self.inputs], share_inputs=True)
        return {
            spec.name: spec.quantization.dequantize(output) if spec.quantization else output
            for spec, output in zip(self._outputs, found.values(), strict=True)
        }

    def run(self, feeds: Tensors) -> Tensors:
        return self._infer(self._call, feeds)


class OpenVino(Runtime):
    packages: Sequence[str] = ("openvino",)
    default_stack = "openvino-2026.5"
    formats: Mapping[str, ModelFormat] = {
        "openvino-ir": ModelFormat(
            is_folder=False,
            select=openvino_file.select,
            signature=openvino_file.signature,
            stated_outputs=openvino_file.stated_outputs,
        ),
        "onnx": onnx_file.FORMAT,
        "tflite": tflite_file.FORMAT,
    }

    def precisions(self, model_format: str) -> Sequence[Precision]:
        return tuple(_TYPES)

    def load(self, request: LoadRequest) -> OpenVinoModel:
        check_request(self, request)
        return OpenVinoModel(request)


RUNTIME: Runtime = OpenVino()
