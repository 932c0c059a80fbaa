"""The model's side of the server: a batch of jobs in, an answer or an error for each out."""

import asyncio
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from client.facts import hide_python_warning
from client.server.jobs import Answer, ApiError, Choice, Job, Options, internal_error
from data_prep.context import Context
from data_prep.errors import PcvaeError
from pcvae.replies.candidate import Candidate
from pcvae.replies.propose import batch_size
from pcvae.replies.responder import Responder
from pcvae.runs.checkpoint import Checkpoint
from pcvae.runs.macros import MacroSource
from pcvae.settings.fields import Decoding


class ServedModel:
    """One of these is in the server's process, or one in each replica."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        decoding: Decoding,
        device: str,
        macros: MacroSource | None = None,
    ) -> None:
        hide_python_warning()
        self._responder, self._decoding = Responder(checkpoint, device, macros), decoding
        self.batch_size = batch_size(self._responder.model, decoding)
        self._thread = ThreadPoolExecutor(1)  # leaves the event loop free
        # Refuses what the backbone cannot decode, and spares the first caller the warm-up.
        self._responder.reply("Hello.", **decoding.model_dump())

    async def answer(self, jobs: Sequence[Job]) -> list[Answer | ApiError]:
        return await asyncio.wrap_future(self._thread.submit(self._answer_each, jobs))

    def _answer_each(self, jobs: Sequence[Job]) -> list[Answer | ApiError]:
        try:
            return self._answer_all(jobs)
        except Exception as error:
            if len(jobs) > 1:  # so that one job's failure is not its neighbours'
                return [answer for job in jobs for answer in self._answer_each([job])]
            is_callers = isinstance(error, PcvaeError)
            return [ApiError(400, str(error)) if is_callers else internal_error(error)]

    def _answer_all(self, jobs: Sequence[Job]) -> list[Answer | ApiError]:
        options = jobs[0].options
        if options.plan is not None:
            try:
                self._responder.check_plan(options.plan)
            except PcvaeError as error:
                return [ApiError(400, str(error), "plan", "invalid_value")] * len(jobs)
        contexts, seeds = [job.context for job in jobs], [job.seed for job in jobs]
        decoding = self._settings(options)
        longest = min(filter(None, [options.max_tokens, self._decoding.max_reply_tokens]))
        if not self._decoding.abstain:  # or else a reply is checked whole, and then cut
            decoding["max_reply_tokens"] = longest
        found = self._responder.choices(contexts, seeds, options.n, **decoding)
        return [
            Answer(
                [self._choice(job, each, longest) for each in candidates],
                self._prompt_tokens(job.context),
            )
            for job, candidates in zip(jobs, found, strict=True)
        ]

    def _settings(self, options: Options) -> dict[str, Any]:
        own = self._responder.settings.decoding()
        # Only what differs: a pinned plan's suggestions are sampled unless a strategy is named.
        changes = {name: value for name, value in self._decoding if value != getattr(own, name)}
        if options.temperature == 0:
            changes["strategy"] = "greedy"
        elif options.temperature or options.top_p not in (None, 1):
            asked = {"temperature": options.temperature, "top_p": options.top_p}
            changes |= {"strategy": "sample"} | {k: v for k, v in asked.items() if v is not None}
        return changes | {"plan": options.plan}

    def _choice(self, job: Job, found: Candidate, longest: int) -> Choice:
        if not (found.tokens or found.abstained):  # a macro, which only the caller may cut
            found = replace(found, tokens=self._count(found.text))
            longest = job.options.max_tokens or found.tokens + 1
        text, tokens = found.text, min(found.tokens, longest)
        if found.tokens > longest:
            fitting = bisect_right(range(len(text)), longest, key=lambda n: self._count(text[:n]))
            text = text[: fitting - 1].rstrip()
        stops = [] if found.abstained else [text.index(stop) for stop in job.stop if stop in text]
        if stops:
            text = text[: min(stops)]
            tokens = min(tokens, self._count(text))
        unsupported = [value for value in found.unsupported if value in text]
        reasons = found.reasons if found.abstained else []
        cut = replace(found, text=text, tokens=tokens, unsupported=unsupported, reasons=reasons)
        return Choice(cut, "length" if found.tokens >= longest and not stops else "stop")

    def _prompt_tokens(self, context: Context) -> int:
        rows = (row for facts in context.facts for row in facts.rows())
        texts = Counter([*context.turns, *(text for row in rows for each in row for text in each)])
        return sum(self._count(text) * times for text, times in texts.items())

    def _count(self, text: str) -> int:
        return len(self._responder.vocabulary.read(text))
