"""The choices that belong to one run and to no manifest."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveInt,
    ValidationError,
    model_validator,
)

from modelassay.errors import InputError, unknown
from modelassay.protocols import Precision
from modelassay.runner.timing.loadgen import SCENARIOS
from modelassay.spec.base import Frozen
from modelassay.spec.messages import explain

Scenario = Literal["single-stream", "multi-stream", "server", "offline", "batch", "all", "none"]
Mode = Literal["performance", "accuracy", "both"]
Duration = Literal["short", "official"]
TraceLevel = Literal["model", "layer", "library", "hardware"]

# How many real samples a timing draws its queries from.
POOL_SIZES: dict[Duration, int] = {"short": 32, "official": 1024}


def _listed(value: Any) -> Any:
    if isinstance(value, str):
        return value.replace(",", " ").split()
    return [value] if isinstance(value, int) else value


def _scenario_list(text: str) -> str:
    names = _listed(text)
    for name in names or [text]:
        if name not in get_args(Scenario):
            raise ValueError(unknown("scenario", name, get_args(Scenario)))
    if "none" in names and len(names) > 1:
        raise ValueError('the scenario "none" skips timing, and goes with no other')
    return ",".join(names)


Count = Annotated[int, Field(ge=1, le=4096)]
Repeats = Annotated[int, Field(ge=1, le=100)]
LatencyBound = Annotated[float, Field(ge=0.001, le=3_600_000)]
_Counts = Annotated[
    tuple[Count, ...],
    BeforeValidator(_listed),
    AfterValidator(lambda counts: tuple(dict.fromkeys(counts))),
]


class Settings(Frozen):
    limit: PositiveInt | None = None
    """Score only the first N samples. No claim is judged on them."""
    sample: PositiveInt | None = None
    """Score N samples drawn at random."""
    seed: NonNegativeInt = 0
    """Decides which samples are drawn."""
    batch_size: PositiveInt | None = None
    """Samples in a batch while scoring. The default suits the model."""
    precision: Precision | None = None
    """In place of the manifest's. Another precision inherits no claim."""
    scenario: Annotated[str, AfterValidator(_scenario_list)] = "single-stream"
    """single-stream, multi-stream, server or offline; several with commas; all; or none to skip timing."""
    mode: Mode = "performance"
    """LoadGen's mode. In accuracy mode each scenario answers every sample, and is scored."""
    duration: Duration = "short"
    """official runs each scenario for MLPerf's ten minutes. No result is an official one."""
    repeats: Repeats = 3
    """How many fresh processes are timed. Their spread gives the intervals."""
    batch_sizes: _Counts = ()
    """Time each of these batch sizes too, such as 1,4,16."""
    threads: _Counts = ()
    """Time each of these thread counts, such as 1,2. The default is the target's."""
    latency_bound_ms: LatencyBound | None = None
    """For the server scenario, and for the best throughput among the batch sizes."""
    trace: TraceLevel = "model"
    """How deep to trace. Each level includes those before it."""
    layer_benchmarks: bool = False
    """Time each distinct layer of an ONNX model alone."""

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if self.limit and self.sample:
            raise ValueError('give "limit" (the first N) or "sample" (a random N), not both')
        if "batch" in self.scenarios and not self.batch_sizes:
            raise ValueError("the scenario batch needs batch sizes, such as 1,4,16")
        if self.scenario == "none" and (self.batch_sizes or self.threads):
            raise ValueError(
                'the scenario "none" skips timing; leave out the batch sizes and threads, or name another'
            )
        if self.mode != "performance" and not SCENARIOS.keys() & self.scenarios:
            raise ValueError(f"accuracy mode needs one of the scenarios {', '.join(SCENARIOS)}")
        if self.latency_bound_ms and not {"server", "batch"} & set(self.scenarios):
            raise ValueError("a latency bound needs the scenario server, or batch sizes to choose from")
        return self

    @property
    def scenarios(self) -> tuple[str, ...]:
        names = {*self.scenario.split(","), *["batch"] * bool(self.batch_sizes)}
        return tuple(
            each for each in (*SCENARIOS, "batch") if each in names or ("all" in names and each in SCENARIOS)
        )

    @property
    def trace_passes(self) -> tuple[str, ...]:
        """Those of the trace stage. The level `model` needs none: scoring has its spans."""
        levels = get_args(TraceLevel)
        return () if self.trace == "model" else levels[: levels.index(self.trace) + 1]

    @property
    def has_trace_stage(self) -> bool:
        return bool(self.trace_passes) or self.layer_benchmarks

    def as_parameters(self) -> dict[str, object]:
        """As the trigger form has them: lists are text, and defaults are left out."""
        chosen = self.model_dump(exclude_defaults=True)
        return {
            key: ",".join(map(str, value)) if isinstance(value, tuple) else value
            for key, value in chosen.items()
        }

    @classmethod
    def from_choices(cls, choices: Mapping[str, object]) -> Self:
        """Read flags, arguments or trigger parameters, where None stands for the default."""
        try:
            return cls.model_validate({key: value for key, value in choices.items() if value is not None})
        except ValidationError as error:
            raise InputError("\n".join(message for _, message in explain(error, cls))) from None

    @classmethod
    def from_flags(cls, flags: Mapping[str, object]) -> Self:
        """Of one run, whose user gave each on purpose. A form or a sweep gives them to all its runs."""
        settings = cls.from_choices(flags)
        if flags.get("seed") is not None and not settings.sample:
            raise InputError('"seed" only decides which samples "sample" draws; give both, or neither')
        is_timed = settings.scenarios and settings.mode != "accuracy"
        # The duration also sizes the pool of samples that a trace draws from.
        for name, has_effect in (("repeats", is_timed), ("duration", is_timed or settings.has_trace_stage)):
            if flags.get(name) is not None and not has_effect:
                raise InputError(f'"{name}" is for a timing, and this run takes none; leave it out')
        return settings
