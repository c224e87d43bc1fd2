"""What a rule concludes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

# `machine` is sound too. `inconclusive` and `unchanged` leave any open regression as it is.
Conclusion = Literal["worse", "sound", "machine", "inconclusive", "unchanged"]


@dataclass(frozen=True)
class Judgement:
    conclusion: Conclusion
    # Of `worse`, what got worse. Otherwise, whatever a reader should know.
    sentences: Sequence[str] = ()
