"""`reply`, `export`, `inspect` on a run, and `bench`, as a shell calls them."""

import json
import shutil
import sys

import pytest

import pcvae
from client.cli import main
from tests.toy import REPLIES, train_tiny

TRAINS, HOTEL = list(REPLIES)[:2]


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    def run(*arguments, stdin=b""):
        (tmp_path / "stdin").write_bytes(stdin)
        monkeypatch.setattr(sys, "argv", ["pcvae", *map(str, arguments)])
        with open(tmp_path / "stdin") as file, pytest.raises(SystemExit) as stop:
            monkeypatch.setattr(sys, "stdin", file)
            main()
        return stop.value.code, *capsys.readouterr()

    return run


def test_reply_answers_each_line_as_the_python_interface_does(command, toy_run):
    turns = ["hi", "hello", HOTEL]
    messages = {"messages": [{"role": "user", "content": TRAINS}]}
    lines = [TRAINS, "", json.dumps(turns), json.dumps(messages), "[sighs] 007"]
    code, out, _ = command("reply", toy_run, "--seed", 3, "--json", stdin="\n".join(lines).encode())
    model, records = pcvae.load(toy_run), [json.loads(line) for line in out.splitlines()]
    expected = model.reply_batch([TRAINS, turns, TRAINS, "[sighs] 007"], seed=3)
    assert code == 0
    assert [record["reply"] for record in records] == [expected[0], "", *expected[1:]]
    assert records[0]["codes"] == list(model.candidates(TRAINS, seed=3)[0].codes)


@pytest.mark.parametrize(
    ("encoding", "options"),
    [("utf-8-sig", []), ("utf-16", ["--encoding", "utf-16"]), ("cp1252", ["--encoding", "cp1252"])],
)
def test_reply_reads_input_as_people_save_it(command, toy_run, encoding, options):
    text = f"{TRAINS}\ncafé\n"
    saved = text.replace("\n", "\r\n").encode(encoding)
    clean = command("reply", toy_run, "--seed", 0, stdin=text.encode())
    assert len(clean[1].splitlines()) == 2
    assert command("reply", toy_run, "--seed", 0, *options, stdin=saved) == clean
    saved = text.replace("\n", "\r").encode(encoding)
    assert command("reply", toy_run, "--seed", 0, *options, stdin=saved) == clean


@pytest.mark.parametrize(
    ("stdin", "options", "cause"),
    [
        ("café".encode("cp1252"), [], "--encoding"),
        ("hello".encode("utf-16-le"), [], "--encoding"),
        (b'hi\n["hi", ', [], "Line 2: This starts like JSON"),
        (json.dumps({"messages": ["hi"]}, indent=1).encode(), [], "on one line"),
        (b"[]", [], "Line 1: The conversation is empty"),
        (b"hi", ["--set", "candidate=2"], "candidates"),
    ],
)
def test_reply_names_the_cause_of_bad_input(command, toy_run, stdin, options, cause):
    code, _, err = command("reply", toy_run, *options, stdin=stdin)
    assert code == 2
    assert cause in err


def test_a_bad_line_costs_only_itself(command, toy_run, monkeypatch):
    monkeypatch.setattr("client.commands.lines.MAX_RECORD_BYTES", 200)
    lines = [
        (json.dumps({"id": 1.5, "messages": [TRAINS]}).encode(), None),
        (b"caf\xe9", "Line 2: This is not utf-8 text"),
        (b'{"id": "b", "messages": []}', "Line 3: "),
        (b'{"id": "c", "messages": ["hi"], "facts": 7}', "facts are not a text"),
        (b"x" * 500, "Line 5: This is over 200"),
        (b'["hi", ', "Line 6: This starts like JSON"),
        (TRAINS.replace(" ", "\r").encode(), None),
        (b'["\\ud800 hi"]', None),
    ]
    stdin = b"\n".join(line for line, _ in lines)
    code, out, _ = command("reply", toy_run, "--seed", 0, "--json", stdin=stdin)
    records = [json.loads(line) for line in out.splitlines()]
    assert code == 2
    for record, (_, cause) in zip(records, lines, strict=True):
        assert cause in record["error"] if cause else "error" not in record
    assert [record["id"] for record in records if "id" in record] == [1.5, "b", "c"]
    assert records[0]["reply"] == records[6]["reply"] == pcvae.load(toy_run).reply(TRAINS, 0)
    plain = command("reply", toy_run, "--seed", 0, stdin=stdin)[1]
    assert plain.split("\n") == [*(record["reply"] for record in records), ""]


def test_reply_lists_the_values_that_neither_turns_nor_facts_support(command, toy_run):
    food = list(REPLIES)[2]
    seed = next(s for s in range(99) if "two" in pcvae.load(toy_run).reply(food, s))
    stdin = "\n".join(json.dumps({"messages": [food], "facts": {"seats": n}}) for n in (2, 3))
    _, out, err = command("reply", toy_run, "--seed", seed, "--json", stdin=stdin.encode())
    assert err.count("trained without facts") == 1
    assert [json.loads(line)["unsupported"] for line in out.splitlines()] == [[], ["two"]]


def test_reply_suggests_and_follows_a_plan(command, toy_plans_run):
    model, stdin = pcvae.load(toy_plans_run), f"{TRAINS}\n\n".encode()
    expected = model.suggest(TRAINS, 3)
    out = command("reply", toy_plans_run, "--suggestions", 3, "--json", stdin=stdin)[1]
    record, empty = map(json.loads, out.splitlines())
    assert record["suggestions"] == [one._asdict() for one in expected]
    assert (record["reply"], record["plan"]) == expected[0][:2]
    assert record["confidence"] == pytest.approx(expected[0].confidence)
    assert empty.keys() == record.keys()
    plain = command("reply", toy_plans_run, "--suggestions", 3, stdin=stdin)[1]
    assert plain == "\t".join(one.reply for one in expected) + "\n\n"

    plan = expected[-1].plan
    out = command("reply", toy_plans_run, "--plan", plan, "--json", stdin=TRAINS.encode())[1]
    assert (json.loads(out)["plan"], json.loads(out)["reply"]) == (
        plan,
        model.reply(TRAINS, plan=plan),
    )
    code, out, err = command("reply", toy_plans_run, "--plan", plan + "x", stdin=stdin)
    assert (code, out) == (2, "")
    assert f"Did you mean {plan!r}" in err


def test_a_model_with_no_plans_still_suggests(command, toy_run):
    out = command("reply", toy_run, "--suggestions", 2, "--json", stdin=TRAINS.encode())[1]
    suggestions = json.loads(out)["suggestions"]
    assert [one["plan"] for one in suggestions] == [None, None]
    assert suggestions[0]["reply"] == json.loads(out)["reply"] != suggestions[1]["reply"]
    code, out, err = command("plans", toy_run, "--json")
    assert (code, json.loads(out)) == (0, [])
    assert "no named plans" in err


def test_plans_are_listed_and_renamed(command, toy_plans_run, tmp_path):
    run = shutil.copytree(toy_plans_run, tmp_path / "run")
    listed = json.loads(command("plans", run, "--json")[1])
    shares = [plan["share"] for plan in listed]
    assert shares == sorted(shares, reverse=True)
    assert sum(shares) == pytest.approx(1, abs=1e-3)  # each is rounded
    text = command("plans", run, "--rename", listed[0]["name"], "[b]mine")[1]
    assert text.splitlines()[0] == f"{shares[0]:6.1%}  [b]mine"
    assert listed[0]["examples"][0] in text
    renamed = [listed[0] | {"name": "[b]mine"}, *listed[1:]]
    assert json.loads(command("plans", run, "--json")[1]) == renamed
    assert command("plans", run, "--rename", listed[1]["name"], "[b]mine")[0] == 2


def test_an_export_replies_alike_without_its_run_or_the_training_replies(
    command, toy_run, tmp_path
):
    run = shutil.copytree(toy_run, tmp_path / "run")
    assert command("export", run, "--out", tmp_path / "model")[0] == 0
    assert command("export", run, "--out", tmp_path / "full", "--with-examples")[0] == 0
    shutil.rmtree(run)
    exported, original = pcvae.load(tmp_path / "model"), pcvae.load(toy_run)
    assert (tmp_path / "model" / "model.safetensors").exists()
    assert exported.candidates(TRAINS, seed=1) == original.candidates(TRAINS, seed=1)

    def kept(model):
        return [text for code in range(16) for text in model.codeword_examples(0, code)]

    assert kept(exported) == []
    assert kept(pcvae.load(tmp_path / "full")) == kept(original) != []


def test_export_leaves_other_folders_alone(command, toy_run, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "settings.json").write_text("precious")
    code, _, err = command("export", toy_run, "--out", tmp_path / "mine")
    assert (code, (tmp_path / "mine" / "settings.json").read_text()) == (2, "precious")
    assert "Choose a new folder" in err


@pytest.mark.parametrize("name", ["reply", "inspect"])
def test_a_missing_run_is_one_message(command, tmp_path, name):
    code, out, err = command(name, tmp_path / "nowhere")
    assert (code, out) == (2, "")
    assert "nowhere" in err


def test_inspect_summarises_a_run(command, toy_run):
    code, out, _ = command("inspect", toy_run)
    assert code == 0
    assert "pcvae, preset tiny" in out
    assert "batch_size=32" in out
    summary = json.loads(command("inspect", toy_run, "--json")[1])
    assert (summary["step"], summary["finished"]) == (300, True)
    assert [record["step"] for record in summary["validations"]] == [150, 300]
    assert summary["best_score"] == max(record["score"] for record in summary["validations"])


def test_inspect_reads_no_metrics_from_outside_an_export(command, toy_run, tmp_path):
    run = shutil.copytree(toy_run, tmp_path / "run")
    assert command("export", run, "--out", run / "exports" / "first")[0] == 0
    for folder, count in ((run / "exports" / "first", 0), (max(run.glob("checkpoints/*")), 2)):
        assert len(json.loads(command("inspect", folder, "--json")[1])["validations"]) == count


def test_the_version_is_printed(command):
    assert command("--version") == (0, f"pcvae {pcvae.__version__}\n", "")


def test_word_vectors_start_the_embeddings(toy_data, tmp_path):
    (tmp_path / "vectors.txt").write_text("hotel 1 2 3\nabsent 4 5 6\n")
    choices = {"word_vectors": str(tmp_path / "vectors.txt"), "embedding_size": 3}
    train_tiny(toy_data, tmp_path / "run", max_steps=1, learning_rate=1e-6, **choices)
    model = pcvae.load(tmp_path / "run")
    row = model.model.backbone.embedding.weight[model.vocabulary.encode(["hotel"])[0]]
    assert row.tolist() == pytest.approx([1, 2, 3], abs=1e-4)


@pytest.mark.slow
def test_bench_reports_figures_that_agree_with_each_other(command, toy_data):
    from client.commands.bench import describe

    options = ["--preset", "tiny", "--rounds", 1, "--no-scaling", "--set", "device=cpu", "--json"]
    code, out, _ = command("bench", "--data", toy_data, *options)
    figures = json.loads(out)
    step_ms = figures["step_ms"]
    assert code == 0
    assert figures["seq2seq_speedup"] == pytest.approx(step_ms["plain"] / step_ms["seq2seq"])
    assert figures["pcvae_step_ratio"] == pytest.approx(step_ms["pcvae"] / step_ms["seq2seq"])
    assert figures["greedy_contexts"] == 36
    assert 0 < figures["memory"]["private_mb"] < figures["memory"]["peak_mb"]
    text = "\n".join(describe(figures))
    assert f"{figures['reply_ms']:.0f} ms for a consensus of 16" in text
    assert f"{figures['default_model']['suggestions_ms']:.0f} ms for three suggestions" in text
