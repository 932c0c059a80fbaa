"""Text as chat programs and other trainers write it."""

import pytest

from data_prep.errors import DataError

TURNS = ["Open today?", "Until six.", "And Sunday?", "Closed."]


@pytest.mark.parametrize(
    "stamp",
    [
        "3/{day}/24, 9:0{minute}\u202fPM - ",
        "[{day}.03.24, 21:0{minute}:07] ",
        "{day}/03/2024 à 21:0{minute} - ",
        "[{day}/3/24, 9:0{minute}:07 p.\xa0m.] ~\u202f",
        "2024/03/{day} 下午9:0{minute} - ",
        "{day}-03-2024 21.0{minute} - ",
        "[21:0{minute}, {day}/03/2024] ",
        "[{day} Mar 2024, 21:0{minute}] ",
        "2024-03-{day}T21:0{minute}:00Z ",
    ],
)
@pytest.mark.parametrize("is_reversed", [False, True])
def test_a_chat_log_in_any_locale(read, stamp, is_reversed):
    names = ["Mum 💐", "\u202a+1 (303) 555‑0100\u202c", "🌻 the allotment committee, east", "Al"]
    lines = [
        stamp.format(day=14 + n // 2, minute=n) + f"{names[n]}: {text}"
        for n, text in enumerate(TURNS)
    ]
    result = read("a.txt", "\n".join(lines[::-1] if is_reversed else lines))
    assert result.turns == [TURNS[:2], TURNS[2:]]
    assert result.speakers[0] == ["Mum 💐", "+1 (303) 555‑0100"]


def test_what_a_phone_wrote_is_left_out(read):
    android = [
        "Nachrichten und Anrufe sind Ende-zu-Ende-verschlüsselt.",
        'Al changed the subject to "Trip: May"',
        "Al: Open today?",
        "Bo: <Medien ausgeschlossen>",
        "Bo: IMG-01.jpg (file attached)\nUntil\n\nNote: six. <This message was edited>",
    ]
    iphone = [
        "Trip: \u200eMessages and calls are end-to-end encrypted.",
        "Al: \u200eAl changed this group's icon",
        "Al: Open today?",
        "Bo: \u200eBild weggelassen",
        "Bo: \u200e<attached: 01-PHOTO.jpg>",
        "Bo: Until\n\nNote: six. \u200e<This message was edited>",
    ]
    for stamp, lines in (("1/2/24, 9:00 - ", android), ("\u200e[1/2/24, 9:00:00] ", iphone)):
        result = read("a.txt", "\n".join(stamp + line for line in lines))
        assert result.turns == [["Open today?", "Until Note: six."]]
        assert result.dropped == {"notice": 2, "media": 2}


@pytest.mark.parametrize(
    "layout",
    [
        "{name}:\n{text}\n\n",
        "{name}:\n{text}\n",
        "{name}\n{text}\n\n",
        "{name}\n{text}\n",
        "{name}  10:02 AM\n{text}\n\n",
        "{name} — Today at 9:01 PM\n{text}\n",
        "{name} (00:03):\n{text}\n\n",
        "## {name}\n\n{text}\n\n",
        "**{name}:** {text}\n\n",
        "{name}: {text}\n\n",
        "\x1b[1;32m{name}\x1b[0m: {text}\n",
    ],
)
def test_the_layouts_of_a_transcript(read, layout):
    names = ["Maria del Carmen Ruiz Soto", "🌻 Nell"] * 2
    content = "".join(layout.format(name=n, text=t) for n, t in zip(names, TURNS, strict=True))
    result = read("a.txt", content)
    assert (result.turns, result.speakers) == ([TURNS], [names])
    assert read("a.txt", f"{content}-----\n{content}").turns == [TURNS] * 2


def test_a_name_above_a_paragraph_need_not_recur(read):
    names = ["ann", "bo", "ann", "bo", "Cy Doe"]
    content = "".join(f"{name}\nTurn {n}.\n\n" for n, name in enumerate(names))
    assert read("a.txt", content).speakers == [names]


def test_a_table_without_a_header_is_not_a_transcript(read):
    with pytest.raises(DataError, match="header is missing"):
        read("a.txt", "Open?\tYes.\nWhere?\tHere.\nWhen?\tNow.\n")
    assert read("a.txt", "A:\tOpen?\nB:\tYes.\nA:\tGood.\n").turns == [["Open?", "Yes.", "Good."]]


def test_short_turns_are_not_taken_for_names(read):
    dialogues = [["Hi", "Hello", "Where to", "Leeds"], ["Morning", "Where to", "York", "Right"]] * 3
    assert read("a.txt", "\n\n".join(map("\n".join, dialogues))).turns == dialogues


@pytest.mark.parametrize(
    "content",
    [
        "a\nb\n<|endoftext|>\nc\nd\n",
        "a\nb<|endoftext|>\nc\nd<|endoftext|>",
        "a\nb<|endoftext|>c\nd",
        "a<|endoftext|>b<|endoftext|>\nc<|endoftext|>d<|endoftext|>\n",
        "A: a</s>\nB: b</s>\n\nA: c</s>\nB: d</s>\n",
    ],
)
def test_an_end_of_text_marker_divides_dialogues(read, content):
    assert read("a.txt", content).turns == [["a", "b"], ["c", "d"]]


@pytest.mark.parametrize(
    ("start", "exchange", "end"),
    [
        ("<s>", "[INST] {} [/INST] {} </s>", "\n"),
        ("", "<s>[INST] {} [/INST] {} </s>", "\n"),
        ("<s>[INST] <<SYS>>\nBe brief.\n<</SYS>>\n\n", "[INST] {} [/INST] {} </s>", "\n"),
        ("", "<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n{}<|im_end|>\n", "\n"),
        ("", "<|im_start|>user\\n{}<|im_end|>\\n<|im_start|>assistant\\n{}<|im_end|>", "\n"),
        (
            "<|begin_of_text|>",
            "<|start_header_id|>user<|end_header_id|>\n\n{}<|eot_id|>"
            "<|start_header_id|>assistant<|end_header_id|>\n\n{}<|eot_id|>",
            "\n",
        ),
        (
            "<bos>",
            "<start_of_turn>user\n{}<end_of_turn>\n<start_of_turn>model\n{}<end_of_turn>\n",
            "",
        ),
        ("<|system|>\nBe brief.</s>\n", "<|user|>\n{}</s>\n<|assistant|>\n{}</s>\n", ""),
        ("", "### Human: {}### Assistant: {}", "\n"),
        ("", "USER: {} ASSISTANT: {}</s>", "\n"),
    ],
)
def test_a_chat_template_is_read_back_into_messages(read, start, exchange, end):
    text = start + exchange.format(*TURNS[:2]) + exchange.format(*TURNS[2:])
    result = read("a.txt", (text + end) * 2)
    assert result.turns == [TURNS] * 2 and list(result.replies) == TURNS[1::2] * 2
    assert read("a.jsonl", [{"text": text.replace("\\n", "\n")}] * 2).turns == [TURNS] * 2


def test_parlai(read):
    content = (
        "text:your persona: I bake.\\nOpen today?\tlabels:Until six.|Yes.\n"
        "text:And Sunday?\tlabels:Closed.\tlabel_candidates:No.|Closed.\tepisode_done:True\n"
        "text:a\teval_labels:b\tepisode_done:True\n"
    )
    result = read("a.txt", content)
    assert result.turns == [TURNS, ["a", "b"]]
    assert result.data.split("train").references(0) == ["Until six.", "Yes."]


@pytest.mark.parametrize(
    ("suffix", "content", "name"),
    [
        ("srt", "1\n00:00:01,000 --> 00:00:02,000\nHi\n", "subtitles"),
        ("vtt", "WEBVTT\n\n00:01.000 --> 00:02.000\nHi\n", "subtitles"),
        ("xml", "<chat>\n<message from='A'>Hi</message>\n</chat>", "XML"),
        ("htm", "<!DOCTYPE html>\n<p>Hi</p>\n", "HTML"),
        ("yml", "# chats\nconversations:\n- - Hi\n  - Hello\n", "YAML"),
        ("yaml", "- role: user\n  content: Hi\n", "YAML"),
        ("rtf", "{\\rtf1 Hi\nHello}", "a document"),
    ],
)
def test_another_format_is_refused_by_name(read, suffix, content, name):
    for file in (f"a.{suffix}", "a.txt", "a.csv"):
        with pytest.raises(DataError, match=f"{file} is {name}"):
            read(file, content)
