"""What a checkpoint says of its model beyond the weights: plans, examples, checks and macros."""

import json
import zlib
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import cast

from pcvae.backbones.spec import load_spec
from pcvae.cache import cached_json
from pcvae.errors import DamagedError
from pcvae.inputs.examples import Examples
from pcvae.inputs.order import fixed_sample
from pcvae.models.build import restored_model
from pcvae.models.dialogue import DialogueModel
from pcvae.models.likelihood import Likelihood, likelihood
from pcvae.models.prior_context.plans import NamedPlans
from pcvae.plans.names import name_plans
from pcvae.replies.verify import Verifier
from pcvae.runs.checkpoint import CHECKS, CODEWORD_EXAMPLES, MACROS, PLANS, Checkpoint, json_bytes
from pcvae.runs.plans import Plan, plans_file, read_plans
from pcvae.runs.run import Run
from pcvae.training.job import Job
from pcvae.training.lessons import lessons
from pcvae.training.validation import Validation, in_chunks, validate
from pcvae.workers import Workers

_EXAMPLES_A_CODEWORD = 3
_NAMING_REPLIES = 8000
_NAMED_BY = {"codebook_size", "codeword_size", "seed", "plans_by_outcome"}


class Descriptions:
    """`files` go into every checkpoint. Plans are named once, before the first step."""

    def __init__(
        self, lessons: dict[str, bytes], examples: Examples, saved: Checkpoint | None
    ) -> None:
        self.examples, self.settings = examples, examples.settings
        names = [PLANS, CODEWORD_EXAMPLES] if self.settings.named_plans else []
        self.files = lessons | {n: saved.read(n) for n in names if saved and n in saved.files}
        self.verifier = Verifier.read(lessons, lessons.__getitem__)

    def begin(self, model: DialogueModel, parent: Checkpoint | None) -> None:
        def named() -> dict[str, str]:
            self._plans(model, read_plans(parent) if parent else [])
            return {name: self.files[name].decode() for name in (PLANS, CODEWORD_EXAMPLES)}

        if self.settings.named_plans:
            # The weights that place a reply follow from these, until they have been trained.
            checks = zlib.crc32(self.files.get(CHECKS, b""))
            key = [self.examples.data.key, checks, self.settings.model_dump(include=_NAMED_BY)]
            found = named() if parent else cached_json("plan-names", key, named)
            self.files |= {name: text.encode() for name, text in found.items()}

    def update(
        self, model: DialogueModel, validation: Validation, is_kept: bool, workers: Workers
    ) -> dict[str, bytes]:
        """After a validation. Returns the files that only this step's checkpoint gets."""
        self.verifier = validation.verifier
        self.files |= self.verifier.files()
        if self.settings.named_plans:
            if self.settings.refine_plans:
                self._plans(model, [Plan(examples=[], **p) for p in json.loads(self.files[PLANS])])
        elif model.latent.code_sizes and is_kept:
            return {CODEWORD_EXAMPLES: json_bytes(self._codeword_examples(model, workers))}
        return {}

    def _plans(self, model: DialogueModel, earlier: Sequence[Plan]) -> None:
        latent = cast(NamedPlans, model.latent)
        sample = fixed_sample(len(self.examples), _NAMING_REPLIES)
        replies = [self.examples.reply_text(number) for number in sample]
        groups: list[list[str]] = [[] for _ in range(1 + int(latent.plans.max()))]
        for reply, code in zip(replies, latent.plans_of(replies), strict=True):
            groups[code].append(reply)
        checks = self.verifier.checks

        @cache
        def may_name(word: str) -> bool:
            return latent.knows(word) and (checks is None or checks.own.may_keep(word))

        plans = earlier or [Plan(own[0], 0, [], own) for own in name_plans(groups, may_name)]
        shares = (round(len(group) / len(replies), 5) for group in groups)
        self.files[PLANS] = plans_file(
            [plan._replace(share=share) for plan, share in zip(plans, shares, strict=True)]
        )
        kept = (list(dict.fromkeys(group))[:_EXAMPLES_A_CODEWORD] for group in groups)
        self.files[CODEWORD_EXAMPLES] = json_bytes([dict(enumerate(kept))])

    def _codeword_examples(
        self, model: DialogueModel, workers: Workers
    ) -> list[dict[str, list[str]]]:
        """For each codebook, a few training replies by code, for the chat to show."""
        examples = self.examples
        sample = fixed_sample(len(examples), 4 * model.settings.validation_size)
        parts = in_chunks(lambda part: likelihood(model, examples, part), sample, workers)
        codes = Likelihood.join(parts).codes
        assert codes is not None
        books: list[dict[str, list[str]]] = [{} for _ in model.latent.code_sizes]
        for number, row in zip(sample, codes.tolist(), strict=True):
            text = examples.split.references(number)[0]
            for book, code in zip(books, row, strict=True):
                kept = book.setdefault(str(code), [])
                if len(kept) < _EXAMPLES_A_CODEWORD and text not in kept:
                    kept.append(text)
        return books


def add_checks(job: Job) -> None:
    """For a run that lacks them or its macros. The weights stay, and a damaged checkpoint is left
    to set aside."""
    data = job.open_data()
    learnt = lessons(data, job.settings, None, None)
    verifier, macros = Verifier.read(learnt, learnt.__getitem__), learnt[MACROS]
    for saved in [each for each in Run(job.run).checkpoints() if MACROS not in each.files]:
        with suppress(DamagedError):
            files = saved.read_all() | {MACROS: macros}
            if CHECKS not in files:
                model = restored_model(load_spec(saved), saved.tensors())
                held_out = model.backbone.examples(data, "validation")
                files |= validate(model, held_out, Workers(), verifier).verifier.files()
            saved.copy(saved.location, files, staged=True)
