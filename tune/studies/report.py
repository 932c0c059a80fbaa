"""A study's Markdown, CSV and pictures, from its cells' files alone."""

from collections.abc import Iterable, Iterator, Sequence
from importlib.util import find_spec
from itertools import chain
from typing import Any

from data_prep.storage import Location
from pcvae.evaluation.score_table import BASELINES, COLUMNS, DECODINGS, Row, notes, scored
from pcvae.evaluation.tables import Table, csv_bytes, literal
from pcvae.terminal import out as terminal
from pcvae.terminal import printable
from tune.studies.definition import Study, file_name
from tune.studies.findings import Findings, Outline


def show_report(study: Study, outline: Outline, out: Location) -> None:
    """Write the report, and print its first table."""
    findings = Findings(outline, out)
    stem = file_name(study.name, findings.data_name)
    blocks = [f"# {literal(study.title or study.name)}: {literal(findings.data_name)}"]
    blocks += map(literal, _circumstances(findings))
    for title, keys in study.tables.items():
        blocks += [f"## {literal(title)}", _table(study, findings, keys).markdown()]
    rows = _shown_rows(study, findings)
    if lines := notes(rows, scored(rows, chain(*study.tables.values()))):
        blocks += ["## How to read them", "\n".join(f"- {literal(line)}" for line in lines)]
    if study.replies:
        blocks += _replies(findings)
    blocks += _pictures(study, findings, out, stem)
    blocks += _published(study, findings.data_name)
    (out / f"{stem}.csv").write_bytes(csv_bytes(_spreadsheet(findings)))
    (file := out / f"{stem}.md").write_bytes(("\n\n".join(filter(None, blocks)) + "\n").encode())
    terminal.print(printable(f"\n{study.title or study.name}: {findings.data_name}"), style="bold")
    for keys in list(study.tables.values())[:1]:
        fitting = keys[: max(1, (terminal.width - 32) // 15)]
        terminal.print(_table(study, findings, fitting), soft_wrap=False)
    terminal.print(printable(f"The whole report is {file}"))


def _table(study: Study, findings: Findings, keys: Sequence[str]) -> Table:
    """A row that was not run stays, and says so."""
    rows = _shown_rows(study, findings)
    rows = [row for row in rows if row.label in findings.status or scored([row], keys)]
    header = ["", "Seeds", *(COLUMNS[key].heading for key in keys)]
    return Table(header, [[r.label, _seeds(r, findings), *map(r.show, keys)] for r in rows])


def _shown_rows(study: Study, findings: Findings) -> list[Row]:
    return findings.rows(DECODINGS if study.decodings else ["control"])


def _seeds(row: Row, findings: Findings) -> str:
    if row.label in findings.status:
        return findings.status[row.label]
    return str(len(row.seeds)) if "decoding" in row.seeds[0] else ""


def _circumstances(findings: Findings) -> Iterator[str]:
    if not findings.complete:
        yield "Some cells are missing" + ("." if findings.baselines else ", the baselines' too.")
    if not (results := findings.everything()):
        return
    identities = [result["identity"] for result in results]
    settings = [identity["settings"] for identity in identities]
    protocol = identities[0]["protocol"]
    version = results[0].get("made_by", identities[0]["version"])
    sample = "the whole" if protocol["limit"] is None else "a fixed sample of the"
    yield (
        f"Preset {_either(s['preset'] for s in settings)}, "
        f"{_span(result['steps'] for result in results)} steps of "
        f"{_span(s['batch_size'] for s in settings)} examples "
        f"({_span(round(result['epochs'], 1) for result in results)} epochs), on "
        f"{_either(result['device'] for result in results)}. Each run's best checkpoint by "
        f"validation is scored on {sample} {protocol['split']} split. "
        f"pcvae {version}, data {identities[0]['data']}."
    )


def _replies(findings: Findings) -> Iterator[str]:
    samples = {label: found[0]["samples"] for label, found in findings.results.items() if found}
    if findings.baselines:
        samples |= {BASELINES[name]: s for name, s in findings.baselines["samples"].items()}
    if not samples:
        return
    yield "## Replies"
    yield "The contexts are a fixed random sample, and the replies are the first seed's."
    for group in zip(*samples.values(), strict=True):
        yield "\n>\n".join(f"> {literal(turn)}" for turn in group[0]["context"])
        rows = [[label, sample["reply"]] for label, sample in zip(samples, group, strict=True)]
        yield Table(["", "Reply"], rows, numeric=False).markdown()


def _pictures(study: Study, findings: Findings, out: Location, stem: str) -> Iterator[str]:
    if not (study.pictures and findings.everything()):
        return
    yield "## Pictures"
    if not find_spec("matplotlib"):
        yield "These need matplotlib. Install it, and repeat the command with `--report`."
        return
    from tune.studies.pictures import draw

    for title, picture in study.pictures.items():
        name = f"{stem}-{file_name(title)}.png"
        (out / name).write_bytes(draw(picture, findings, study.decodings))
        yield f"![{literal(title)}]({name})"


def _published(study: Study, data_name: str) -> Iterator[str]:
    same_data = [table for table in study.published if table.data.lower() in data_name.lower()]
    if study.published:
        yield "## Published, not measured here"
    for table in same_data or study.published:
        yield literal(f"{', '.join(filter(None, [table.source, table.data]))}. {table.note}")
        if table.rows:
            yield Table(table.header, table.rows).markdown()


def _spreadsheet(findings: Findings) -> Iterator[list[Any]]:
    rows = findings.rows()
    keys = scored(rows)
    names = [name for key in keys for name in (key, f"{key}_spread")]
    yield ["data", "system", "seeds", "status", "replies", *names]
    for row in rows:
        figures = [number for key in keys for number in row.figure(key) or (None, None)]
        status = _seeds(row, findings)
        status = "done" if status.isdigit() or not status else status
        replies = row.seeds[0]["replies"] if row.seeds else None
        yield [findings.data_name, row.label, len(row.seeds), status, replies, *figures]


def _either(values: Iterable[str]) -> str:
    return " or ".join(dict.fromkeys(values))


def _span(values: Iterable[float]) -> str:
    ordered = sorted(values)
    return " to ".join(dict.fromkeys(f"{value:,}" for value in (ordered[0], ordered[-1])))
