"""sentence-transformers' own routes to an embedding, and to a cross-encoder's scores."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from modelassay.protocols import Json, Tensors
from modelassay.tasks.common.encoder_references import EncoderReference, is_same_similarity
from modelassay.tasks.common.references import ANSWER_TOLERANCE, Original, Reference, contrast, rows_of
from modelassay.tasks.common.text_references import SentenceTransformersReference
from modelassay.tasks.retrieval.answers import unpacked
from modelassay.tasks.retrieval.steps import (
    PASSAGE,
    QUERY,
    Rerank,
    passages_in,
    prompts_among,
    saved_prefixes,
)


class _Prompting(SentenceTransformersReference):
    def load_tokenizer(self) -> Any:
        tokenizer = super().load_tokenizer()
        # Here each role has its own.
        self._default_prompt, self.own_prompt = self.own_prompt, ""
        self.stated = prompts_among(self.original.preprocessing.steps)
        return tokenizer

    def saved_prompt(self, role: str) -> str:
        return saved_prefixes(self.model.prompts)[role]

    def parts(self, role: str, text: str) -> tuple[str, str]:
        """The prompt and what follows it. The step "prompts" comes before the checkpoint's own."""
        if not self.stated:
            return self.saved_prompt(role), text
        return (prefix := self.stated.prefix(role)), self.stated.applied(role, text).removeprefix(prefix)

    def contradictions(self) -> Iterator[str]:
        yield from super().contradictions()
        for role in () if self.stated else (QUERY, PASSAGE):
            if prompt := self.saved_prompt(role):
                yield f'its own prompt {prompt!r} is not put before a {role}, as a step "prompts" would'


class RetrievalReference(_Prompting, EncoderReference):
    route = "sentence-transformers' encode_query and encode_document"

    @classmethod
    def of(cls, original: Original) -> Reference:
        return (_RerankerReference if isinstance(original.preprocessing.decoder, Rerank) else cls)(original)

    def encoded(self, content: bytes, **options: Any) -> Any:
        sample, found = json.loads(content), []
        for role, encode in ((QUERY, self.model.encode_query), (PASSAGE, self.model.encode_document)):
            if role in sample:
                prompt, text = self.parts(role, sample[role])
                found.append(encode([text], prompt=prompt, show_progress_bar=False, **options)[0])
        return found

    def answer(self, content: bytes) -> Json | None:
        if not self.knows_pooling:
            return None
        first, *others = self.encoded(content)
        if others:
            return {"score": float(self.model.similarity_pairwise(first, *others))}
        return {"embedding": first.tolist(), "measure": self.model.similarity_fn_name}

    @classmethod
    def difference(cls, ours: Json, theirs: Json | None) -> str | None:
        if theirs is None:
            return None
        if "embedding" in theirs:
            return _embedding_difference(ours, theirs)
        scores = dict(zip(ours["ids"], ours["scores"], strict=True)) if "ids" in ours else ours
        for name, score in scores.items():
            if not is_same_similarity(score, theirs[name]):
                return contrast("a score", score, theirs[name])
        return None


def _embedding_difference(ours: Json, theirs: Json) -> str | None:
    own, other = unpacked(ours), np.array(theirs["embedding"])
    # Of unit vectors, the dot product is the cosine.
    is_unit = theirs["measure"] == "dot" and is_same_similarity(1, float(other @ other))
    if ours["measure"] != theirs["measure"] and not (is_unit and ours["measure"] == "cosine"):
        return contrast("the measure", ours["measure"], theirs["measure"])
    if ours["measure"] == "cosine":
        own, other = own / np.linalg.norm(own), other / np.linalg.norm(other)
    if own.shape == other.shape and np.linalg.norm(own - other) <= ANSWER_TOLERANCE * np.linalg.norm(other):
        return None
    return contrast("the embedding", own.tolist(), other.tolist())


class _RerankerReference(_Prompting):
    route = "sentence-transformers' CrossEncoder"
    kind = "CrossEncoder"

    def saved_prompt(self, role: str) -> str:
        return self._default_prompt if role == QUERY else ""

    def _pairs(self, sample: Json) -> tuple[list[tuple[str, str]], str]:
        prompt, query = self.parts(QUERY, sample[QUERY])
        return [(query, "".join(self.parts(PASSAGE, text))) for _, text in passages_in(sample)], prompt

    def inputs(self, content: bytes) -> Sequence[Tensors]:
        pairs, prompt = self._pairs(json.loads(content))
        features = (self.model.preprocess([pair], prompt=prompt or None) for pair in pairs)
        names = self.tokenizer.model_input_names
        return [rows_of({name: each[name] for name in names if name in each})[0] for each in features]

    def answer(self, content: bytes) -> Json:
        import torch

        pairs, prompt = self._pairs(sample := json.loads(content))
        # A sigmoid keeps the order, apart from making ties of large scores.
        scores = self.model.predict(
            pairs, prompt=prompt, activation_fn=torch.nn.Identity(), batch_size=1, show_progress_bar=False
        )
        return dict(zip((name or "score" for name, _ in passages_in(sample)), scores.tolist(), strict=True))
