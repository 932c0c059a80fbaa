import json
import shutil

import pytest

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


def test_runs_whose_data_differs_or_is_gone_need_data(pcvae_command, toy_run, toy_data, tmp_path):
    other = write_toy_data(tmp_path / "other", {"Hello?": ["Hi."]})
    train_tiny(other, tmp_path / "run", max_steps=1)
    assert "different data" in pcvae_command("evaluate", toy_run, "run")[2]
    shutil.rmtree(other)
    assert "--data" in pcvae_command("evaluate", "run")[2]
    assert pcvae_command("evaluate", toy_run, "run", "--data", toy_data)[0] == 0
