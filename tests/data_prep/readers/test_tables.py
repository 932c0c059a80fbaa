import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from data_prep import limits
from data_prep.errors import DataError
from data_prep.readers import tables


def timed(first, second, extra=""):
    return f"chat;who;time;text\n1;B;{second};two\n2;A;;x\n1;A;{first};one\n2;B;;y\n{extra}"


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("9", "10"),
        ("999", "1,000"),
        ("1,5", "2"),
        ("2024-03-01T10:00+02:00", "2024-03-01T09:00Z"),
        ("9:59 AM", "1:00 PM"),
        ("31/01/2024 23:59", "01/02/2024 0:01"),
        ("2/3/24 9:00", "2/3/24 10:00"),
        ("12/31/2023", "1/1/2024"),
        ("9 March 2024", "1 April 2024"),
    ],
)
def test_interleaved_rows_are_grouped_and_ordered(read, first, second):
    assert read("a.csv", timed(first, second)).turns == [["one", "two"], ["x", "y"]]


def test_an_ambiguous_date_is_not_guessed(read):
    dates = ("02/01/2024", "01/02/2024")
    with pytest.raises(DataError, match=r"line 2: .*--time-format"):
        read("a.csv", timed(*dates))
    assert read("a.csv", timed(*dates), time_format="%d/%m/%Y").turns[0] == ["one", "two"]
    assert read("a.csv", timed(*dates, "3;A;25/01/2024;z\n")).turns[0] == ["one", "two"]
    assert read("a.csv", timed(*dates, "3;A;01/25/2024;z\n")).turns[0] == ["two", "one"]
    assert read("a.csv", timed("?", "?"), order_column="none").turns[0] == ["two", "one"]


def test_date_and_time_in_two_columns(read):
    content = (
        "id,date,time,text\n1,2024-01-02,00:01,b\n1,2024-01-02,00:00,a\n1,2024-01-01,23:00,z\n"
    )
    assert read("a.csv", content).turns == [["z", "a", "b"]]


def test_parquet_times_and_numbers(run, tmp_path):
    times = pa.array([2_000_001, 1_000_001], pa.timestamp("ns", "UTC"))
    columns = {"thread_id": [0, 0], "author": [1, 0], "created_at": times, "body": ["b", "a"]}
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    result = run(tmp_path / "a.parquet")
    assert (result.turns, result.speakers) == ([["a", "b"]], [["0", "1"]])


def test_parquet_that_repeats_one_value_counts_as_unpacking(run, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 2**16)
    columns = {"context": ["a " * 500] * 5000, "response": ["b"] * 5000}
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    with pytest.raises(DataError, match="unpacks to more than the limit"):
        run(tmp_path / "a.parquet")


def test_endless_open_quotes_are_refused(read, monkeypatch):
    monkeypatch.setattr(tables, "_MOST_REREAD", 1000)
    with pytest.raises(DataError, match="too many quotes"):
        read("a.csv", "context,response\n" + 'a","b\n' * 200, skip_bad=True)


def test_a_helpdesk_export_saved_by_excel(read):
    content = (
        "sep=;\r\nMarch;;;;;\r\nID;Ticket #;Created At;Author;Author Type;Comment\r\n"
        "2;7;14/03/2024 09:05;Sam;Agent;It’s £5\r\n1;7;14/03/2024 09:01;Jo;Customer;Price?\r\n"
    )
    result = read("a.csv", content.encode("cp1252"), assistant=("agent",))
    assert (result.turns, result.speakers) == ([["Price?", "It’s £5"]], [["Customer", "Agent"]])
    with pytest.raises(DataError, match="--speaker-column 'Author Type'"):
        read("a.csv", content, assistant=("Sam",))


def test_a_speaker_column_that_is_not_recognised_is_reported(read):
    content = "ticket,party,text\n1,A,a\n1,B,b\n"
    assert "--speaker-column" in read("a.csv", content).warnings
    assert "--speaker-column" not in read("a.csv", content, speaker_column="none").warnings


def test_a_conversations_pairs_stay_in_one_split(read):
    rows = "".join(f"{n // 5},{n // 5} asks {n},reply {n}\n" for n in range(200))
    content = "session_id,user_message,bot_response\n" + rows

    def placings(**options):
        rows = read("a.csv", content, holdout=0.3, **options).rows
        return {(row["turns"][0].split()[0], row["split"]) for row in rows}

    assert len(placings()) == 40 < len(placings(conversation_column="none"))


def test_columns_can_be_named(read):
    content = "Fall,Wer,Was,text\n1,A,a,no\n1,B,b,no\n"
    names = {"conversation_column": "fall", "speaker_column": "Wer", "text_column": "WAS"}
    assert read("a.csv", content, **names).turns == [["a", "b"]]
    pairs = read("a.csv", content, context_column="Was", response_column="Wer")
    assert pairs.turns == [["a", "A"], ["b", "B"]]
    with pytest.raises(DataError, match="--text-column Wos is not among its columns: 'Fall'"):
        read("a.csv", content, text_column="Wos")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("Hi,Hello\nBye,Bye\n", "'Hi', 'Hello'.*--context-column"),
        ("said\nHi\nBye\n", "fields .'said'."),
        ("ref,speaker,text\n1,A,a\n2,B,b\n", "'ref'.*--conversation-column"),
        ("id,text,Text\n1,a,b\n", "two columns are called"),
        ("id,speaker,text\n1,A,a\n2,B,b\n", "--conversation-column 'id'"),
    ],
)
def test_an_unclear_table_is_not_guessed(read, content, cause):
    with pytest.raises(DataError, match=cause):
        read("a.csv", content)


def test_a_table_with_no_ids_is_one_conversation(read):
    assert read("a.csv", "speaker,text\nA,a\nB,b\n").turns == [["a", "b"]]
    content = "id,speaker,text\n1,A,a\n2,B,b\n"
    assert read("a.csv", content, conversation_column="none").turns == [["a", "b"]]


def test_quote_marks_in_unquoted_tsv_are_text(read):
    content = 'context\tresponse\n"Hi" she said\t"Well\nand then\tbye"\n'
    assert read("a.tsv", content).turns == [['"Hi" she said', '"Well'], ["and then", 'bye"']]
    content = 'context\tresponse\nHi\t"Well\nand then\tbye"\n'
    assert read("a.tsv", content).turns == [["Hi", '"Well'], ["and then", 'bye"']]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("2,1,A,yes, please", "it has 5 fields and the header has 4"),
        ("2,1", "it has 2 fields"),
        ('2,1,A,"left open', "a quote is left open"),
        (",1,A,whose", "its 'id' is empty"),
        ("1.23457E+15,1,A,whose", "a spreadsheet has rounded"),
        ("2,05:07.3,A,when", "'05:07.3' in the order column"),
        ("2,soon,A,when", "'soon' in the order column"),
    ],
)
def test_a_broken_row_stops_or_is_counted(read, row, cause):
    content = f'id,turn,speaker,text\n1,1,A,"a\na"\n{row}\n1,2,B,b\n1,3,A,"c"\n'
    with pytest.raises(DataError, match=rf"a\.csv, line 4: {cause}"):
        read("a.csv", content)
    result = read("a.csv", content, skip_bad=True)
    assert result.turns == [["a\na", "b", "c"]] and result.report["dropped"] == {"bad_record": 1}
