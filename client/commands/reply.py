"""`pcvae reply` and `pcvae check`, which answer each line of standard input."""

from typing import TYPE_CHECKING, Annotated, Any

from client.commands.lines import EncodingOption, Record, answer_lines, open_model
from client.commands.options import (
    DecodingOption,
    DeviceOption,
    MacrosOption,
    RunArgument,
    SeedOption,
)
from pcvae.errors import ConversationError
from pcvae.terminal import JsonFlag, option, print_json, printable

if TYPE_CHECKING:
    from data_prep.context import Context

_NO_REPLY: Record = {
    "reply": "",
    "abstained": False,
    "reasons": [],
    "codes": [],
    "plan": None,
    "macro": None,
    "confidence": None,
    "unsupported": [],
}

_UNCHECKED: Record = {"passed": False, "reasons": [], "confidence": None, "unsupported": []}


def reply(
    run: RunArgument,
    seed: SeedOption = None,
    suggestions: Annotated[
        int | None, option("N", "Offer up to N different replies.", min=1)
    ] = None,
    plan: Annotated[str | None, option("NAME", "Answer with this plan, or this macro.")] = None,
    macros: MacrosOption = None,
    device: DeviceOption = "cpu",
    assignments: DecodingOption = None,
    encoding: EncodingOption = "utf-8-sig",
    as_json: JsonFlag = False,
) -> None:
    """Reply to each line of standard input: a text, a JSON list of turns, or a JSON record."""
    responder, changes = open_model(run, assignments, macros, device)

    from pcvae.replies.candidate import Candidate, Suggestion

    if suggestions and seed is None:
        seed = 0  # the same input gives the same suggestions, and a reply to match
    options = {"plan": plan, **changes}
    responder.suggest_batch([], suggestions or 1, seed, **options)  # refuses bad options at once

    def answer(context: "Context", _: Any) -> Record:
        several: list[Candidate] = []
        if suggestions:
            (several,) = responder.suggestions([context], [seed or 0], suggestions, **options)
        if several and responder.suggests_its_reply(suggestions or 1, **options):
            best = several[0]
        else:
            (best,) = responder.best([context], seed, **options)
        if several and best.abstained != several[0].abstained:  # they were drawn in different ways
            best = several[0]
        offered = [one._asdict() for one in Suggestion.all_of(several)]
        return {
            "reply": best.text,
            "abstained": best.abstained,
            "reasons": best.reasons if best.abstained else [],
            "codes": [] if best.abstained else best.codes,
            "plan": best.plan,
            "macro": best.macro,
            "confidence": best.confidence,
            "unsupported": best.unsupported,
        } | ({"suggestions": offered} if suggestions else {})

    blank: Record = _NO_REPLY | ({"suggestions": []} if suggestions else {})
    for record in answer_lines(responder, encoding, blank, answer):
        if as_json:
            print_json(record)
        else:
            texts = [one["reply"] for one in record.get("suggestions") or [record]]
            print("\t".join(printable(" ".join(text.split())) for text in texts), flush=True)


def check(
    run: RunArgument,
    macros: MacrosOption = None,
    device: DeviceOption = "cpu",
    assignments: DecodingOption = None,
    encoding: EncodingOption = "utf-8-sig",
    as_json: JsonFlag = False,
) -> None:
    """Judge the `reply` of each JSON record on standard input, such as an agent's draft."""
    responder, changes = open_model(run, assignments, macros, device)

    def answer(context: "Context", record: Any) -> Record:
        if not (isinstance(record, dict) and "reply" in record):
            raise ConversationError(
                'This has no reply to check. Write {"messages": ["hi"], "reply": "Hello!"}.'
            )
        return responder.check(context, record["reply"], **changes)._asdict()

    for record in answer_lines(responder, encoding, _UNCHECKED, answer):
        if as_json:
            print_json(record)
        else:
            outcome = "passed" if record["passed"] else "withheld" if record["reasons"] else ""
            print(printable("\t".join([outcome, *record["reasons"]])), flush=True)
