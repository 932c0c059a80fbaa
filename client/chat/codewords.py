"""How codewords are written: B17 is code 17 of the second codebook."""

import re
from collections.abc import Sequence
from string import ascii_uppercase

from client.errors import ChatError


def book_name(book: int) -> str:
    rounds, letter = divmod(book, len(ascii_uppercase))
    return (book_name(rounds - 1) if rounds else "") + ascii_uppercase[letter]


def codeword_name(book: int, code: int) -> str:
    return f"{book_name(book)}{code}"


def percent(probability: float) -> str:
    return "<1%" if probability < 0.005 else f"{probability:.0%}"


def parse_codeword(text: str, sizes: Sequence[int]) -> tuple[int, int | None]:
    """A codebook and a code from `B17`; from `B`, the codebook alone."""
    if not sizes:
        raise ChatError("This model has no codewords.")
    names = [book_name(book) for book in range(len(sizes))]
    match = re.fullmatch(r"([A-Z]+) ?([0-9]{0,9})", text.upper())
    if not match or match[1] not in names:
        raise ChatError(f"Name a codebook, A to {names[-1]}, or one of its codewords, such as A1.")
    book, code = names.index(match[1]), int(match[2]) if match[2] else None
    if code is not None and code >= sizes[book]:
        first, last = (codeword_name(book, end) for end in (0, sizes[book] - 1))
        raise ChatError(f"Codebook {match[1]} runs from {first} to {last}.")
    return book, code
