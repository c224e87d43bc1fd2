"""The steps of a model of text, from its tokenizer's limit and its configuration."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from modelassay.artifacts.sources import Place
from modelassay.drafting.checkpoints import TOKENIZER_CONFIG
from modelassay.drafting.drafter import Checkpoint, Drafter, Guess, Key, Stated, fitted
from modelassay.errors import InputError
from modelassay.pipeline.published import checked_json
from modelassay.pipeline.tokenizers import holds_tokenizer
from modelassay.protocols import Json, Preprocessing, Published
from modelassay.tasks.common.drafting.pairs import require_no_spare_text, with_pair
from modelassay.tasks.common.image_recipes import PROCESSOR_CONFIG
from modelassay.tasks.common.sentence_modules import ENCODER_CONFIGS, MODEL_CONFIG
from modelassay.tasks.common.text_steps import MAX_TOKENS, Prompt, Tokenize
from modelassay.tasks.common.token_limits import count_in, published_limit
from modelassay.tasks.common.tokenizer_files import TOKENIZER_FILE

# Of a model that takes images, or the places of words on a page or in a table, along with its text.
_MULTIMODAL = {"vision_config", "max_2d_position_embeddings", "type_vocab_sizes"}
# As a card spells it.
EXACT_MATCH = "(em )?exact( match)?|em"


@dataclass(frozen=True)
class TextSteps:
    tokenize: Tokenize
    why: str
    # What gives the limit, if anything does.
    origin: str | None
    before: Sequence[Any] = ()
    # Those that follow "preprocess".
    keys: Sequence[Key] = ()

    def at_most(self, usual: int) -> "TextSteps":
        """A longer window would give other figures than the published ones, and may not fit in memory."""
        if self.tokenize.max_length <= usual:
            return self
        step = replace(self.tokenize, max_length=usual)
        return replace(self, tokenize=step, origin="what is usual for the task")

    def fitted(self, checkpoint: Checkpoint) -> "TextSteps":
        step = _fitted(self.tokenize, Published({}, checkpoint.published.inputs))
        return (
            self if step == self.tokenize else replace(self, tokenize=step, origin="the shape of its input")
        )


class TextDrafter(Drafter):
    """For a task with the step `tokenize`."""

    # A long text is not cut.
    reads_in_windows = False

    def stated(self, checkpoint: Checkpoint) -> Stated | None:
        found = super().stated(checkpoint)
        is_multimodal = (
            PROCESSOR_CONFIG in checkpoint.published.files or _MULTIMODAL & checkpoint.config.keys()
        )
        if not (found and is_multimodal):
            return found
        # Only its own library can check what it does with text alone.
        on_request = found.tasks if checkpoint.format == "transformers" else ()
        return Stated([], f"{found.why}, which takes more than text", on_request=on_request)

    def is_self_described(self, checkpoint: Checkpoint) -> bool:
        return bool(checkpoint.home and holds_tokenizer(checkpoint.home[1]))

    def adapted(self, found: TextSteps, checkpoint: Checkpoint) -> TextSteps:
        """What the task adds to the tokenizer's own settings."""
        return found

    def steps(self, checkpoint: Checkpoint) -> list[Key]:
        if not (own := own_tokenizer(checkpoint)):
            lent = checkpoint.peer[0].preprocessing
            *before, step = lent.steps
            steps = replace(lent, steps=[*before, _fitted(step, checkpoint.published)])
            return self.borrowed_keys(steps, checkpoint)
        tokenizer, why = own
        limit, file = published_limit(checkpoint.published) or (MAX_TOKENS, None)
        origin = file and f"its {file}"
        step = Tokenize(max_length=limit, truncation=_truncation_side(checkpoint))
        found = self.adapted(TextSteps(step, why, origin), checkpoint).fitted(checkpoint)
        if found.origin:
            extent = "in windows of" if self.reads_in_windows else "up to"
            why = f"{found.why}, {extent} {found.tokenize.max_length} tokens, by {found.origin}"
        else:
            why = f"{found.why}; nothing states a limit, so no text is cut"
        steps = Preprocessing([*found.before, found.tokenize], None, None)
        return [*self.step_keys(steps, tokenizer, why), *found.keys]

    def columns(self, file: Place, roles: Sequence[str], given: Mapping[str, str]) -> dict[str, str]:
        if not self.contents.optional_parts:
            return super().columns(file, roles, given)
        columns = super().columns(file, roles, with_pair(file, given))
        require_no_spare_text(file, columns, given)
        return columns


def takes_token_ids(checkpoint: Checkpoint) -> bool:
    return "vocab_size" in checkpoint.config or any(
        "ids" in each.name for each in checkpoint.published.inputs
    )


def scores_each_token(checkpoint: Checkpoint) -> Guess | None:
    if takes_token_ids(checkpoint) and checkpoint.output_ranks == [3]:
        return Guess("it scores each of its tokens", is_open=True)
    return None


def _truncation_side(checkpoint: Checkpoint) -> Literal["right", "left"]:
    side = checkpoint.published.files.get(TOKENIZER_CONFIG, {}).get("truncation_side")
    # transformers falls back on the side that tokenizer.json begins with.
    if not side and checkpoint.home and checkpoint.home[1].tree.holds(TOKENIZER_FILE):
        with checkpoint.home[1].tree.open(TOKENIZER_FILE) as stream:
            side = re.search(rb'"truncation":\s*{[^}]*"Left"', stream.read(1024)) and "left"
    return "left" if side == "left" else "right"


def own_tokenizer(checkpoint: Checkpoint) -> tuple[Json, str] | None:
    """The options that name it, and why. None where it takes a peer's, with that one's steps."""
    if checkpoint.adapter_place and holds_tokenizer(checkpoint.adapter_place):
        return {}, "with the tokenizer that comes with the adapter"
    if checkpoint.home and holds_tokenizer(checkpoint.home[1]):
        return checkpoint.home_keys, f"with the tokenizer {checkpoint.whereabouts}"
    if checkpoint.peer:
        checkpoint.conventions.borrows_steps(has_others=False)
        return None
    if isinstance(path := checkpoint.source.address, Path) and path.with_name("tokenizer.json").is_file():
        return {"source": path.with_name("tokenizer.json")}, "with the tokenizer.json beside it"
    raise InputError(
        f"{checkpoint.place} comes with no tokenizer; add it with tokenizer.save_pretrained(FOLDER), "
        "or name a model that has the same one in this command too"
    )


def _fitted(step: Tokenize, published: Published) -> Tokenize:
    found: Tokenize = fitted(Preprocessing([step], None, None), "text-classification", published).steps[0]
    return found


def read_settings(folder: Place, name: str, kind: type = dict) -> Any:
    """Those of sentence-transformers, which unlike others can't be done without."""
    if not (tree := folder.tree).holds(name):
        return kind()
    content = checked_json(folder, name)
    parts = content if isinstance(content, list) else [content]
    if type(content) is not kind or not all(isinstance(each, dict) for each in parts):
        raise InputError(f"{tree.describe(name)} is not as sentence-transformers writes it; get a whole copy")
    return content


def encoder_config(folder: Place) -> str:
    return next(filter(folder.tree.holds, ENCODER_CONFIGS), ENCODER_CONFIGS[0])


def with_encoder_settings(
    found: TextSteps, checkpoint: Checkpoint, folder: Place, whose: str = "its {}"
) -> TextSteps:
    """With the limit, case and prompt that sentence-transformers saved. `whose` words a file of theirs."""
    file = encoder_config(folder)
    encoder, settings = read_settings(folder, file), read_settings(folder, MODEL_CONFIG)
    # transformers' own route is verified when it runs, and an export's can't be.
    if checkpoint.place.name:
        if encoder.get("processing_kwargs"):
            raise checkpoint.inexpressible('sets "processing_kwargs"')
        if isinstance(inputs := encoder.get("modality_config"), dict) and "message" in inputs:
            raise checkpoint.inexpressible("puts each text into its chat template")
    step, origin = replace(found.tokenize, lowercase=bool(encoder.get("do_lower_case"))), found.origin
    if limit := count_in(encoder, "max_seq_length"):
        step, origin = replace(step, max_length=limit), whose.format(file)
    prompts = settings.get("prompts")
    prompt = isinstance(prompts, dict) and prompts.get(str(settings.get("default_prompt_name")))
    return replace(
        found, tokenize=step, origin=origin, before=[Prompt(f"{prompt}{{text}}")] if prompt else []
    )
