"""What must hold for every registered model."""

import copy
import math

import pytest
import torch

import pcvae
from data_prep.dataset import PreparedData
from data_prep.vocabulary import BOS
from pcvae.inputs.examples import Examples
from pcvae.inputs.noise import Noise, mix
from pcvae.inputs.packing import pack
from pcvae.models.likelihood import likelihood
from pcvae.recipes.resolve import changed
from pcvae.replies.decode import decode
from pcvae.replies.propose import generate
from pcvae.runs import checkpoint
from pcvae.runs.run import Run
from pcvae.training.loop import Trainer
from pcvae.training.validation import validate
from pcvae.workers import Workers
from tests.cluster.steps import relative_error, take_steps, with_settings
from tests.toy import REPLIES
from tests.toy_dialogues import ANSWERS, MODELS, quick_job, write_dialogues

pytestmark = pytest.mark.slow

# Generation may use these parts and no others, whatever a later model adds for its training.
BLIND_TO_THE_REPLY = (
    *(f"backbone.{part}." for part in ("embedding", "context_encoder", "reconstruct")),
    *(f"backbone.{part}." for part in ("first_state", "decoder", "output")),
    *(f"latent.planner.{part}." for part in ("first_state", "cell", "output")),
    *(f"latent.{part}." for part in ("prior", "act_predictor", "act_embedding")),
    *("latent.quantiser.codebook", "latent.words.weight", "latent.cluster_embedding."),
)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_dialogues(tmp_path_factory.mktemp("dialogues"))


@pytest.fixture(scope="module")
def other_endings(tmp_path_factory):
    """The same questions, each with other replies, acts and futures."""
    valid = list(REPLIES.values())
    replies = dict(zip(REPLIES, valid[1:] + valid[:1], strict=True))
    folder = tmp_path_factory.mktemp("other")
    return write_dialogues(folder, replies, ANSWERS[1:] + ANSWERS[:1], ["4", "1", "2"])


@pytest.fixture(scope="module", params=MODELS)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def responder(name, data, tmp_path_factory):
    run = tmp_path_factory.mktemp(name)
    Trainer(quick_job(name, data, run, max_steps=6)).train()
    return pcvae.load(run)


def held_out(responder, data):
    return Examples(PreparedData(data), "validation", responder.vocabulary, responder.settings)


def test_the_context_reaches_the_words_and_the_latent(responder, data):
    model, examples = responder.model, held_out(responder, data)
    contexts, same = pack([examples.context(0), examples.context(6)]), Noise(mix([0, 0]))
    decoding = changed(model.settings.decoding(), {"candidates": 1})
    e_c, draw = model.latent.propose(model.backbone, contexts, same, decoding, None)
    state = model.backbone.start(e_c, draw.vector[[0, 0]])
    assert not torch.equal(*model.backbone.step(state, torch.tensor([BOS, BOS]))[0])
    if model.latent.size:
        assert not torch.equal(*draw.vector) or not torch.equal(*draw.code_probabilities)


def test_validation_replies_ignore_the_true_reply_its_act_and_the_future(
    responder, data, other_endings, monkeypatch
):
    starts = []

    def watched(backbone, state, noise, decoding):
        """A reply follows from these. Every second example has a question alone for context."""
        hidden, keys = state.hidden.unflatten(1, (24, -1)), noise.keys.reshape(24, -1)
        starts.append((hidden[:, ::2], keys[::2].tolist()))
        return decode(backbone, state, noise, decoding)

    monkeypatch.setattr("pcvae.replies.propose.decode", watched)
    one, other = (
        validate(responder.model, held_out(responder, source), Workers()).figures
        for source in (data, other_endings)
    )
    assert one["nll_bound"] != other["nll_bound"]
    (hidden, keys), (other_hidden, other_keys) = starts
    assert keys == other_keys
    torch.testing.assert_close(hidden, other_hidden)


@pytest.mark.parametrize("selection", ["consensus", "similarity"])
def test_generation_needs_no_part_that_has_read_a_reply(responder, data, selection):
    examples, model = held_out(responder, data), copy.deepcopy(responder.model)
    contexts = [examples.split.context(number) for number in range(4)]
    decoding = changed(model.settings.decoding(), {"selection": selection})
    before = generate(model, contexts, decoding, 0)
    likelihood(model, examples, range(4))
    for part, values in model.state_dict().items():
        if values.is_floating_point() and not part.startswith(BLIND_TO_THE_REPLY):
            values.fill_(math.nan)
    assert generate(model, contexts, decoding, 0) == before


def test_an_examples_score_ignores_its_neighbours(responder, data):
    examples = held_out(responder, data)
    together, alone = (likelihood(responder.model, examples, rows) for rows in (range(8), [4, 5]))
    torch.testing.assert_close(
        alone.losses, {n: v[4:6] for n, v in together.losses.items()}, rtol=1e-4, atol=1e-4
    )


def test_pinned_codes_are_kept(responder):
    codes = responder.candidates("Is it going to rain?", 0)[0].codes
    assert len(codes) == len(responder.code_sizes)
    for candidate in responder.candidates("Any trains to Ely?", 1, dict(enumerate(codes))):
        assert candidate.codes == codes


def test_a_stopped_run_resumes_bit_for_bit(name, data, tmp_path):
    def train(run, *stops):
        for steps in stops:
            job = quick_job(name, data, tmp_path / run, max_steps=steps, dropout=0.1, candidates=1)
            Trainer(job).train()
        saved = Run(job.run).latest()
        return saved.tensors(), saved.tensors(checkpoint.MOMENTS)

    # Step 2 is just before a random restart, within a warm-up and within DCVAE's first phase.
    resumed, unbroken = train("resumed", 2, 6), train("unbroken", 6)
    torch.testing.assert_close(resumed, unbroken, rtol=0, atol=0, equal_nan=True)


def test_a_cpu_trains_in_bf16(name, data, tmp_path):
    job = quick_job(name, data, tmp_path, keyword_steps=0)
    exact, mixed = (take_steps(with_settings(job, precision=p), 1) for p in ("fp32", "bf16"))
    assert mixed.losses[0] != exact.losses[0]
    assert mixed.losses[0]["reconstruction"] == pytest.approx(
        exact.losses[0]["reconstruction"], rel=0.01
    )


@pytest.mark.cuda
def test_a_gpu_agrees_with_a_cpu_and_trains_in_bf16(name, data, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    card = Workers(torch.device("cuda", 0))
    job = quick_job(name, data, tmp_path, clip_norm=0, keyword_steps=0, max_steps=8)
    expected, actual = take_steps(job, 1), take_steps(job, 1, card)
    assert actual.losses[0] == pytest.approx(expected.losses[0], rel=1e-3, abs=1e-4)
    assert relative_error(actual.gradients(), expected.gradients()) < 1e-3

    progress = Trainer(with_settings(job, precision="bf16", keyword_steps=3), card).train()
    assert progress.updates == 8
    assert pcvae.load(tmp_path, "cuda").reply("Any trains to Ely?", 0)
