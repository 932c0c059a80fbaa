"""From a source to prepared data: read, tokenise in parallel, choose words, write, publish."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from data_prep.cache import cache_path, locked
from data_prep.chunks import Spool, encode_chunk
from data_prep.corpora import CORPORA, Corpus
from data_prep.dataset import PreparedData
from data_prep.dialogue import SPLITS, BadRecord, Dialogue
from data_prep.errors import DataError, StorageError
from data_prep.guard import check_reading
from data_prep.options import PrepareOptions
from data_prep.parallel import Map
from data_prep.personal import shown
from data_prep.report import build_report, check_learnable
from data_prep.shards import OPTIONAL_COLUMNS, ShardWriter, check_replaceable
from data_prep.sources import Source, open_source
from data_prep.storage import Location
from data_prep.tally import Tally
from data_prep.vocabulary import Vocabulary

_CHUNK_CHARACTERS = 2**18
# Below this many training tokens, every word is kept; above it, those seen at least twice.
_SMALL_CORPUS = 100_000
# Raise the number whenever the built-in corpus would be prepared differently.
_BUILTIN = "chitchat-1"

Progress = Callable[[int], None]


def prepare(
    source: str | os.PathLike[str] | Corpus,
    out: str | os.PathLike[str] | Location,
    options: PrepareOptions | None = None,
    map: Map = map,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Prepare a corpus name, file, folder or zip into `out`, and return the report.

    `map` must be lazy and keep order. `progress` is told how many dialogues have been read.
    """
    options, out = options or PrepareOptions(), Location(out)
    check_replaceable(out)
    try:
        with tempfile.TemporaryDirectory(prefix="pcvae-prepare-") as scratch, ExitStack() as stack:
            opened = open_source(source, options, stack)
            options = _with_split_rule(options, out)
            spool = Spool(Path(scratch))
            tally = _tokenize(opened, options, spool, map, progress)
            check_reading(opened, tally, options)
            check_learnable(opened, tally, options)
            return _write(opened, options, tally, spool, out)
    except OSError as error:
        raise StorageError(
            f"Cannot work in {tempfile.gettempdir()}: {error}. Point TMPDIR at a disk with room."
        ) from error


def builtin_data() -> Location:
    """The built-in corpus, prepared once in the user's cache."""
    path = cache_path("prepared", _BUILTIN)
    with locked(path):
        try:
            PreparedData(path).verify()
        except DataError:
            Location(path).remove()
            prepare(CORPORA["chitchat"], path)
    return Location(path)


def _with_split_rule(options: PrepareOptions, out: Location) -> PrepareOptions:
    """Data that is prepared again keeps its rule, so that no held-out dialogue joins training."""
    if options.split_by:
        return options
    with suppress(DataError):
        match PreparedData(out).manifest.get("settings"):
            case {"split_by": "id" | "opening" | "text" as rule}:
                return replace(options, split_by=rule)
            case dict():  # from before there was a choice
                return replace(options, split_by="text")
    return replace(options, split_by="id")


def _tokenize(
    source: Source, options: PrepareOptions, spool: Spool, map: Map, progress: Progress | None
) -> Tally:
    tally = Tally()
    work = partial(
        encode_chunk, options=options, rules=source.rules, given_splits=source.given_splits
    )
    for chunk in map(work, _chunks(source, options)):
        for record in chunk.bad:
            if not options.skip_bad:
                raise _refusal(record)
            tally.dropped["bad_record"] += 1
            if tally.dropped["bad_record"] <= 5:
                source.warnings.append(f"Skipped {record.place}: {record.cause}.")
        tally.add(chunk.tally)
        for split, part in chunk.parts.items():
            spool.add(split, part)
        if progress:
            progress(tally.read["dialogues"])
    return tally


def _refusal(record: BadRecord) -> DataError:
    return DataError(
        f"{record.place}: {record.cause}. Mend it, or pass over such records with --skip-bad."
    )


def _chunks(source: Source, options: PrepareOptions) -> Iterator[list[Dialogue | BadRecord]]:
    """Chunks depend on the text alone, so the output is the same on any number of workers."""
    chunk: list[Dialogue | BadRecord] = []
    size = 0
    for record in source.records:
        if isinstance(record, Dialogue):
            size += 20 + sum(20 + len(message.text) for message in record.messages)
            if not options.no_facts:
                given = [(m.facts, m.results) for m in record.messages if m.facts or m.results]
                size += len(repr((record.facts, given))) if record.facts or given else 0
        elif options.skip_bad:
            size += len(record.cause)
        else:
            raise _refusal(record)
        chunk.append(record)
        if size >= _CHUNK_CHARACTERS:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def _write(
    source: Source, options: PrepareOptions, tally: Tally, spool: Spool, out: Location
) -> dict[str, Any]:
    min_count = options.min_count or (1 if tally.words.total() < _SMALL_CORPUS else 2)
    vocabulary = Vocabulary.from_counts(
        tally.words, tally.written, options.vocabulary_size, min_count
    )
    counts = tally.facts, tally.facts, tally.labels, tally.feedback
    optional = [name for name, has in zip(OPTIONAL_COLUMNS.names, counts, strict=True) if has]
    writer = ShardWriter(spool.folder, vocabulary, optional)
    writer.write("train", spool.rows("train", vocabulary))
    overlap = {}
    for split in SPLITS[1:]:
        repeated = spool.in_training(split, "example_keys")
        overlap[split] = {
            "examples": int(repeated.sum()),
            "dialogues": int(spool.in_training(split, "dialogue_key").sum()),
        }
        writer.write(
            split, spool.rows(split, vocabulary, repeated if options.drop_overlap else None)
        )
        if options.drop_overlap:
            tally.examples[split] -= overlap[split]["examples"]
            tally.dropped["also_in_training"] += overlap[split]["examples"]
    acts = sorted(tally.acts, key=lambda act: (-tally.acts[act], act))
    report = build_report(
        source,
        options,
        tally,
        spool,
        fingerprint=str(writer.fingerprint),
        vocabulary={"size": len(vocabulary), "min_count": min_count},
        acts=len(acts),
        overlap=overlap,
    )
    # The patterns, and perhaps the names, spell out the very details that were to be removed.
    settings = asdict(options) | {"redact_pattern": len(options.redact_pattern)}
    settings |= {
        key: shown(settings[key], options)
        for key in settings
        if key.endswith(("assistant", "column", "select", "line_pattern"))
    }
    writer.publish(
        out, {"acts": acts, "has_facts": bool(tally.facts), "settings": settings, "report": report}
    )
    return report
