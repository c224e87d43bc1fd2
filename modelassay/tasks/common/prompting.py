"""A sample's prompt, as a dataset freezes it, and the steps that make a language model's context of it."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Self

from modelassay.protocols import Context, Json, Message
from modelassay.protocols.datasets import with_strings
from modelassay.tasks.common.prompts import Chat

# Unicode keeps this code point out of all texts, so a plain text is its own stored form.
_MARK = "\ufffe"
BETWEEN_EXAMPLES = "\n\n"


@dataclass(frozen=True)
class Prompted:
    """It is the same for every model, so runs are comparable only where it is the same."""

    text: str
    # The text and the answer of each.
    examples: Sequence[Sequence[str]] = ()
    system: str = ""
    # Between a text and its answer, where there is no chat template.
    separator: str = " "
    # Where lm-evaluation-harness has built it, `text` is all of it, and this the same for a chat template:
    # each turn's role and content. A last turn of the assistant's is to be continued.
    turns: Sequence[Sequence[str]] = ()
    # What such a task scores after it, where it has no choices.
    continuation: str | None = None
    # The fields of a GenerateRequest that such a task states.
    generation: Json | None = None

    def stored(self) -> str:
        if self == Prompted(self.text) and not self.text.startswith(_MARK):
            return self.text
        stated = {name: value for name, value in asdict(self).items() if value not in (None, ())}
        return _MARK + json.dumps(stated, ensure_ascii=False)

    @classmethod
    def restored(cls, stored: str) -> Self:
        return cls(**json.loads(stored[1:])) if stored.startswith(_MARK) else cls(stored)

    def context(self, chat: Chat | None) -> Context:
        """In a chat, each example is a turn of the user's and one of the assistant's."""
        if not chat:
            turns = [*(f"{text}{self.separator}{answer}" for text, answer in self.examples), self.text]
            return Context(_joined(self.system, BETWEEN_EXAMPLES.join(turns)))
        if self.turns:
            return self._as_built(chat)
        system = _joined(chat.system or "", self.system)
        messages = [Message("system", system)] if system or chat.system is not None else []
        for text, answer in self.examples:
            messages += [Message("user", text), Message("assistant", answer)]
        return Context(messages=[*messages, Message("user", self.text)])

    def _as_built(self, chat: Chat) -> Context:
        messages = [Message(role, content) for role, content in self.turns]  # type: ignore[arg-type]
        if chat.system:
            own = messages.pop(0).content if messages[0].role == "system" else ""
            messages.insert(0, Message("system", _joined(chat.system, own)))
        begun = messages.pop().content if messages[-1].role == "assistant" else ""
        return Context(begun, messages)

    @property
    def own_text(self) -> str:
        """Without the solved examples, which lm-evaluation-harness writes into `text`."""
        return next((content for role, content in reversed(self.turns) if role == "user"), self.text)

    @property
    def is_begun(self) -> bool:
        """In a chat, the assistant's turn has words already, from which an answer is to be separated."""
        return bool(self.turns) and self.turns[-1][0] == "assistant" and not self.turns[-1][1][-1:].isspace()


def with_prompt_texts(stored: str, change: Callable[[str], str]) -> str:
    """A stored prompt, with each of its texts changed."""
    if not stored.startswith(_MARK):
        return change(stored)
    return _MARK + json.dumps(with_strings(json.loads(stored[1:]), change), ensure_ascii=False)


def _joined(first: str, second: str) -> str:
    """A text that ends in white space brings its own separator."""
    is_apart = not (first and second) or first[-1].isspace()
    return first + second if is_apart else first + BETWEEN_EXAMPLES + second
