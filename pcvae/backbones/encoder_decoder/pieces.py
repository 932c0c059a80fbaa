"""A backbone's own tokeniser, numbered as every other vocabulary is."""

import zlib
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa

from data_prep.cache import cache_path, locked
from data_prep.dataset import PreparedData, Split
from data_prep.storage import Location
from data_prep.vocabulary import SPECIALS, UNK
from pcvae.backbones.encoder_decoder.library import ordinary_pieces
from pcvae.hub import require_library

_TURNS_AT_ONCE = 10_000


class Pieces:
    """Our specials, then the tokeniser's ordinary pieces. Its own specials are left out, so no
    text can spell one and no reply can hold one."""

    def __init__(self, definition: str) -> None:
        require_library()
        from tokenizers import Tokenizer

        self.definition = definition
        self.tokenizer = tokenizer = Tokenizer.from_str(definition)
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.encode_special_tokens = True
        theirs = ordinary_pieces(tokenizer)
        self.their_ids = list(theirs)  # of each word after the specials
        self.words = [*SPECIALS, *theirs.values()]
        self._our_ids = np.full(max(tokenizer.get_vocab().values()) + 1, UNK, np.int32)
        self._our_ids[self.their_ids] = np.arange(len(SPECIALS), len(self.words))

    def __len__(self) -> int:
        return len(self.words)

    def read(self, text: str) -> np.ndarray:
        return self._read_all([text])[0]

    def unknown(self, text: str) -> list[str]:
        """The words with a character that the tokeniser lacks."""
        return [word for word in dict.fromkeys(text.split()) if UNK in self.read(word)]

    def text(self, ids: Iterable[int]) -> str:
        theirs = [self.their_ids[id - len(SPECIALS)] for id in ids if id >= len(SPECIALS)]
        return " ".join(self.tokenizer.decode(theirs).split())

    def turns(self, data: PreparedData, name: str) -> pa.LargeListArray:
        """Every turn of a split, tokenised once for this machine and then memory-mapped."""
        key = f"{data.fingerprint}-{name}-{zlib.crc32(self.definition.encode()):08x}"
        split, path = data.split(name), cache_path("pieces", f"{key}.arrow")
        with locked(path):
            try:
                return _mapped(str(path))
            except (OSError, pa.ArrowException):
                Location(path).write_bytes(self._tokenised(split))
        return _mapped(str(path))

    def _tokenised(self, split: Split) -> bytes:
        kind, turns = pa.large_list(pa.int32()), range(split.turn_count)
        parts = [
            pa.array(self._read_all([split.text(t) for t in turns[at : at + _TURNS_AT_ONCE]]), kind)
            for at in turns[::_TURNS_AT_ONCE] or [0]
        ]
        batch, sink = pa.record_batch({"ids": pa.concat_arrays(parts)}), pa.BufferOutputStream()
        with pa.ipc.new_file(sink, batch.schema) as writer:
            writer.write(batch)
        return sink.getvalue().to_pybytes()

    def _read_all(self, texts: Sequence[str]) -> list[np.ndarray]:
        # Prepared turns and typed ones must agree on white space, which BART's tokeniser keeps.
        tidy = [" ".join(text.encode(errors="replace").decode().split()) for text in texts]
        encodings = self.tokenizer.encode_batch_fast(tidy, add_special_tokens=False)
        return [self._our_ids[encoding.ids] for encoding in encodings]


def _mapped(path: str) -> pa.LargeListArray:
    with pa.memory_map(path) as file:
        return pa.ipc.open_file(file.read_buffer()).get_batch(0)["ids"]
