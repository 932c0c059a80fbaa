"""A run on a pretrained backbone, from the command line to an exported model."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import pcvae
from pcvae.errors import BackboneError, RunError, SettingsError
from pcvae.evaluation.scorer import shared_decodings
from pcvae.training.job import make_job
from pcvae.training.loop import Trainer
from tests.cluster.steps import assert_identical
from tests.tiny_backbones import write_backbone
from tests.toy import REPLIES, tiny_job, train_tiny, write_toy_data

QUESTION = "Any trains to Ely?"


def test_greedy_words_give_each_contexts_several_replies_through_the_codes(toy_t5_run):
    model = pcvae.load(toy_t5_run)
    for context, valid in REPLIES.items():
        drawn = [c.text for c in model.candidates(context, 0, candidates=20, code_temperature=1)]
        assert sum(text in valid for text in drawn) >= 16
        assert len(set(drawn) & set(valid)) >= 2


def test_pinned_codes_repeat_a_reply_and_have_examples(toy_t5_run):
    model = pcvae.load(toy_t5_run)
    best = model.candidates(QUESTION, 0, z_scale=0)[0]
    again = model.candidates(QUESTION, 1, dict(enumerate(best.codes)), z_scale=0)
    assert {candidate.text for candidate in again} == {best.text}
    assert model.codeword_examples(0, best.codes[0])
    assert model.unknown_words("Zorblax {x} trains") == ["{x}"]


@pytest.mark.parametrize(
    "how", [{}, {"strategy": "beam"}, {"strategy": "sample"}, {"selection": "similarity"}]
)
def test_a_batch_replies_as_its_conversations_do_alone(toy_t5_run, how):
    model, chats = pcvae.load(toy_t5_run), [*REPLIES, ["Hello there, Zorblax.", QUESTION]]
    assert model.reply_batch(chats, 3, **how) == [model.reply(chat, 3, **how) for chat in chats]


def test_an_export_replies_and_is_scored_without_its_source(toy_t5_run, tmp_path, pcvae_command):
    assert pcvae_command("export", toy_t5_run, "--out", "out")[0] == 0
    exported = pcvae.load(tmp_path / "out")
    assert not Path(exported.settings.backbone).exists()
    assert exported.reply_batch([*REPLIES], 1) == pcvae.load(toy_t5_run).reply_batch([*REPLIES], 1)
    status, output, _ = pcvae_command("evaluate", "out", "--json")
    scores = json.loads(output)
    assert status == 0
    assert scores["oracle_code_bleu"] > 1.3 * scores["sampled_code_bleu"] > 0


def test_a_resume_is_exact_with_dropout_and_needs_no_source(toy_data, tiny_t5, tmp_path):
    source = str(shutil.copytree(tiny_t5, tmp_path / "source"))
    whole = train_tiny(toy_data, tmp_path / "whole", backbone=source, max_steps=6)
    train_tiny(toy_data, tmp_path / "parts", backbone=source, max_steps=3)
    shutil.rmtree(source)
    resumed = train_tiny(toy_data, tmp_path / "parts", max_steps=6)
    assert_identical(whole.engine.state(), resumed.engine.state())


def test_a_fine_tune_starts_from_its_parent_alone(toy_data, toy_t5_run, toy_run, tiny_t5, tmp_path):
    child = Trainer(tiny_job(toy_data, tmp_path / "child", toy_t5_run))
    weights = child.engine.state().weights
    parent = pcvae.load(toy_t5_run).checkpoint.tensors()
    assert all(weights[name].equal(values) for name, values in parent.items())
    with pytest.raises(RunError, match="keeps its parent's backbone"):
        tiny_job(toy_data, tmp_path / "other", toy_run, backbone=tiny_t5)


def test_the_option_takes_a_relative_folder_and_its_own_preset(
    toy_data, tiny_t5, tmp_path, pcvae_command
):
    shutil.copytree(tiny_t5, tmp_path / "mine")
    words = ["--data", toy_data, "--run", "run", "--workers", 0, "--max-steps", 1]
    assert pcvae_command("train", "--backbone", "mine", *words, "--set=max_reply_tokens=3")[0] == 0
    settings = pcvae.load(tmp_path / "run").settings
    assert (settings.backbone, settings.preset) == (str(tmp_path / "mine"), "pretrained")


def edited(source, folder, file, **changes):
    shutil.copytree(source, folder, dirs_exist_ok=True)
    (folder / file).write_text(json.dumps(json.loads((folder / file).read_text()) | changes))
    return str(folder)


def test_code_beside_the_weights_is_never_run(toy_data, tiny_t5, tmp_path):
    folder, mark = tmp_path / "source", tmp_path / "ran"
    classes = dict.fromkeys(["AutoConfig", "AutoModelForSeq2SeqLM"], "own.Own")
    edited(tiny_t5, folder, "config.json", auto_map=classes, _attn_implementation="own/kernel")
    file, names = folder / "tokenizer_config.json", {"AutoTokenizer": ["own.Own", "own.Own"]}
    file.write_text(json.dumps(json.loads(file.read_text()) | {"auto_map": names}))
    (folder / "own.py").write_text(f"open({str(mark)!r}, 'w')\nclass Own: ...\n")
    train_tiny(toy_data, tmp_path / "run", backbone=str(folder), max_steps=1)
    assert pcvae.load(tmp_path / "run").reply(QUESTION)
    assert not mark.exists()


def test_mistakes_are_named_before_anything_is_stored(toy_data, tiny_t5, tmp_path):
    def refuses(message, backbone, kind=BackboneError, **choices):
        with pytest.raises(kind, match=message):
            make_job({"backbone": str(backbone), **choices}, toy_data, tmp_path / "run")

    def without(*patterns):
        ignored = shutil.ignore_patterns(*patterns)
        return shutil.copytree(tiny_t5, tmp_path / patterns[0].strip("*"), ignore=ignored)

    refuses("is a 'gpt2' model", edited(tiny_t5, tmp_path / "a", "config.json", model_type="gpt2"))
    refuses("There is no folder", tmp_path / "absent")
    refuses("has no config.json", without("config.json"))
    refuses("tokeniser", without("tokenizer*"))
    refuses("at most 200 tokens", write_backbone(tmp_path / "bart", "bart"))
    refuses("nexus works only on the GRU", tiny_t5, SettingsError, model="nexus")
    refuses("Leave out word_vectors", tiny_t5, SettingsError, word_vectors="vectors.txt")
    assert not (tmp_path / "run").exists()
    with pytest.raises(BackboneError, match="Cannot get the weights"):
        train_tiny(toy_data, tmp_path / "run", backbone=str(without("*.safetensors")))


def test_replies_that_the_tokeniser_cannot_spell_are_warned_of(toy_data, tiny_t5, tmp_path):
    def warnings(data, run):
        records = []
        Trainer(tiny_job(data, run, backbone=tiny_t5), report=records.append)
        return [record["message"] for record in records if record["kind"] == "warning"]

    foreign = write_toy_data(tmp_path, {QUESTION: ["At noon.", "中午"]})
    (message,) = warnings(foreign, tmp_path / "a")
    assert message.startswith("50% of the replies have characters")
    assert not warnings(toy_data, tmp_path / "b")


def test_beside_a_gru_each_keeps_the_limits_that_count_its_own_tokens(toy_run, toy_t5_run):
    gru, t5 = pcvae.load(toy_run), pcvae.load(toy_t5_run)
    t5.settings = t5.settings.model_copy(update={"max_reply_tokens": 33, "candidates": 7})
    first, second = shared_decodings([gru, t5], {"no_repeat_ngram": 2})
    assert (first.max_reply_tokens, second.max_reply_tokens) == (gru.settings.max_reply_tokens, 33)
    assert second.candidates == gru.settings.candidates
    assert first.no_repeat_ngram == second.no_repeat_ngram == 2


def test_likely_codes_are_those_of_the_replies_but_need_no_decoder(toy_t5_run):
    model = pcvae.load(toy_t5_run)
    drawn = model.candidates(QUESTION, 0, {0: 3}, candidates=256, code_temperature=1.5)
    del model.model.backbone.decoder
    likely = model.likely_codes(QUESTION, 0, [3])
    assert set(likely) == {one.codes[1] for one in drawn}
    assert likely[0] == max(drawn, key=lambda one: one.code_probabilities[1]).codes[1]


def test_a_missing_extra_says_what_to_install(toy_data, tiny_t5, toy_t5_run, toy_run, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    for action in (
        lambda: make_job({"backbone": tiny_t5}, toy_data),
        lambda: pcvae.load(toy_t5_run),
    ):
        with pytest.raises(BackboneError, match=r"pip install 'pcvae\[transformers\]'"):
            action()
    assert pcvae.load(toy_run).reply(QUESTION)


def test_a_hub_out_of_reach_is_one_message(toy_data, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    command = [sys.executable, "-c", "from client.cli import main; main()", "train"]
    words = ["--backbone=google/flan-t5-small", f"--data={toy_data}", "--workers=0"]
    done = subprocess.run([*command, *words], capture_output=True, text=True)
    assert done.returncode == 2
    (message,) = done.stderr.splitlines()
    assert "Check the name and the connection to the hub, or give a folder" in message
