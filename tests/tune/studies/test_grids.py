import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from data_prep.dataset import PreparedData
from data_prep.storage import Location
from pcvae.errors import DamagedError, SettingsError
from pcvae.training import job
from tests.toy import write_toy_data
from tune.studies import cells
from tune.studies.definition import BUILT_IN, Study, load_study
from tune.studies.findings import saved_outlines
from tune.studies.plans import Scale, distinct_cells, make_plan, resolved_rows

ONE_ROW = Study(name="one", rows={"A": {}}, seeds=1)


def grid_of(study, data, **scale):
    study = load_study(study) if isinstance(study, str) else study
    return make_plan(study, PreparedData(data), "toy", Scale(**scale))


def name_of(data, **scale):
    return grid_of(ONE_ROW, data, **scale).rows["A"][0].name


@pytest.mark.parametrize("name", sorted({*BUILT_IN} - {"backbones"}))
def test_built_in_studies_follow_the_papers_protocol(name, toy_data):
    grid = grid_of(name, toy_data)
    assert {cell.settings.preset for cell in grid.cells()[1:]} == {"paper"}
    assert {len(row) for row in grid.rows.values() if row} == {1 if name == "replies" else 5}
    assert grid.study.published


def test_a_backbone_brings_its_preset_and_leaves_out_what_needs_the_gru(toy_data, tiny_t5):
    assert {cell.settings.preset for cell in grid_of("backbones", toy_data).cells()[1:]} == {
        "pretrained"
    }
    impossible = grid_of("main", toy_data, settings={"backbone": tiny_t5}).impossible
    needing = [label for label, reason in impossible.items() if reason == "needs the GRU"]
    assert needing == ["SepaCVAE", "DCVAE", "NEXUS"]


def test_a_backbones_folder_counts_by_its_content(toy_data, tiny_t5, tmp_path):
    moved = shutil.copytree(tiny_t5, tmp_path / Path(tiny_t5).name)
    name = name_of(toy_data, settings={"backbone": tiny_t5})
    assert name_of(toy_data, settings={"backbone": str(moved)}) == name
    (moved / "model.safetensors").write_bytes(b"other weights")
    assert name_of(toy_data, settings={"backbone": str(moved)}) != name


def test_studies_share_their_cells(toy_data):
    names = ("main", "ablation", "codebook-size", "remedies")
    grids = [grid_of(name, toy_data, settings={"preset": "small"}, seeds=1) for name in names]
    main, ablation, sweep, remedies = (grid.rows for grid in grids)
    default = f"codebook_size={main['PCVAE'][0].settings.codebook_size}"
    assert main["PCVAE"] == ablation["PCVAE"] == sweep[default] == remedies["ACT"]
    assert ablation["PCVAE-ACA"] == remedies["Standard"]
    assert remedies["PBT"][0].name != remedies["Standard"][0].name
    sizes = [row[0].settings.codebook_size for row in sweep.values()]
    assert sizes == sorted(sizes)
    repeats = 3 + 1 + 3  # the default, the standard, and the baselines
    assert len(distinct_cells(grids)) == sum(len(grid.cells()) for grid in grids) - repeats
    assert grids[0].impossible == {"kgCVAE": "needs dialogue acts"}


def test_a_cell_is_named_by_all_that_decides_it(toy_data, tmp_path, monkeypatch):
    names = [
        name_of(toy_data),
        name_of(toy_data, settings={"beta": 0.123}),
        name_of(toy_data, settings={"max_steps": 7}),
        name_of(toy_data, settings={"seed": 1}),
        name_of(toy_data, settings={"candidates": 3}),
        name_of(toy_data, evaluation={"limit": 5}),
        name_of(toy_data, evaluation={"split": "validation"}),
        name_of(write_toy_data(tmp_path, {"Hello?": ["Hi."]})),
    ]
    monkeypatch.setattr(cells, "RESULTS_VERSION", "99")
    assert len({*names, name_of(toy_data)}) == len(names) + 1


def test_and_by_nothing_else(toy_data, tmp_path):
    moved = shutil.copytree(toy_data, tmp_path / "moved")
    for folder in (tmp_path, moved):
        (folder / "glove.txt").write_text("the 1 2\n")
    here = {"word_vectors": str(tmp_path / "glove.txt"), "beta": 2}
    there = {"word_vectors": str(moved / "glove.txt"), "beta": "2.0", "device": "cuda"}
    assert name_of(toy_data, settings=here) == name_of(moved, settings=there)


def test_cells_keep_the_names_that_the_first_release_gave_them(monkeypatch):
    monkeypatch.setattr(cells, "__version__", "99")
    results = Location(Path(__file__).parent / "first_release")
    stored = next(o for o in saved_outlines(results, load_study("main")) if o.data == "cornell")
    fingerprint = cells.read_result(results, stored.baselines)["identity"]["data"]
    data = SimpleNamespace(location=None, fingerprint=fingerprint, acts=[], has_facts=False)
    scale = Scale({"preset": "small", "max_steps": 1000, "gru_layers": 1}, {"limit": 1500}, seeds=1)
    assert make_plan(load_study("main"), data, "cornell", scale).outline() == stored


@pytest.mark.parametrize("name", ["../../model-0123456789abcdef", "/model-0123456789abcdef"])
def test_a_stored_outline_cannot_name_a_cell_elsewhere(toy_data, tmp_path, name):
    grid_of(ONE_ROW, toy_data).save(Location(tmp_path))
    (file,) = (tmp_path / "plans").iterdir()
    file.write_text(file.read_text().replace(name_of(toy_data), name))
    with pytest.raises(DamagedError, match=file.name):
        saved_outlines(Location(tmp_path), ONE_ROW)


def test_the_preset_auto_follows_a_studys_data(helpdesk_data):
    (cell,) = grid_of(ONE_ROW, helpdesk_data, settings={"preset": "auto"}).rows["A"]
    warm_up = {"keyword_steps": cell.settings.max_steps // 3}
    assert cell.settings == job.make_job(warm_up, helpdesk_data).settings


def test_a_shared_setting_cannot_undo_an_ablation():
    rows = resolved_rows(load_study("ablation"), Scale({"lambda2": 0.3}))
    assert [rows[name][0].lambda2 for name in ("PCVAE", "PCVAE-ACA")] == [0.3, 0]


@pytest.mark.parametrize(
    ("settings", "decay"),
    [({"preset": "small"}, 50), ({"preset": "small", "decay_steps": 9}, 9), ({}, 0)],
)
def test_fewer_steps_shorten_a_presets_schedule(settings, decay):
    assert resolved_rows(ONE_ROW, Scale({"max_steps": 50, **settings}))["A"][0].decay_steps == decay


@pytest.mark.parametrize(("steps", "warm_up"), [(900, 300), (9000, 1000), (None, 1000)])
def test_a_baselines_warm_ups_take_at_most_a_third_of_the_run(steps, warm_up):
    rows = resolved_rows(load_study("main"), Scale({"max_steps": steps}))
    assert rows["DCVAE"][0].keyword_steps == rows["CVAE"][0].kl_warmup_steps == warm_up
    assert rows["PCVAE"][0].kl_warmup_steps == 0


def test_a_chosen_warm_up_is_kept():
    rows = resolved_rows(load_study("main"), Scale({"max_steps": 900, "keyword_steps": 800}))
    assert rows["DCVAE"][0].keyword_steps == 800


def test_only_takes_labels_and_models():
    rows = resolved_rows(load_study("remedies"), Scale(only=["act", "pcvae-restart"]))
    assert list(rows) == ["Random restart", "ACT"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_as_people_save_it(tmp_path, encoding):
    (tmp_path / "chats").mkdir()
    text = "data: chats\nrows:\n  Café:\n  2: {model: cvae}\ngrid: {learning_rate: [1e-3, 1e-2]}\n"
    (tmp_path / "mine.yaml").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    study = load_study(str(tmp_path / "mine.yaml"))
    rows = {
        label: (s.model, s.learning_rate) for label, (s, _) in resolved_rows(study, Scale()).items()
    }
    assert study.data == [str(tmp_path / "chats")]
    assert rows == {
        "Café, learning_rate=1e-3": ("pcvae", 0.001),
        "Café, learning_rate=1e-2": ("pcvae", 0.01),
        "2, learning_rate=1e-3": ("cvae", 0.001),
        "2, learning_rate=1e-2": ("cvae", 0.01),
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "nothing to run"),
        ("row: {A: {}}", "Did you mean 'rows'"),
        ("rows: [pcvae]", "rows: Input should be a valid dictionary"),
        ("rows: {A: {lamda1: 1}}", "Did you mean 'lambda1'"),
        ("rows: {A: {population: many}}", "population"),
        ("rows: {Human: {}}", "baseline"),
        ("grid: {beta: []}", "nothing to run"),
        ("grid: {betta: [default]}", "no setting"),
        ("grid: {beta: [1]}\ntables: {T: [blue]}", "Did you mean 'bleu'"),
        ("grid: {beta: [1]}\npictures: {P: {x: model, y: [bleu]}}", "numeric setting"),
        (f"grid: {{beta: {list(range(200))}, lambda1: {list(range(200))}}}", "over 10,000"),
    ],
    ids=range(11),
)
def test_a_mistake_in_a_file_is_named(tmp_path, text, cause):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(SettingsError, match=cause):
        resolved_rows(load_study(str(tmp_path / "mine.yaml")), Scale())
