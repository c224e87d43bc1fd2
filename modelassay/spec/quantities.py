"""Amounts of memory and lengths of time, as manifests write them."""

import re
from decimal import Decimal
from typing import Annotated

from pydantic import AfterValidator

_BYTES = {"Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40, "k": 10**3, "M": 10**6, "G": 10**9, "T": 10**12}
_WITH_B = {f"{unit}B": unit for unit in _BYTES}
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def _scaled(text: str, units: dict[str, int], example: str, spellings: dict[str, str]) -> int:
    """A unit is required: a bare 16 could be bytes or gigabytes."""
    match = re.fullmatch(r"([0-9]{1,12}(?:\.[0-9]{1,6})?) ?([A-Za-z]+)", text)
    unit = spellings.get(match[2], match[2]) if match else ""
    if not match or unit not in units or not (amount := int(Decimal(match[1]) * units[unit])):
        remedy = "give it a unit" if text.isdecimal() else "write a number above 0, and one of these units"
        raise ValueError(f'"{text}" is not an amount like {example}; {remedy}: {", ".join(units)}')
    return amount


def to_bytes(memory: str) -> int:
    return _scaled(memory, _BYTES, "4Gi", _WITH_B)


def to_seconds(duration: str) -> int:
    return _scaled(duration, _SECONDS, "10m", {})


Memory = Annotated[str, AfterValidator(lambda text: to_bytes(text) and text)]
Duration = Annotated[str, AfterValidator(lambda text: to_seconds(text) and text)]
