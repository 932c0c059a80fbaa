"""A model with its first weights, or with saved ones."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from data_prep.errors import DataError
from data_prep.vocabulary import Vocabulary
from data_prep.word_vectors import read_word_vectors
from pcvae.errors import RunError
from pcvae.inputs.examples import ModelVocabulary
from pcvae.models.dialogue import DialogueModel
from pcvae.models.gru import PackedGRU
from pcvae.models.prior_context.planner import CodeOutput
from pcvae.models.words import WordEmbedding, WordOutput
from pcvae.pretrained.library import Architecture
from pcvae.settings.fields import Settings


def new_model(
    settings: Settings, words: int, architecture: Architecture | None = None
) -> DialogueModel:
    """The same weights for the same seed, on any worker."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(settings.seed)
        return DialogueModel(settings, words, architecture)


def restored_model(
    settings: Settings,
    words: int,
    weights: Mapping[str, Tensor],
    architecture: Architecture | None = None,
) -> DialogueModel:
    """Ready to generate. It takes over `weights`, and draws no random number."""
    with torch.device("meta"):
        model = DialogueModel(settings, words, architecture)
    try:
        model.load_state_dict(weights, assign=True)
    except RuntimeError as error:
        raise RunError(f"The weights do not fit the model {settings.model!r}: {error}") from None
    return model.eval().requires_grad_(False)


def store_by_columns(model: DialogueModel) -> None:
    """Change the layout of the weights, not their values, to suit decoding on a CPU. With several
    threads, MKL multiplies a few rows by a transposed weight up to four times slower."""
    for module in model.modules():
        if type(module) in (nn.Linear, WordOutput, PackedGRU, CodeOutput):
            for weight in (w for name, w in module.named_parameters() if "weight" in name):
                weight.data = weight.mT.contiguous().mT


@torch.no_grad()
def load_word_vectors(model: DialogueModel, vocabulary: Vocabulary, source: str) -> int:
    """Start each word that `source` has from its vector, and count them."""
    table = model.backbone.embedding.weight
    vectors = read_word_vectors(source, vocabulary.words)
    for word, vector in vectors.items():
        if len(vector) != table.shape[1]:
            raise DataError(
                f"{source} has {len(vector)} numbers a word, but embedding_size is "
                f"{table.shape[1]}. Add --set embedding_size={len(vector)}."
            )
        if word in vocabulary:
            table[vocabulary.encode([word])[0]] = torch.tensor(vector)
    return len(vectors)


@torch.no_grad()
def inherit_weights(
    model: DialogueModel,
    vocabulary: ModelVocabulary,
    weights: Mapping[str, Tensor],
    theirs: ModelVocabulary,
) -> None:
    """Copy another model's weights, matching words by their text. New words keep fresh rows."""
    their_ids = {word: index for index, word in enumerate(theirs.words)}
    own_rows = [index for index, word in enumerate(vocabulary.words) if word in their_ids]
    their_rows = [their_ids[vocabulary.words[index]] for index in own_rows]
    for name, values in model.state_dict().items():
        by_word = isinstance(
            model.get_submodule(name.rpartition(".")[0]), WordEmbedding | WordOutput
        )
        skip = 1 if by_word else 0
        if name not in weights or weights[name].shape[skip:] != values.shape[skip:]:
            raise RunError(
                f"The run to start from has no {name} of shape {list(values.shape)}. "
                "Keep its model and sizes, or leave out --init-from."
            )
        if by_word:
            values[own_rows] = weights[name][their_rows]
        else:
            values.copy_(weights[name])
