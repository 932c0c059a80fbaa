"""A user of the real app, who presses keys and reads the screen."""

import asyncio
import json
import re
import time
from contextlib import asynccontextmanager

from textual import events
from textual.geometry import Region
from textual.keys import _character_to_key

from client.chat.app import ChatApp
from client.chat.session import Session
from client.chat.store import chats_folder

TRAINS, HOTEL, FOOD = "Any trains to Ely?", "I need a cheap hotel.", "Where can we eat tonight?"
SEED = 3
PATIENCE = 60  # seconds


@asynccontextmanager
async def chatting(run, size=(120, 40), wait=True, **changes):
    app = ChatApp(Session(run, SEED, changes))
    async with app.run_test(size=size) as pilot:
        user = User(pilot)
        if wait:
            await user.wait()
        yield user


class User:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app
        self.main, self.session = self.app.screen, self.app.session

    async def type(self, text):
        for character in text:
            self.app.post_message(events.Key(_character_to_key(character), character))
        await self.settle()

    async def paste(self, text):
        self.app.post_message(events.Paste(text))
        await self.settle()

    async def press(self, *keys, wait=True):
        for key in keys:
            self.app.post_message(events.Key(key, None))
            await (self.wait() if wait else self.settle())

    async def send(self, *lines, wait=True):
        for line in lines:
            await self.type(line)
            await self.press("enter", wait=wait)

    async def settle(self):
        """Let messages pass from the app to a widget, up to the screen, and back."""
        for _ in range(4):
            await self.pilot.pause(0)

    async def wait(self):
        await self.settle()
        if self.main.busy:
            await self.until(lambda: not self.main.busy)
            await self.settle()

    async def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline, f"It never happened:\n{self.screen()}"
            await asyncio.sleep(0.005)

    async def sees(self, text, where=None):
        await self.until(lambda: text in self.reads(where))

    def screen(self):
        """Exactly the characters that the terminal is sent."""
        screen = self.app.screen
        with self.app._context():
            screen._set_dirty()
            update = screen._compositor.render_update(True, self.app._background_screens)
        return "\n".join("".join(s.text for s in line).rstrip() for line in update.strips)

    def reads(self, where=None):
        """The words in one widget, or on the screen, with wrapped lines joined."""
        if where is None:
            text = self.screen()
        else:
            widget = self.app.screen.query_one(where)
            strips = widget.render_lines(Region(0, 0, *widget.region.size))
            text = "\n".join(strip.text for strip in strips)
        return " ".join(re.sub("[\u2500-\u259f]", " ", text).split())

    @property
    def draft(self):
        return self.main.composer.text

    @property
    def turns(self):
        return [message["content"] for message in self.session.chat.messages]


def saved():
    """Each saved chat, parsed."""
    return [json.loads(file.read_bytes()) for file in chats_folder().children()]


def saved_turns():
    return sorted([message["content"] for message in chat["messages"]] for chat in saved())


def write_chat(name, *turns, **keys):
    roles = ("user", "assistant")
    messages = [{"role": roles[i % 2], "content": text} for i, text in enumerate(turns)]
    file = chats_folder() / f"{name}.jsonl"
    record = {"format_version": 1, "title": name, "messages": messages, **keys}
    file.write_bytes(json.dumps(record).encode() + b"\n")
    return file
