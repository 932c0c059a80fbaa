"""SepaCVAE (Sun et al., 2021): a CVAE whose context carries one of N fixed group vectors."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pcvae.backbones.gru.network import GRUBackbone
from pcvae.errors import SettingsError
from pcvae.inputs.examples import Batch
from pcvae.inputs.noise import Noise
from pcvae.inputs.packing import Packed
from pcvae.models.baselines.cvae import CVAE
from pcvae.models.latent import Draw, Inference, Loss, Step
from pcvae.settings.fields import Decoding, Settings

_SIMILARITY_RANGE = 5


class SeparatedCVAE(CVAE):
    def __init__(self, settings: Settings, words: int) -> None:
        super().__init__(settings, words)
        if settings.groups > settings.embedding_size:
            raise SettingsError(
                f"{settings.groups} groups do not fit into an embedding_size of "
                f"{settings.embedding_size}. Use fewer groups."
            )
        self.words, self.groups = words, settings.groups
        self.code_sizes = (settings.groups,)
        self.classifier = nn.Linear(settings.vector_size, settings.groups)

    def infer(self, backbone: GRUBackbone, batch: Batch, step: Step) -> tuple[Tensor, Inference]:  # type: ignore[override]
        e_x = backbone.encode_reply(batch.reply)
        rows = torch.arange(len(e_x), device=e_x.device)
        shape = (len(e_x), self.groups * self.size)
        deviates = step.noise.normal("groups", e_x.new_empty(shape)).unflatten(1, (self.groups, -1))
        # Gradient blocking: only the copy that explains its reply best is run with gradients.
        with torch.no_grad():
            groups = self.costs(backbone, batch, e_x, deviates, step).argmin(1)
        e_c = self.encode_in_groups(backbone, batch.context, groups)
        posterior = self.recognition(e_x, e_c)
        # The winner's own z is the luckiest of N, which would flatter the likelihood bound.
        z = posterior.at(deviates[rows, groups]) if self.training else posterior.sample(step.noise)
        losses = self.losses(e_c, posterior, z, batch, step)
        losses["code_cost"] = Loss(torch.full_like(z[:, 0], math.log(self.groups)), 0)
        if self.training:
            r = self.encode_output(backbone, e_c, z, batch.reply)
            losses["relationship"] = Loss(
                self.relationship(r, groups, step), step.warm_up(self.settings.kl_warmup_steps)
            )
            losses["group"] = Loss(F.cross_entropy(self.classifier(r), groups, reduction="none"))
        return e_c, Inference(z, losses, groups[:, None])

    def propose(
        self,
        backbone: GRUBackbone,  # type: ignore[override]
        contexts: Packed,
        noise: Noise,
        decoding: Decoding,
        pinned: Tensor | None,
    ) -> tuple[Tensor, Draw]:
        """A context's candidates take the groups in turn, from a random one on."""
        count, rows = decoding.candidates, torch.arange(len(contexts), device=contexts.rows.device)
        e_c = torch.stack(
            [
                self.encode_in_groups(backbone, contexts, torch.full_like(rows, group))
                for group in range(self.groups)
            ]
        )  # (N, contexts, D)
        first = (noise.uniform("group", 1, e_c)[::count] * self.groups).long()
        groups = (first + torch.arange(count, device=rows.device)).flatten() % self.groups
        if pinned is not None:
            groups = torch.where(pinned[:, 0] < 0, groups, pinned[:, 0])
        e_c = e_c[groups, rows.repeat_interleave(count)]
        z = self.draw(e_c, noise, decoding, None).vector
        return e_c, Draw(z, groups[:, None], torch.full_like(z[:, :1], 1 / self.groups))

    def group_vectors(self, groups: Tensor) -> Tensor:
        """(B,) to (B, embedding): ones on the group's own share of the positions."""
        size = self.settings.embedding_size
        return torch.arange(size, device=groups.device) // (size // self.groups) == groups[:, None]

    def encode_in_groups(self, backbone: GRUBackbone, context: Packed, groups: Tensor) -> Tensor:
        vectors = backbone.embedding(context.tokens) + self.group_vectors(groups)[context.rows]
        return backbone.context_encoder(vectors, None, context)

    def costs(
        self, backbone: GRUBackbone, batch: Batch, e_x: Tensor, deviates: Tensor, step: Step
    ) -> Tensor:
        """Reconstruction plus the whole KL, for each example in each group, (B, N)."""
        count = self.copies_at_once(e_x)
        context, reply = copies(batch.context, count), copies(batch.reply, count)
        e_x, noise = e_x.repeat_interleave(count, 0), Noise(step.noise.keys.repeat(count))
        costs = []
        for groups in torch.arange(self.groups, device=e_x.device).split(count):
            e_c = self.encode_in_groups(backbone, context, groups.repeat(len(deviates)))
            posterior = self.recognition(e_x, e_c)
            z = posterior.at(deviates[:, groups].flatten(0, 1))
            cost = backbone.reply_loss(e_c, z, reply, noise) + posterior.kl(self.prior(e_c))
            costs.append(cost.view(-1, count))
        return torch.cat(costs, 1)

    def copies_at_once(self, like: Tensor) -> int:
        """A GPU is kept busy only by all the copies together. A CPU would just need more memory."""
        return self.groups if like.is_cuda else 1

    def encode_output(self, backbone: GRUBackbone, e_c: Tensor, z: Tensor, reply: Packed) -> Tensor:
        """r: the encoder's reading of the words that the decoder expects, (B, D)."""
        with torch.no_grad():
            vectors, lookup = backbone.embed(reply.shifted().tokens)
            states = backbone.decoder(vectors, lookup, reply, *backbone.start(e_c, z)).outputs
            # The authors' code mixes by logits, whose sum over V words would saturate the GRU.
            expected = backbone.output(states).softmax(1)  # (tokens, V)
        table = backbone.embedding(torch.arange(self.words, device=z.device))
        return backbone.context_encoder(expected @ table, None, reply)

    def relationship(self, r: Tensor, groups: Tensor, step: Step) -> Tensor:
        """L_re, (B,): draws r towards the global batch's replies in its group, and from others."""
        everyone = step.gather(r)
        members = F.one_hot(step.gather(groups), self.groups).to(r.dtype)
        similarity = everyone @ everyone.T
        # Min-max scaling, whose offset cancels. Losing copies are zeros, so the range holds 0.
        span = (similarity.max() - similarity.min().clamp(max=0)).clamp(min=1e-12)
        totals = _SIMILARITY_RANGE / span * step.workers.own(similarity) @ members / self.groups
        own = totals.gather(1, groups[:, None])[:, 0]
        return F.softplus((totals.sum(1) - own) / (self.groups - 1) - own)


def copies(packed: Packed, count: int) -> Packed:
    """Each sequence `count` times, in adjacent rows."""

    def spread(indices: Tensor) -> Tensor:
        return (indices[:, None] * count + torch.arange(count, device=indices.device)).flatten()

    return Packed(
        tokens=packed.tokens.repeat_interleave(count),
        rows=spread(packed.rows),
        previous=spread(packed.previous),
        last=spread(packed.last),
        order=spread(packed.order),
        step_sizes=[size * count for size in packed.step_sizes],
    )
