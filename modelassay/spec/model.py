"""The model manifest."""

from dataclasses import asdict
from typing import Annotated, Any, Literal, Self

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PositiveInt,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from modelassay.errors import listing, unknown
from modelassay.protocols import Precision, Preprocessing
from modelassay.registry import MODALITIES, RUNTIMES
from modelassay.spec.base import FieldError, Frozen, Manifest, choices_of, registered_in
from modelassay.spec.claim import Claim, MetricName
from modelassay.spec.class_names import ClassNames
from modelassay.spec.hardware import Requirements
from modelassay.spec.messages import explain
from modelassay.spec.source import Location, Md5, Member, Sha256, ShortGraph, Source
from modelassay.spec.steps import Step, options_adapter

Task = Annotated[str, registered_in(MODALITIES), Field(json_schema_extra=choices_of(MODALITIES))]
FrameworkName = Annotated[str, registered_in(RUNTIMES), Field(json_schema_extra=choices_of(RUNTIMES))]
# MLModelScope's others. Their models can be described and searched, and run once a package adds a runtime.
FOREIGN_FRAMEWORKS = ("caffe2", "cntk", "mxnet", "tensorrt")


def known_frameworks() -> list[str]:
    return sorted({*RUNTIMES.names(), *FOREIGN_FRAMEWORKS})


def _known_framework(name: str) -> str:
    if name not in known_frameworks():
        raise ValueError(unknown("framework", name, known_frameworks()))
    return name


def _version_range(text: str) -> str:
    try:
        SpecifierSet(text)
    except InvalidSpecifier:
        raise ValueError(
            f'"{text}" is not a version range; write one like ">=2.13,<3" or "==2.13.*"'
        ) from None
    return text


def _identifier(name: str) -> str:
    if not name.isidentifier():
        raise ValueError(f'"{name}" can\'t be the name of a function; give the bare name, such as build')
    return name


class Framework(Frozen):
    name: Annotated[
        str,
        AfterValidator(_known_framework),
        Field(json_schema_extra=lambda schema: schema.update(enum=known_frameworks())),
    ]
    version: Annotated[str, AfterValidator(_version_range)] | None = None
    """A PEP 440 range that the stack's framework must fit."""

    @property
    def has_runtime(self) -> bool:
        return self.name in RUNTIMES.names()


class Builder(Source):
    function: Annotated[str, AfterValidator(_identifier)]
    """Takes no argument, and returns the module. It runs only inside the stack."""


_Method = Literal["dynamic", "static"]


class Quantize(Frozen):
    method: _Method
    """dynamic finds the range of each activation as it runs; static, beforehand, from calibration samples."""
    calibration: str | None = None
    """For static: a dataset. Those of its samples that a run scores are passed over."""
    samples: PositiveInt = 100
    """For static: how many to calibrate with."""
    per_channel: bool = False
    """A scale for each output channel of a weight, and not one for all."""
    reduce_range: bool = False
    """7-bit weights, whose products can't saturate on an x86 processor without VNNI."""

    @model_validator(mode="after")
    def _calibrates_if_static(self) -> Self:
        if self.method == "static" and not self.calibration:
            raise ValueError(
                'a static quantisation needs data; write "{method: static, calibration: DATASET}"'
            )
        if self.method == "dynamic" and self.calibration:
            raise FieldError(
                'a dynamic quantisation takes no data; remove this, or use "static"', "calibration"
            )
        return self


_ShortQuantize = Annotated[
    Quantize,
    BeforeValidator(
        lambda value: {"method": value} if isinstance(value, str) else value,
        json_schema_input_type=_Method | Quantize,
    ),
]


class Checkpoint(Frozen):
    format: str
    source: Location | None = None
    member: Member | None = None
    sha256: Sha256 | None = None
    md5: Md5 | None = None
    """Of the file that is read, where its publisher gives no sha256."""
    graph: ShortGraph | None = None
    """For `caffemodel`: the network's prototxt."""
    export_from: str | None = None
    """In place of `source`: another model, exported to ONNX once in its own stack."""
    builder: Builder | None = None
    """For `state-dict`: a Python file, and the function in it that makes the module."""
    quantize: _ShortQuantize | None = None
    """For `onnx`: quantise it to 8 bits, once, in its own stack."""

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if (self.source is None) == (self.export_from is None):
            raise ValueError('give the model either a "source" or "export_from"')
        if self.export_from and (self.member or self.sha256 or self.md5):
            raise ValueError('"member" and a hash belong to a "source"; remove them from an export')
        if self.export_from and self.format != "onnx":
            raise FieldError('only "format: onnx" can be exported from another model', "export_from")
        if self.quantize and self.format != "onnx":
            raise FieldError(
                'only "format: onnx" can be quantised; export this model with "export_from"', "quantize"
            )
        _ = self.origin
        return self

    @property
    def origin(self) -> Source | None:
        return Source(source=self.source, member=self.member, sha256=self.sha256) if self.source else None


class Input(Frozen):
    layout: Literal["CHW", "HWC"] | None = None
    """Of one image. The default is CHW."""
    dtype: Literal["float32", "float64", "uint8"] | None = None
    """Of an image as the model gets it. The default is float32."""
    names: dict[str, str] = Field(default_factory=dict)
    """The model's input for each tensor of the pipeline, where there are several and the names differ."""


class Output(Frozen):
    name: str | None = None
    """Needed where the model has several outputs."""
    label_offset: int | None = Field(None, ge=-1)
    """How many leading outputs are no class of the dataset: 1 for ImageNet models with a background.
    -1 where the dataset counts its classes from 1."""


class Model(Manifest):
    kind: Literal["model"]
    task: Task
    license: str | None = None
    framework: Framework
    stack: str | None = None
    """The default is the framework's default stack."""
    requires: Requirements = Requirements()
    """What a target must have."""
    model: Checkpoint
    precision: Precision = "float32"
    """float32 takes no shortcut, such as TF32 on a GPU."""
    preprocess: tuple[Step, ...] = Field(min_length=1)
    input: Input = Input()
    output: Output = Output()
    labels: ClassNames | None = None
    """The class names in the order of the outputs: a list, or a file of one a line."""
    label_map: dict[str, str] = Field(default_factory=dict)
    """The dataset's label for each class name of the model."""
    batch_size: PositiveInt | None = None
    dataset: str | None = None
    """The dataset that is used unless a run names another."""
    metrics: tuple[MetricName, ...] | None = Field(None, min_length=1)
    claims: tuple[Claim, ...] = ()

    @field_validator("preprocess")
    @classmethod
    def _write_out_defaults(cls, steps: tuple[Step, ...], info: ValidationInfo) -> tuple[Step, ...]:
        if "task" not in info.data:
            return steps
        modality = MODALITIES[info.data["task"]]
        classes = modality.steps
        instances: list[Any] = []
        for index, step in enumerate(steps):
            if step.name not in classes:
                raise FieldError(unknown("step", step.name, classes), index)
            options = dict(step.options)
            try:
                if options.get("source"):
                    origin = {key: options[key] for key in Source.model_fields if key in options}
                    options |= Source.model_validate(origin, context=info.context).model_dump(
                        exclude_none=True
                    )
                instances += options_adapter(classes[step.name]).validate_python([options])
            except ValidationError as error:
                path, message = next(explain(error, classes[step.name]))
                raise FieldError(message, index, step.name, *path) from None
        completed = zip(steps, modality.complete(instances) if instances else (), strict=True)
        return tuple(step.model_copy(update={"options": asdict(instance)}) for step, instance in completed)

    @model_validator(mode="after")
    def _runtime_fits(self) -> Self:
        if not self.framework.has_runtime:
            return self
        formats = RUNTIMES[self.framework.name].formats
        if self.model.format not in formats:
            raise FieldError(
                unknown(f"{self.framework.name} format", self.model.format, formats), "model", "format"
            )
        if formats[self.model.format].needs_builder != bool(self.model.builder):
            remedy = (
                'takes no "builder"; remove it'
                if self.model.builder
                else 'needs "builder: {source: FILE.py, function: NAME}"; add it'
            )
            raise FieldError(f"the format {self.model.format} {remedy}", "model", "builder")
        if formats[self.model.format].needs_graph != bool(self.model.graph):
            remedy = 'takes no "graph"; remove it' if self.model.graph else 'needs "graph: FILE"; add it'
            raise FieldError(f"the format {self.model.format} {remedy}", "model", "graph")
        if self.model.md5 and formats[self.model.format].is_folder:
            raise FieldError('a folder has no md5; remove "md5"', "model", "md5")
        if self.precision not in (precisions := RUNTIMES[self.framework.name].precisions(self.model.format)):
            message = (
                f"{self.model.format} models can't run in {self.precision}; choose from {listing(precisions)}"
            )
            raise FieldError(message, "precision")
        return self

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        modality = MODALITIES[self.task]
        if modality.default_layout is None and (self.input.layout or self.input.dtype):
            raise FieldError(f'"layout" and "dtype" don\'t apply to {self.task}; remove them', "input")
        for index, message in modality.check(self.preprocessing):
            raise FieldError(message, "preprocess", index)
        named = {"metrics": self.metrics or (), "claims": [claim.metric for claim in self.claims]}
        for key, metrics in named.items():
            for index, metric in enumerate(metrics):
                if metric not in modality.metrics:
                    raise FieldError(unknown(f"{self.task} metric", metric, modality.metrics), key, index)
        return self

    @property
    def preprocessing(self) -> Preprocessing:
        modality = MODALITIES[self.task]
        steps = [modality.steps[step.name](**step.options) for step in self.preprocess]
        return Preprocessing(steps, self.input.layout or modality.default_layout, self.input.dtype)

    @property
    def metric_names(self) -> tuple[str, ...]:
        chosen = self.metrics or MODALITIES[self.task].default_metrics
        return tuple(dict.fromkeys([*chosen, *(claim.metric for claim in self.claims)]))

    @property
    def tokenize_step(self) -> Step | None:
        return next((step for step in self.preprocess if step.name == "tokenize"), None)
