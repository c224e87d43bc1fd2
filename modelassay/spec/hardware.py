"""What a target has, and what a model or stack requires of it."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from modelassay.runner.hardware import ARCH_ALIASES
from modelassay.spec.base import FieldError, Frozen
from modelassay.spec.quantities import Memory

_LABEL_WORD = r"[A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?"
DOMAIN_KEY = rf"[a-z0-9]([a-z0-9.-]*[a-z0-9])?/{_LABEL_WORD}"


def _labels(labels: dict[str, str]) -> dict[str, str]:
    for key, value in labels.items():
        if not re.fullmatch(f"{DOMAIN_KEY}|{_LABEL_WORD}", key) or not re.fullmatch(
            f"({_LABEL_WORD})?", value
        ):
            remedy = 'use up to 63 letters, digits, ".", "-" and "_" for each, and perhaps "DOMAIN/" first'
            raise FieldError(f'"{key}: {value}" can\'t be a label; {remedy}', key)
    return labels


def _accelerator(name: str) -> str | None:
    if name.lower() in ("gpu", "nvidia"):
        raise ValueError(f'"{name}" could be several things; for an NVIDIA GPU, write "cuda"')
    return None if name.lower() in ("none", "cpu") else name.lower()


def _canonical_arch(value: Any) -> Any:
    return ARCH_ALIASES.get(value.lower(), value) if isinstance(value, str) else value


Labels = Annotated[dict[str, str], AfterValidator(_labels)]
Accelerator = Annotated[str, AfterValidator(_accelerator)]
_ArchName = Literal["x86_64", "arm64", "ppc64le"]
Arch = Annotated[_ArchName, BeforeValidator(_canonical_arch)]
_Arches = Annotated[
    tuple[Arch, ...],
    BeforeValidator(
        lambda value: [value] if isinstance(value, str) else value,
        json_schema_input_type=_ArchName | list[_ArchName],
    ),
]


class Hardware(Frozen):
    arch: Arch | None = None
    """The default is the machine's or the engine's own, and x86_64 on a cluster."""
    accelerator: Accelerator | None = None
    """cuda, fpga or a name of your own. Models run on it, or fail."""
    memory: Memory | None = None
    """The least that the machine has, such as 16Gi."""
    labels: Labels = Field(default_factory=dict)
    """For `requires` to match. On a cluster they select the nodes too."""
    emulated: bool = False
    """Say so of a virtual machine of another architecture, so that its timings are never compared."""


class Requirements(Frozen):
    arch: _Arches = ()
    """Any of these. `amd64` and `aarch64` are understood too."""
    accelerator: Accelerator | None = None
    """cuda, fpga or a name of your own."""
    memory: Memory | None = None
    """At least this in `resources.memory`, else in `hardware.memory`. A unit is required: Ki, Mi, Gi, Ti, k,
    M, G or T."""
    labels: Labels = Field(default_factory=dict)
    """Each of these, in `hardware.labels` or `kubernetes.node_selector`."""
