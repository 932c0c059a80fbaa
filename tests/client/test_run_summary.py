"""The advice that `pcvae inspect` gives on a run whose replies all get one code."""

import json
import shutil

import pytest

ONE_KIND, CODEBOOKS = "Nearly all replies are of one kind", "keep normalise_codes"


@pytest.mark.parametrize(
    ("fixture", "right", "wrong"),
    [("toy_plans_run", ONE_KIND, CODEBOOKS), ("toy_run", CODEBOOKS, ONE_KIND)],
    ids=["named plans", "codebooks"],
)
def test_advice_on_collapse_suits_the_model(
    pcvae_command, request, tmp_path, fixture, right, wrong
):
    run = shutil.copytree(request.getfixturevalue(fixture), tmp_path / "run")
    records = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
    collapsed = [json.dumps(record | {"code_perplexity": [1.1]}) + "\n" for record in records]
    (run / "metrics.jsonl").write_text("".join(collapsed))
    code, out, _ = pcvae_command("inspect", run)
    said = " ".join(out.split())
    assert code == 0 and right in said and wrong not in said
