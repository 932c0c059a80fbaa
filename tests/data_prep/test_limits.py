"""The real limits, in a process that has 2 GB of address space."""

import gzip
import json
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from data_prep import limits

CAPPED = """
import json, resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9, 2 * 10**9))
from data_prep.errors import DataError
from data_prep.prepare import prepare
for source in sys.argv[2:]:
    try:
        prepare(source, sys.argv[1])
    except DataError as error:
        print(json.dumps(str(error)))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")
def test_each_limit_refuses_under_a_memory_cap(write, tmp_path):
    long, many = "a" * (limits.MAX_RECORD_BYTES + 1), limits.MAX_DIALOGUE_MESSAGES + 1
    bomb = gzip.compress(b"\n" * 2**23) * 120  # 1 GB
    pq.write_table(pa.table({"context": ["a"], "response": [long]}), tmp_path / "long.parquet")
    causes = {
        write("long.jsonl", f'["a", "b"]\n["{long}"]'): "record is larger",
        write("long.json", f'[{{"messages": ["{long}"]}}]'): "record is larger",
        write("open.csv", 'context,response\na,"' + "b\n" * 10**6): "record is larger",
        tmp_path / "long.parquet": "row 1: this record is larger",
        write("many.txt", "a\n" * many): "dialogue is larger",
        write("deep.json", "[" * 10**6): "nested deeper",
        write("bomb.txt.gz", bomb): "unpacks to more",
    }
    command = [sys.executable, "-c", CAPPED, tmp_path / "out", *causes]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    messages = map(json.loads, done.stdout.splitlines())
    for message, cause in zip(messages, causes.values(), strict=True):
        assert cause in message
