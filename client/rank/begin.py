"""A new sheet, from trained models."""

from collections.abc import Mapping
from typing import Any

from client.errors import RankError
from client.rank.store import MAX_SYSTEMS, Item, Sheet, has_sheet
from data_prep.dataset import PreparedData
from data_prep.storage import Location
from data_prep.tokenizer import detokenize, tokenize
from pcvae.evaluation.protocol import Protocol
from pcvae.evaluation.score_table import BASELINES, describe_decoding
from pcvae.runs.checkpoint import WEIGHTS, Checkpoint

_HUMAN = BASELINES["human"]


def begin(
    folder: Location,
    checkpoints: Mapping[str, Checkpoint],
    data: PreparedData,
    protocol: Protocol,
    changes: Mapping[str, Any],
) -> None:
    """Write the sheet, unless the same request has written it already."""
    if len(checkpoints) >= MAX_SYSTEMS:
        raise RankError(f"At most {MAX_SYSTEMS - 1} runs can be ranked at once. Name fewer.")
    if _HUMAN in checkpoints:
        raise RankError(f"{_HUMAN!r} is the name of the true replies. Rename that run's folder.")
    request = {
        "weights": {name: checkpoint.files[WEIGHTS] for name, checkpoint in checkpoints.items()},
        "data": data.fingerprint,
        "sample": protocol.model_dump(include={"split", "limit", "seed"}),
        "decoding": dict(changes),
    }
    if not has_sheet(folder):
        _generate(checkpoints, data, protocol, changes, request).save(folder)
    elif Sheet.load(folder).request != request:
        raise RankError(
            f"{folder} holds a ranking of other runs or settings. To go on with that one, name no "
            "runs; to begin another, give a new --out."
        )


def _generate(
    checkpoints: Mapping[str, Checkpoint],
    data: PreparedData,
    protocol: Protocol,
    changes: Mapping[str, Any],
    request: dict[str, Any],
) -> Sheet:
    from pcvae.evaluation.eval_set import EvalSet, context_turns
    from pcvae.evaluation.scorer import ModelScorer, has_latent, shared_decodings
    from pcvae.replies.responder import Responder

    responders = [Responder(checkpoint, "auto") for checkpoint in checkpoints.values()]
    decodings, eval_set = shared_decodings(responders, changes), EvalSet(data, protocol)
    columns = [[group[0] for group in eval_set.references]]
    for responder, decoding in zip(responders, decodings, strict=True):
        columns.append(ModelScorer(responder, eval_set, decoding).replies(eval_set.numbers))
    turns = max(responder.settings.context_turns for responder in responders)
    items = [
        # One style of capitals and spacing, which would otherwise give the human away.
        Item(
            context=context_turns(eval_set.split, number, turns),
            replies=[detokenize(tokenize(reply)) for reply in replies],
        )
        for number, *replies in zip(eval_set.numbers, *columns, strict=True)
    ]
    latent = any(map(has_latent, responders))
    how = " / ".join(dict.fromkeys(describe_decoding(d.model_dump(), latent) for d in decodings))
    return Sheet(systems=[_HUMAN, *checkpoints], items=items, decoding=how, request=request)
