"""Runs `reconcile import` in this process."""

import io
from contextlib import redirect_stderr, redirect_stdout

import pytest

from reconciler.cli import run
from tests.support.project import Output


@pytest.fixture
def reconcile(monkeypatch):
    monkeypatch.setenv("RECONCILE_DEBUG", "1")  # A fault in reconcile must not pass for a refusal.

    def reconcile(*arguments, code=0):
        out, err = io.StringIO(), io.StringIO()
        with redirect_stdout(out), redirect_stderr(err):
            output = Output(run(list(map(str, arguments))), out.getvalue(), err.getvalue())
        assert code in (output.code, None), output.err
        return output

    return reconcile


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A working directory, without a sandbox."""
    monkeypatch.chdir(tmp_path)
    return tmp_path
