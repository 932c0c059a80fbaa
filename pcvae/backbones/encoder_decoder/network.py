"""A pretrained encoder and decoder, joined to the latent part as the GRUs are."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from statistics import fmean
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from data_prep.dataset import PreparedData
from data_prep.vocabulary import BOS, PAD, SEP, UNK
from pcvae.backbones.encoder_decoder.spec import EncoderDecoderSpec, blank_model, fetch_model
from pcvae.backbones.interface import Backbone
from pcvae.inputs.examples import Examples
from pcvae.inputs.noise import Noise
from pcvae.inputs.order import fixed_sample
from pcvae.inputs.packing import Packed
from pcvae.layers.mlp import MLP, standardised
from pcvae.layers.words import WordEmbedding, WordOutput

_GROUP_STARTS = (0, 0.2, 0.6)  # as shares of a batch, longest first
_MOST_UNSPELT = 0.05
_NEVER = -1e4  # a logit
_FIRST_NUDGE = 0.5  # of a word vector's size; more would at first garble the decoder's inputs


class Memory(NamedTuple):
    """What the decoder attends to."""

    states: Tensor  # (B, S, W)
    mask: Tensor  # (B, S) false on padding

    def select(self, rows: Tensor) -> "Memory":
        return Memory(self.states[rows], self.mask[rows])

    def mean(self) -> Tensor:
        return (self.states * self.mask[..., None]).sum(1) / self.mask.sum(1, keepdim=True)


class CachedState(NamedTuple):
    """Once it has a cache it is used only once: `select` and a step change that in place."""

    memory: Memory
    nudge: Tensor | None  # (B, 1, W) added to each input of the decoder
    cache: Any = None  # the keys and values so far

    def select(self, rows: Tensor) -> "CachedState":
        if self.cache is not None:
            self.cache.reorder_cache(rows)
        nudge = None if self.nudge is None else self.nudge[rows]
        return CachedState(self.memory.select(rows), nudge, self.cache)


class EncoderDecoderBackbone(Backbone):
    word_size: Tensor  # the root mean square of the pretrained word vectors

    def __init__(self, spec: EncoderDecoderSpec, latent_size: int, encodes_replies: bool) -> None:
        super().__init__(spec)
        settings, words = spec.settings, len(spec.vocabulary)
        self.pieces = spec.vocabulary
        model = blank_model(spec.architecture, settings)
        config, width, size = model.config, model.config.d_model, settings.vector_size
        self.input_scale = width**0.5 if getattr(config, "scale_embedding", False) else 1.0
        self.output_scale = width**-0.5 if getattr(config, "scale_decoder_outputs", False) else 1.0
        self.memory_per_row = max(8, config.num_hidden_layers * width // 512)
        # The word tables are ours, in our numbering, and untied even if the original's were tied.
        self.embedding, self.output = WordEmbedding(words, width), WordOutput(width, words)
        self.encoder, self.decoder = model.get_encoder(), model.get_decoder()
        del self.encoder.embed_tokens, self.decoder.embed_tokens
        self.register_buffer("word_size", torch.ones(()))

        self.bridge = nn.ModuleDict()  # all that is new
        if latent_size:
            self.bridge["context"] = MLP(width, size, settings.mlp_layers)
            self.bridge["latent"] = MLP(size + latent_size, size, settings.mlp_layers)
            self.bridge["slots"] = nn.Linear(size, settings.latent_slots * width)
            if settings.condition_every_step:
                self.bridge["nudge"] = nn.Linear(size, width)
        if encodes_replies:
            self.bridge["reply"] = MLP(width, size, settings.mlp_layers)

    def pretrained_parameters(self) -> list[nn.Parameter]:
        parts = (self.embedding, self.encoder, self.decoder, self.output)
        return [parameter for part in parts for parameter in part.parameters()]

    def examples(self, data: PreparedData, split: str) -> Examples:
        turns = self.pieces.turns(data, split)
        return Examples(
            data, split, self.pieces, self.settings, lambda turn: turns[turn].values.to_numpy()
        )

    def initialise(self, examples: Examples, warn: Callable[[str], None]) -> Tensor:
        self._take_weights(fetch_model(str(self.settings.backbone)))
        share = fmean(UNK in examples.reply(number) for number in fixed_sample(len(examples), 1000))
        if share > _MOST_UNSPELT:
            warn(
                f"{share:.0%} of the replies have characters that {self.settings.backbone} "
                "cannot read or write. Choose a backbone made for their language."
            )
        return self.embedding.weight.detach()

    @torch.no_grad()
    def _take_weights(self, model: Any) -> None:
        for own, theirs in (
            (self.encoder, model.get_encoder()),
            (self.decoder, model.get_decoder()),
        ):
            weights = theirs.state_dict()
            own.load_state_dict({name: weights[name] for name in own.state_dict()})
        pad, end = model.config.pad_token_id, model.config.eos_token_id
        start = getattr(model.config, "decoder_start_token_id", None)
        unknown = self.pieces.backend.token_to_id("<unk>")
        specials = [pad, unknown, start, end, end]  # PAD, UNK, BOS, EOS, SEP
        rows = [pad if row is None else row for row in specials] + self.pieces.their_ids
        self.embedding.weight.copy_(model.get_input_embeddings().weight[rows])
        self.output.weight.copy_(model.get_output_embeddings().weight[rows])
        bias = getattr(model, "final_logits_bias", None)
        self.output.bias[:] = 0 if bias is None else bias[0, rows]
        self.output.bias[[PAD, BOS, SEP]] = _NEVER
        self.word_size.copy_(self.embedding.weight.square().mean().sqrt() * self.input_scale)

    def encode(self, contexts: Packed, noise: Noise) -> "Encoded":
        return Encoded(self, contexts, noise)

    def step(self, state: CachedState, tokens: Tensor) -> tuple[Tensor, CachedState]:
        found = self.decode(state, tokens[:, None], use_cache=True)
        logits = self.output(found.last_hidden_state[:, 0] * self.output_scale)
        return logits, state._replace(cache=found.cache)

    def read(self, packed: Packed) -> Memory:
        tokens = packed.padded()
        mask, vectors = tokens != PAD, self.embedding(tokens) * self.input_scale
        states = torch.zeros_like(vectors)
        for rows, length in self.groups(packed):
            part = rows, slice(length)
            found = self.encoder(inputs_embeds=vectors[part], attention_mask=mask[part])
            states[part] = found.last_hidden_state.to(states.dtype)
        return Memory(states, mask)

    def groups(self, packed: Packed) -> Iterator[tuple[Tensor, int]]:
        """Rows of like length, and their longest: in one batch, half the work would be padding.
        A GPU prefers one batch even so, and ZeRO-3 needs the same calls on every worker."""
        whole = packed.order.is_cuda or (self.training and self.settings.zero_stage == 3)
        ranks = [0] if whole else sorted({int(share * len(packed)) for share in _GROUP_STARTS})
        for first, rows in zip(ranks, packed.order.tensor_split(ranks[1:]), strict=True):
            yield rows, sum(size > first for size in packed.step_sizes)

    def decode(self, state: CachedState, tokens: Tensor, use_cache: bool) -> Any:
        """A causal decoder never sees the padding that follows a reply, so that needs no mask."""
        vectors = self.embedding(tokens) * self.input_scale
        return self.decoder(
            inputs_embeds=vectors if state.nudge is None else vectors + state.nudge,
            encoder_hidden_states=state.memory.states,
            encoder_attention_mask=state.memory.mask,
            cache=state.cache,
            use_cache=use_cache,
        )


class Encoded:
    """The backbone and its encoding of one batch of contexts, which a GRU would sum up in e_c."""

    def __init__(self, backbone: EncoderDecoderBackbone, contexts: Packed, noise: Noise) -> None:
        self.backbone, self.contexts, self.noise = backbone, contexts, noise
        with self._running("context"):
            self.memory = backbone.read(contexts)

    def encode_context(self, context: Packed) -> Tensor:
        memory = self.memory if context is self.contexts else self.backbone.read(context)
        return self._compress("context", memory)

    def encode_reply(self, reply: Packed) -> Tensor:
        """e_x, (B, D). The encoder is the context's, and learns nothing from this use."""
        with torch.no_grad(), self._running("reply"):
            memory = self.backbone.read(reply)
        return self._compress("reply", memory)

    def reply_loss(self, e_c: Tensor, latent: Tensor, reply: Packed, noise: Noise) -> Tensor:
        backbone, state = self.backbone, self.start(e_c, latent)
        inputs = reply.shifted().padded()
        states = e_c.new_zeros(*inputs.shape, backbone.output.in_features)  # (B, T, W)
        with self._running("decoder"):
            for rows, length in backbone.groups(reply):
                found = backbone.decode(state.select(rows), inputs[rows, :length], use_cache=False)
                states[rows, :length] = found.last_hidden_state.to(states.dtype)
            states = states[reply.rows, reply.times()]  # (N, W)
            losses = backbone.output(states * backbone.output_scale, reply.tokens)
        return reply.sum_rows(losses.to(e_c.dtype))

    def start(self, e_c: Tensor, latent: Tensor) -> CachedState:
        backbone, bridge = self.backbone, self.backbone.bridge
        count = len(e_c) // len(self.contexts)
        states, mask = (part.repeat_interleave(count, 0) for part in self.memory)
        if "latent" not in bridge:
            return CachedState(Memory(states, mask), None)
        e_d = standardised(bridge["latent"](torch.cat([e_c, latent], 1)))  # (B, D)
        # Each model has its own scale, and what is added must match it to be heard.
        size = states[:, :1].detach().square().mean(2, keepdim=True).sqrt()  # (B, 1, 1)
        slots = bridge["slots"](e_d).unflatten(1, (-1, states.shape[2])) * size
        memory = Memory(torch.cat([slots, states], 1), F.pad(mask, (slots.shape[1], 0), value=True))
        if "nudge" not in bridge:
            return CachedState(memory, None)
        nudge = _FIRST_NUDGE * backbone.word_size * bridge["nudge"](e_d)[:, None]
        return CachedState(memory, nudge)

    def _compress(self, name: str, memory: Memory) -> Tensor:
        mean = standardised(memory.mean())
        return self.backbone.bridge[name](mean) if name in self.backbone.bridge else mean

    @contextmanager
    def _running(self, purpose: str) -> Iterator[None]:
        """Dropout follows this worker's examples and the step, so that a resume is exact."""
        if not self.backbone.training:
            yield
            return
        device = self.contexts.tokens.device
        on_gpu = device.type == "cuda"
        with (
            torch.random.fork_rng([device] if on_gpu else []),
            self.backbone.precision(self.contexts.tokens),
        ):
            seed = torch.cuda.manual_seed if on_gpu else torch.default_generator.manual_seed
            seed(self.noise.seed(purpose))
            yield
