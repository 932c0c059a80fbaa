import pcvae
from tests.toy import REPLIES, train_tiny

# With only twelve replies to tell apart, the default weights merge two of them under some seeds.
LOOSE_CODES = {"codebooks": 4, "beta": 0.2, "aca_weight": 0.02, "lambda2": 0.01}


def test_the_model_learns_every_valid_reply_and_none_of_another_context(toy_data, tmp_path):
    budget = {"max_steps": 400, "decay_steps": 400, "validate_every": 400, "batch_size": 32}
    train_tiny(toy_data, tmp_path / "run", **LOOSE_CODES, **budget)
    responder = pcvae.load(tmp_path / "run")
    for context, valid in REPLIES.items():
        drawn = {candidate.text for candidate in responder.candidates(context, 0, candidates=256)}
        others = {reply for c, replies in REPLIES.items() if c != context for reply in replies}
        assert drawn >= set(valid)
        assert not drawn & others
