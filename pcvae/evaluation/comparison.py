"""Several models on the same contexts, under one decoding."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

from data_prep.dataset import PreparedData
from pcvae.evaluation.model import Contestant, has_latent
from pcvae.evaluation.protocol import Protocol
from pcvae.evaluation.testbed import Scores, Testbed
from pcvae.responder import Responder
from pcvae.settings.fields import Decoding
from pcvae.settings.resolve import changed


def shared_decoding(responders: Sequence[Responder], changes: Mapping[str, Any]) -> Decoding:
    """That of the first model with a latent, since Seq2Seq's own draws only one candidate."""
    leader = next(filter(has_latent, responders), responders[0])
    return changed(leader.settings.decoding(), changes)


def compare(
    responders: Sequence[Responder],
    data: PreparedData,
    protocol: Protocol,
    changes: Mapping[str, Any],
) -> list[Scores]:
    decoding = shared_decoding(responders, changes)
    testbed = Testbed(data, protocol, chain(*(r.vocabulary.words for r in responders)))
    shared = {"baselines": testbed.baselines(), "protocol": protocol.identity()}
    return [Contestant(r, testbed, decoding).scores() | shared for r in responders]
