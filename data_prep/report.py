"""What a preparation read, dropped and kept, and what the user should know about it."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from data_prep.chunks import Spool
from data_prep.dialogue import SPLITS
from data_prep.errors import DataError
from data_prep.feedback import OUTCOMES
from data_prep.limits import MAX_TURN_TOKENS
from data_prep.options import PrepareOptions
from data_prep.personal import shown
from data_prep.readers.columns import NAMES
from data_prep.readers.fields import ASSISTANT_ROLES, plain_name
from data_prep.sources import Source
from data_prep.tally import REASONS, Tally
from data_prep.turns import fold

_MOST_LISTED = 20
_FEW_EXAMPLES = 100
_MANY_UNKNOWN = 0.1


def check_learnable(source: Source, tally: Tally, options: PrepareOptions) -> None:
    """Refuse a corpus that has nothing to train on, saying what it lacks."""
    speakers = ", ".join(_commonest(tally.speakers, options)) or "not named in this data"
    present = set(map(fold, tally.speakers + tally.sides_named))
    for name in options.facts_column if tally.read["messages"] else ():
        if not any(plain_name(name) in file.facts_columns for file in source.files):
            raise DataError(f"--facts-column {name} is not a column or a field of {source.name}.")
    for name in options.assistant:
        if tally.read["messages"] and fold(name) not in present:
            raise DataError(
                f"--assistant {name} matches nobody. The speakers are {speakers}."
                + _how_tables_were_read(source)
            )
    if tally.examples["train"]:
        return
    if tally.examples.total():
        raise DataError(
            f"{source.name} is too small: its {tally.dialogues.total()} dialogue(s) all fell to "
            "validation or test. Give more: at least 30, and thousands for a useful model. "
            "--holdout 0 holds none out." + _how_tables_were_read(source)
        )
    if options.respond == "assistant" and present and not present & ASSISTANT_ROLES:
        raise DataError(
            "--respond assistant needs to know who that is. Name them with --assistant; "
            f"the speakers are {speakers}."
        )
    found = f"{tally.read['dialogues']:,} dialogue(s) with {tally.read['messages']:,} message(s)"
    clues = [f"Found: {found}."]
    clues += [f"Dropped: {n:,} {REASONS[reason].words}." for reason, n in _dropped(tally).items()]
    if present:
        clues.append(f"The speakers are {speakers}; --assistant names those who reply.")
    if source.files[0].format == "text" and tally.read["messages"]:
        clues.append("In plain text each line is a turn, and a blank line ends the dialogue.")
    raise DataError(
        f"{source.name} has no reply to learn. A dialogue needs at least two turns, the later one "
        "by the side that replies, and training needs at least 30 dialogues.\n"
        + "\n".join(clues)
        + _how_tables_were_read(source)
    )


def _how_tables_were_read(source: Source) -> str:
    columns = source.files[0].columns
    used = " ".join(f"--{role}-column {columns[role]!r}" for role in NAMES if role in columns)
    return used and f"\nThe table was read as with {used}."


def build_report(
    source: Source, options: PrepareOptions, tally: Tally, spool: Spool, **more: Any
) -> dict[str, Any]:
    dropped = _dropped(tally)
    kept = {
        "dialogues": tally.sides.total(),
        "messages": tally.turns["messages"],
        "examples": tally.examples.total(),
    }
    report = {
        "source": shown(source.name, options),
        "dialogues": tally.dialogues.total(),
        "examples": {split: tally.examples[split] for split in SPLITS},
        "dropped": dropped,
        "counts": {
            unit: {
                "read": tally.read[unit],
                "kept": kept[unit],
                "dropped": sum(n for reason, n in dropped.items() if REASONS[reason].unit == unit),
            }
            for unit in kept
        },
        "splits": {
            split: {
                "given": split in source.given_splits,
                "dialogues": tally.dialogues[split],
                "tokens": spool.tokens[split],
                "unknown_rate": spool.unknown[split] / max(1, spool.tokens[split]),
            }
            for split in SPLITS
        },
        "cut_turns": sum(n for length, n in tally.turn_lengths.items() if length > MAX_TURN_TOKENS),
        "lengths": {"turn": _spread(tally.turn_lengths), "reply": _spread(tally.reply_lengths)},
        "respond": next(iter(tally.sides)) if len(tally.sides) == 1 else "mixed",
        "speakers": _commonest(tally.speakers, options),
        "learnt": _commonest(tally.learnt, options),
        "facts": {key: tally.facts[key] for key in ("given", "dialogues", "examples")},
        "feedback": {name: tally.feedback[name] for name in OUTCOMES},
        "labels": sorted(tally.labels)[:_MOST_LISTED],
        "personal_details": dict(sorted(tally.personal.items())),
        "redacted": options.redacts,
        "file_count": len(source.files),
        "files": [
            {key: getattr(file, key) for key in ("format", "encoding", "split")}
            | {"name": shown(str(file.name), options), "columns": shown(file.columns, options)}
            for file in source.files[:_MOST_LISTED]
        ],
        "reading": shown(
            [*dict.fromkeys(n for f in source.files for n in f.reading)][:_MOST_LISTED], options
        ),
        "split_by": options.split_by,
        "samples": spool.samples(3),
        **more,
    }
    notes = source.warnings[:_MOST_LISTED] + list(_warnings(report, source, tally, options))
    return report | {"warnings": shown(notes, options)}


def _dropped(tally: Tally) -> dict[str, int]:
    return {reason: tally.dropped[reason] for reason in REASONS if tally.dropped[reason]}


def _commonest(speakers: Counter[str], options: PrepareOptions) -> dict[str, int]:
    names: Counter[str] = Counter()
    for name, count in speakers.items():
        names[shown(name, options)] += count
    return dict(names.most_common(_MOST_LISTED))


def _spread(lengths: Counter[int]) -> dict[str, float]:
    values, counts = np.array(sorted(lengths.items())).T
    median, p95 = np.quantile(values, [0.5, 0.95], weights=counts, method="inverted_cdf")
    mean = round(float(np.average(values, weights=counts)), 1)
    return {"mean": mean, "median": int(median), "p95": int(p95), "max": int(values[-1])}


def _warnings(
    report: dict[str, Any], source: Source, tally: Tally, options: PrepareOptions
) -> Iterator[str]:
    if not tally.examples["validation"]:
        yield (
            "The corpus is too small: no example fell to the validation split, which training "
            "needs. Give at least 30 dialogues, or a folder with files named train and validation."
        )
    elif tally.examples["train"] < _FEW_EXAMPLES:
        yield (
            f"The corpus is small: {tally.examples['train']} training examples. "
            "A useful model needs thousands."
        )
    if tally.personal and not options.redacts and not source.rules.screen:
        kinds = ", ".join(f"{n:,} {kind}" for kind, n in report["personal_details"].items())
        yield (
            f"The text holds what look like personal details ({kinds}), which a model can "
            "repeat. --redact replaces them with placeholders."
        )
    marked = tally.dropped["private_note"] + tally.dropped["rejected_reply"]
    if marked > tally.examples.total():
        yield (
            f"More messages are marked as private or rejected ({marked:,}) than are learnt. If "
            "the field that marks them means something else, name it with --ignore-column."
        )
    if report["respond"] == "mixed":
        yield (
            f"Roles name the side that replies in only {tally.sides['assistant']:,} dialogue(s); "
            f"in the other {tally.sides['all']:,}, every turn is learnt. Choose for all of them "
            "with --assistant NAME or --respond all."
        )
    unnamed = [f for f in source.files if "text" in f.columns and "speaker" not in f.columns]
    if unnamed and not options.speaker_column:
        yield (
            f"No column of {unnamed[0].name} is recognised as the speaker, so each row is a turn. "
            "If there is one, name it with --speaker-column."
        )
    if not options.drop_overlap:
        for split, shared in report["overlap"].items():
            if shared["examples"] > tally.examples[split] / 100:
                yield (
                    f"{shared['examples']:,} of {tally.examples[split]:,} {split} examples also "
                    "occur in training, which flatters scores. --drop-overlap drops them."
                )
    if (unspaced := tally.turns["unspaced"] / tally.turn_lengths.total()) > 0.05:
        yield (
            f"{unspaced:.0%} of turns are in a script written without spaces, such as Chinese, "
            "Japanese or Thai. The default model reads them as they are. Only the paper's presets "
            "and BLEU need spaces put between the words with a segmenter."
        )
    if (unknown := report["splits"]["validation"]["unknown_rate"]) > _MANY_UNKNOWN:
        yield (
            f"{unknown:.0%} of validation tokens are outside the prepared vocabulary. The default "
            "model makes its own and copies unseen words. Only the paper's presets need more data, "
            "a larger --vocabulary-size or --min-count 1."
        )
    guessed = [f for f in source.files if f.encoding == "cp1252" and f.format != "cornell"]
    if guessed and not options.encoding:
        yield (
            f"{guessed[0].name} is not UTF-8, and was read as Windows-1252. "
            "If its text looks wrong, name the encoding with --encoding."
        )
    if marked := tally.signs["markup"]:
        yield f"{marked:,} turn(s) hold markup or data, which a model will learn as words."
    if garbled := tally.turns["garbled"]:
        yield f"{garbled:,} turn(s) hold garbled characters, such as Ã© or �. Check the encoding."
