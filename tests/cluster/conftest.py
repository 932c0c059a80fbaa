import pytest

pytest.register_assert_rewrite("tests.cluster.recipe")


@pytest.fixture(scope="session")
def unbroken(toy_data, shared_folder):
    """The recipe's run on two workers, which nothing disturbed."""
    from tests.cluster.group import on_workers, train_job
    from tests.cluster.recipe import SETTINGS
    from tests.toy import tiny_job

    return shared_folder(
        "unbroken", lambda run: on_workers(2, train_job, tiny_job(toy_data, run, **SETTINGS))
    )


@pytest.fixture
def gate(tmp_path):
    from tests.cluster.processes import Gate

    return Gate(tmp_path / "gate")
