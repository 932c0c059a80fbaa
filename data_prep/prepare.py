"""From a source to prepared data."""

import json
import os
import re
import tempfile
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import Any

from data_prep.cache import cache_path, locked
from data_prep.chunks import encode_chunk
from data_prep.dialogue import SPLITS, Dialogue, Message
from data_prep.options import PrepareOptions
from data_prep.shards import MANIFEST, ShardWriter, check_replaceable
from data_prep.spool import Spool
from data_prep.storage import Location
from data_prep.tally import Tally
from data_prep.turns import Rules
from data_prep.vocabulary import Vocabulary

_SLURS = re.compile(r"\b(?:nigg\w*|fag(?:got)?s?|retard\w*|trann(?:y|ies)|kikes?|chinks?)\b", re.I)


def _multiwoz(folder: Path) -> Iterator[Dialogue]:
    acts = json.loads((folder / "dialog_acts.json").read_bytes())
    for split, name in zip(SPLITS, ("train", "dev", "test"), strict=True):
        for path in sorted((folder / name).glob("dialogues_*.json")):
            for record in json.loads(path.read_bytes()):
                given = acts.get(record["dialogue_id"], {})
                messages = []
                for turn in record["turns"]:
                    names = given.get(turn["turn_id"], {}).get("dialog_act", {})
                    act = "+".join(sorted({n.rpartition("-")[2].lower() for n in names})) or None
                    messages.append(Message(turn["speaker"], turn["utterance"], act))
                yield Dialogue(messages, split)


def _chitchat() -> Iterator[Dialogue]:
    spec = find_spec("chitchat_dataset")
    assert spec and spec.origin
    for record in json.loads(Path(spec.origin).with_name("dataset.json").read_bytes()).values():
        texts = (" ".join(part["text"].strip() for part in turn) for turn in record["messages"])
        yield Dialogue([Message(None, text) for text in texts])


def _messages(path: Path) -> Iterator[Dialogue]:
    for file in sorted(path.glob("*.jsonl")) if path.is_dir() else [path]:
        split = file.stem if file.stem in SPLITS else None
        for line in file.read_bytes().splitlines():
            messages = json.loads(line)["messages"]
            yield Dialogue([Message(each["role"], each["content"]) for each in messages], split)


def prepare(
    source: str | os.PathLike[str],
    out: str | os.PathLike[str] | Location,
    options: PrepareOptions = PrepareOptions(),  # noqa: B008
    map: Any = map,
) -> dict[str, Any]:
    out, path = Location(out), Path(source)
    check_replaceable(out)
    given = [split for split in SPLITS if (path / f"{split}.jsonl").exists()]
    if source == "chitchat":
        dialogues, rules = _chitchat(), Rules(True, None, 20, _SLURS)
    elif (path / "dev").is_dir():
        dialogues, rules, given = _multiwoz(path), Rules(True, "SYSTEM"), list(SPLITS)
    else:
        dialogues, rules = _messages(path), Rules()
    work = partial(encode_chunk, options=options, rules=rules, given_splits=given)
    with tempfile.TemporaryDirectory() as scratch:
        spool, tally = Spool(Path(scratch)), Tally()
        for chunk in map(work, iter(lambda: list(islice(dialogues, 500)), [])):
            tally.add(chunk.tally)
            for split, part in chunk.parts.items():
                spool.add(split, part)
        min_count = options.min_count or (2 if tally.words.total() > 100_000 else 1)
        vocabulary = Vocabulary.from_counts(
            tally.words, tally.written, options.vocabulary_size, min_count
        )
        writer = ShardWriter(Path(scratch), vocabulary)
        for split in SPLITS:
            writer.write(split, spool.rows(split, vocabulary))
        report = {
            "dialogues": tally.dialogues.total(),
            "examples": {split: tally.examples[split] for split in SPLITS},
            "dropped": dict(+tally.dropped),
        }
        writer.publish(out, {"acts": [a for a, _ in tally.acts.most_common()], "report": report})
    return report


def builtin_data() -> Location:
    """The built-in corpus, prepared once in the user's cache."""
    path = cache_path("prepared", "chitchat-0")
    with locked(path):
        if not (path / MANIFEST).exists():
            prepare("chitchat", path)
    return Location(path)
