"""An encoder-decoder's own tokeniser, and the turns that it has read."""

import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from data_prep.dataset import PreparedData, Split
from data_prep.vocabulary import UNK
from pcvae.backbones.pieces import OFFSET, Pieces, tidy
from pcvae.cache import cached_columns
from pcvae.hub import require_library

_TURNS_AT_ONCE = 10_000


class OrdinaryPieces(Pieces):
    """The tokeniser's own specials are left out, so no text can spell one and no reply hold one."""

    def __init__(self, definition: str) -> None:
        require_library()
        from tokenizers import Tokenizer

        self.definition = definition
        tokenizer = Tokenizer.from_str(definition)
        tokenizer.encode_special_tokens = True
        super().__init__(tokenizer, ordinary_pieces(tokenizer))
        self._our_ids = np.full(max(tokenizer.get_vocab().values()) + 1, UNK, np.int32)
        self._our_ids[self.their_ids] = np.arange(OFFSET, len(self.words))

    def read(self, text: str) -> np.ndarray:
        return self._read_all([text])[0]

    def turns(self, data: PreparedData, name: str) -> pa.LargeListArray:
        """Every turn of a split, tokenised once for this machine and then memory-mapped."""
        key = [data.key, name, zlib.crc32(self.definition.encode())]
        return cached_columns("pieces", key, lambda: self._tokenised(data.split(name)))["ids"]

    def _tokenised(self, split: Split) -> dict[str, pa.Array]:
        kind, turns = pa.large_list(pa.int32()), range(split.turn_count)
        parts = [
            pa.array(self._read_all([split.text(t) for t in turns[at : at + _TURNS_AT_ONCE]]), kind)
            for at in turns[::_TURNS_AT_ONCE] or [0]
        ]
        return {"ids": pa.concat_arrays(parts)}

    def _read_all(self, texts: Sequence[str]) -> list[np.ndarray]:
        encodings = self.backend.encode_batch_fast([*map(tidy, texts)], add_special_tokens=False)
        return [self._our_ids[encoding.ids] for encoding in encodings]


def ordinary_pieces(tokenizer: Any) -> dict[int, str]:
    """All but the special ones, in the order of their ids."""
    special = {id for id, token in tokenizer.get_added_tokens_decoder().items() if token.special}
    pieces = {id: piece for piece, id in tokenizer.get_vocab().items()}
    return {id: pieces[id] for id in sorted(pieces.keys() - special)}
