"""Several models on the same contexts, under one decoding."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

from data_prep.dataset import PreparedData
from pcvae.evaluation.eval_set import EvalSet, Scores
from pcvae.evaluation.protocol import Protocol
from pcvae.evaluation.scorer import ModelScorer, has_latent
from pcvae.recipes.resolve import changed
from pcvae.replies.responder import Responder
from pcvae.settings.fields import Decoding

_COUNTED_IN_TOKENS = {"max_reply_tokens", "no_repeat_ngram"}
_SILENCE = {"abstain", "min_confidence", "fallback"}  # each model keeps its own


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
