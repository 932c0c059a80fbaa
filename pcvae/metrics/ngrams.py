"""The words and n-grams of token lists."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

Tokens = Sequence[str]
Ngram = tuple[str, ...]


def without_punctuation(tokens: Tokens) -> list[str]:
    return [token for token in tokens if any(map(str.isalnum, token))]


def ngrams(tokens: Tokens, n: int) -> Iterator[Ngram]:
    return zip(*(tokens[start:] for start in range(n)), strict=False)


def count_ngrams(token_lists: Iterable[Tokens], n: int) -> Counter[Ngram]:
    """Counts pooled over the lists; no n-gram crosses from one list to the next."""
    return Counter(ngram for tokens in token_lists for ngram in ngrams(tokens, n))
