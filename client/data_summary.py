"""The summary of prepared data that `pcvae prepare` and `pcvae inspect` print."""

from functools import partial
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

from rich.text import Text

from data_prep.dialogue import SPLITS
from data_prep.errors import DataError
from data_prep.limits import MAX_TURN_TOKENS
from data_prep.tally import REASONS
from pcvae.terminal import log, out, print_json, printable

if TYPE_CHECKING:
    from data_prep.dataset import PreparedData

_OVERLAP = "also in training: {dialogues:,} of the dialogues, {examples:,} of the examples"


def show_data(data: "PreparedData", json: bool = False) -> None:
    """Repeat the report that made the data, unless the data has been damaged since."""
    if data.location.is_local:  # remote shards would have to be downloaded
        data.verify()
    if json:
        print_json(data.manifest["report"])
        return
    show_row("Data", str(data.location))
    try:
        show_report(data.manifest["report"])
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise DataError(
            f"The report in {data.location}/manifest.json is damaged. Prepare the data again."
        ) from error


def show_feedback(path: Path, json: bool) -> None:
    from data_prep.feedback import OUTCOMES, outcome
    from data_prep.files import SourceFile
    from data_prep.readers.feedback import is_feedback
    from data_prep.readers.json_stream import json_lines

    counts = dict.fromkeys(OUTCOMES, 0)
    file = SourceFile(partial(path.open, "rb"), PurePosixPath(path.name), str(path))
    for place, record in json_lines(file):
        try:
            counts[outcome(record["offered"], record["sent"])] += is_feedback(record)
        except (LookupError, TypeError, AttributeError):
            raise DataError(f"{place} is no feedback. Give prepared data or a run.") from None
    print_json({"feedback": counts}) if json else show_row("Feedback", _outcomes(counts))


def _outcomes(counts: dict[str, int]) -> str:
    total = max(1, sum(counts.values()))
    return ", ".join(f"{count:,} {name} ({count / total:.0%})" for name, count in counts.items())


def dump_data(data: "PreparedData") -> None:
    for split in [data.split(name) for name in SPLITS]:  # damage is found before the first line
        for dialogue in split.dialogues():
            print_json(dialogue)


def show_report(report: dict[str, Any]) -> None:
    show_row("Source", f"{report['source']:s}: {_files(report)}")
    for unit, counts in report["counts"].items():
        show_row(
            unit.title(), "{read:,} read = {kept:,} kept + {dropped:,} dropped".format(**counts)
        )
    show_row("Dropped", *(f"{n:,} {REASONS[why].words}" for why, n in report["dropped"].items()))
    if pieces := report["dialogues"] - report["counts"]["dialogues"]["kept"]:
        show_row("Divided", f"{pieces:,} more dialogues were made by cutting at dropped turns")
    show_row("Splits", _how_split(report))
    for split, facts in report["splits"].items():
        lines = [
            f"{facts['dialogues']:,} dialogues, {report['examples'][split]:,} examples, "
            f"{facts['unknown_rate']:.2%} unknown words"
        ]
        if any((shared := report["overlap"].get(split, {})).values()):
            lines.append(_OVERLAP.format(**shared))
        show_row(split.title(), *lines)
    show_row("Speakers", _counted(report["speakers"]) or "not named")
    sides = {"all": "every turn", "assistant": "one side", "mixed": "one side, where roles say so"}
    learnt = _counted(report["learnt"]) if report["respond"] != "all" else ""
    hint = " (to learn one side, give --assistant NAME)" if report["speakers"] else ""
    show_row("Learns", sides[report["respond"]] + (f": {learnt}" if learnt else hint))
    show_row(
        "Vocabulary",
        "{size:,} words, each seen {min_count:d} or more times".format(**report["vocabulary"]),
    )
    spread = "mean {mean}, median {median}, 95% within {p95}, longest {max:,}"
    show_row(
        "Tokens", *(f"per {unit}: {spread.format(**n)}" for unit, n in report["lengths"].items())
    )
    if report["cut_turns"]:
        show_row(
            "Cut",
            f"{report['cut_turns']:,} turns of over {MAX_TURN_TOKENS} tokens "
            "(stored whole, and cut by the model)",
        )
    if (known := report.get("facts", {})).get("given"):
        counts = "{given:,} in {dialogues:,} dialogues; {examples:,} examples have some"
        show_row("Facts", counts.format(**known))
    if any(report.get("feedback", {}).values()):
        show_row("Feedback", _outcomes(report["feedback"]))
    if report.get("labels"):
        show_row(
            "Labels",
            ", ".join(report["labels"]) + " (for evaluate --by; input only if they are facts)",
        )
    if report["acts"]:
        show_row("Acts", f"{report['acts']:,} classes")
    if report["redacted"]:
        show_row("Redacted", _counted(report["personal_details"]) or "nothing was found")
    show_row("Fingerprint", report["fingerprint"])
    show_row("Read as", *report.get("reading", ()))
    for number, sample in enumerate(report["samples"], 1):
        texts = [*sample["context"], sample["reply"]]
        marks = ["  "] * len(sample["context"]) + ["> "]
        turns = zip(marks, sample["speakers"], texts, strict=True)
        lines = [f"  {_turn('(facts)', value)}" for value in sample.get("facts", ())]
        lines += [f"{mark}{_turn(name, text)}" for mark, name, text in turns]
        show_row(f"Example {number}", *lines)
    show_warnings(report)


def _files(report: dict[str, Any]) -> str:
    files = report["files"]
    kinds = dict.fromkeys(
        file[key] for key in ("format", "encoding") for file in files if file[key]
    )
    columns = ", ".join(f"{role} = {name.strip()}" for role, name in files[0]["columns"].items())
    count = f"{report['file_count']:,} file" + "s" * (report["file_count"] > 1)
    return f"{count} ({', '.join(kinds)})" + (columns and f"; {columns}")


def _how_split(report: dict[str, Any]) -> str:
    given = [split for split, facts in report["splits"].items() if facts.get("given")]
    if len(given) == len(report["splits"]):
        return "the source's own"
    hashed = "by a hash of each dialogue"
    return f"the source's own {' and '.join(given)}; otherwise {hashed}" if given else hashed


def _counted(counts: dict[str, int]) -> str:
    listed = [f"{name[:40]} ({count:,})" for name, count in counts.items()]
    return ", ".join(listed[:8]) + ", ..." * (len(listed) > 8)


def _turn(speaker: str | None, text: str) -> str:
    line = f"{speaker}: {text}" if speaker else text
    return line if len(line) <= 160 else line[:157] + "..."


def show_row(label: str, *lines: str) -> None:
    for number, line in enumerate(lines):
        heading = Text(f"{'' if number else label:<13}", "bold")
        out.print(heading + Text(printable(line).replace("\n", "\\n"), "not bold"))


def show_warnings(report: dict[str, Any]) -> None:
    for warning in report["warnings"]:
        log.print(Text(f"Warning: {printable(warning)}", "yellow"))
