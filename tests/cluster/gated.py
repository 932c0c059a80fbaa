"""A plug-in: PCVAE itself, which a test can hold at a step, slow down or break.
`Gate`, in processes.py, is the test's side."""

import os
import time
from pathlib import Path

from pcvae.models.prior_context.latent import PriorContext
from pcvae.variants import VARIANTS, register


class Gated(PriorContext):
    def forward(self, e_c, e_x, batch, step):
        gate = Path(os.environ["PCVAE_TEST_GATE"])
        if (gate / "broken").exists():
            raise RuntimeError("this model is broken")
        if (gate / "slow").exists():
            time.sleep(0.2)
        while self.training and (gate / f"hold-{step.number}").exists():
            (gate / f"held-{step.workers.rank}-{os.getpid()}").touch()
            time.sleep(0.1)
        return super().forward(e_c, e_x, batch, step)


register("gated", Gated, **VARIANTS["pcvae"].settings)
