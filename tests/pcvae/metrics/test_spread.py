import numpy as np
import pytest

from pcvae.metrics.bleu import corpus_bleu
from pcvae.metrics.diversity import distinct
from pcvae.metrics.spread import standard_errors


def draw_test_set(rng, size):
    """Replies of Zipf-distributed words, with references that share their openings."""
    replies = [[f"w{word}" for word in rng.zipf(1.6, rng.integers(0, 12))] for _ in range(size)]
    references = [[" ".join([*reply[: rng.integers(12)], "end"])] for reply in replies]
    return [" ".join(reply) for reply in replies], references


def test_errors_estimate_the_spread_over_fresh_test_sets():
    rng = np.random.default_rng(0)
    test_sets = [draw_test_set(rng, 60) for _ in range(60)]
    scores = [
        [corpus_bleu(replies, references)] + [distinct(map(str.split, replies), n) for n in (1, 2)]
        for replies, references in test_sets
    ]
    estimates = [list(standard_errors(*test_set).values()) for test_set in test_sets[:4]]
    assert np.mean(estimates, axis=0) == pytest.approx(np.std(scores, axis=0), rel=0.3)


@pytest.mark.parametrize("n", [1, 2])
def test_the_jackknife_equals_leaving_each_reply_out(n):
    replies, references = draw_test_set(np.random.default_rng(1), 15)
    tokens = [reply.split() for reply in replies]
    without = [distinct(tokens[:i] + tokens[i + 1 :], n) for i in range(15)]
    error = standard_errors(replies, references)[f"distinct_{n}"]
    assert error == pytest.approx(np.sqrt(14 * np.var(without)))


def test_the_seed_fixes_the_bootstrap():
    test_set = draw_test_set(np.random.default_rng(2), 10)
    assert standard_errors(*test_set, 1) == standard_errors(*test_set, 1)
    assert standard_errors(*test_set, 1) != standard_errors(*test_set, 2)


@pytest.mark.parametrize("reply", ["", "it is here now"])
def test_one_reply_has_no_spread(reply):
    errors = standard_errors([reply], [["it is here"]])
    assert errors == pytest.approx({"bleu": 0, "distinct_1": 0, "distinct_2": 0})
