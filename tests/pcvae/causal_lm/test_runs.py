"""A run on a decoder-only model, from the command line to an exported folder."""

import json
import shutil
from pathlib import Path

import pytest
import transformers

import pcvae
from pcvae.errors import BackboneError, SettingsError
from pcvae.runs.find import find_checkpoint
from pcvae.training.job import make_job
from tests.cluster.steps import assert_identical
from tests.tiny_backbones import write_decoder
from tests.toy import REPLIES, train_tiny

QUESTION = "Any trains to Ely?"


def configured(source, folder, **changes):
    file = shutil.copytree(source, folder) / "config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))
    return str(folder)


def test_no_other_flag_gives_plain_adapters_and_steps_from_the_data(
    tiny_llama, tiny_t5, toy_data, helpdesk_data
):
    few, more = (
        make_job({"backbone": tiny_llama}, data).settings for data in (toy_data, helpdesk_data)
    )
    assert (few.preset, few.lora_rank, few.named_plans) == ("auto", 16, False)
    assert (few.model, few.strategy, few.candidates) == ("seq2seq", "sample", 16)
    assert more.prefer_supported
    assert few.max_steps * few.batch_size < more.max_steps * more.batch_size
    assert make_job({"backbone": tiny_t5}, toy_data).settings.preset == "pretrained"


@pytest.mark.parametrize(
    ("choices", "expected"),
    [
        ({"model": "pcvae"}, (True, "greedy", 8)),
        ({"codebook_size": 6}, (True, "greedy", 8)),
        ({"model": "seq2seq"}, (False, "greedy", 1)),
        ({"candidates": 4}, (False, "sample", 4)),
    ],
)
def test_a_model_or_a_setting_of_its_latent_replaces_the_default(
    choices, expected, tiny_llama, toy_data
):
    found = make_job({"backbone": tiny_llama, **choices}, toy_data).settings
    assert (found.named_plans, found.strategy, found.candidates) == expected


def test_suggestions_differ_and_a_plan_steers(toy_llama_run):
    model = pcvae.load(toy_llama_run)
    found = {context: model.suggest(context, abstain=False) for context in REPLIES}
    assert all(len({each.reply for each in three}) == 3 for three in found.values())
    valid = [s for context, three in found.items() for s in three if s.reply in REPLIES[context]]
    assert len(valid) >= 8  # with no plans, greedy words would give 4
    assert all(0 <= each.confidence <= 1 for each in valid)
    pinned = [
        (c, p) for c, three in found.items() for p in model.plans_of([s.reply for s in three])
    ]
    steered = [model.reply(context, 0, plan=plan, abstain=False) for context, plan in pinned]
    obeyed = zip(model.plans_of(steered), pinned, strict=True)
    assert sum(plan == wanted for plan, (_, wanted) in obeyed) >= 8


@pytest.mark.parametrize("strategy", ["greedy", "beam", "sample"])
def test_a_batch_replies_as_its_conversations_do_alone(toy_llama_run, strategy):
    model, chats = pcvae.load(toy_llama_run), [*REPLIES, [QUESTION, "Which day?", "Zorblax"]]
    how = {"strategy": strategy, "max_reply_tokens": 12}
    assert model.reply_batch(chats, 3, **how) == [model.reply(chat, 3, **how) for chat in chats]


def test_a_checkpoint_holds_only_what_was_trained_and_is_scored(toy_llama_run, pcvae_command):
    names = [name for name in find_checkpoint(toy_llama_run).tensors() if ".model." in name]
    assert len(names) == 2 * 7 * 2  # A and B, of each linear layer, of each block
    assert all("lora_" in name for name in names)
    assert pcvae_command("export", toy_llama_run, "--out", "out")[0] == 0
    assert "decoder_only" not in pcvae_command("inspect", "out")[1]
    scores = json.loads(pcvae_command("evaluate", "out", "--json", "--limit", "8")[1])
    assert scores["rouge_at_3"] > 60


@pytest.mark.parametrize("rank", [4, 0])
def test_transformers_alone_gives_the_same_greedy_reply(rank, toy_data, tmp_path, pcvae_command):
    source = write_decoder(tmp_path / "base", tie_word_embeddings=True)
    choices = {"model": "seq2seq", "max_steps": 30, "max_reply_tokens": 24}
    train_tiny(
        toy_data,
        tmp_path / "run",
        backbone=source,
        lora_rank=rank,
        backbone_learning_rate=0.02,
        **choices,
    )
    status, _, said = pcvae_command("export", "run", "--out", "out", "--format", "transformers")
    assert (status, "cannot carry: suggestions" in said) == (0, True)

    def greedy(folder, question):
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        messages = [{"role": "user", "content": question}]
        inputs = tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, return_tensors="pt"
        )
        ids = transformers.AutoModelForCausalLM.from_pretrained(folder).generate(**inputs)
        reply = tokenizer.decode(ids[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True)
        return " ".join(reply.split())

    ours = pcvae.load(tmp_path / "run").reply_batch([*REPLIES], no_repeat_ngram=0)
    assert [greedy(tmp_path / "out", question) for question in REPLIES] == ours
    assert greedy(source, QUESTION) != ours[0]
    status, _, said = pcvae_command("export", "run", "--out", "out", "--format", "transformers")
    assert (status, "is not empty" in " ".join(said.split())) == (2, True)


def test_a_gru_has_no_such_export(toy_run, pcvae_command):
    status, _, said = pcvae_command("export", toy_run, "--out", "out", "--format", "transformers")
    assert (status, "decoder-only" in said) == (2, True)


@pytest.mark.parametrize("model", [{}, {"model": "pcvae"}], ids=["plain", "plans"])
def test_a_resume_is_exact_and_a_fine_tune_starts_from_its_parent(
    model, tiny_llama, toy_data, tmp_path
):
    choices = {
        **model,
        "preset": "auto",
        "backbone": tiny_llama,
        "validation_size": 2,
        "max_reply_tokens": 3,
    }
    whole = train_tiny(toy_data, tmp_path / "whole", max_steps=4, **choices).engine.state()
    train_tiny(toy_data, tmp_path / "parts", max_steps=2, **choices)
    assert_identical(
        train_tiny(toy_data, tmp_path / "parts", max_steps=4, **choices).engine.state(), whole
    )
    frozen = {"max_steps": 1, "backbone_learning_rate": 0, "preset": "auto", "max_reply_tokens": 3}
    tuned = train_tiny(toy_data, tmp_path / "tuned", tmp_path / "whole", **frozen).engine.state()
    assert all(tuned.weights[name].equal(w) for name, w in whole.weights.items() if "lora" in name)


def test_a_base_that_changed_or_is_gone_is_named(toy_data, tmp_path):
    source = write_decoder(tmp_path / "base")
    train_tiny(toy_data, tmp_path / "run", backbone=source, max_steps=1, validation_size=2)
    write_decoder(source, initializer_range=0.1)
    with pytest.raises(BackboneError, match="has changed since"):
        pcvae.load(tmp_path / "run")
    shutil.rmtree(source)
    with pytest.raises(BackboneError, match="There is no folder"):
        pcvae.load(tmp_path / "run")


def test_a_hub_model_is_pinned_to_its_commit(helpdesk_data):
    from pcvae.backbones.causal_lm.spec import CausalLMSpec

    settings = make_job({"backbone": "HuggingFaceTB/SmolLM2-135M-Instruct"}, helpdesk_data).settings
    stored = json.loads(CausalLMSpec.create(settings, None, None).files()["backbone.json"])
    assert len(bytes.fromhex(stored["revision"])) == 20


def test_code_that_comes_with_a_model_is_never_run(tiny_llama, toy_data, tmp_path):
    classes = dict.fromkeys(["AutoConfig", "AutoModelForCausalLM"], "own.Thing")
    choosing = {"auto_map": classes, "attn_implementation": "someone/kernel"}
    source = configured(tiny_llama, tmp_path / "base", **choosing)
    Path(source, "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\nclass Thing: pass")
    train_tiny(toy_data, tmp_path / "run", backbone=source, max_steps=1, validation_size=2)
    assert not (tmp_path / "ran").exists()


def test_what_cannot_be_trained_is_refused_at_once(tiny_llama, toy_data, tmp_path):
    def refuses(message, source=tiny_llama, kind=BackboneError, **choices):
        with pytest.raises(kind, match=message):
            make_job({"backbone": str(source), **choices}, toy_data, tmp_path / "run")

    refuses("is a 'bert' model", configured(tiny_llama, tmp_path / "a", model_type="bert"))
    refuses("is a 'own' model", configured(tiny_llama, tmp_path / "b", model_type="own"))
    refuses("is quantised", configured(tiny_llama, tmp_path / "c", quantization_config={}))
    refuses("at most 64", configured(tiny_llama, tmp_path / "d", max_position_embeddings=64))
    refuses(
        "tokeniser",
        shutil.copytree(tiny_llama, tmp_path / "e", ignore=shutil.ignore_patterns("tok*")),
    )
    refuses("template fails", write_decoder(tmp_path / "f", template="{{ raise_exception('no') }}"))
    refuses("zero_stage=2", write_decoder(tmp_path / "g", "bloom"), SettingsError, zero_stage=3)
    refuses("only on the GRU", kind=SettingsError, model="nexus")
    assert not (tmp_path / "run").exists()
