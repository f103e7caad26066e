"""A workspace that a profile has applied, for recorded answers to be played over."""

import json

import pytest

from tests.support.project import Project


@pytest.fixture(scope="session")
def stage_sandbox(new_sandbox):
    with new_sandbox() as box:
        yield box


@pytest.fixture
def stage(stage_sandbox, tmp_path, monkeypatch):
    monkeypatch.setenv("RECONCILE_SANDBOX_DIR", str(stage_sandbox.directory))
    monkeypatch.chdir(tmp_path)
    yield Project(tmp_path, stage_sandbox)
    stage_sandbox.clear_faults()


@pytest.fixture
def play(stage):
    """Has the sandbox give a recorded answer, in place of its own."""

    def play(exchange, path_regex, method=None, times=1):
        headers = {name: value for name, value in exchange.headers.items() if name not in ("content-length", "date")}
        body = "" if exchange.response is None else json.dumps(exchange.response)
        stage.sandbox.play(method or exchange.method, path_regex, exchange.status, headers, body, times=times)

    return play
