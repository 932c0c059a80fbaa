"""Chats on disk: reopening, renaming, deleting, damage, and two clients."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from client.chat import store
from client.chat.store import Chat, chats_folder
from client.errors import ChatError
from data_prep.dataset import PreparedData
from data_prep.dialogue import SPLITS
from data_prep.options import PrepareOptions
from data_prep.prepare import prepare
from tests.client.chat.driver import (
    FOOD,
    HOTEL,
    SEED,
    TRAINS,
    chatting,
    saved,
    saved_turns,
    write_chat,
)


async def test_reopen_rename_and_delete(run, model):
    async with chatting(run) as user:
        await user.send(TRAINS, "/rename Trip")
        before = user.turns
    async with chatting(run) as user:
        await user.send("/chats")
        await user.sees("Trip")
        await user.type("r")
        await user.sees("Enter renames")
        await user.send("Day out")
        await user.until(lambda: saved()[0]["title"] == "Day out")
        await user.press("enter", "up")
        assert user.draft == TRAINS
        await user.press("enter")
        assert saved_turns() == [[*before, TRAINS, model.reply([*before, TRAINS], SEED)]]

        await user.press("ctrl+o")
        for answer, left in (("n", 1), ("y", 0)):
            await user.type("d")
            await user.sees("Delete “Day out”?")
            await user.type(answer)
            await user.sees("Day out" if left else "No chat is saved yet")
            assert len(saved()) == left
        await user.press("escape")
        assert user.turns == []

        await user.send(HOTEL, "/delete")
        await user.type("y")
        await user.until(lambda: user.turns == saved() == [])


async def test_prepare_reads_saved_chats(run, tmp_path):
    async with chatting(run) as user:
        await user.send(TRAINS, HOTEL, "/new", FOOD)
    prepare(chats_folder().local_path, tmp_path / "data", PrepareOptions(learn_unreviewed=True))
    data = PreparedData(tmp_path / "data")
    read = [dialogue["turns"] for split in SPLITS for dialogue in data.split(split).dialogues()]
    assert sorted(read) == saved_turns()


async def test_two_clients_in_one_chat_lose_nothing(run):
    write_chat("shared", TRAINS, "At noon.")
    async with chatting(run) as user:
        await user.press("ctrl+o", "enter")
        async with chatting(run) as other:
            await other.press("ctrl+o", "enter")
            await other.send(FOOD)
        await user.send(HOTEL)
        await user.sees("goes on as a copy", "Notice")
        assert saved_turns() == sorted([user.turns, other.turns])


def test_clients_that_save_at_the_same_moment_lose_nothing():
    file = write_chat("shared", TRAINS, "At noon.")
    chats = [Chat.read(file) for _ in range(4)]
    for number, chat in enumerate(chats):
        chat.messages.append({"role": "user", "content": str(number)})
    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(Chat.save, chats)) == [False, True, True, True]
    assert [turns[-1] for turns in saved_turns()] == list("0123")


def test_deleting_spares_what_another_client_has_added():
    file = write_chat("shared", TRAINS, "At noon.")
    chat = Chat.read(file)
    write_chat("shared", TRAINS, "At noon.", HOTEL)
    chat.messages.clear()
    chat.save()
    assert saved_turns() == [[TRAINS, "At noon.", HOTEL]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_edited_chat_is_left_alone_until_it_changes_and_keeps_its_keys(encoding):
    file = write_chat("edited", "Café?", "Oui.", source="mine")
    text = json.dumps(file.read_json(), indent=2, ensure_ascii=False).replace("\n", "\r\n")
    file.write_bytes(text.encode(encoding))
    chat = Chat.read(file)
    chat.save()
    assert file.read_bytes() == text.encode(encoding)
    chat.title = "French"
    assert not chat.save()
    assert (saved()[0]["source"], saved_turns()) == ("mine", [["Café?", "Oui."]])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not one JSON object"),
        (b"\xff\x00\x93", "not one JSON object"),
        (b"[" * 100_000, "not one JSON object"),
        (b'{"messages": [{"role": "user", "content": 7}]}', "no list of user and assistant"),
        (b'{"format_version": 3}', "Upgrade pcvae"),
        (b" " * 200_000, "too long for a chat"),
    ],
    ids=range(6),
)
def test_an_unreadable_chat_names_its_cause(content, cause, monkeypatch):
    monkeypatch.setattr(store, "MAX_RECORD_BYTES", 150_000)
    (file := chats_folder() / "bad.jsonl").write_bytes(content)
    with pytest.raises(ChatError, match=cause):
        Chat.read(file)


async def test_a_damaged_chat_is_reported_and_left_as_it_is(run):
    (file := chats_folder() / "cut.jsonl").write_bytes(b'{"messages": [{"ro')
    async with chatting(run) as user:
        await user.type("my draft")
        await user.press("ctrl+o", "enter")
        await user.sees("cannot be read")
        await user.sees("is damaged", ".problem")
        await user.press("escape")
        assert (user.draft, file.read_bytes()) == ("my draft", b'{"messages": [{"ro')


async def test_a_chat_with_odd_extras_and_no_last_reply_goes_on(run, model):
    messages = [
        {"role": "assistant", "content": "", "codes": "many"},
        {"role": "user", "content": "Hello.", "unknown_words": [None, ""], "unread_tokens": "x"},
        {"role": "assistant", "content": "Hi \ud800", "codes": [99, {}], "seed": "x"},
        {"role": "user", "content": TRAINS},
    ]
    write_chat("odd", messages=messages)
    async with chatting(run) as user:
        await user.press("ctrl+o", "enter")
        await user.send("/pick 1")
        assert user.turns[4:] == [model.reply(messages, SEED)]
        await user.press("ctrl+t")
        assert len(user.turns) == 3 and user.session.alternatives


async def test_a_chat_that_cannot_be_saved_says_so_and_is_saved_later(run):
    chats_folder().write_bytes(b"a file where the folder should be")
    async with chatting(run) as user:
        await user.send(TRAINS, "/export")
        await user.sees("The chat is not saved", "Notice")
        await user.sees("Exported to", "Notice")
        chats_folder().remove()
        await user.send(HOTEL)
        assert saved_turns() == [user.turns] and "not saved" not in user.reads()
