import json
import shutil

import pytest

from data_prep.prepare import prepare
from pcvae.metrics.bleu import corpus_bleu
from pcvae.replies.candidate import Candidate
from tests.toy import train_tiny, write_toy_data

FIXED = "bleu distinct_1 distinct_2 meteor dull_rate legacy_bleu_1 legacy_bleu_4 codewords_used"


def test_json_has_the_fixed_keys_and_nothing_costly(pcvae_command, toy_run):
    status, output, _ = pcvae_command("evaluate", toy_run, "--limit", 7, "--json")
    scores = json.loads(output)
    assert status == 0
    assert {*FIXED.split(), "oracle_code_bleu", "sampled_code_bleu"} <= scores.keys()
    assert not {"self_chat_length", "embedding_average", "unvetted_bleu"} & scores.keys()
    assert {row["replies"] for row in (scores, *scores["baselines"].values())} == {7}


def test_several_runs_share_one_decoding(pcvae_command, toy_run, toy_seq2seq):
    _, output, _ = pcvae_command("evaluate", toy_seq2seq, toy_run, "--set", "top_p=0.5", "--json")
    plain, latent = json.loads(output)
    assert (plain["run"], latent["run"]) == ("plain", "toy")
    assert plain["control"]["decoding"] == latent["decoding"] | {"strategy": "sample"}
    assert (latent["decoding"]["top_p"], latent["decoding"]["candidates"]) == (0.5, 4)


def test_the_table_states_its_rows_and_conditions(pcvae_command, toy_run, toy_seq2seq):
    arguments = ("evaluate", toy_run, toy_seq2seq, "--full")
    scores = json.loads(pcvae_command(*arguments, "--json")[1])[0]
    text = " ".join(pcvae_command(*arguments)[1].split())
    assert f"BLEU {scores['bleu']:.2f} ± {scores['standard_errors']['bleu']:.2f}" in text
    for part in ("Human", "Random reply", "tf-idf", "36 replies a row", "best of 4 by consensus"):
        assert part in text
    for part in ("top-p 0.9", "bootstrap", "unvetted", "derived", "WordNet", "tok:13a"):
        assert part in text


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--split dev", "'validation'"),
        ("--set candidate=2", "'candidates'"),
        ("--skip baseline", "'baselines'"),
        ("--by act", "no labels"),
        ("--samples 0", "samples is 0"),
        ("--word-vectors nowhere.txt", "nowhere.txt"),
        ("--data nowhere", "no prepared data"),
        ("--device tpu", "no device"),
        ("nowhere", "nothing at"),
    ],
)
def test_a_mistake_gets_one_message(pcvae_command, toy_run, options, cause):
    status, output, errors = pcvae_command("evaluate", toy_run, *options.split())
    assert (status, output) == (2, "")
    assert cause in errors


def test_skipped_parts_are_absent_and_change_no_other_score(pcvae_command, toy_seq2seq):
    arguments = ("evaluate", toy_seq2seq, "--skip", "baselines,control", "--skip", "likelihood")
    quick = json.loads(pcvae_command(*arguments, "--json")[1])
    whole = json.loads(pcvae_command(*arguments[:2], "--json")[1])
    assert {"control", "nll_bound"} <= whole.keys() - quick.keys()
    assert {key for key in quick if quick[key] != whole[key]} == {"baselines", "protocol"}
    assert "BLEU" in pcvae_command(*arguments)[1]


def test_values_by_label_and_the_file_of_replies(pcvae_command, toy_run, tmp_path, monkeypatch):
    told = {"seats": 2, "time": "18:00", "price": "12.50"}
    answers = {
        "book": ("Booked for two at 6 pm.", "Done: 2 seats at 7 pm."),
        "price": ("It costs $12.50, says Ann.", "That is $12.5."),
        "bye": ("Goodbye.", "Bye."),
    }
    write_labelled(tmp_path, {question: true for question, (true, _) in answers.items()}, told)

    def scripted(model, contexts, *_):
        return [[Candidate(answers[context.turns[-1]][1], (), (), 1)] for context in contexts]

    monkeypatch.setattr("pcvae.replies.responder.generate", scripted)
    arguments = ("evaluate", toy_run, "--data", "data", "--by")
    scores = json.loads(pcvae_command(*arguments, "service", "--replies", "r.jsonl", "--json")[1])
    keys = ("replies", "value_recall", "unsupported_rate", "true_unsupported_rate")
    assert [scores[key] for key in keys] == pytest.approx([3, 2 / 3, 1 / 3, 1 / 3])
    assert {name: [group[key] for key in keys] for name, group in scores["by"].items()} == {
        "book": [1, 0.5, 1, 0],
        "price": [1, 1, 0, 1],
        "bye": [1, None, 0, 0],
    }
    assert scores["by"]["bye"]["bleu"] == corpus_bleu(["Bye."], [["Goodbye."]])
    first = json.loads((tmp_path / "r.jsonl").read_text().splitlines()[0])
    assert (first["reply"], first["context"]) == (answers["book"][1], ["book"])
    assert (first["unsupported"], first["missed"]) == (["7 pm"], ["6 pm"])
    assert "price (1)" in pcvae_command(*arguments, "service")[1]
    status, _, message = pcvae_command(*arguments, "topic")
    assert status == 2
    assert "act, seen, service" in message


def write_labelled(folder, replies, facts):
    """A test split in the Schema-Guided Dialogue corpus's form."""

    def turn(speaker, text, service, **more):
        found = (text.find(value) for value in ("two", "6 pm", "$12.50"))
        spans = zip(found, (3, 4, 6), strict=True)
        slots = [{"start": at, "exclusive_end": at + size} for at, size in spans if at >= 0]
        frame = {"service": service, "actions": [{"act": service}], "slots": slots, **more}
        return {"speaker": speaker, "utterance": text, "frames": [frame]}

    dialogues = [
        {"turns": [turn("USER", q, q), turn("SYSTEM", reply, q, service_results=[facts])]}
        for q, reply in replies.items()
    ]
    for split in ("train", "dev", "test"):
        (folder / "sgd" / split).mkdir(parents=True)
        (folder / "sgd" / split / "dialogues_001.json").write_text(json.dumps(dialogues))
    prepare(folder / "sgd", folder / "data")


def test_runs_whose_data_differs_or_is_gone_need_data(pcvae_command, toy_run, toy_data, tmp_path):
    other = write_toy_data(tmp_path / "other", {"Hello?": ["Hi."]})
    train_tiny(other, tmp_path / "run", max_steps=1)
    assert "different data" in pcvae_command("evaluate", toy_run, "run")[2]
    shutil.rmtree(other)
    assert "--data" in pcvae_command("evaluate", "run")[2]
    assert pcvae_command("evaluate", toy_run, "run", "--data", toy_data)[0] == 0
