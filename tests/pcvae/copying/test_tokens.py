import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from data_prep.context import Context, Facts
from data_prep.vocabulary import SPECIALS
from pcvae.backbones.copying.segments import ROW, TURN, Dialogue
from pcvae.backbones.copying.vocabulary import CopyVocabulary
from pcvae.metrics.rouge import best_rouge
from pcvae.recipes.resolve import resolve
from pcvae.text.tokens import JOIN, join, split, split_lines


@pytest.mark.parametrize(
    "value",
    [
        *("K48213", "AB-12/X", "O'Brien", "O’Neil-Smith", "Zoë", "1,200.50", "18:30", "v2.1.0"),
        *("desk@example.org", "Jo.Ann+vip@Mail.Example.ORG", "https://example.org/a?b=1&c=d_e/"),
        *("<email>", "👩‍👩‍👧", "Москва", "सूचना"),
    ],
)
def test_a_value_is_one_token(value):
    assert split(f"Use ({value}), please.") == ("Use", "(", value, ")", ",", "please", ".")


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("$1,200", ("$", "1,200")),
        ("Sino's", ("Sino", "'s")),
        ("好，谢谢。", ("好", "，", "谢", "谢", "。")),
        ("¿Qué?", ("¿", "Qué", "?")),
        ("نعم، شكرا؟", ("نعم", "،", "شكرا", "؟")),
        ("thanks😀😀", ("thanks", JOIN, "😀", JOIN, "😀")),
        ("+44 20", ("+", JOIN, "44", "20")),
        ('Say "hi" for 12 € or 5%.', None),
        ("订单K48213已发货", None),
    ],
)
def test_punctuation_and_emoji_stand_alone_and_the_text_comes_back(text, tokens):
    assert tokens in (None, split(text))
    assert join(split(text)) == text


def test_spacing_is_made_ordinary():
    assert join(split("Hello ,  how are\nyou ?")) == "Hello, how are you?"


@settings(max_examples=200, derandomize=True)
@given(st.text("aB3'.,:@/-$(\" 好😀<>", max_size=20))
def test_no_character_is_lost_and_no_space_is_added(text):
    written = join(split(text))
    assert written.replace(" ", "") == text.replace(" ", "")
    assert written.count(" ") <= text.count(" ")


@pytest.mark.parametrize("text", ["Steps:\n\n1. open it\n  - gently\n2. Go.", "From 2 pm-4 pm."])
def test_line_breaks_and_lists_come_back(text):
    for saved in (text, text.replace("\n", " \r\n") + "\n"):
        words = [*SPECIALS, *dict.fromkeys(tokens := split_lines(saved))]
        assert CopyVocabulary(words, len(words), []).text(map(words.index, tokens)) == text


def read(context, **choices):
    """Word by word."""
    chosen = resolve({"context_tokens": 40, "fact_tokens": 12, "whole_values": False, **choices})
    return Dialogue(context, chosen, CopyVocabulary([*SPECIALS], len(SPECIALS), [])).prompt(
        len(context.turns)
    )


def test_over_the_budget_the_latest_turns_and_the_first_rows_of_all_facts_stay():
    turns = tuple(f"turn {number} says this much" for number in range(30))
    rows = [{"driverName": f"Driver {letter}"} for letter in "ABCDEFGH"]
    prompt = read(Context(turns, (), (Facts(0, {"plan": "gold"}), Facts(29, rows))))
    kept = [" ".join(segment.tokens) for segment in prompt if segment.kind == TURN]
    assert 5 <= len(kept) <= 8
    assert kept == list(turns[-len(kept) :])
    facts = [(s.fields[0][0], *s.tokens) for s in prompt if s.kind == ROW]
    assert facts == [("plan", "gold"), *(("driver name", "Driver", letter) for letter in "ABCDE")]


def test_a_huge_turn_keeps_both_ends_and_a_huge_object_its_short_fields():
    facts = Facts(0, {"policy": "first " * 999, "price": "9.50"})
    _, row, *_, turn = read(Context(("K1 " + "word " * 999 + "end",), (), (facts,)))
    assert (len(turn.tokens), turn.tokens[0], turn.tokens[-1]) == (40, "K1", "end")
    assert row.tokens == ("9.50",)
    assert read(Context(("hi",), (), (Facts(0, "first " * 999),)))[1].tokens == ("first",) * 12


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        (
            "the shop opens at 9 a.m. on friday. ok, i'm in",
            "The shop opens at 9 a.m. on friday. Ok, I'm in",
        ),
        ("jag bor i Stockholm", "Jag bor i Stockholm"),
    ],
)
def test_a_reply_gets_the_capitals_that_it_needs_and_no_others(written, shown):
    words = [*SPECIALS, *dict.fromkeys(split(written))]
    vocabulary = CopyVocabulary(words, len(words), [])
    assert vocabulary.text(vocabulary.read(written)) == shown


def test_unspaced_text_is_scored_by_character_and_ends_a_link():
    assert 50 < best_rouge([["您的订单已经发货"]], [["您的订单已经发出"]]) < 100
    assert split("https://a.cn/x，好")[:2] == ("https://a.cn/x", "，")


def test_a_time_and_a_date_can_also_be_copied_as_they_are_said():
    prompt = read(Context(("hi",), (), (Facts(0, {"at": "18:05", "on": "2019-03-02"}),)))
    assert prompt[1].tokens == ("18:05", "6:05", "pm", "2019-03-02", "March", "2nd")
