"""What a checkpoint of sentence-transformers does after its encoder, done by that library's own modules."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from numpy.typing import NDArray

from modelassay.errors import InputError

SENTENCE_TRANSFORMERS = "sentence-transformers"
MODULES = "modules.json"
# The library reads the first that a checkpoint has. Its early releases named it after the architecture.
ENCODER_CONFIGS = tuple(
    f"sentence_{name}_config.json"
    for name in ("bert", "roberta", "distilbert", "camembert", "albert", "xlm-roberta", "xlnet")
)
MODEL_CONFIG = "config_sentence_transformers.json"


@dataclass(frozen=True)
class Modules:
    """Has sentence-transformers run what modules.json lists after the encoder, such as pooling and `Dense`.

    Similarity is then by the checkpoint's own measure. It adds that library, and so PyTorch, to the stack.
    """

    own_files: ClassVar[Sequence[str]] = (MODULES,)


class LoadedModules:
    def __init__(self, folder: Path) -> None:
        from sentence_transformers import SimilarityFunction
        from sentence_transformers.util import import_from_string

        self._modules = []
        for entry in json.loads((folder / MODULES).read_bytes())[1:]:
            if not entry["type"].startswith("sentence_transformers."):
                raise InputError(
                    f"its module {entry['type']} is not the library's; write it as a custom step"
                )
            kind = import_from_string(entry["type"])
            self._modules.append(kind.load(str(folder), subfolder=entry["path"]).float().eval())
        file = folder / MODEL_CONFIG
        settings = json.loads(file.read_bytes()) if file.exists() else {}
        self._width = settings.get("truncate_dim")
        self.measure = str(SimilarityFunction(settings.get("similarity_fn_name") or "cosine").value)

    def embedding(self, tokens: NDArray[Any], prompt_length: int) -> Any:
        """From one text's tokens × features."""
        import torch

        features = {
            "token_embeddings": torch.tensor(tokens, dtype=torch.float32)[None],
            "attention_mask": torch.ones(1, len(tokens), dtype=torch.int64),
        }
        if prompt_length:
            features["prompt_length"] = prompt_length
        with torch.inference_mode():
            for module in self._modules:
                features = module(features)
        return features["sentence_embedding"][0, : self._width].numpy()
