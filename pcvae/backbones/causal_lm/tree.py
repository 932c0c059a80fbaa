"""Sequences that begin alike, read once as a prefix tree: the prompts of one dialogue, and the
replies or candidates that follow a prompt. A token attends only to its own path."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from pcvae.hub import import_transformers
from pcvae.inputs.packing import Ids

# Those that mix tokens by attention alone. Each has a test against its own attention.
FAMILIES = frozenset({
    "gemma", "gemma3_text", "gpt2", "gpt_neox", "granite", "llama", "mistral", "olmo2", "phi",
    "phi3", "qwen2", "qwen3", "smollm3",
})  # fmt: skip

_LARGEST_TREE = 4096  # tokens; the mask grows with the square
# There, a mask with grouped heads takes the kernel that keeps every score.
_UNGROUPED = ("cuda",)
_CPU_BLOCK = 192  # queries that attend together

Keys = dict[int, tuple[Tensor, Tensor]]  # by layer: keys and values, (1, H, K, D) each


@dataclass(frozen=True)
class Tree:
    rows: Tensor  # (R,) the sequences that are in it
    paths: Tensor  # (R, K) true at each one's own tokens
    positions: Tensor  # (K,) each token's place in its sequences
    keys: Keys = field(default_factory=dict)


class Block(NamedTuple):
    """Adjacent queries, with only the keys that one of them sees."""

    size: int
    keys: Tensor | None  # (S,); None for all of them
    mask: Tensor | None  # (size, S) added to the scores; None if it is causal


@dataclass(frozen=True)
class Growth:
    """The N tokens that one pass adds to a tree."""

    before: Keys
    after: Tree
    size: int
    sees: Tensor | None  # (N, K); None for a first pass over a single sequence
    _blocks: dict[int | None, list[Block]] = field(default_factory=dict)

    def blocks(self, window: int | None, like: Tensor) -> list[Block]:
        """Every layer takes the same ones. Torch computes masked scores too, and in a tree those
        are most of them."""
        if window not in self._blocks:
            sees, positions = self.sees, self.after.positions
            if window and len(positions) > window:
                ages = positions[-self.size :, None] - positions
                sees = (ages < window) & (ages >= 0 if sees is None else sees)
            self._blocks[window] = (
                [Block(self.size, None, None)]
                if sees is None
                else [_block(s, like) for s in sees.split(_CPU_BLOCK if like.is_cpu else self.size)]
            )
        return self._blocks[window]


def _block(sees: Tensor, like: Tensor) -> Block:
    mask = torch.where(sees, 0.0, -torch.inf).to(like)
    if like.is_cpu and len(keys := sees.any(0).nonzero()[:, 0]) < 0.8 * sees.shape[1]:
        return Block(len(sees), keys, mask[:, keys])  # few enough to be worth a copy
    return Block(len(sees), None, mask)


class Layout(NamedTuple):
    tokens: Tensor  # (N,) every tree's, end to end
    growths: list[Growth]
    places: list[Tensor]  # for each sequence, where its tokens are among those N

    def ends(self, counts: Sequence[int]) -> list[Tensor]:
        return [places[-count:] for places, count in zip(self.places, counts, strict=True)]


def use_trees(model: Any) -> None:
    import_transformers().AttentionInterface.register("pcvae_tree", _attend)
    model.config._attn_implementation = "pcvae_tree"


def lay_out(sequences: Sequence[Ids], device: torch.device) -> Layout:
    """In sorted order, a sequence shares most with the one before it."""
    groups: list[list[tuple[int, int]]] = []  # a row, and how much of the last one it shares
    last, size = sequences[0][:0], 0
    for row in sorted(range(len(sequences)), key=lambda row: sequences[row].tolist()):
        own = sequences[row]
        both = min(len(own), len(last))
        shared = int(np.argmin(np.append(own[:both] == last[:both], False)))
        if not groups or 2 * shared < both or size + len(own) - shared > _LARGEST_TREE:
            groups.append([])
            shared = size = 0
        groups[-1].append((row, shared))
        last, size = own, size + len(own) - shared

    tokens: list[Ids] = []
    growths, places, start = [], {}, 0
    for group in groups:
        count = sum(len(sequences[row]) - shared for row, shared in group)
        paths = torch.zeros(len(group), count, dtype=torch.bool)
        owners, positions = torch.zeros(2, count, dtype=torch.long)
        path, used = torch.arange(0), 0
        for number, (row, shared) in enumerate(group):
            new = used + torch.arange(len(sequences[row]) - shared)
            path, used = torch.cat([path[:shared], new]), used + len(new)
            paths[number, path], owners[new] = True, number
            positions[new] = torch.arange(shared, len(path))
            tokens.append(sequences[row][shared:])
            places[row] = start + path
        is_chain = int(positions.max()) == count - 1
        sees = None if is_chain else paths[owners].tril()
        tree = Tree(torch.tensor([row for row, _ in group]), paths, positions)
        growths.append(Growth({}, tree, count, sees))
        start += count
    joined = torch.from_numpy(np.concatenate(tokens)).to(device)
    return Layout(joined, growths, [places[row] for row in range(len(sequences))])


def whole_logits(model: Any, layout: Layout, counts: Sequence[int]) -> Tensor:
    """(N, V), at the last `counts` tokens of each sequence."""
    wanted = torch.cat(layout.ends(counts)).to(layout.tokens.device)
    inputs = _inputs(layout.growths, layout.tokens.device)
    return model(layout.tokens[None], logits_to_keep=wanted, **inputs).logits[0]


@dataclass(frozen=True)
class TreePrefixes:
    model: Any
    trees: list[Tree]
    last_states: Sequence[Tensor] = ()

    @classmethod
    def read(cls, model: Any, layout: Layout, last: int) -> Self:
        inputs = _inputs(layout.growths, layout.tokens.device)
        states = model.base_model(layout.tokens[None], **inputs).last_hidden_state[0]
        ends = layout.ends([last] * len(layout.places))
        found = states[torch.cat(ends).to(states.device)].split([len(end) for end in ends])
        trees = [growth.after for growth in layout.growths]
        # A prompt's last token is given again, as the first of what follows it.
        shorter = (t.paths & (t.positions < t.paths.sum(1, True) - 1) for t in trees)
        return cls(model, [replace(t, paths=p) for t, p in zip(trees, shorter, strict=True)], found)

    def states(self) -> Sequence[Tensor]:
        """Each prompt's last few, (T, W)."""
        return self.last_states

    def select(self, rows: Tensor) -> Self:
        trees = []
        for tree in self.trees:
            new, old = (rows.cpu()[:, None] == tree.rows).nonzero().T
            if len(new):
                trees.append(replace(tree, rows=new, paths=tree.paths[old]))
        return replace(self, trees=trees, last_states=())

    def step(self, vectors: Tensor) -> tuple[Tensor, Self]:
        """One more input for each row, (B, W), to logits (B, V)."""
        return self._grown(vectors, torch.ones(len(vectors), dtype=torch.long))

    def logits(self, vectors: Tensor, lengths: Sequence[int]) -> Tensor:
        """Several more for each row, end to end: (N, W) to (N, V)."""
        return self._grown(vectors, torch.tensor(lengths))[0]

    def _grown(self, vectors: Tensor, lengths: Tensor) -> tuple[Tensor, Self]:
        device, starts, growths, order = vectors.device, lengths.cumsum(0) - lengths, [], []
        for tree in self.trees:
            owners = torch.repeat_interleave(lengths[tree.rows])  # (N,) as indices into tree.rows
            own = owners == torch.arange(len(tree.rows))[:, None]  # (R, N)
            times = (own.cumsum(1) * own).sum(0) - 1
            paths = torch.cat([tree.paths, own], 1)
            positions = torch.cat([tree.positions, tree.paths.sum(1)[owners] + times])
            sees = paths[owners].tril(len(tree.positions))
            growths.append(Growth(tree.keys, Tree(tree.rows, paths, positions), len(owners), sees))
            order.append(starts[tree.rows][owners] + times)
        by_tree = torch.cat(order).to(device)
        found = self.model(
            inputs_embeds=vectors[by_tree][None],
            logits_to_keep=by_tree.argsort(),
            **_inputs(growths, device),
        )
        return found.logits[0], replace(self, trees=[growth.after for growth in growths])


def _inputs(growths: list[Growth], device: torch.device) -> dict[str, Any]:
    positions = torch.cat([growth.after.positions[-growth.size :] for growth in growths])
    return {"position_ids": positions[None].to(device), "use_cache": False, "growths": growths}


# On a CPU, attention's backward pass is several times slower in bf16.
@torch.autocast("cpu", enabled=False)
def _attend(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    growths: list[Growth],
    scaling: float | None = None,
    sliding_window: int | None = None,
    **others: Any,
) -> tuple[Tensor, None]:
    """(1, H, N, D) each. A second call gives the same, as activation checkpointing needs."""
    dtype = value.dtype
    if value.is_cpu and dtype == torch.bfloat16:
        query, key, value = query.float(), key.float(), value.float()
    parts = (each.split([growth.size for growth in growths], 2) for each in (query, key, value))
    outputs = []
    for growth, q, k, v in zip(growths, *parts, strict=True):
        if old := growth.before.get(module.layer_idx):
            k, v = torch.cat([old[0], k], 2), torch.cat([old[1], v], 2)
        growth.after.keys.setdefault(module.layer_idx, (k, v))
        blocks = growth.blocks(sliding_window, q)
        if k.device.type in _UNGROUPED and blocks[0].mask is not None:
            k, v = (each.repeat_interleave(q.shape[1] // k.shape[1], 1) for each in (k, v))
        for (_, keys, mask), own in zip(blocks, q.split([b.size for b in blocks], 2), strict=True):
            seen = (k, v) if keys is None else (k.index_select(2, keys), v.index_select(2, keys))
            outputs.append(
                F.scaled_dot_product_attention(
                    own, *seen, mask, is_causal=mask is None, scale=scaling, enable_gqa=True
                )
            )
    return torch.cat(outputs, 2).transpose(1, 2).contiguous().to(dtype), None
