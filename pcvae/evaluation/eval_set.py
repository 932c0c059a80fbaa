"""The contexts and references on which every system is scored. No model is involved."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

from data_prep.dataset import PreparedData, Split
from data_prep.errors import DataError
from data_prep.limits import CONTEXT_TURNS
from pcvae.cache import cached, cached_json
from pcvae.evaluation.protocol import Protocol, vectors_identity
from pcvae.evaluation.values import Expected, Found, expected_values, found_values, value_scores
from pcvae.inputs.order import fixed_sample
from pcvae.metrics.bleu import corpus_bleu
from pcvae.metrics.retrieval import ExtraReferences, Retriever, random_replies
from pcvae.metrics.rouge import suggestion_scores
from pcvae.metrics.scores import has_wordnet, score_replies
from pcvae.metrics.spread import standard_errors
from pcvae.metrics.word_vectors import WordVectors, derive_word_vectors, load_word_vectors

Scores = dict[str, Any]

MAX_TRAINING_PAIRS = 250_000  # Bounds the index and the derived vectors, whatever the corpus.
_AGAINST_REFERENCES = ("bleu", "meteor", "legacy_bleu_", "embedding_")
_LABELS = ("bleu_signature", "meteor_wordnet")


def context_turns(split: Split, example: int, turns: int = CONTEXT_TURNS) -> list[str]:
    first, reply, _ = split.window(example)
    return [split.text(turn) for turn in range(max(first, reply - turns), reply)]


class EvalSet:
    """`words` are those that the systems can say; given vectors are read for them too."""

    def __init__(self, data: PreparedData, protocol: Protocol, words: Iterable[str] = ()) -> None:
        self.data, self.protocol, self._words = data, protocol, list(words)
        self.split = data.split(protocol.split)
        self.numbers = self.sample(protocol.limit)
        if not self.numbers:
            raise DataError(
                f"The {protocol.split} split of {data.location} is empty. Choose another --split."
            )
        self.references = [self.split.references(number) for number in self.numbers]
        self._train = data.split("train")

    def sample(self, size: int | None) -> list[int]:
        """Example numbers. A smaller sample lies within `numbers`."""
        sizes = [limit for limit in (size, self.protocol.limit) if limit is not None]
        return fixed_sample(len(self.split), min(sizes, default=None))

    def score(
        self, replies: Sequence[str], references: Sequence[Sequence[str]] | None = None
    ) -> Scores:
        references = references or self.references
        scores = score_replies(replies, references, self.vectors)
        if self.vectors is not None:
            scores["word_vectors"] = self.vectors.source
        if self._retrieved is not None:
            extended = [[*a, *b] for a, b in zip(references, self._retrieved, strict=True)]
            scores["unvetted_bleu"] = corpus_bleu(replies, extended)
            scores["unvetted_references"] = ExtraReferences.source
        return scores | {
            "references_per_context": sum(map(len, references)) / len(references),
            "standard_errors": standard_errors(replies, references, self.protocol.seed % 2**64),
        }

    @cached_property
    def expected(self) -> list[Expected]:
        def compute() -> list[Expected]:
            return [expected_values(self.split, number) for number in self.numbers]

        return [Expected(*one) for one in cached_json("evaluation", self._key("values"), compute)]

    def check_values(self, replies: Sequence[str]) -> list[Found]:
        each = zip(self.numbers, replies, self.expected, strict=True)
        return [found_values(self.split, *arguments) for arguments in each]

    def labels(self, number: int) -> dict[str, str]:
        """What the data says of an example's reply, in single values."""
        labels = {"act": self.split.act(self.split.window(number).reply)}
        labels |= self.split.labels(number)
        return {k: str(v) for k, v in labels.items() if isinstance(v, str | int | float)}

    def groups(self, label: str) -> dict[str, list[int]]:
        """The places in `numbers` that have each value of a label, the commonest value first."""
        labels = [self.labels(number) for number in self.numbers]
        if not (known := set(chain(*labels))):
            raise DataError(f"{self.data.location} has no labels to group by. Leave out --by.")
        if label not in known:
            raise DataError(
                f"There is no label {label!r}. Choose from: {', '.join(sorted(known))}."
            )
        groups: dict[str, list[int]] = {}
        for place, values in enumerate(labels):
            groups.setdefault(values.get(label, "(none)"), []).append(place)
        return dict(sorted(groups.items(), key=lambda group: -len(group[1])))

    def baseline_replies(self) -> dict[str, list[str]]:
        """With no training split, there is only the human's."""
        replies = {"human": [group[0] for group in self.references]}
        if len(self._train):
            seed = self.protocol.seed % 2**64
            replies["random"] = random_replies(self._training_replies, len(self.numbers), seed)
            replies["retrieval"] = [group[0] for group in self._retrieved_replies]
        return replies

    def baselines(self) -> dict[str, Scores]:
        def compute() -> dict[str, Scores]:
            rows = {}
            for name, replies in self.baseline_replies().items():
                rows[name] = self._score_human(replies) if name == "human" else self.score(replies)
                rows[name] |= value_scores(self.check_values(replies))
            if "retrieval" in rows:
                rows["retrieval"] |= suggestion_scores(self._retrieved_replies, self.references)
            rows["human"]["value_recall"] = None  # the values are its own
            return rows

        identity = self.protocol.model_copy(update={"skip": ()}).identity()
        return cached_json("evaluation", self._key("baselines", identity, has_wordnet()), compute)

    @cached_property
    def vectors(self) -> WordVectors | None:
        if (source := self.protocol.word_vectors) is not None:
            known = chain(self._words, self.data.vocabulary.words, self._training_replies)
            found = load_word_vectors(source, chain(known, *self.references))
            return WordVectors(found, str(vectors_identity(source)))
        if not (self.protocol.full and len(self._train)):
            return None
        key = ["vectors", self.data.fingerprint]
        stored = cached("evaluation", key, lambda: self._derive_vectors().to_bytes())
        return WordVectors.from_bytes(bytes(stored))

    def _score_human(self, replies: list[str]) -> Scores:
        """A reference would match itself, so it is scored against the others, if there are any."""
        if all(len(group) > 1 for group in self.references):
            return self.score(replies, [group[1:] for group in self.references])
        scores = self.score(replies)
        for name in scores:
            if name.startswith((*_AGAINST_REFERENCES, "unvetted_bleu")) and name not in _LABELS:
                scores[name] = None
        scores["standard_errors"]["bleu"] = None
        return scores

    @cached_property
    def _retrieved_replies(self) -> list[list[str]]:
        return cached_json(
            "evaluation",
            self._key("retrieval"),
            lambda: self._retriever.suggestions(self._contexts()),
        )

    @cached_property
    def _retrieved(self) -> list[list[str]] | None:
        if not (self.protocol.full and len(self._train)):
            return None

        def compute() -> list[list[str]]:
            assert self.vectors is not None
            # The data's own words, so that the result does not depend on the systems.
            vectors = {w: self.vectors[w] for w in self.data.vocabulary.words if w in self.vectors}
            return self._retriever.extra_references(self._contexts(), vectors).references

        key = self._key("references", vectors_identity(self.protocol.word_vectors))
        return cached_json("evaluation", key, compute)

    def _derive_vectors(self) -> WordVectors:
        turns = fixed_sample(self._train.turn_count, 2 * MAX_TRAINING_PAIRS)
        return derive_word_vectors(map(self._train.text, turns))

    @cached_property
    def _pairs(self) -> list[int]:
        return fixed_sample(len(self._train), MAX_TRAINING_PAIRS)

    @cached_property
    def _training_replies(self) -> list[str]:
        return [self._train.text(self._train.window(pair).reply) for pair in self._pairs]

    @cached_property
    def _retriever(self) -> Retriever:
        contexts = [" ".join(context_turns(self._train, pair)) for pair in self._pairs]
        return Retriever(contexts, self._training_replies)

    def _contexts(self) -> list[str]:
        return [" ".join(context_turns(self.split, number)) for number in self.numbers]

    def _key(self, kind: str, *more: Any) -> list[Any]:
        sample = [self.data.fingerprint, self.protocol.split, len(self.numbers)]
        return [kind, *sample, *more]
