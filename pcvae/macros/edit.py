"""Small changes to a file of macros, which leave its comments and its layout as they are."""

import json
from typing import Any

import yaml

from pcvae.macros.file import compose
from pcvae.macros.macro import Macro

BLANK_FILE = "banned: []\nmacros: []\n"


def with_ban(source: str, phrase: str) -> str:
    return _with_item(source, "banned", phrase)


def with_macro(source: str, macro: Macro) -> str:
    """In place of the text of the one with its name, if there is one."""
    listed = _child(compose(source, "The file"), "macros")
    for node in listed.value if isinstance(listed, yaml.SequenceNode) else ():
        if _child(node, "name").value == macro.name:
            text = _json(macro.text)
            if macro.replaces and _child(node, "replaces") is None:
                gap = ", " if node.flow_style else "\n" + " " * node.start_mark.column
                text += f"{gap}replaces: {_json(macro.replaces)}"
            return _replaced(source, _child(node, "text"), text)
    entry = {key: value for key, value in macro._asdict().items() if value and key != "share"}
    return _with_item(source, "macros", entry)


def _with_item(source: str, key: str, item: Any) -> str:
    root: Any = compose(source, "The file")
    node = _child(root, key)
    is_list = isinstance(node, yaml.SequenceNode)
    is_blank = node is None or is_list or node.tag.endswith(":null")
    old = [] if is_blank else [yaml.load(yaml.serialize(node), yaml.BaseLoader)]
    if root.flow_style and not is_list:  # as JSON is
        at, pair = root.start_mark.index + 1, f"{_json(key)}: {_json([item, *old])}, "
        return _replaced(source, node, _json([item, *old])) if node else _put(source, at, pair)
    if node is None:
        return f"{source}{' ' * root.start_mark.column}{key}:{_block(item, 2)}\n"
    if is_list and node.flow_style and (node.value or root.flow_style):
        return _put(source, node.start_mark.index + 1, f"{_json(item)}, ")
    if is_list and node.value:
        column = node.start_mark.column
        return _put(
            source, node.start_mark.index, f"{_block(item, column).strip()}\n{' ' * column}"
        )
    return _replaced(source, node, "".join(_block(each, 2) for each in (item, *old)))


def _block(item: Any, column: int) -> str:
    lines = [_json(item)]
    if isinstance(item, dict):
        lines = [f"{key}: {_json(value)}" for key, value in item.items()]
    return f"\n{' ' * column}- " + f"\n{' ' * column}  ".join(lines)


def _child(node: Any, key: str) -> Any:
    return next((value for name, value in node.value if name.value == key), None)


def _replaced(source: str, node: Any, text: str) -> str:
    start, end = node.start_mark.index, node.end_mark.index
    return source[:start] + text + source[start + len(source[start:end].rstrip()) :]


def _put(source: str, at: int, text: str) -> str:
    return source[:at] + text + source[at:]


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
