"""Slips and pasted addresses, against a real disk. The tables of cases are in the unit tests."""

import pytest

from tests.e2e.fixtures import notices, relay  # noqa: F401
from tests.support.buckets import URL
from tests.support.trees import assert_same, make_tree


@pytest.fixture
def run(tmp_path):
    return make_tree(tmp_path / "home/run", {"a.pt": b"a", "b.pt": b"b", "config.json": b"{}"})


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("recieve {code}", "receive"),
        ("send run --exlude={code}", "--exclude"),
        ("receive {code} models", "-o"),
        ("send run {code}", "--code"),
        ("send run --streams {code}", "--streams"),
        ("send run --server {code}", "--code"),
        ("send run --cacert {code}", "--code"),
        ("send run --base {code}", "--code"),
        ("send http://127.0.0.1:1/{code} run", "ptx receive"),
        ("ls run", "file:///"),
    ],
)
def test_a_slip_gets_one_line_without_its_secret(ptx, run, line, advice):
    code = ptx.new_code()
    process = ptx.run(*line.format(code=code).split())
    assert (process.exit_code, process.stdout) == (2, "")
    [message] = process.stderr.splitlines()
    assert advice in message
    assert code not in message


def test_a_tilde_that_the_shell_left_alone(ptx, run, tmp_path):
    sender = ptx.send("~/run", cwd=tmp_path)
    ptx.receive(sender.code, "--output=~/models", cwd=tmp_path).finish()
    assert_same(run, ptx.home / "models/run")
    assert not (tmp_path / "~").exists()


def test_a_glob_that_the_shell_expanded(ptx, run):
    sender = ptx.send(".", "--dry-run", cwd=run, under=["sh", "-c", 'exec "$@" --exclude *.pt', "sh"])
    sender.finish()
    [warning] = sender.events_of("notice", severity="warning", code="command_line")
    assert '--exclude "*.pt"' in warning["text"]


def test_a_url_from_the_browser_leads_to_the_bucket(user, run, out):
    user.send(run, URL).finish()
    receiver = user.receive("https://storage.cloud.google.com/bkt/backup/run?authuser=0", "-o", out)
    receiver.finish()
    assert f"{URL}/run" in notices(receiver, "note")[0]
    assert_same(run, out / "run")


@pytest.mark.parametrize("flags", [["--remove-sent"], ["--prune", 1]])
def test_an_address_is_not_guessed_for_a_command_that_deletes(user, gcs, run, flags):
    refusal = user.send(run, "https://storage.cloud.google.com/bkt/backup", "--watch", *flags).finish(2)
    assert URL in refusal["message"]
    assert not gcs.store.objects


def test_a_url_that_is_refused_does_not_show_its_password(ptx, run):
    url = "http://me:hunter2@127.0.0.1:80x/path"
    for process in ptx.receive(url), ptx.send(run, "--server", url):
        assert "hunter2" not in process.finish(2)["message"]
