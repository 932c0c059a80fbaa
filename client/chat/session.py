"""A conversation with a model, and all that can be done to it. Nothing here draws."""

import asyncio
import secrets
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from client.chat.macros import Macros
from client.chat.model import Model, Request, explain
from client.chat.store import Chat, Message, is_facts
from client.errors import ChatError
from data_prep.dialogue import Broken
from data_prep.errors import PcvaeError
from data_prep.facts import read_facts
from data_prep.storage import Location
from pcvae.recipes.resolve import changed
from pcvae.runs.checkpoint import Checkpoint
from pcvae.runs.find import Place, find_checkpoint
from pcvae.settings.fields import Decoding
from pcvae.text.conversation import read_context

if TYPE_CHECKING:
    from pcvae.replies.candidate import Candidate
    from pcvae.runs.plans import Plan

NO_REPLY = "There is no reply yet. Send a message first."


class Session:
    """The chat changes only after the model has answered, so a cancelled call leaves no trace."""

    def __init__(
        self,
        run: Place,
        seed: int | None = None,
        changes: Mapping[str, Any] | None = None,
        macros: str | None = None,
        device: str = "cpu",
    ) -> None:
        self.run, self.device = Location(run), device
        self.checkpoint = find_checkpoint(run)
        self.macros = Macros(self.checkpoint, macros)
        self.model: Model | None = None
        self.chat = Chat()
        self.seed = secrets.randbelow(10_000) if seed is None else seed
        self.changes: dict[str, Any] = {}  # to the run's own decoding settings
        self.is_agent = False  # whether the person answers a customer, with the model's help
        self.pins: dict[int, int] = {}  # codebook to code
        self.alternatives: list[Candidate] = []  # to the last reply
        self.chosen: Candidate | None = None  # the one among them that is in the chat
        self._load_ended = asyncio.Event()
        self._load_failure = ""
        self.configure(changes or {})

    @property
    def decoding(self) -> Decoding:
        return changed(self.checkpoint.settings.decoding(), self.changes)

    @property
    def code_sizes(self) -> tuple[int, ...]:
        return self.model.responder.code_sizes if self.model else ()

    @property
    def plans(self) -> "Sequence[Plan]":
        return self.model.responder.plans if self.model else ()

    @property
    def has_prompt(self) -> bool:
        return self._last("user") is not None

    @property
    def ignores_facts(self) -> bool:
        """Whether the chat has facts that the model cannot read."""
        cannot = self.model is not None and not self.model.responder.uses_facts
        return cannot and any(map(is_facts, self.chat.messages))

    @property
    def last_reply(self) -> Message | None:
        messages = self.chat.messages
        return messages[-1] if messages and messages[-1]["role"] == "assistant" else None

    @property
    def draft(self) -> str | None:
        """The suggestion that an agent has yet to send or change; None between customers' turns."""
        if not (self.is_agent and (reply := self.last_reply)) or reply.get("reviewed"):
            return None
        return "" if reply.get("abstained") else reply["content"]

    def review(self, text: str) -> None:
        """A person has made this the last reply, so it may be learnt."""
        if (reply := self.last_reply) is None:
            raise ChatError(NO_REPLY)
        if not (text := text.strip()):
            raise ChatError("Write the reply first.")
        if text != reply["content"] or reply.get("abstained"):
            reply, self.chosen = (
                {"role": "assistant", "content": text, "offered": reply.get("offered")},
                None,
            )
        self.chat.messages[-1] = reply | {"reviewed": True}

    async def load(self, run: Place) -> None:
        """Take up the best checkpoint of `run`. If that fails, the model in use stays."""
        self._load_ended.clear()  # a message sent meanwhile waits for the new model
        try:
            self.model = await asyncio.to_thread(Model, run, self.macros.path, self.device)
        except Exception as error:
            self._load_failure = explain(error)
            self._load_ended.set()
            raise ChatError(self._load_failure) from error
        self.run, self.checkpoint = Location(run), self.model.responder.checkpoint
        self.macros = self.model.macros
        self.pins = {}  # another checkpoint gives its codes other meanings
        self.alternatives, self.chosen = [], None
        self._load_ended.set()

    async def better_checkpoint(self) -> Checkpoint | None:
        """The run's best, if that is no longer the one in use."""
        try:
            best = await asyncio.to_thread(find_checkpoint, self.run)
        except PcvaeError:
            return None  # perhaps caught in the middle of a save
        return best if best.files != self.checkpoint.files else None

    def configure(self, choices: Mapping[str, Any]) -> None:
        """Change the seed or decoding settings: all of them, or none."""
        choices = dict(choices)
        try:
            seed = int(choices.pop("seed", self.seed))
        except (TypeError, ValueError):
            raise ChatError("The seed must be a whole number, as in /seed 7.") from None
        wanted, own = changed(self.decoding, choices), self.checkpoint.settings
        self.seed = seed
        self.changes = {name: value for name, value in wanted if value != getattr(own, name)}

    def open(self, chat: Chat) -> None:
        self.chat = chat
        self._step_back()

    def undo(self) -> str:
        """Take back the user's last message and what followed it."""
        if (start := self._last("user")) is None:
            raise ChatError("There is nothing to undo.")
        text = self.chat.messages[start]["content"]
        del self.chat.messages[start:]
        self._step_back()
        return text

    def latest_facts(self) -> str:
        place = self._last("system", "tool")
        return "" if place is None else self.chat.messages[place]["content"]

    def give_facts(self, text: str) -> None:
        """They answer the user's last message, as a lookup would, in place of any that did."""
        messages, end = self.chat.messages, self._reply_position()
        start = end - 1 if end and is_facts(messages[end - 1]) else end
        messages[start:end] = _facts_messages("tool" if self.has_prompt else "system", text)

    def edit_facts(self, text: str) -> None:
        """Change the latest facts where they stand. An empty text removes them."""
        if (place := self._last("system", "tool")) is None:
            self.give_facts(text)
        else:
            messages = self.chat.messages
            messages[place : place + 1] = _facts_messages(messages[place]["role"], text)

    async def send(self, text: str) -> None:
        model = await self._loaded()
        message = {"role": "user", "content": text, **model.remarks(text)}
        drawn = await model.offer(self._request([*self.chat.messages, message]))
        self.chat.messages.append(message)
        self.alternatives = drawn
        self.choose(drawn[0])

    async def redraw(self) -> None:
        """Answer the last message again, as the settings and pins now stand."""
        self.alternatives = await (await self._loaded()).offer(self._request())
        self.choose(self.alternatives[0])

    async def regenerate(self) -> bool:
        """Move to the next seed, and to its best reply that is new. False if it has none."""
        model = await self._loaded()
        request = self._request()._replace(seed=self.seed + 1)
        drawn = await model.draw(request)
        self.seed = request.seed
        if self.plans:  # they are listed, whatever the seed, so go on down the list
            after = next((n for n, one in enumerate(drawn, 1) if self._is_last_reply(one)), 0)
            drawn = drawn[after:] + drawn[:after]
        else:
            self.alternatives = drawn
        fresh = [one for one in drawn if not self._is_last_reply(one)]
        self.choose((fresh or drawn)[0])
        return bool(fresh)

    async def answer_as(self, plan: str) -> None:
        drawn = await (await self._loaded()).draw(self._request()._replace(plan=plan))
        self.choose(drawn[0])

    def wording(self) -> str:
        """The last reply as a macro's text, with a slot for each value."""
        reply = self.last_reply
        if reply is None or self.model is None:
            raise ChatError(NO_REPLY)
        if macro := self.macros.every().get(reply.get("macro", "")):
            return macro.text
        context = self._request().context
        return (
            ""
            if reply.get("abstained")
            else self.model.responder.slotted(context, reply["content"])
        )

    def reword(self, text: str) -> None:
        """A reply that is no macro gets a new one, for messages like the user's last."""
        if self.last_reply is None:
            raise ChatError(NO_REPLY)
        if macro := self.macros.every().get(self.last_reply.get("macro", "")):
            self.macros.reword(macro, text)
        else:
            self.macros.add(text, self._request().context.turns[-1])

    async def plan_probabilities(self) -> dict[str, float]:
        return await (await self._loaded()).plan_probabilities(self._request())

    async def find_alternatives(self) -> None:
        """Draw them for a reply that is already there, and leave it be."""
        model = await self._loaded()
        drawn = await model.offer(self._request())
        found, codes = next(filter(self._is_last_reply, drawn), None), self._stored_codes()
        if codes and not (found and dict(enumerate(found.codes)) == codes):
            # Its codewords may have been pinned or changed by hand.
            held = await model.draw(self._request()._replace(pins=codes))
            found = next(filter(self._is_last_reply, held), found)
        self.alternatives, self.chosen = drawn, None
        if found:
            self._mark(found)

    def choose(self, candidate: "Candidate") -> None:
        offered = [one.text for one in self.alternatives if not one.abstained]
        self._mark(candidate)
        reply = {
            "role": "assistant",
            "content": candidate.text,
            "codes": list(candidate.codes),
            "run": self.run.name,
            "step": self.checkpoint.progress.step,
            "seed": self.seed,
            "decoding": dict(self.changes),
            "offered": offered,
            **({"plan": candidate.plan} if candidate.plan else {}),
            **({"macro": candidate.macro} if candidate.macro else {}),
            **({"unsupported": list(candidate.unsupported)} if candidate.unsupported else {}),
            **({} if candidate.confidence is None else {"confidence": candidate.confidence}),
            **({"abstained": True, "reasons": candidate.reasons} if candidate.abstained else {}),
        }
        self.chat.messages[self._reply_position() :] = [reply]

    def codes(self) -> tuple[int, ...]:
        """The last reply's; if it came from another model or other settings, the winner's."""
        if not self.alternatives:
            raise ChatError(NO_REPLY)
        if not (codes := (self.chosen or self.alternatives[0]).codes):
            raise ChatError("This reply is one of your macros, and has no codewords.")
        return codes

    def pin(self, book: int, code: int) -> bool:
        """True if the last reply has yet to use it."""
        self.pins[book] = code
        return self.has_prompt and not (
            self.chosen and self.chosen.codes[book : book + 1] == (code,)
        )

    def adopt(self, variation: "Candidate") -> None:
        """Choose a reply whose codes were changed by hand. A pin moves with its code."""
        self.pins = {book: variation.codes[book] for book in self.pins}
        self.choose(variation)

    async def variation(self, book: int, code: int) -> "Candidate":
        """The last reply as it would be with one codeword changed and the rest held."""
        codes = self.codes()
        if self.chosen and codes[book] == code:
            return self.chosen
        model, pins = await self._loaded(), {**dict(enumerate(codes)), book: code}
        return (await model.draw(self._request()._replace(pins=pins)))[0]

    async def likely_codes(self, book: int) -> list[int]:
        return await (await self._loaded()).likely_codes(self._request(), self.codes()[:book])

    def first_seen(self) -> int:
        """The oldest message that the model will read with the user's next one."""
        return self._window([*self.chat.messages, {"role": "user", "content": "next"}])

    def _mark(self, candidate: "Candidate") -> None:
        """List it among the alternatives, in place of one with the same words, as the chosen."""
        texts = [one.text for one in self.alternatives]
        if candidate.text in texts:
            self.alternatives[texts.index(candidate.text)] = candidate
        elif candidate.abstained:  # it is no alternative to those that passed
            self.chosen = None
            return
        elif self.alternatives and self.alternatives[0].abstained:
            self.alternatives = [candidate]
        elif self.plans:  # the suggestions keep their keys
            self.alternatives.append(candidate)
        else:
            self.alternatives.insert(0, candidate)
        self.chosen = candidate

    def _window(self, messages: list[Message]) -> int:
        """Where the model's context begins. Messages in a row from one speaker are one turn."""
        settings, turns, tokens, speaker = self.checkpoint.settings, 0, 0, None
        for index in reversed(range(len(messages))):
            message = messages[index]
            if is_facts(message) or not message["content"].strip():
                continue
            turns, speaker = turns + (message["role"] != speaker), message["role"]
            if turns > settings.context_turns or 0 < settings.context_tokens <= tokens:
                return index + 1
            if settings.context_tokens and self.model:
                tokens += self.model.tokens_read(message["content"])
        return 0

    def _request(self, messages: list[Message] | None = None) -> Request:
        if not (messages or self.has_prompt):
            raise ChatError(NO_REPLY)
        messages = messages or self.chat.messages[: self._reply_position()]
        context = read_context([{"role": m["role"], "content": m["content"]} for m in messages])
        return Request(context, self.seed, dict(self.changes), dict(self.pins))

    def _reply_position(self) -> int:
        """Just after the user's last message, and any facts that answer it."""
        place = self._last("user", "system", "tool")
        return 0 if place is None else place + 1

    def _last(self, *roles: str) -> int | None:
        places = (i for i, message in enumerate(self.chat.messages) if message["role"] in roles)
        return max(places, default=None)

    def _is_last_reply(self, candidate: "Candidate") -> bool:
        return self.last_reply is not None and candidate.text == self.last_reply["content"]

    def _stored_codes(self) -> dict[int, int]:
        """The last reply's codes by codebook, if this model has such codes."""
        codes, sizes = (self.last_reply or {}).get("codes"), self.code_sizes
        if not isinstance(codes, list) or len(codes) != len(sizes):
            return {}
        return {book: int(code) for book, code in enumerate(codes) if code in range(sizes[book])}

    def _step_back(self) -> None:
        """An earlier reply is now the last: with its seed, its alternatives can be drawn again."""
        self.alternatives, self.chosen = [], None
        if isinstance(seed := (self.last_reply or {}).get("seed"), int):
            self.seed = seed

    async def _loaded(self) -> Model:
        await self._load_ended.wait()
        if self.model is None:
            raise ChatError(f"{self._load_failure} Ctrl+L tries again; /load RUN opens another.")
        return self.model


def _facts_messages(role: str, text: str) -> list[Message]:
    """One message that holds the facts as typed, or none if they are empty."""
    try:
        facts = read_facts(text)
    except Broken as cause:
        raise ChatError(f"The chat cannot take this: {cause}.") from None
    role = "tool" if isinstance(facts, str) else role  # system text may be taken for instructions
    return [] if facts is None else [{"role": role, "content": text.strip()}]
