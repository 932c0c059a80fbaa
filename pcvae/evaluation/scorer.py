"""Every score of a model, alone or beside others."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain
from statistics import fmean
from typing import Any

import numpy as np

from data_prep.context import Context
from data_prep.dataset import PreparedData
from data_prep.vocabulary import UNK
from pcvae.evaluation.answers import Answers
from pcvae.evaluation.eval_set import EvalSet, Scores
from pcvae.evaluation.protocol import Protocol
from pcvae.metrics.bleu import corpus_bleu
from pcvae.metrics.dullness import self_chat_lengths
from pcvae.metrics.samples import precision_recall
from pcvae.models.latent import Latent
from pcvae.models.likelihood import likelihood
from pcvae.recipes.resolve import changed
from pcvae.replies.candidate import Candidate
from pcvae.replies.propose import generate
from pcvae.replies.responder import Responder
from pcvae.settings.fields import Decoding

# One greedy reply at the prior's mean z, so that only the codes differ between the two BLEUs.
_CODES_ALONE = {"strategy": "greedy", "candidates": 1, "code_temperature": 1.0, "z_scale": 0.0}
_BATCH = 2048
_SUGGESTIONS = 3
_COUNTED_IN_TOKENS = {"max_reply_tokens", "no_repeat_ngram"}
_SILENCE = {"abstain", "min_confidence", "fallback"}  # each model keeps its own
_PINNED = 5  # plans of each context


def has_latent(responder: Responder) -> bool:
    return type(responder.model.latent) is not Latent


class ModelScorer:
    """A model under one decoding, on one set of contexts. Only `shown` withholds anything."""

    def __init__(self, responder: Responder, eval_set: EvalSet, decoding: Decoding) -> None:
        self.responder, self.eval_set, self.protocol = responder, eval_set, eval_set.protocol
        # With no latent and no sampled words, every candidate would be the same.
        self.varies = has_latent(responder) or decoding.strategy == "sample"
        self.abstains, decoding = decoding.abstain, changed(decoding, {"abstain": False})
        self.decoding = decoding if self.varies else changed(decoding, {"candidates": 1})
        # The fair control for a latent model: as many candidates, varied by sampling words.
        count = decoding.candidates if decoding.candidates > 1 else Decoding().candidates
        self.control = changed(decoding, {"strategy": "sample", "candidates": count})
        self.examples = responder.model.backbone.examples(eval_set.data, self.protocol.split)

    def replies(self, numbers: Sequence[int]) -> list[str]:
        return [best.text for best in self._best(numbers, self.decoding)]

    @cached_property
    def answers(self) -> Answers:
        return self._answers(abstain=False)

    @cached_property
    def shown(self) -> Answers:
        return self._answers(abstain=True) if self.abstains else self.answers

    def _answers(self, abstain: bool) -> Answers:
        decoding = changed(self.decoding, {"abstain": abstain})
        suggestions = self._suggestions(abstain)
        if suggestions and self.responder.suggests_its_reply(_SUGGESTIONS, **decoding.model_dump()):
            return Answers(self.eval_set, [each[0] for each in suggestions], suggestions)
        return Answers(self.eval_set, self._best(self.eval_set.numbers, decoding), suggestions)

    def scores(self) -> Scores:
        skipped = self.protocol.skip
        scores = {
            "model": self.responder.settings.model,
            "step": self.responder.step,
            "split": self.protocol.split,
            **self.shown.answered(),
            **self._row(self.decoding, self.answers),
            **self.answers.by_confidence(),
        }
        if "plans" not in skipped:
            scores |= self._plans()
        if "likelihood" not in skipped:
            scores |= self._known_replies()
        if not self.varies and "control" not in skipped:
            scores["control"] = self._row(self.control)
        if self.protocol.full:
            scores |= self._many_draws()
            if self.decoding.candidates > 1:
                scores["single_draw"] = self._row(changed(self.decoding, {"candidates": 1}))
        return scores

    def _row(self, decoding: Decoding, answers: Answers | None = None) -> Scores:
        answers = answers or Answers(self.eval_set, self._best(self.eval_set.numbers, decoding))
        how = {"decoding": decoding.model_dump(), "has_latent": has_latent(self.responder)}
        if self.responder.plans:
            how["plans"] = len(self.responder.plans)
        return how | answers.scores()

    def _suggestions(self, abstain: bool) -> list[list[Candidate]]:
        if "suggestions" in self.protocol.skip:
            return []
        decoding = self.decoding if self.varies else self.control
        settings = decoding.model_dump() | {"abstain": abstain}
        batches = (
            self.responder.choices(c, [self.protocol.seed] * len(c), _SUGGESTIONS, **settings)
            for c in self._batches(self.eval_set.numbers)
        )
        return list(chain.from_iterable(batches))

    def _best(self, numbers: Sequence[int], decoding: Decoding) -> list[Candidate]:
        seed, settings = self.protocol.seed, decoding.model_dump()
        batches = (self.responder.best(c, seed, **settings) for c in self._batches(numbers))
        return list(chain.from_iterable(batches))

    def _plans(self) -> Scores:
        if not self.responder.plans:
            return {"plan_obeyed": None, "plan_purity": None}
        numbers = self.eval_set.sample(self.protocol.probe_limit)
        contexts = [self.eval_set.split.context(number) for number in numbers]
        return {
            "plan_obeyed": plan_obeyed(self.responder, contexts, self.decoding, self.protocol.seed),
            "plan_purity": plan_purity(self.responder, self.eval_set),
            "probe_contexts": len(numbers),
        }

    def _batches(self, numbers: Sequence[int]) -> Iterator[list[Context]]:
        """A few contexts at a time, since each holds its whole dialogue and all its facts."""
        for start in range(0, len(numbers), _BATCH):
            yield [self.eval_set.split.context(n) for n in numbers[start : start + _BATCH]]

    def _known_replies(self) -> Scores:
        """The figures that read the true replies. They are diagnoses, not scores of replies."""
        numbers = self.eval_set.numbers
        known = likelihood(self.responder.model, self.examples, numbers)
        words = np.concatenate([self.examples.reply(number)[:-1] for number in numbers])
        scores: Scores = {"codewords_used": [], "oracle_code_bleu": None, "sampled_code_bleu": None}
        if known.codes is not None:
            plain = changed(self.decoding, _CODES_ALONE)
            for name, pinned in (("oracle", known.codes.tolist()), ("sampled", None)):
                replies = [best for (best,) in self._generate(numbers, plain, pinned)]
                scores[f"{name}_code_bleu"] = corpus_bleu(replies, self.eval_set.references)
        return scores | known.figures() | {"unknown_rate": float(np.mean(words == UNK))}

    def _many_draws(self) -> Scores:
        """The metrics that need many replies for each context, on a smaller sample."""
        protocol, numbers = self.protocol, self.eval_set.sample(self.protocol.probe_limit)
        count = protocol.samples if self.varies else 1
        drawn = self._generate(numbers, changed(self.decoding, {"candidates": count}))
        references = [self.eval_set.split.references(number) for number in numbers]
        one_draw = self.decoding.model_dump() | {"candidates": 1}  # as in NEXUS
        lengths = self_chat_lengths(
            lambda chats: self.responder.reply_batch(chats, protocol.seed, **one_draw),
            [self.examples.context_texts(number) for number in numbers],
            protocol.self_chat_turns,
        )
        return {
            **precision_recall(drawn, references, self.eval_set.vectors),
            "samples": protocol.samples,  # N copies of a reply score as the one does
            "self_chat_length": fmean(lengths),
            "self_chat_turns": protocol.self_chat_turns,
            "probe_contexts": len(numbers),
        }

    def _generate(
        self, numbers: Sequence[int], decoding: Decoding, pinned: list[list[int]] | None = None
    ) -> list[list[str]]:
        contexts = [self.examples.split.context(number) for number in numbers]
        ranked = generate(self.responder.model, contexts, decoding, self.protocol.seed, pinned)
        return [[candidate.text for candidate in candidates] for candidates in ranked]


def shared_decodings(responders: Sequence[Responder], changes: Mapping[str, Any]) -> list[Decoding]:
    """That of the first model with a latent, since Seq2Seq's own draws only one candidate.
    A model on another backbone keeps its own limits, because its tokens are of another size."""
    leader = next(filter(has_latent, responders), responders[0]).settings
    decodings = []
    for responder in responders:
        ours = responder.settings
        kept = _SILENCE if ours.backbone == leader.backbone else _SILENCE | _COUNTED_IN_TOKENS
        if ours.named_plans != leader.named_plans:  # one lists its latents, and one draws them
            kept = kept | {"z_scale"}
        own = ours.model_dump(include=kept)
        decodings.append(changed(leader.decoding(), {**own, **changes}))
    return decodings


class Comparison:
    """Several models on the same contexts, under one decoding."""

    def __init__(
        self,
        responders: Sequence[Responder],
        data: PreparedData,
        protocol: Protocol,
        changes: Mapping[str, Any],
    ) -> None:
        models = zip(responders, shared_decodings(responders, changes), strict=True)
        self.eval_set = EvalSet(data, protocol, chain(*(r.vocabulary.words for r in responders)))
        self.scorers = [ModelScorer(r, self.eval_set, decoding) for r, decoding in models]

    def scores(self, by: str | None = None) -> list[Scores]:
        """Each model's scores, with the baselines'. `by` names a label to break them down by."""
        groups, protocol = None if by is None else self.eval_set.groups(by), self.eval_set.protocol
        baselines = {} if "baselines" in protocol.skip else self.eval_set.baselines()
        shared = {"baselines": baselines, "protocol": protocol.identity()}
        return [
            scorer.scores() | ({"by": scorer.answers.by(groups)} if groups else {}) | shared
            for scorer in self.scorers
        ]


def plan_obeyed(
    responder: Responder, contexts: Sequence[Context], decoding: Decoding, seed: int
) -> float:
    """Pin each context's likeliest plans in turn: the share of replies that the model's own
    reply encoder puts back in the pinned plan."""
    asked: dict[str, list[Context]] = defaultdict(list)
    for context in contexts:
        for plan in list(responder.plan_probabilities(context))[:_PINNED]:
            asked[plan].append(context)
    obeyed = []
    for plan, group in asked.items():
        replies = responder.best(group, seed, plan=plan, **decoding.model_dump())
        obeyed += [found == plan for found in responder.plans_of([r.text for r in replies])]
    return fmean(obeyed)


def plan_purity(responder: Responder, eval_set: EvalSet) -> float | None:
    """How well plans follow dialogue acts, over the true replies that have one. None if none."""
    split = eval_set.split
    turns = [split.window(number).reply for number in eval_set.numbers]
    acts = {turn: act for turn in turns if (act := split.act(turn)) is not None}
    if not acts:
        return None
    return purity(responder.plans_of(list(map(split.text, acts))), list(acts.values()))


def purity(clusters: Sequence[str], labels: Sequence[str]) -> float:
    """The share of items whose label is the commonest in their cluster."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for cluster, label in zip(clusters, labels, strict=True):
        counts[cluster][label] += 1
    return sum(max(count.values()) for count in counts.values()) / len(labels)
