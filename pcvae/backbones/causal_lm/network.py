"""A decoder-only model joined to the latent part. The prompt is read with no latent, so that
every reply and candidate can share it; the latent joins only the reply's inputs and logits."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from data_prep.context import Context
from data_prep.dataset import PreparedData
from data_prep.vocabulary import BOS, EOS
from pcvae.backbones.causal_lm import tree
from pcvae.backbones.causal_lm.memory import ActivationBudget, keep_few_kernels
from pcvae.backbones.causal_lm.prompt import PromptWriter
from pcvae.backbones.causal_lm.rows import RowPrefixes
from pcvae.backbones.causal_lm.spec import CausalLMSpec, add_adapters
from pcvae.backbones.interface import Backbone, Prompts
from pcvae.backbones.pieces import OFFSET
from pcvae.devices import has_bf16, is_mixed
from pcvae.inputs.examples import Examples
from pcvae.inputs.noise import Noise
from pcvae.inputs.packing import Ids, Packed
from pcvae.layers.mlp import MLP, standardised

_LAST_STATES = 24  # e_c pools about the last turn
_CPU_LOSS_TOKENS = 32
_LARGE = 20_000_000  # parameters, from which narrower ones are quicker
_WITHOUT_LATENT = 0.1  # of the training replies, so that the merged model can reply alone
_GUIDANCE = 2  # a plan's bias when a reply is written; at 1, a third of suggestions ignore theirs

# Prompts that have been read, less their last tokens, and what has followed them.
Prefixes = tree.TreePrefixes | RowPrefixes


class State(NamedTuple):
    prefixes: Prefixes
    firsts: Tensor  # (B,) the prompts' last tokens, which stand where BOS does
    nudge: Tensor  # (B, W) added to each input of the reply
    bias: Tensor  # (B, V) added to its logits; (B, 1) zeros if there is no latent

    def select(self, rows: Tensor) -> "State":
        return State(self.prefixes.select(rows), *(each[rows] for each in self[1:]))


class ChatExamples(Examples):
    def __init__(self, data: PreparedData, split: str, writer: PromptWriter) -> None:
        super().__init__(data, split, writer.tokenizer, writer.settings)
        self.writer = writer

    def context(self, example: int) -> Ids:
        return self.writer.ids(self.split.context(example))


class CausalLMBackbone(Backbone):
    word_size: Tensor  # the root mean square of the model's word vectors

    def __init__(self, spec: CausalLMSpec, latent_size: int, encodes_replies: bool) -> None:
        super().__init__(spec)
        settings, self.base, self.writer = spec.settings, spec.base, spec.writer
        self.tokenizer, self.mixed = spec.vocabulary, is_mixed(settings)
        self.barred = [OFFSET + id for id in spec.special_ids]
        self.frozen_type = "bfloat16" if self.mixed and settings.lora_rank else "float32"
        with torch.device("meta"):  # until `load_unsaved`
            self.model = self.base.blank(self.frozen_type)
            if settings.lora_rank:
                add_adapters(self.model, settings.lora_rank, self.base.text_only)
        self.trained = [name for name, p in self.model.named_parameters() if p.requires_grad]
        self.shares = self.model.config.model_type in tree.FAMILIES
        self.width = width = self.model.get_input_embeddings().weight.shape[1]
        layers = getattr(self.model.config.get_text_config(), "num_hidden_layers", 1)
        self.memory_per_row = max(8, layers * width // 4096)
        self.memory_per_context = 8 * self.memory_per_row  # every layer's keys and values
        self.register_buffer("word_size", torch.ones(()))

        size, self.bridge = settings.vector_size, nn.ModuleDict()  # all that is new
        if latent_size:
            states = self.model.get_output_embeddings().weight.shape[1]
            self.bridge["context"] = MLP(2 * states, size, settings.mlp_layers)
            for name, outputs in (("nudge", width), ("bias", states)):
                self.bridge[name] = layer = nn.Linear(latent_size, outputs, bias=False)
                nn.init.zeros_(layer.weight)  # training starts from the model as it was
        if encodes_replies:
            self.bridge["reply"] = MLP(width, size, settings.mlp_layers)

    def unsaved(self) -> set[str]:
        return {f"model.{name}" for name in self.model.state_dict().keys() - set(self.trained)}

    def load_unsaved(self) -> None:
        """A saved model comes to reply, so its adapters are merged in, in fp32."""
        held, rank = self.model.state_dict(), self.settings.lora_rank
        is_new = held[self.trained[0]].is_meta
        if is_new and self.mixed:
            keep_few_kernels()
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(self.settings.seed)
            self.model = self.base.load(self.frozen_type if is_new else "float32", is_new)
            adapters = add_adapters(self.model, rank, self.base.text_only) if rank else None
        if not is_new:
            self.model.load_state_dict({name: held[name] for name in self.trained}, strict=False)
            if adapters is not None:
                adapters.merge_and_unload()
            head = self.model.get_output_embeddings()  # it may get a layout of its own
            head.weight = nn.Parameter(head.weight.data)
        if self.shares:
            tree.use_trees(self.model)
        self.model.train(self.training)

    def narrow_for_replies(self, device: torch.device) -> None:
        """Not the buffers, which hold the positions' frequencies."""
        is_wanted = self.settings.bf16_replies and self.settings.precision != "fp32"
        if is_wanted and has_bf16(device.type) and self.model.num_parameters() > _LARGE:
            keep_few_kernels()
            for weight in self.model.parameters():
                weight.data = weight.bfloat16()

    def pretrained_parameters(self) -> list[nn.Parameter]:
        return list(self.model.parameters())

    def examples(self, data: PreparedData, split: str) -> Examples:
        return ChatExamples(data, split, self.writer)

    def prompts(self, contexts: Sequence[Context]) -> Prompts:
        return Prompts.of([self.writer.ids(context) for context in contexts], self.tokenizer)

    @torch.no_grad()
    def initialise(self, examples: Examples, warn: Callable[[str], None]) -> Tensor:
        vectors = self.embed(torch.arange(len(self.tokenizer))).float()
        self.word_size.copy_(vectors[OFFSET:].square().mean().sqrt())
        return vectors

    def encode(self, contexts: Packed, noise: Noise) -> "Encoded":
        return Encoded(self, contexts)

    def step(self, state: State, tokens: Tensor) -> tuple[Tensor, State]:
        vectors = self.embed(torch.where(tokens == BOS, state.firsts, tokens))
        with self.precision(vectors):
            theirs, prefixes = state.prefixes.step(vectors + state.nudge.to(vectors.dtype))
        theirs = theirs.float() + (_GUIDANCE if self.settings.named_plans else 1) * state.bias
        logits = F.pad(theirs[:, : len(self.tokenizer) - OFFSET], (OFFSET, 0))
        logits[:, EOS] = theirs[:, self.tokenizer.end_id]
        logits[:, self.barred] = -torch.inf
        return logits, state._replace(prefixes=prefixes)

    def their_ids(self, tokens: Tensor) -> Tensor:
        return torch.where(tokens < OFFSET, self.tokenizer.end_id, tokens - OFFSET)

    def embed(self, tokens: Tensor) -> Tensor:
        table = self.model.get_input_embeddings()
        return table(self.their_ids(tokens).clamp_max(table.num_embeddings - 1))

    def precision(self, like: Tensor) -> torch.autocast:
        """A base held in bf16 needs it for validation too."""
        mixed = (self.training and self.mixed) or self.model.dtype == torch.bfloat16
        return torch.autocast(like.device.type, torch.bfloat16, enabled=mixed)


class Encoded:
    """One batch of prompts, read when something first needs them."""

    def __init__(self, backbone: CausalLMBackbone, contexts: Packed) -> None:
        self.backbone, self.contexts, self.bridge = backbone, contexts, backbone.bridge
        self.prompts = [ids - OFFSET for ids in _sequences(contexts)]
        self.device = contexts.tokens.device
        self.budget = ActivationBudget(backbone.model, backbone.settings, self.device)

    @cached_property
    def prefixes(self) -> Prefixes:
        model = self.backbone.model
        if not self.backbone.shares:
            self.budget.spend(2 * len(self.contexts.tokens))
            prompts = [torch.from_numpy(ids).to(self.device) for ids in self.prompts]
            return RowPrefixes(model, prompts, _LAST_STATES, [*range(len(prompts))], {})
        layout = tree.lay_out(self.prompts, self.device)
        self.budget.spend(len(layout.tokens))
        with self.backbone.precision(layout.tokens):
            return tree.TreePrefixes.read(model, layout, _LAST_STATES)

    def encode_context(self, context: Packed) -> Tensor:
        """From the state that would choose the first token, and the mean of the last few."""
        if "context" not in self.bridge:
            return torch.zeros(len(context), 0, device=self.device)
        encoded = self if context is self.contexts else Encoded(self.backbone, context)
        with self.backbone.precision(context.tokens):
            states = encoded.prefixes.states()
        pooled = torch.stack([torch.stack([each[-1], each.mean(0)]) for each in states])
        return self.bridge["context"](standardised(pooled.float()).flatten(1))

    def encode_reply(self, reply: Packed) -> Tensor:
        """From the sum of its word vectors."""
        with torch.no_grad():
            summed = reply.sum_rows(self.backbone.embed(reply.tokens).float())
        return self.bridge["reply"](standardised(summed))

    def reply_loss(self, e_c: Tensor, latent: Tensor, reply: Packed, noise: Noise) -> Tensor:
        backbone, by_row = self.backbone, reply.rows.argsort(stable=True)
        replies = _sequences(reply)
        lengths, rows = [len(ids) for ids in replies], reply.rows[by_row]
        with backbone.precision(e_c):
            if backbone.shares and "nudge" not in self.bridge:
                # A reply is then the same in its own turn and in the next prompt.
                pairs = zip(self.prompts, replies, strict=True)
                whole = [np.concatenate([prompt, ids[:-1] - OFFSET]) for prompt, ids in pairs]
                layout = tree.lay_out(whole, self.device)
                self.budget.spend(len(layout.tokens))
                logits = tree.whole_logits(backbone.model, layout, lengths)
                bias = e_c.new_zeros(len(reply), 1)
            else:
                if backbone.training:
                    latent = latent * (noise.uniform("latent", 1, latent) > _WITHOUT_LATENT)
                prefixes, firsts, nudge, bias = self.start(e_c, latent)
                tokens = reply.shifted().tokens[by_row]
                vectors = backbone.embed(torch.where(tokens == BOS, firsts[rows], tokens))
                self.budget.spend(len(tokens))
                logits = prefixes.logits(vectors + nudge[rows].to(vectors.dtype), lengths)
        losses = _token_losses(logits, bias, rows, backbone.their_ids(reply.tokens[by_row]))
        return losses.new_zeros(len(reply)).index_add(0, rows, losses)

    def start(self, e_c: Tensor, latent: Tensor) -> State:
        backbone, count = self.backbone, len(e_c) // len(self.prompts)
        rows = torch.arange(len(e_c), device=self.device) // count
        nudge, bias = e_c.new_zeros(len(e_c), backbone.width), e_c.new_zeros(len(e_c), 1)
        if "nudge" in self.bridge:
            nudge = backbone.word_size * self.bridge["nudge"](latent)
            bias = self._word_bias(latent)
        firsts = self.contexts.tokens[self.contexts.last]
        return State(self.prefixes.select(rows), firsts[rows], nudge, bias)

    def _word_bias(self, latent: Tensor) -> Tensor:
        """Through the inputs alone, a short training never learns to heed the latent."""
        backbone = self.backbone
        states = self.bridge["bias"](latent) / (backbone.word_size * backbone.width**0.5)
        with backbone.precision(latent):
            logits = backbone.model.get_output_embeddings()(F.pad(states, (0, 0, 1, 0))).float()
        return logits[1:] - logits[:1]  # less any bias of the output layer's own


def _token_losses(logits: Tensor, bias: Tensor, rows: Tensor, targets: Tensor) -> Tensor:
    """(N, V) logits and each reply's bias to (N,). In parts, since fp32 copies of all are large."""
    size = _CPU_LOSS_TOKENS if logits.is_cpu else len(logits)
    parts = zip(logits.split(size), rows.split(size), targets.split(size), strict=True)
    return torch.cat([
        F.cross_entropy(part.float() + bias.index_select(0, own), true, reduction="none")
        for part, own, true in parts
    ])  # fmt: skip


def _sequences(packed: Packed) -> list[Ids]:
    tokens, rows = packed.tokens.cpu().numpy(), packed.rows.cpu().numpy()
    return np.split(tokens[rows.argsort(kind="stable")], np.bincount(rows).cumsum()[:-1])
