"""Where a run's vocabulary, architecture and first weights come from."""

from collections.abc import Callable
from statistics import fmean

from data_prep.vocabulary import UNK, Vocabulary
from pcvae.inputs.examples import Examples, ModelVocabulary
from pcvae.inputs.order import fixed_sample
from pcvae.models.build import inherit_weights, load_word_vectors
from pcvae.models.dialogue import DialogueModel
from pcvae.pretrained.library import fetch_architecture, fetch_model, fetch_tokenizer
from pcvae.pretrained.pieces import Pieces
from pcvae.runs import checkpoint
from pcvae.runs.checkpoint import Checkpoint, json_bytes
from pcvae.training.job import Job

_MOST_UNSPELT = 0.05


class Origin:
    """A pretrained backbone is fetched only for a run with no checkpoint and no parent."""

    vocabulary: ModelVocabulary

    def __init__(self, job: Job, saved: Checkpoint | None = None) -> None:
        self.settings = settings = job.settings
        self.parent = None if saved or job.init_from is None else Checkpoint(job.init_from)
        self.architecture = None
        if settings.backbone is None:
            self.vocabulary = model_vocabulary(job.open_data().vocabulary, settings.max_vocabulary)
        elif known := saved or self.parent:
            self.vocabulary, self.architecture = known.vocabulary(), known.architecture()
        else:
            self.vocabulary = Pieces(fetch_tokenizer(settings.backbone))
            self.architecture = fetch_architecture(settings.backbone)

    def give_first_weights(
        self, model: DialogueModel, examples: Examples, warn: Callable[[str], None]
    ) -> None:
        vocabulary = self.vocabulary
        if self.parent is not None:
            inherit_weights(model, vocabulary, self.parent.tensors(), self.parent.vocabulary())
            return
        if isinstance(vocabulary, Pieces):
            model.backbone.take_weights(fetch_model(str(self.settings.backbone)), vocabulary)
            if (share := _unspelt_share(examples)) > _MOST_UNSPELT:
                warn(
                    f"{share:.0%} of the replies have characters that {self.settings.backbone} "
                    "cannot read or write. Choose a backbone made for their language."
                )
        elif (source := self.settings.word_vectors) is not None:
            found = load_word_vectors(model, vocabulary, source)
            if 2 * found < len(vocabulary):
                warn(f"{source} has only {found} of the {len(vocabulary)} words.")
        model.latent.initialise(examples, model.backbone.embedding.weight.detach())

    def files(self) -> dict[str, bytes]:
        """All that a checkpoint needs to build the model again."""
        if isinstance(self.vocabulary, Pieces):
            return {
                checkpoint.TOKENIZER: self.vocabulary.definition.encode(),
                checkpoint.ARCHITECTURE: json_bytes(self.architecture),
            }
        return {checkpoint.VOCABULARY: json_bytes(self.vocabulary.to_json())}


def _unspelt_share(examples: Examples) -> float:
    return fmean(UNK in examples.reply(number) for number in fixed_sample(len(examples), 1000))


def model_vocabulary(vocabulary: Vocabulary, size: int) -> Vocabulary:
    """The commonest words, which keep their ids."""
    stored = vocabulary.to_json()
    words = stored["words"][:size]
    casing = {word: stored["casing"][word] for word in words if word in stored["casing"]}
    return Vocabulary(words, casing)
