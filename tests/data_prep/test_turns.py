import pytest

from data_prep.errors import DataError

SHOP = "Ann: Hi.\nAnn: Anyone?\nAgent: Yes.\nAnn: Good.\nBea: Me too.\n"


def said(*pairs):
    return {"messages": [{"role": role, "content": text} for role, text in pairs]}


def test_without_roles_every_turn_is_a_reply(read):
    result = read("a.txt", SHOP)
    assert result.turns == [["Hi. Anyone?", "Yes.", "Good.", "Me too."]]
    assert list(result.replies) == ["Yes.", "Good.", "Me too."]
    assert (result.report["respond"], result.report["speakers"]) == (
        "all",
        {"Ann": 3, "Agent": 1, "Bea": 1},
    )


def test_names_choose_the_side(read):
    result = read("a.txt", SHOP, assistant=("agent", "Bea"))
    assert list(result.replies) == ["Yes.", "Me too."]
    assert (result.report["respond"], result.report["learnt"]) == (
        "assistant",
        {"Agent": 1, "Bea": 1},
    )


def test_a_name_that_matches_nobody_is_an_error(read):
    with pytest.raises(DataError, match=r"Agnet matches nobody.*Ann, Agent, Bea"):
        read("a.txt", SHOP, assistant=("Bea", "Agnet"))
    with pytest.raises(DataError, match="Name them with --assistant"):
        read("a.txt", SHOP, respond="assistant")


def test_roles_choose_the_side(read):
    chat = [
        said(("assistant", "Welcome."), ("user", "Hi."), ("Assistant", "Hello."), ("user", "Bye."))
    ]
    assert list(read("a.jsonl", chat).replies) == ["Hello."]
    assert list(read("a.jsonl", chat, respond="all").replies) == ["Hi.", "Hello.", "Bye."]


def test_roles_in_only_some_dialogues_are_reported(read):
    result = read("a.txt", "User: Hi.\nBot: Hello.\n\nUser: Help!\nSam: Yes?\nUser: Oh.\n")
    assert list(result.replies) == ["Hello.", "Yes?", "Oh."] and "--assistant" in result.warnings


def test_html_is_read_as_text(read):
    found = read("a.jsonl", [["1 < 2 &amp; <3", "<p>Hello</p>"]])
    assert found.turns == [["1 < 2 & <3", "Hello"]]


def test_a_speaker_called_system_can_be_named(read):
    chat = "USER: Hi.\nSYSTEM: Hello.\n"
    with pytest.raises(DataError, match=r"1 system prompts(.|\n)*--assistant"):
        read("a.txt", chat)
    assert list(read("a.txt", chat, assistant=("system",)).replies) == ["Hello."]


def test_an_empty_turn_does_not_make_neighbours_of_strangers(read):
    result = read("a.jsonl", [["a", "b", " ", "c", "d", None, "e"], ["alone"]])
    assert result.turns == [["a", "b"], ["c", "d"]]
    assert result.report["dropped"] == {
        "dialogue_without_reply": 1,
        "empty_message": 2,
        "message_without_reply": 2,
        "beside_dropped_turn": 4,
    }


def test_long_turns_are_stored_whole(read):
    long = " ".join(["word"] * 61)
    result = read("a.jsonl", [["Well?", long, "I see."]], max_reply_words=60)
    assert len(result.data.split("train").tokens(1)) == 61 and list(result.replies) == ["I see."]
    assert (result.report["cut_turns"], result.report["dropped"]) == (1, {"long_reply": 1})


def test_any_script_survives_and_only_the_papers_presets_are_told_to_segment(read):
    spaced = [["Καλημέρα 👋", "مرحبا بك", "안녕하세요 여러분", "İstanbul’a\u2028gel"]]
    result = read("a.jsonl", spaced)
    assert result.turns == spaced and "segmenter" not in result.warnings
    unspaced = [["你今天过得怎么样？", "我很好，谢谢你的关心。"]]
    result = read("a.jsonl", unspaced)
    assert result.turns == unspaced
    assert "The default model reads them as they are" in result.warnings
    assert "Only the paper's presets and BLEU need spaces" in result.warnings
