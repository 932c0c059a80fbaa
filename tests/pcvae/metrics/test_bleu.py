import logging

import pytest
import sacrebleu

from pcvae.metrics.bleu import bleu_from_statistics, bleu_statistics, corpus_bleu, signed_bleu

REPLIES = ["The train leaves at 5:15, from Ely.", "", "Yes", "It's a cheap hotel in the north."]
FIRST = ["the train leaves at 5:15 today.", "Goodbye!", "Yes, it is.", "It's a cheap hotel."]
SECOND = ["It leaves at 5:15, from Ely.", None, None, "There is a hotel in the north."]
RAGGED = [[text for text in pair if text] for pair in zip(FIRST, SECOND, strict=True)]


def test_one_reference_matches_sacrebleu():
    bleu, signature = signed_bleu(REPLIES, [[text] for text in FIRST])
    assert 0 < bleu == sacrebleu.corpus_bleu(REPLIES, [FIRST], lowercase=True).score
    assert signature.startswith("nrefs:1|case:lc|eff:no|tok:13a|smooth:exp|version:")


def test_varying_reference_counts_match_sacrebleu():
    bleu, signature = signed_bleu(REPLIES, RAGGED)
    assert bleu == sacrebleu.corpus_bleu(REPLIES, [FIRST, SECOND], lowercase=True).score
    assert signature.startswith("nrefs:var|")


@pytest.mark.parametrize("rows", [[0, 1, 2, 3], [0, 0, 2], [1], [2, 3, 3]])
def test_statistics_give_the_bleu_of_any_resample(rows):
    summed = bleu_statistics(REPLIES, RAGGED)[rows].sum(axis=0)
    expected = corpus_bleu([REPLIES[i] for i in rows], [RAGGED[i] for i in rows])
    assert bleu_from_statistics(summed) == expected


def test_tokenised_text_draws_no_warning(caplog):
    with caplog.at_level(logging.INFO):
        assert corpus_bleu(["it is here ."] * 120, [["it is here."]] * 120) == pytest.approx(100)
    assert not caplog.records
