import pytest

from data_prep.errors import DataError


@pytest.mark.parametrize(
    ("content", "speakers", "turns"),
    [
        ("Ann: At 10:30?\nDr. Bo Li : Note: no.", ["Ann", "Dr. Bo Li"], ["At 10:30?", "Note: no."]),
        ("[9:01 AM] Ann:Hi\n[9:02 AM] Bo:007", ["Ann", "Bo"], ["Hi", "007"]),
        ("1/2/24, 9:01\u202fPM - Ann: Hi\n1/2/24, 9:02 - Bo: Yo", ["Ann", "Bo"], ["Hi", "Yo"]),
        ("(09:01:07) Ann: Hi\n2024-01-02 09:02 Bo: Yo", ["Ann", "Bo"], ["Hi", "Yo"]),
        ("Ann (9:01 AM): Hi\nBo (Agent) [9:02]: Yo", ["Ann", "Bo (Agent)"], ["Hi", "Yo"]),
        ("+44 1632 960123: Hi\nBo: Yo", ["+44 1632 960123", "Bo"], ["Hi", "Yo"]),
        ("Bo\xa0Li:\xa0Hi\xa0all\nAnn: Yo", ["Bo\x20Li", "Ann"], ["Hi\xa0all", "Yo"]),
        ("Ann: See\nhttps://example.org\nBo: OK", ["Ann", "Bo"], ["See https://example.org", "OK"]),
        ("Speaker 1: Hi\nSpeaker 2: Yo", ["Speaker 1", "Speaker 2"], ["Hi", "Yo"]),
        ("小明：你好\n小红：嗨", ["小明", "小红"], ["你好", "嗨"]),
        ("Note: bring cash\nOK", [None, None], ["Note: bring cash", "OK"]),
        ("Meet at 10:30\nOr at 11:00", [None, None], ["Meet at 10:30", "Or at 11:00"]),
        ("Hi :)\nHey :D", [None, None], ["Hi :)", "Hey :D"]),
        ("Hi :D\nHey :P", [None, None], ["Hi :D", "Hey :P"]),
    ],
)
def test_names_are_told_from_text(read, content, speakers, turns):
    result = read("a.txt", content)
    assert (result.speakers, result.turns) == ([speakers], [turns])


def test_any_blank_lines_divide_dialogues(read):
    result = read("a.txt", "My chats\n\na\nb\n \t\nc\nd\n\n\n")
    assert result.turns == [["a", "b"], ["c", "d"]]


def test_a_transcripts_title_is_not_a_turn(read):
    result = read("a.txt", "=== Chat 17 ===\nAnn: Hi\nBo: Yo\n")
    assert (result.turns, result.report["dropped"]) == ([["Hi", "Yo"]], {"heading": 1})


def test_double_spacing_is_named_as_the_cause(read):
    with pytest.raises(DataError, match="a blank line ends the dialogue"):
        read("a.txt", "Ann: Hi\n\nBo: Yo\n")


def test_a_nul_spoils_only_its_dialogue(read):
    content = "Is anybody there?\nYes.\n\nc\0\nd\n"
    with pytest.raises(DataError, match="line 4: it holds a NUL"):
        read("a.txt", content)
    assert len(read("a.txt", content, skip_bad=True).turns) == 1


def test_a_bad_byte_stops_or_is_counted(read):
    content = b"a\nb\n\nc\nd\xff\n"
    with pytest.raises(DataError, match=r"a\.txt, line 5: .*--encoding"):
        read("a.txt", content, encoding="utf-8")
    assert read("a.txt", content, encoding="utf-8", skip_bad=True).turns == [["a", "b"]]
