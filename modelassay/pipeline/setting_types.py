"""The settings in a checkpoint's JSON that are read here, each of which must be of its type.

transformers and timm fail on a number in quotes, and take "false" for true. To skip it would use a default.
"""

import json
import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

from modelassay.errors import InputError
from modelassay.protocols import Json, Tree
from modelassay.runtimes.model_files import settings_text
from modelassay.tasks.common.sentence_modules import ENCODER_CONFIGS

_GENERATION = """
    max_length max_new_tokens min_length min_new_tokens num_beams no_repeat_ngram_size length_penalty
    repetition_penalty forced_bos_token_id forced_decoder_ids lang_to_id
"""
_MODEL = """
    max_position_embeddings n_positions max_seq_len max_target_positions max_text_positions
    max_decoder_position_embeddings vocab_size num_labels num_classes num_channels num_queries
    num_detection_tokens input_size test_input_size crop_pct mean std
"""
_PROCESSOR = """
    size crop_size crop_pct size_divisor pad_size rescale_factor image_mean image_std resample
    sampling_rate feature_size chunk_length n_fft hop_length dither padding_value
"""
# By a file's name, the keys of a number, or of a list or an object of numbers.
_NUMBERS = {
    "config.json": (_MODEL + _GENERATION).split(),
    "generation_config.json": _GENERATION.split(),
    "preprocessor_config.json": _PROCESSOR.split(),
    "processor_config.json": _PROCESSOR.split(),
    "tokenizer_config.json": ["model_max_length", "max_len"],
    **{name: ["max_seq_length"] for name in ENCODER_CONFIGS},
    "config_sentence_transformers.json": ["truncate_dim"],
}
# These are never a list or an object.
_LIMITS = ("model_max_length", "max_seq_length", "max_position_embeddings", "max_new_tokens", "num_beams")
_SWITCH = re.compile(
    "do_(lower_case|sample|resize|center_crop|rescale|normalize|pad|convert_grayscale|flip_channel_order)"
    r"|is_(encoder_decoder|decoder|multilingual)|use_(focal_loss|timm_backbone)|pooling_mode_\w+"
    "|include_(prompt|top)|rescale_offset|clean_up_tokenization_spaces"
)
# Those that hold more settings. Any other object may be a trainer's, with the same keys for other things.
_SECTIONS = (
    *("text_config", "decoder", "pretrained_cfg"),
    *("image_processor", "feature_extractor", "audio_processor"),
)


def require_types(tree: Tree, name: str, settings: Json) -> None:
    # A processor that is code of its own may take anything, and is run as it is.
    if "processor" in name and settings.get("auto_map"):
        return
    numbers = _NUMBERS.get(PurePosixPath(name).name, [])
    for section in _sections(settings):
        for key, value in section.items():
            if remedy := _remedy(key, value, numbers):
                raise InputError(
                    f'{tree.describe(name)}:{_line(settings_text(tree, name), key, value)}: "{key}" is '
                    f"{json.dumps(value)[:80]}; {remedy}"
                )


def _sections(settings: Json) -> Iterator[Json]:
    jobs = settings.get("task_specific_params")
    inner = [*map(settings.get, _SECTIONS), *(jobs.values() if isinstance(jobs, dict) else ())]
    return (each for each in (settings, *inner) if isinstance(each, dict))


def _remedy(key: str, value: Any, numbers: list[str]) -> str | None:
    if key in numbers and _holds_text(value):
        return "write numbers in digits, with no quotes"
    if key in numbers and key in _LIMITS and isinstance(value, list | dict | bool):
        return "write one number"
    if isinstance(value, str) and _SWITCH.fullmatch(key):
        return "write true or false, with no quotes"
    if key == "truncation_side" and value not in (None, "left", "right"):
        return 'write "left" or "right"'
    return None


def _holds_text(value: Any) -> bool:
    pending = [value]
    while pending:
        if isinstance(each := pending.pop(), str):
            return True
        if isinstance(each, list | dict):
            pending += each.values() if isinstance(each, dict) else each
    return False


def _line(text: str, key: str, value: Any) -> int:
    """Another section may have the same key. One that is spelt with escapes is put on the first line."""
    for found in re.finditer(rf'[{{,]\s*"({key})"\s*:\s*', text):
        if json.JSONDecoder().raw_decode(text, found.end())[0] == value:
            return text.count("\n", 0, found.start(1)) + 1
    return 1
