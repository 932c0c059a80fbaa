import csv
import html
import io
import re

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from rich.console import Console

from pcvae.evaluation.score_table import Row
from pcvae.evaluation.tables import Table, csv_bytes


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.text("ab1 \n|*_`[]()<>&#!\\~-+.;", min_size=1).filter(str.strip))
@example("<b>x</b> | [a](b) __init__ &amp;")
def test_markdown_shows_any_text_as_it_is(text):
    page = MarkdownIt("gfm-like", {"linkify": False}).render(Table(["a"], [[text]]).markdown())
    (cell,) = re.findall("<td>([^<]*)</td>", page)
    assert html.unescape(cell) == " ".join(text.split())


def test_a_terminal_obeys_nothing_in_a_table():
    console = Console(file=io.StringIO(), width=80)
    console.print(Table(["[red]a"], [["[bold]b\x1b[2J"]]))
    assert console.file.getvalue().split()[::2] == ["[red]a", "[bold]b\\x1b[2J"]


def test_a_spreadsheet_gets_numbers_and_no_formula():
    content = csv_bytes([["=1+1", "@x", 'a,"b"', -1.5, None]]).decode()
    assert next(csv.reader([content])) == ["'=1+1", "'@x", 'a,"b"', "-1.5", ""]


@pytest.mark.parametrize(
    ("values", "key", "shown"),
    [
        ([10, 12, 14], "bleu", "12.00 ± 2.00"),
        ([10], "bleu", "10.00 ± 0.50"),
        ([0.25], "meteor", "0.250"),
        ([[10, 20], [30, 40]], "codewords_used", "25 ± 14"),
        ([[]], "codewords_used", "–"),
        ([0.0], "dull_rate", "0.000"),
        ([], "bleu", "–"),
    ],
)
def test_spread_is_over_seeds_or_else_the_standard_error(values, key, shown):
    row = Row("", [{key: value, "standard_errors": {"bleu": 0.5}} for value in values])
    assert row.show(key) == shown
