"""Which macro's examples a message asks the same as."""

import re
import warnings
import zlib
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from data_prep.context import Context
from pcvae import hub
from pcvae.errors import BackboneError, MacroWarning
from pcvae.grounding.english import FILLERS
from pcvae.macros.macro import Macro
from pcvae.text.tokens import folded, is_word, split

Encoder = Callable[[Sequence[str]], np.ndarray]

_LONGEST = 128  # tokens of a message
_WITH_DIGITS = re.compile(r"(?<!\S)[$€£#a-z-]*+\d[!-~]*(?: [ap]m\b)?", re.IGNORECASE)
_BATCH = 64
_WIDTH = 2048  # of a vector of spellings
# A message must be near a macro, and not much nearer a usual message, unless it is very near. One
# with words that the logs lack is likelier to be on a new subject.
_NEAR, _VERY_NEAR = 0.35, 0.7
_USUAL_WEIGHT, _STRANGE_WEIGHT, _MARGIN = 0.7, 0.25, 0.08


class Examples:
    def __init__(
        self,
        macros: Sequence[Macro],
        usual: Sequence[str],
        encoder: str | None,
        earlier: "Examples | None" = None,
    ) -> None:
        """Only what the `earlier` lacks is encoded, so that a changed file is taken up quickly."""
        self.macros, self._encode = macros, _encoder(encoder)
        groups = [[" ".join(each.template.literals), *each.examples] for each in macros]
        texts = {text for group in [*groups, usual] for text in group}
        known = earlier._vectors if earlier and earlier._encode is self._encode else {}
        new = sorted(texts - known.keys(), key=lambda text: (len(text), text))
        self._vectors: dict[str, np.ndarray] = {t: known[t] for t in texts & known.keys()}
        for start in range(0, len(new), _BATCH):
            part = new[start : start + _BATCH]
            self._vectors.update(zip(part, _unit(self._encode(part)), strict=True))
        self._centres = _unit(np.array([sum(self._vectors[t] for t in group) for group in groups]))
        vectors = np.array([self._vectors[t] for t in usual]).reshape(-1, self._centres.shape[1])
        self._usual = vectors[(vectors @ self._centres.T).max(1) < _VERY_NEAR]

    def asked(self, context: Context, familiarity: float) -> list[tuple[Macro, float]]:
        """For the last message. The nearest first, each with its likeness."""
        (*earlier, message), facts = context.turns, context.facts
        if not (words := _WITH_DIGITS.sub("", message[: 16 * _LONGEST]).strip(" .,!")):
            return []
        (vector,) = _unit(self._encode([words]))
        likeness, usual = self._centres @ vector, (self._usual @ vector).max(initial=_NEAR)
        least = _USUAL_WEIGHT * usual - _STRANGE_WEIGHT * (1 - familiarity) + _MARGIN
        if familiarity == 1 and facts and facts[-1].position == len(context.turns):
            least = _VERY_NEAR  # the lookup says what it was about
        elif len(earlier) > 2 and earlier[-1].endswith("?") and "?" not in message:
            least = max(least, _NEAR) + _MARGIN  # it is likelier an answer than a question
        least = max(np.clip(least, _NEAR, _VERY_NEAR), likeness.max() - _MARGIN)
        found = sorted(np.flatnonzero(likeness >= least).tolist(), key=lambda n: -likeness[n])
        return [(self.macros[number], float(likeness[number])) for number in found]


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)


def _encoder(name: str | None) -> Encoder:
    try:
        return pretrained(name) if name else _spellings
    except BackboneError as error:
        message = f"The macros' examples are matched only by their words. {error}"
        warnings.warn(message, MacroWarning, stacklevel=1)
        return _spellings


@cache
def pretrained(name: str) -> Encoder:
    import torch

    with hub.fetching(name, "sentence encoder") as transformers:

        def fetch(**options: bool) -> list:
            classes = transformers.AutoTokenizer, transformers.AutoModel
            return [c.from_pretrained(name, trust_remote_code=False, **options) for c in classes]

        try:
            tokenizer, model = fetch(local_files_only=True)  # a server may have no network
        except Exception:
            tokenizer, model = fetch()

    @torch.inference_mode()
    def encode(texts: Sequence[str]) -> np.ndarray:
        typable = [text.encode(errors="replace").decode() for text in texts]
        inputs = tokenizer(
            typable, padding=True, truncation=True, max_length=_LONGEST, return_tensors="pt"
        )
        states = model(**inputs).last_hidden_state
        return (states * inputs["attention_mask"][..., None]).sum(1).float().numpy()

    return encode


def _spellings(texts: Sequence[str]) -> np.ndarray:
    """Marks each run of four letters in the telling words."""
    vectors = np.zeros((len(texts), _WIDTH), np.float32)
    for vector, text in zip(vectors, texts, strict=True):
        words = (f" {w} " for w in map(folded, split(text)) if is_word(w) and w not in FILLERS)
        runs = (word[at : at + 4] for word in words for at in range(max(1, len(word) - 3)))
        vector[[zlib.crc32(run.encode(errors="replace")) % _WIDTH for run in runs]] = 1
    return vectors
