"""`pcvae check`."""

from typing import TYPE_CHECKING, Any

from client.commands.lines import EncodingOption, Record, answer_lines, open_model
from client.commands.options import DecodingOption, RunArgument
from pcvae.errors import ConversationError
from pcvae.terminal import JsonFlag, print_json, printable

if TYPE_CHECKING:
    from data_prep.context import Context

_UNCHECKED: Record = {"passed": False, "reasons": [], "confidence": None, "unsupported": []}


def check(
    run: RunArgument,
    assignments: DecodingOption = None,
    encoding: EncodingOption = "utf-8-sig",
    as_json: JsonFlag = False,
) -> None:
    """Judge the `reply` of each JSON record on standard input, such as an agent's draft."""
    responder, changes = open_model(run, assignments)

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
