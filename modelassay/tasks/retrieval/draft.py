"""Drafting an encoder or a cross-encoder for search, and a folder in BEIR's layout."""

import posixpath
from dataclasses import replace
from pathlib import Path

from modelassay.drafting.draft import source_keys
from modelassay.drafting.drafter import Checkpoint, Data, Key, Stated
from modelassay.drafting.naming import source_of
from modelassay.drafting.trials import Trials, Verdict, Work
from modelassay.errors import InputError, listing
from modelassay.files import hash_bytes, write_atomically
from modelassay.protocols import Json
from modelassay.spec.options import as_text
from modelassay.spec.source import Source
from modelassay.store.store import Store
from modelassay.tasks.common.drafting.encoders import EncoderDrafter, settings_folder
from modelassay.tasks.common.drafting.texts import (
    TextSteps,
    encoder_config,
    read_settings,
    with_encoder_settings,
)
from modelassay.tasks.retrieval.beir import CORPUS, QRELS, QUERIES, named, splits_in
from modelassay.tasks.retrieval.prompts import chosen_prompts
from modelassay.tasks.retrieval.steps import Prompts, Rerank
from modelassay.tasks.retrieval.trec_runs import run_text


class _NoTrials(Trials):
    def settle(self) -> Work[Verdict]:
        """Each try would embed the whole corpus."""
        questions = self._redraft({})[0]
        lines = [f"{name}: {listing(each.options)}" for name, each in questions.items()]
        usual = {name: each.options[0] for name, each in questions.items()}
        raise self._stop("these would each take a whole run to try:", lines, usual)


class RetrievalDrafter(EncoderDrafter):
    priority, data_priority = 25, 5
    card_metrics = {
        "ndcg_at_10": "10 (at )?ndcg",
        "recall_at_100": "100 (at )?recall",
        "mrr_at_10": "10 (at )?mrr",
    }
    card_datasets = {"scifact": "scifact-test"}
    trials = _NoTrials

    def stated(self, checkpoint: Checkpoint) -> Stated | None:
        """Only the dataset or --task asks for search."""
        return None

    def adopts(self, checkpoint: Checkpoint) -> bool:
        found = super().stated(checkpoint)
        return _is_cross_encoder(checkpoint) or bool(found and found.tasks)

    def adapted(self, found: TextSteps, checkpoint: Checkpoint) -> TextSteps:
        if _is_cross_encoder(checkpoint):
            return self._as_reranker(found, checkpoint)
        found = super().adapted(found, checkpoint)
        folder = settings_folder(checkpoint)[0] or (checkpoint.home and checkpoint.home[1])
        encoder = read_settings(folder, encoder_config(folder)) if folder else {}
        if encoder.get("query_length") or encoder.get("document_length"):
            raise checkpoint.inexpressible("cuts queries and passages to lengths of their own")
        prompts, asked = chosen_prompts(folder, checkpoint.conventions), checkpoint.conventions
        why = asked.reasons(without=[name for name in asked.chosen if not name.endswith("_prompt")])
        # Written even where it is empty, if that overrules the checkpoint's own.
        is_needed = prompts != Prompts() or any(name.endswith("_prompt") for name in asked.given)
        return replace(found, before=[prompts] if is_needed else [], why=f"{why}; {found.why}")

    def _as_reranker(self, found: TextSteps, checkpoint: Checkpoint) -> TextSteps:
        if checkpoint.home:
            found = with_encoder_settings(found, checkpoint, checkpoint.home[1])
        candidates, why = _candidates(checkpoint)
        key = Key("postprocess", [{"rerank": candidates} if candidates else "rerank"], why)
        return replace(found, before=[Prompts(query=each.template) for each in found.before], keys=[key])

    def folder_keys(self, data: Data) -> list[Key] | None:
        # BEIR's archives hold one folder.
        for top in dict.fromkeys(
            ["", *(f"{name.partition('/')[0]}/" for name in data.names if data.is_archive)]
        ):
            names = [name.removeprefix(top) for name in data.names if name.startswith(top)]
            if named(names, CORPUS) and named(names, QUERIES):
                if (splits := splits_in(names))[1:]:
                    raise InputError(f"{data.place} holds several splits; name one of {listing(splits)}")
                return self._dataset_keys(data, data.inner(top.rstrip("/")), splits)
        return None

    def file_keys(self, data: Data) -> list[Key] | None:
        """A split's file in qrels/ stands for the folder around that."""
        parent = posixpath.basename(posixpath.dirname(data.source.member or data.source.source))
        folder = data.around() if f"{parent.lower()}/" == QRELS else None
        if not (folder and (root := folder.around()) and named(root.names, CORPUS)):
            return None
        return self._dataset_keys(data, root.source, [f"{parent}/{posixpath.basename(data.place.name)}"])

    def _dataset_keys(self, data: Data, root: Source, splits: list[str]) -> list[Key]:
        head = data.head("beir", self.task, f"it has {CORPUS} and {QUERIES}", root)
        return [*head, *(Key("include", each, "the judgements that are scored") for each in splits)]


DRAFTER = RetrievalDrafter()


def _is_cross_encoder(checkpoint: Checkpoint) -> bool:
    count = len(checkpoint.configured_names) or checkpoint.config.get("num_labels")
    return "ForSequenceClassification" in checkpoint.architecture and count == 1


def _candidates(checkpoint: Checkpoint) -> tuple[Json, str]:
    """The options that name their file, and the reason."""
    given, workspace = checkpoint.context.options.rerank, checkpoint.context.workspace
    if not (given and workspace):
        return {}, "it gives one score for a pair of texts"
    if "/" in (reference := as_text(given)) or Path(reference).is_file():
        source, origin = source_of(reference), "--rerank"
    else:
        store = Store(workspace.database_url())
        run = store.find(reference)
        if run.task != "retrieval" or not (predictions := store.predictions(run.id)):
            raise InputError(f"the run {run.id} ranked no passages; give --rerank a finished search")
        # Without the run's id, so that equal candidates are equal files.
        text = run_text({each.sample_id: each.answer for each in predictions}, run.model)
        write_atomically(
            file := workspace.drafts / hash_bytes(text.encode())[:12] / f"{run.model}.trec", text
        )
        source, origin = Source(source=str(file)), f"the run {run.id}"
    place = checkpoint.sources.file(source)
    keys = source_keys(source) | {"sha256": place.tree.hash(place.name, checkpoint.sources.cache)}
    return keys, f"the best {Rerank.depth} for each query, from {origin}"
