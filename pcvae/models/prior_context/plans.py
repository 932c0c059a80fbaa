"""Prior context with one small codebook, whose codewords are kinds of reply."""

from collections.abc import Sequence

import torch
from safetensors.torch import load, save
from torch import Tensor, nn
from torch.nn import functional as F

from pcvae.cache import cached
from pcvae.inputs.examples import Batch, Examples, term_rows
from pcvae.inputs.noise import Noise
from pcvae.inputs.packing import to_device
from pcvae.models.latent import Draw, Inference, Loss, Step
from pcvae.models.prior_context.latent import PriorContext
from pcvae.models.prior_context.quantiser import nearest
from pcvae.plans.terms import BUCKETS, hashed
from pcvae.settings.fields import Decoding, Settings


class NamedPlans(PriorContext):
    """e_y comes from the reply alone, with its values masked, so a codeword means the same in every
    context. Codewords that are wordings of one thing form a plan, and the codes that this latent
    reports and takes as `pinned` are plans."""

    idf: Tensor
    projection: Tensor
    offset: Tensor
    allowed: Tensor
    plans: Tensor  # (E,) each codeword's plan

    def __init__(self, settings: Settings, words: int) -> None:
        super().__init__(settings, words)
        size = settings.codeword_size
        self.norm, self.to_e_y = None, nn.Sequential()
        if settings.refine_plans:
            self.to_e_y.extend([nn.Linear(size, 4 * size), nn.GELU(), nn.Linear(4 * size, size)])
            for values in self.to_e_y[-1].parameters():
                nn.init.zeros_(values)
        self.register_buffer("idf", torch.zeros(BUCKETS))
        self.register_buffer("projection", torch.zeros(BUCKETS, size))
        self.register_buffer("offset", torch.zeros(size))
        self.register_buffer("allowed", torch.ones(1, settings.codebook_size, dtype=torch.bool))
        self.register_buffer("plans", torch.zeros(settings.codebook_size, dtype=torch.long))

    @torch.no_grad()
    def initialise(self, examples: Examples, embedding: Tensor) -> None:
        count, size = self.quantiser.codebook.shape[1:]
        choices = count, size, self.settings.seed, self.settings.plans_by_outcome

        def find() -> bytes:
            from pcvae.plans.clusters import find_clusters  # which takes a second to import

            found = find_clusters(examples.split, *choices)._asdict()
            return save({name: torch.from_numpy(each).contiguous() for name, each in found.items()})

        found = load(bytes(cached("plans", [examples.data.key, *choices], find)))
        centres = found["centres"]
        for name in ("idf", "projection", "offset"):
            self.get_buffer(name).copy_(found[name])
        self.quantiser.codebook[0, : len(centres)] = centres * size**0.5
        self.allowed[0, len(centres) :] = False
        self.plans[: len(centres)] = found["plans"]

    def encode(self, e_c: Tensor, e_x: Tensor, batch: Batch, step: Step) -> Tensor:
        assert batch.terms is not None
        return self._place(batch.terms)

    def forward(self, e_c: Tensor, e_x: Tensor | None, batch: Batch, step: Step) -> Inference:
        inference = super().forward(e_c, e_x, batch, step)
        if not self.settings.refine_plans:
            inference.losses["vq"] = Loss(inference.losses["vq"].values, 0)
        return inference._replace(codes=self.plans[inference.codes])

    def draw(self, e_c: Tensor, noise: Noise, decoding: Decoding, pinned: Tensor | None) -> Draw:
        """Nothing is drawn. Half of a context's candidates take its likeliest plans, each in its
        likeliest wording, and the others take the likeliest codewords that are left."""
        count, plans = decoding.candidates, self.plans.expand(len(e_c), -1)
        logits = self.planner.first_logits(e_c, self.settings.codeword_size)
        chances = logits.masked_fill(~self.allowed, -torch.inf).softmax(1).double()  # (B, E)
        of_plans = torch.zeros_like(chances).scatter_add(1, plans, chances)
        peaks = torch.zeros_like(chances).scatter_reduce(1, plans, chances, "amax")
        leading = of_plans.topk(min((count + 1) // 2, len(self.plans))).values[:, -1:]
        own = of_plans.gather(1, plans)
        leads = (chances == peaks.gather(1, plans)) & (own >= leading)
        usable = self.allowed.expand_as(plans)
        if pinned is not None:
            usable = usable & ((pinned < 0) | (pinned == plans))
        ranked = torch.where(leads, 1 + own, chances).masked_fill(~usable, -1)
        turn = torch.arange(len(e_c), device=e_c.device)[:, None] % count
        choices = usable.sum(1, True)
        codes = ranked.argsort(dim=1, descending=True, stable=True).gather(1, turn % choices)
        takers = (count - 1 - turn % choices) // choices + 1
        vector = super().draw(e_c, noise, decoding, codes).vector
        weights = chances.gather(1, codes) / takers
        return Draw(vector, self.plans[codes], own.gather(1, codes), weights)

    @torch.no_grad()
    def plans_of(self, replies: Sequence[str]) -> list[int]:
        parts = (replies[start : start + 512] for start in range(0, len(replies), 512))
        e_y = torch.cat([self._place(to_device(term_rows(p), self.idf.device)) for p in parts])[
            :, None
        ]
        codes = nearest(e_y, self.quantiser.codebook.detach(), self.allowed)
        return self.plans[codes[:, 0]].tolist()

    def knows(self, word: str) -> bool:
        """False of a value, and of a very rare word."""
        return bool(self.idf[hashed([word])[0]])

    def _for_decoder(self, z: Tensor, y: Tensor) -> Tensor:
        if self.settings.plans_by_outcome:  # its coordinate would drown the others
            y = torch.cat([y[:, :-1], y[:, -1:] / y.shape[1] ** 0.5], 1)
        return super()._for_decoder(z, y)

    def _place(self, rows: Tensor) -> Tensor:
        """`plan_terms` (B, T) to e_y, (B, W), at about unit variance."""
        terms = F.pad(rows[:, 1:], (1, 0))
        weights = F.normalize(self.idf[terms], dim=1)
        places = F.embedding_bag(terms, self.projection, mode="sum", per_sample_weights=weights)
        e_y = F.normalize(places - self.offset, dim=1)
        if self.settings.plans_by_outcome:
            e_y[:, -1] = rows[:, 0]
        e_y = e_y * places.shape[1] ** 0.5
        return e_y + self.to_e_y(e_y) if self.settings.refine_plans else e_y
