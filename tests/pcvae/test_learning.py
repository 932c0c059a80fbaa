import pcvae
from tests.toy import REPLIES


def test_the_model_learns_every_valid_reply_and_none_of_another_context(toy_run):
    responder = pcvae.load(toy_run)
    for context, valid in REPLIES.items():
        drawn = {candidate.text for candidate in responder.candidates(context, 0, candidates=256)}
        others = {reply for c, replies in REPLIES.items() if c != context for reply in replies}
        assert drawn >= set(valid)
        assert not drawn & others
