"""kgCVAE (Zhao, Zhao and Eskenazi, 2017): a CVAE that also predicts the reply's dialogue act."""

from collections import Counter

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pcvae.inputs.examples import NO_ACT, Batch, Examples
from pcvae.inputs.noise import Noise
from pcvae.models.baselines.cvae import CVAE
from pcvae.models.latent import Draw, Inference, Loss, Step
from pcvae.settings.fields import Decoding, Settings

_ACT_SIZE = 30


class KnowledgeGuidedCVAE(CVAE):
    evidence_size = _ACT_SIZE
    acts: Tensor  # (A,) the act of each class; class 0 also takes every act not listed

    def __init__(self, settings: Settings, words: int) -> None:
        super().__init__(settings, words)
        size, classes = settings.vector_size, settings.act_classes
        self.size += _ACT_SIZE
        self.register_buffer("acts", torch.full((classes,), NO_ACT))
        # A product with class weights: one-hot in training, the predicted mix in generation.
        self.act_embedding = nn.Linear(classes, _ACT_SIZE, bias=False)
        nn.init.uniform_(self.act_embedding.weight, -1, 1)
        self.act_evidence = nn.Linear(_ACT_SIZE, _ACT_SIZE)
        self.act_predictor = nn.Sequential(
            nn.Linear(size + settings.latent_size, size), nn.Tanh(), nn.Linear(size, classes)
        )

    def initialise(self, examples: Examples, embedding: Tensor) -> None:
        counts = Counter(examples.act(example) for example in range(len(examples)))
        del counts[NO_ACT]
        for place, (act, _) in enumerate(counts.most_common(len(self.acts) - 1), 1):
            self.acts[place] = act

    def forward(self, e_c: Tensor, e_x: Tensor | None, batch: Batch, step: Step) -> Inference:
        assert batch.acts is not None
        chosen = (batch.acts[:, None] == self.acts).int().argmax(1)  # the first match, or else 0
        e_a = self.act_embedding(F.one_hot(chosen, len(self.acts)).to(e_c.dtype))
        posterior = self.recognition(e_x, e_c, self.act_evidence(e_a).tanh())
        z = posterior.sample(step.noise)
        losses = self.losses(e_c, posterior, z, batch, step)
        # The decoder is told the act, so the likelihood bound must pay for it.
        logits = self.act_predictor(torch.cat([e_c, z], 1))
        losses["code_cost"] = Loss(F.cross_entropy(logits, chosen, reduction="none"))
        return Inference(torch.cat([z, e_a], 1), losses)

    def draw(self, e_c: Tensor, noise: Noise, decoding: Decoding, pinned: Tensor | None) -> Draw:
        z = super().draw(e_c, noise, decoding, pinned).vector
        predicted = self.act_predictor(torch.cat([e_c, z], 1)).softmax(1)
        return Draw(torch.cat([z, self.act_embedding(predicted)], 1))
