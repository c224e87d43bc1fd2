"""What a checkpoint puts before a query and before a passage: by its configuration, or else by its card."""

import re
from collections.abc import Mapping

from modelassay.artifacts.sources import Place
from modelassay.drafting.cards import card_text, read_card
from modelassay.drafting.conventions import NONE, Conventions
from modelassay.tasks.common.drafting.texts import read_settings
from modelassay.tasks.common.sentence_modules import MODEL_CONFIG
from modelassay.tasks.retrieval.steps import (
    BGE_PREFIXES,
    KNOWN_PREFIXES,
    PASSAGE,
    PASSAGE_ALIASES,
    PLAIN,
    QUERY,
    Prompts,
    saved_prefixes,
)

_PROMPT_WORD = r"(?<![a-z])(prefix|prepend|prompt|instruct|(start|begin)s? with)"
_SPEAKS_OF_PROMPTS = re.compile(rf"{_PROMPT_WORD}.{{0,200}}quer|quer.{{0,200}}{_PROMPT_WORD}", re.I)


def _is_quoted(prefix: str, card: str) -> bool:
    """Whole, and not as the start of an example's `print("query: …")`."""
    return bool(re.search(rf"""["'`]{re.escape(prefix.strip())} ?["'`]""", card))


def _saved(prompts: Mapping[str, str], default: str) -> tuple[Mapping[str, str], str] | None:
    own = saved_prefixes(prompts)
    for name in (*PASSAGE_ALIASES, default):
        if prompts.get(name) and prompts[name] not in own.values():
            return (
                own,
                f'sentence-transformers does so, and leaves its prompt "{name}" unused',
            )
    return (own, f"its {MODEL_CONFIG} says so") if any(own.values()) else None


def _stated(folder: Place | None) -> tuple[Mapping[str, str], str] | None:
    """The prefixes, and what says so. None where the card asks for some that can't be read from it."""
    if not folder:
        return None
    settings = read_settings(folder, MODEL_CONFIG)
    if isinstance(saved := settings.get("prompts"), dict) and any(saved.values()):
        return _saved(saved, str(settings.get("default_prompt_name")))
    card = card_text(folder)
    quoted = [
        each for each in KNOWN_PREFIXES if all(_is_quoted(prefix, card) for prefix in each.values() if prefix)
    ]
    # Each of BGE's cards lists all the models, with the prefixes of both languages.
    if quoted == list(BGE_PREFIXES.values()):
        language = read_card(folder).get("language")
        quoted = [each for code, each in BGE_PREFIXES.items() if language in (code, [code])]
    is_prompted = _SPEAKS_OF_PROMPTS.search(card)
    if len(quoted) == 1 and is_prompted:
        return quoted[0], "its card says so"
    if is_prompted:
        return None
    return {}, "neither its configuration nor its card names a prompt"


def chosen_prompts(folder: Place | None, conventions: Conventions) -> Prompts:
    stated, templates = _stated(folder), {}
    for role in (QUERY, PASSAGE):
        usual = [NONE, *(each[role] + PLAIN for each in KNOWN_PREFIXES if each[role])]
        answer = None
        if stated:
            answer = f"{prefix}{PLAIN}" if (prefix := stated[0].get(role)) else NONE, stated[1]
        value = conventions.choose(f"{role}_prompt", usual, stated=answer, others=r"(?s).*\{text\}.*")
        templates[role] = PLAIN if value == NONE else value
    return Prompts(**templates)
