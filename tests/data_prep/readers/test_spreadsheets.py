from itertools import count

import pytest

from data_prep.errors import DataError

_MAIN = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
_RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def cell(place, value):
    if isinstance(value, str):
        return f'<c r="{place}" t="inlineStr"><is><t>{value}</t></is></c>'
    return f'<c r="{place}" t="{"b" if isinstance(value, bool) else "n"}"><v>{value * 1}</v></c>'


def row(number, values):
    places = (f"{column}{number}" for column in "BCDEF")
    return f'<row r="{number}">{"".join(map(cell, places, values))}</row>'


@pytest.fixture
def workbook(zipped):
    def make(*sheets, far=""):
        files, listed, links = {}, "", ""
        for n, rows in enumerate(sheets):
            data = f"<sheetData>{''.join(map(row, count(1), rows))}{far}</sheetData>"
            files[f"xl/worksheets/{n}.xml"] = f"<worksheet {_MAIN}>{data}</worksheet>"
            listed += f'<sheet name="S{n}" sheetId="{n + 1}" r:id="r{n}"/>'
            kind = f"{_RELATIONS}/worksheet"
            links += f'<Relationship Id="r{n}" Type="{kind}" Target="worksheets/{n}.xml"/>'
        book = f'<workbook {_MAIN} xmlns:r="{_RELATIONS}"><sheets>{listed}</sheets></workbook>'
        root = f'<Relationship Id="r" Type="{_RELATIONS}/officeDocument" Target="xl/workbook.xml"/>'
        files["_rels/.rels"] = f"<Relationships>{root}</Relationships>"
        files["xl/_rels/workbook.xml.rels"] = f"<Relationships>{links}</Relationships>"
        return zipped(files | {"xl/workbook.xml": book})

    return make


def test_every_sheet_with_a_header_is_read(read, workbook, zipped):
    tickets = [
        ["March tickets"],
        [],
        ["Ticket", "Author", "Public", "Body"],
        [7, "A", True, "How many?"],
        [7, "B", False, "A bore."],
        [],
        [7, "B", True, 12],
    ]
    content = workbook([["Totals"], [3]], tickets, [["Question", "Answer"], ["Code?", "007"]])
    for result in (read("a.xlsx", content), read("a.zip", zipped({"a.xlsx": content}))):
        assert result.turns == [["How many?", "12"], ["Code?", "007"]]
        assert "not read: S0" in str(result.report["reading"])


def test_a_workbook_without_a_known_header_asks_for_the_columns(read, workbook):
    with pytest.raises(DataError, match=r"'Wer', 'Was'.*--text-column"):
        read("a.xlsx", workbook([["Wer", "Was"], ["A", "a"]]))


def test_two_distant_cells_do_not_fill_the_memory(read, workbook):
    far = f'<row r="1000000">{cell("XFD1000000", 1)}</row>'
    with pytest.raises(DataError, match="past the limit for a spreadsheet"):
        read("a.xlsx", workbook([["Question", "Answer"]], far=far))
