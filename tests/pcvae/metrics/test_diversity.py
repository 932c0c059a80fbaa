import math

import pytest

from pcvae.metrics.diversity import conditional_bigram_entropy, distinct

REPLIES = [["a", "b", "a", "b"], ["a", "c"], [], ["d"]]


def test_distinct_pools_replies_and_does_not_cross_them():
    assert [distinct(REPLIES, n) for n in (1, 2, 3, 5)] == [4 / 7, 3 / 4, 1, 0]


def test_conditional_bigram_entropy():
    # "a b" twice in three a's, "b a" once in two b's, "a c" once in three a's; seven tokens.
    bits = 2 * math.log2(3 / 2) + math.log2(2) + math.log2(3)
    assert conditional_bigram_entropy(REPLIES) == pytest.approx(bits / 7)
