"""Each sequence read alone, by the model's own attention or recurrence. Any family can do this."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, Self

import torch
from torch import Tensor


@dataclass(frozen=True)
class RowPrefixes:
    """Once it has caches it is used only once: `select` and a step change them in place."""

    model: Any
    prompts: list[Tensor]
    last: int
    owners: list[int]  # each row's prompt; the rows of one are adjacent
    caches: dict[int, Any]  # by prompt, with an entry for each of its rows

    def states(self) -> list[Tensor]:
        read = (self.model.base_model(prompt[None], use_cache=False) for prompt in self.prompts)
        return [found.last_hidden_state[0, -self.last :] for found in read]

    def select(self, rows: Tensor) -> Self:
        for owner, own in groupby(rows.tolist(), self.owners.__getitem__):
            if owner in self.caches:
                kept = rows.new_tensor([*own]) - self.owners.index(owner)
                self.caches[owner].reorder_cache(kept)
        return replace(self, owners=[self.owners[row] for row in rows.tolist()])

    def step(self, vectors: Tensor) -> tuple[Tensor, Self]:
        logits = []
        for owner in dict.fromkeys(self.owners):
            own = vectors[self.owners.index(owner) :][: self.owners.count(owner), None]
            if owner not in self.caches:
                prompt = self.prompts[owner][None, :-1]
                self.caches[owner] = self.model(prompt, use_cache=True, logits_to_keep=1).cache
                self.caches[owner].reorder_cache(prompt.new_zeros(len(own)))
            found = self.model(inputs_embeds=own, cache=self.caches[owner], use_cache=True)
            logits.append(found.logits[:, -1])
        return torch.cat(logits), self

    def logits(self, vectors: Tensor, lengths: Sequence[int]) -> Tensor:
        embedding, logits = self.model.get_input_embeddings(), []
        for owner, own in zip(self.owners, vectors.split([*lengths]), strict=True):
            whole = torch.cat([embedding(self.prompts[owner][:-1]), own])[None]
            found = self.model(inputs_embeds=whole, use_cache=False, logits_to_keep=len(own))
            logits.append(found.logits[0, -len(own) :])
        return torch.cat(logits)
