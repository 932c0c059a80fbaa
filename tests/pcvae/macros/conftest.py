import pytest

import pcvae


@pytest.fixture
def with_file(tmp_path):
    """`with_file(run, text)` is the model under that file, which is at `with_file.path`."""

    def load(run, text):
        load.path.write_text(text, encoding="utf-8")
        return pcvae.load(run, macros=load.path)

    load.path = tmp_path / "macros.yaml"
    return load
