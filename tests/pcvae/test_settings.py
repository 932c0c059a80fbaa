import pytest

from pcvae.errors import SettingsError
from pcvae.recipes.resolve import parse_assignments, read_yaml, resolve


def test_the_paper_preset_has_the_papers_values():
    settings = resolve({"preset": "paper"}).model_dump()
    published = {
        "embedding_size": 200,
        "hidden_size": 300,
        "gru_layers": 2,
        "mlp_layers": 2,
        "codebooks": 4,
        "codebook_size": 8192,
        "centre_momentum": 0.95,
        "batch_size": 192,
        "learning_rate": 1e-3,
        "plateau_factor": 0.8,
        "min_learning_rate": 1e-5,
        "max_steps": None,
    }
    assert {name: settings[name] for name in published} == published


def test_the_user_overrides_the_variant_and_the_variant_the_preset():
    assert resolve({"preset": "tiny"}).candidates == 4
    assert resolve({"preset": "tiny", "model": "seq2seq"}).candidates == 1
    assert resolve({"preset": "tiny", "model": "seq2seq", "candidates": 9}).candidates == 9


def test_assignments_take_each_settings_type():
    typed = ["lambda2=1e-3", "seed = 7", "normalise_codes=false", "max_steps=none"]
    settings = resolve(parse_assignments([*typed, "word_vectors=007"]))
    assert (settings.lambda2, settings.seed, settings.normalise_codes) == (0.001, 7, False)
    assert (settings.max_steps, settings.word_vectors) == (None, "007")


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("lamda1=1", "Did you mean 'lambda1'"),
        ("model=pcvea", "Did you mean 'pcvae'"),
        ("preset=huge", "Choose from: auto, paper, pretrained, small, tiny"),
        ("beta=-1", "beta is '-1'"),
        ("beta=nan", "finite"),
        ("beta", "KEY=VALUE"),
    ],
)
def test_a_mistake_is_named(assignment, message):
    with pytest.raises(SettingsError, match=message):
        resolve(parse_assignments([assignment]))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_settings_file_reads_however_it_was_saved(tmp_path, encoding):
    file = tmp_path / "settings.yaml"
    file.write_bytes("# café\r\nlambda2: 1e-3\r\nbeta: 2\r\n".encode(encoding))
    settings = resolve(read_yaml(file))
    assert (settings.lambda2, settings.beta) == (0.001, 2)


@pytest.mark.parametrize("text", ["beta: [", "- beta", "beta=1"])
def test_a_file_that_is_not_settings_is_refused(tmp_path, text):
    (file := tmp_path / "settings.yaml").write_text(text)
    with pytest.raises(SettingsError, match=r"settings\.yaml"):
        read_yaml(file)


@pytest.mark.parametrize(
    ("choices", "expected"),
    [
        ({}, {"named_plans": True, "copying": True, "aca_weight": 0, "lambda2": 0}),
        ({"model": "pcvae-aca"}, {"named_plans": False, "aca_weight": 0.1, "lambda2": 0}),
        ({"model": "pcvae-act"}, {"named_plans": False, "aca_weight": 0, "lambda2": 0.05}),
        ({"codebooks": "4"}, {"named_plans": False, "lambda2": 0.05, "z_scale": 1}),
        ({"named_plans": "no"}, {"codeword_size": 8, "z_scale": 1}),
        ({"attention": "no"}, {"copying": False, "context_turns": 3}),
        ({"learning_rate": "7.5e-4"}, {"min_learning_rate": pytest.approx(1e-4)}),
    ],
)
def test_auto_makes_way_for_the_variant_and_for_what_is_chosen(choices, expected):
    assert resolve(choices).model_dump(include=set(expected)) == expected
