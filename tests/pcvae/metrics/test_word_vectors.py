import numpy as np
import pytest

from data_prep.errors import DataError
from pcvae.metrics.word_vectors import derive_word_vectors

TURNS = [f"drink hot {drink} slowly" for drink in ("tea", "coffee")]
TURNS += [f"board the {vehicle} here" for vehicle in ("train", "bus")]
TURNS += ["alone", ""]


def test_words_in_like_company_are_close_and_turns_do_not_mix():
    vectors = derive_word_vectors(TURNS)
    assert vectors["tea"] @ vectors["coffee"] == pytest.approx(1, abs=1e-5)
    assert vectors["tea"] @ vectors["train"] == pytest.approx(0, abs=1e-5)
    assert "alone" not in vectors
    assert vectors.source.startswith("derived from the training text")


def test_the_same_turns_in_any_order_give_the_same_vectors():
    first, second = (derive_word_vectors(turns, dimensions=4) for turns in (TURNS, TURNS[::-1]))
    assert first["tea"].shape == (4,)
    np.testing.assert_equal(first, second)


@pytest.mark.parametrize("turns", [[], [""], ["hi", "bye"]])
def test_text_without_neighbours_is_refused(turns):
    with pytest.raises(DataError, match="too small"):
        derive_word_vectors(turns)
