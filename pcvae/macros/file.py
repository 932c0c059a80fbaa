"""A team's file of macros: read with the line of any mistake, and written for editing."""

import difflib
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn, cast

import yaml

from data_prep.context import field_words
from pcvae.errors import MacroError, MacroWarning, unknown
from pcvae.grounding.english import ERROR_FIELDS
from pcvae.grounding.forms import AS_GIVEN, form_names
from pcvae.macros.bans import Bans
from pcvae.macros.macro import Learnt, Macro
from pcvae.macros.template import FROM_MESSAGE, ROW_COUNT, Template, sentence_runs

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MOST_BYTES, MOST_MACROS, MOST_EXAMPLES, MOST_BANS = 4 * 2**20, 5000, 20_000, 1000
LONGEST_TEXT, LONGEST_NAME = 4000, 80

_DEEPEST, _MOST_KEYS = 5, 40
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_KEYS = ("only", "banned", "fields", "encoder", "macros")
_MACRO_KEYS = ("name", "text", "when", "share", "examples", "replaces")
_ALWAYS_KNOWN = {FROM_MESSAGE, ROW_COUNT, *ERROR_FIELDS}
_QUOTES = "Put a text in double quotes if it starts with { or has a colon or a #."
_LAYOUT = "Indent with spaces and no tabs, leave out ```, and quote a text that starts with @ or %."
_CUT_SHORT = re.compile(r" +#\S")
_HEADING = """\
# Change a text to reword it. {Field} is filled from the facts. `when` lists facts that must hold.
# To add a macro, give it a name, a text and a few `examples` of messages that it answers.
# With `only: true`, nothing else is offered. No reply may hold a phrase that is `banned`.
"""


@dataclass(frozen=True)
class MacroFile:
    source: str = ""
    only: bool = False
    banned: list[str] = field(default_factory=list)
    fields: list[str] = field(default_factory=list)  # that the logs lack
    encoder: str | None = ENCODER
    macros: list[Macro] = field(default_factory=list)  # `replaces` has all that each stands for

    def with_learnt(self, learnt: Learnt) -> list[Macro]:
        """All that can be offered: its own, and then those that it leaves as they are."""
        listed = {Template.of(t).key for each in self.macros for t in (each.text, *each.replaces)}
        names, bans = {each.name for each in self.macros}, Bans(self.banned)
        rest = (m for m in learnt.macros if m.template.key not in listed and m.name not in names)
        rest = (macro for macro in rest if macro.share or not learnt.is_outdated(macro.text))
        every = [*self.macros, *(() if self.only else rest)]
        return [each for each in every if not any(map(bans.hold, each.template.literals))]

    def written(self, macros: Sequence[Macro]) -> str:
        def entry(macro: Macro) -> dict[str, Any]:
            return {key: value for key, value in macro._asdict().items() if value or value == 0}

        content: dict[str, Any] = {"only": self.only, "banned": self.banned}
        content |= {"fields": self.fields} if self.fields else {}
        content |= {"encoder": self.encoder} if self.encoder != ENCODER else {}
        content["macros"] = list(map(entry, macros))
        return _HEADING + yaml.dump(
            content, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=LONGEST_TEXT
        )


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_mapping(self, tag: str, mapping: Any, flow_style: Any = None) -> Any:
        node = super().represent_mapping(tag, mapping, flow_style)
        for key, value in node.value:
            if key.value == "text":  # so that it can be edited into anything
                value.style = '"'
        return node


def compose(source: str, name: str) -> yaml.Node:
    try:
        depth = 0
        for event in yaml.parse(source, _LOADER):  # composing would recurse without limit
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > _DEEPEST:
                line = cast(yaml.Mark, event.start_mark).line + 1
                raise MacroError(f"{name}, line {line}: It nests too deeply.")
        root = yaml.compose(source, _LOADER)
    except yaml.MarkedYAMLError as error:
        is_open = "quoted" in str(error.context) or "flow" in str(error.context)
        mark = error.context_mark if is_open else error.problem_mark
        where = name if mark is None else f"{name}, line {mark.line + 1}"
        cure = _LAYOUT if "cannot start" in str(error.problem) else _QUOTES
        raise MacroError(f"{where}: This is not valid YAML ({error.problem}). {cure}") from None
    except yaml.reader.ReaderError as error:
        line = source.encode(errors="replace")[: error.position].count(b"\n") + 1
        raise MacroError(f"{name}, line {line}: It has a control character. Delete it.") from None
    if root is None:  # as while an editor saves it
        raise MacroError(f"{name} is empty. For no changes, write `macros: []`.")
    return root


def parse(source: str, learnt: Learnt, name: str) -> MacroFile:
    return _Reader(source, learnt, name).file()


class _Reader:
    def __init__(self, source: str, learnt: Learnt, name: str) -> None:
        self.source, self.name, self.fields = source, name, dict(learnt.fields)
        self.lines = source.split("\n")
        self.by_key = {each.template.key: each for each in learnt.macros}
        self.by_name = {each.name: each for each in learnt.macros}
        self.texts = 0

    def file(self) -> MacroFile:
        given = self._mapping(compose(self.source, self.name), _KEYS)
        fields = self._texts(given.get("fields"), MOST_BANS, "fields")
        self.fields |= {field_words(name): name for name in fields if self.fields}
        macros: dict[str, Macro] = {}
        nodes = self._items(given.get("macros"), MOST_MACROS, "macros")
        for node in nodes:
            if macros.setdefault((macro := self._macro(node)).name, macro) is not macro:
                self._refuse(node, f"An earlier macro is also called {macro.name!r}.")
        listed = {each.template.key for each in macros.values()}
        linked = [self._linked(each, listed) for each in macros.values()]
        self._warn_of_idle(
            [pair for pair in zip(linked, nodes, strict=True) if self._is_idle(pair[0])]
        )
        banned = given.get("banned")
        if isinstance(banned, yaml.ScalarNode) and not banned.style and "," in banned.value:
            self._refuse(banned, 'Write several phrases as ["one", "two"].')
        only = self._text(given["only"]).lower() if "only" in given else "false"
        if only not in ("true", "yes", "on", "false", "no", "off"):
            self._refuse(given["only"], "`only` is true or false.")
        return MacroFile(
            self.source,
            only in ("true", "yes", "on"),
            self._texts(banned, MOST_BANS, "banned phrases"),
            fields,
            self._value(given["encoder"]) if "encoder" in given else ENCODER,
            linked,
        )

    def _macro(self, node: yaml.Node) -> Macro:
        given = self._mapping(node, _MACRO_KEYS)
        if missing := [key for key in ("name", "text") if key not in given]:
            self._refuse(node, f"This macro has no `{missing[0]}`.")
        name, text = self._text(given["name"]), self._template(given["text"])
        if len(name) > LONGEST_NAME or not name.isprintable():
            self._refuse(given["name"], f"A name is one line of up to {LONGEST_NAME} characters.")
        examples = self._texts(given.get("examples"), MOST_EXAMPLES, "examples")
        replaced = self._items(given.get("replaces"), MOST_MACROS, "replaced macros")
        self.texts += len(examples) + len(replaced)
        if self.texts > MOST_EXAMPLES:
            self._refuse(node, f"The file has over {MOST_EXAMPLES:,} examples and replaced macros.")
        when, replaces = dict(self._when(given.get("when"))), list(map(self._replaced, replaced))
        return Macro(name, text, when, 0.0 if "share" in given else None, examples, replaces)

    def _linked(self, macro: Macro, listed: set[str]) -> Macro:
        """It also replaces the learnt macro of its name, unless the file still has that text."""
        named, replaces = self.by_name.get(macro.name), list(macro.replaces)
        if named and named.template.key not in listed and named.text not in replaces:
            replaces.append(named.text)
        keys = {Template.of(text).key for text in (macro.text, *replaces)}
        shares = [self.by_key[key].share or 0.0 for key in sorted(keys & self.by_key.keys())]
        return macro._replace(replaces=replaces, share=sum(shares) if shares else macro.share)

    def _is_idle(self, macro: Macro) -> bool:
        is_learnt = macro.template.key in self.by_key
        return not (is_learnt or macro.replaces or macro.examples or macro.answers_facts)

    def _warn_of_idle(self, idle: Sequence[tuple[Macro, yaml.Node]]) -> None:
        for macro, node in idle[:1]:
            near = difflib.get_close_matches(macro.name, self.by_name, 1)
            message = (
                f"{self.name}, line {node.start_mark.line + 1}: {macro.name!r} is offered only "
                "when asked for by name. Give it examples, replaces, or a `when` and no `share`."
            )
            message += f" Did you mean the learnt {near[0]!r}?" if near else ""
            message += f" The same holds for {len(idle) - 1} more." * (len(idle) > 1)
            warnings.warn(message, MacroWarning, stacklevel=1)

    def _when(self, node: yaml.Node | None) -> Iterator[tuple[str, Any]]:
        for name, wanted in ({} if _is_null(node) else self._mapping(node)).items():
            self._check_field(wanted, name)
            values = [self._value(each) for each in self._items(wanted, _MOST_KEYS, "values")]
            typed = [{"true": True, "false": False}.get(str(value), value) for value in values]
            yield name, typed if len(typed) > 1 else next(iter(typed), None)

    def _replaced(self, node: yaml.Node) -> str:
        """A learnt macro's name, its text, or some of its sentences."""
        if named := self.by_name.get(self._text(node)):
            return named.text
        key = Template.of(text := self._template(node)).key
        if self.by_key and key not in self.by_key and not self._is_passage(key):
            near = difflib.get_close_matches(key, self.by_key, 1)
            hint = f"Did you mean {self.by_key[near[0]].text!r}?" if near else "Delete this line."
            self._refuse(node, f"The run has learnt no such macro or sentence. {hint}")
        return text

    def _is_passage(self, key: str) -> bool:
        texts = (macro.text for whole, macro in self.by_key.items() if key in whole)
        return any(Template.of(t[a:b]).key == key for t in texts for a, b in sentence_runs(t))

    def _template(self, node: yaml.Node) -> str:
        text = self._text(node)
        try:
            slots = Template.of(text).slots
        except ValueError as error:
            self._refuse(node, str(error))
        for slot in slots:
            self._check_field(node, slot.field)
            if slot.form != AS_GIVEN and slot.form not in form_names():
                self._refuse(node, unknown("form", slot.form, form_names()))
        return text

    def _check_field(self, node: yaml.Node, name: str) -> None:
        words = field_words(name)
        if self.fields and words not in self.fields and words not in _ALWAYS_KNOWN:
            nearest = self.fields[difflib.get_close_matches(words, self.fields, 1, 0)[0]]
            cure = f"The nearest is {nearest!r}. If it is a new one, list it under `fields`."
            self._refuse(node, f"The logs have no field {name!r}. {cure}")

    def _mapping(self, node: Any, keys: Sequence[str] = ()) -> dict[str, yaml.Node]:
        if not isinstance(node, yaml.MappingNode) or len(node.value) > _MOST_KEYS:
            known = f" The keys are {', '.join(keys)}." if keys else ""
            self._refuse(node, f"This must be a few `key: value` lines.{known}")
        found: dict[str, yaml.Node] = {}
        for key, value in node.value:
            if (name := self._text(key)) in found:
                self._refuse(key, f"`{name}` stands here twice.")
            if keys and name not in keys:
                self._refuse(key, unknown("key", name, keys))
            found[name] = value
        return found

    def _items(self, node: Any, most: int, kind: str) -> list[yaml.Node]:
        """One may stand without its list."""
        items = node.value if isinstance(node, yaml.SequenceNode) else [node] * (not _is_null(node))
        if len(items) > most:
            self._refuse(node, f"There are over {most:,} {kind}.")
        return items

    def _texts(self, node: yaml.Node | None, most: int, kind: str) -> list[str]:
        return list(map(self._text, self._items(node, most, kind)))

    def _value(self, node: yaml.Node) -> str | None:
        return None if _is_null(node) else self._text(node)

    def _text(self, node: yaml.Node) -> str:
        """As typed: 007 and no are texts too."""
        if not isinstance(node, yaml.ScalarNode):
            self._refuse(node, f"This must be a text. {_QUOTES}")
        line, column = node.end_mark.line, node.end_mark.column
        if not node.style and _CUT_SHORT.match("".join(self.lines[line : line + 1]), column):
            self._refuse(node, f"The # starts a comment. {_QUOTES}")
        if not 0 < len(text := node.value.strip()) <= LONGEST_TEXT:
            self._refuse(node, f"A text has 1 to {LONGEST_TEXT:,} characters.")
        return text[1:-1] if not node.style and text[0] + text[-1] == "“”" else text

    def _refuse(self, node: yaml.Node, cause: str) -> NoReturn:
        raise MacroError(f"{self.name}, line {node.start_mark.line + 1}: {cause}")


def _is_null(node: yaml.Node | None) -> bool:
    return node is None or node.tag.endswith(":null")
