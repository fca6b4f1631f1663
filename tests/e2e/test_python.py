"""The Python package's calls, results and exceptions, with the real program."""

import os
import pickle
import sys

import psutil
import pytest

import ptx_transfer
from tests.support.buckets import URL
from tests.support.paths import BINARY
from tests.support.python_user import transfers_of
from tests.support.trees import KB, MB, assert_same, make_tree
from tests.support.waiting import wait_until

pytestmark = pytest.mark.usefixtures("python_environment")


@pytest.fixture
def run(tmp_path):
    return make_tree(tmp_path / "run", {"model.bin": 2 * MB, "logs/a.txt": b"hello"})


@pytest.fixture
def bucket(python_environment, gcs):
    os.environ["STORAGE_EMULATOR_HOST"] = gcs.url
    return gcs


def test_a_folder_crosses_a_bad_link(run, out, link, capsys):
    bad = link(reset_every_bytes=900 * KB)
    sender = ptx_transfer.send(run, background=True, stall_timeout=2)
    assert not sender.done
    assert sender.code in sender.command
    assert sender.command in capsys.readouterr().err
    assert sender.code not in repr(sender)

    result = ptx_transfer.receive(sender.code, out, server=bad.url, stall_timeout=2)
    assert (result.files, result.bytes) == (2, 2 * MB + 5)
    assert sender.wait(60).files == 2
    assert sender.done
    assert bad.resets
    assert_same(run, out / "run")
    assert not transfers_of(os.getpid())


def test_a_bucket_round_trip_with_options(bucket, run, out, capsys):
    assert ptx_transfer.send([run], URL, exclude=["*.txt", "*.log"], chunk_size="64KiB", quiet=True).files == 1
    assert ptx_transfer.receive(URL + "/run", out, streams=2, timeout=None, quiet=True).bytes == 2 * MB
    assert ptx_transfer.verify(URL + "/run", out, include="*.bin", quiet=True).bytes_moved == 0
    assert_same(run / "model.bin", out / "run/model.bin")
    assert not (out / "run/logs/a.txt").exists()
    assert capsys.readouterr() == ("", "")


def test_a_file_that_was_left_out_is_an_exception(bucket, run, out):
    ptx_transfer.send(run, URL)
    make_tree(out, {"run/logs/a.txt": b"mine!"})
    for call in (ptx_transfer.receive, ptx_transfer.verify):
        with pytest.raises(ptx_transfer.IncompleteError, match=r"run/logs/a\.txt: different") as caught:
            call(URL + "/run", out)
        assert [(problem.path, problem.status) for problem in caught.value.problems] == [
            ("run/logs/a.txt", "different")
        ]
    assert pickle.loads(pickle.dumps(caught.value)).problems == caught.value.problems
    ptx_transfer.receive(URL + "/run", out, overwrite=True)
    assert_same(run, out / "run")


@pytest.mark.linux
def test_a_strange_name_is_exact_in_a_problem_and_harmless_on_the_screen(tmp_path, out, capsys):
    name = os.fsdecode(b"\xff\x1b[2J")
    sender = ptx_transfer.send(make_tree(tmp_path / "run", {name: b"a"}), background=True)
    with pytest.raises(ptx_transfer.IncompleteError) as caught:
        ptx_transfer.verify(sender.code, out)
    assert f"run/{name}" in [problem.path for problem in caught.value.problems]
    assert "\x1b" not in str(caught.value) + capsys.readouterr().err


def test_paths_that_look_like_arguments_are_paths(tmp_path, monkeypatch):
    names = ["--overwrite", "[a,b]", "code", "a b"]
    monkeypatch.chdir(make_tree(tmp_path / "here", dict.fromkeys(names, b"x")))
    with ptx_transfer.send(names, background=True) as sender:
        ptx_transfer.receive(sender.code, "-o")
    assert sorted(os.listdir("-o")) == sorted(names)


def test_a_code_is_on_no_command_line_and_a_kept_one_is_not_shown(ptx, run, out, link, capsys):
    code = ptx.new_code()
    held = link()
    held.hold_at(MB)
    sender = ptx_transfer.send(run, code=code, background=True)
    receiver = ptx_transfer.receive(code, out, server=held.url, background=True)
    wait_until(lambda: receiver.progress.bytes_done, "progress")
    assert sender.code == code
    assert receiver.progress.bytes_total == 2 * MB + 5
    processes = transfers_of(os.getpid())
    assert len(processes) == 4
    assert not any(code in word for process in processes for word in process.cmdline())
    assert "PTX_CODE" not in os.environ

    sender.cancel()
    with pytest.raises(ptx_transfer.CancelledError) as caught:
        sender.wait()
    shown = capsys.readouterr().err
    assert "ptx receive YOUR-CODE" in shown
    assert "PTX_CODE unset" in shown
    assert code not in shown + str(caught.value)


def test_a_code_from_the_environment_is_not_shown(ptx, run, capsys, monkeypatch):
    code = ptx.new_code()
    monkeypatch.setenv("PTX_CODE", code.upper())
    with pytest.raises(ptx_transfer.Error) as caught:
        ptx_transfer.send(run, timeout=0.5)
    shown = capsys.readouterr().err
    assert "ptx receive YOUR-CODE" in shown
    assert "PTX_CODE unset" in shown
    assert code not in (shown + str(caught.value)).lower()


def test_a_fresh_code_is_in_no_exception_and_the_advice_is_for_python(ptx, run):
    sender = ptx_transfer.send(run, background=True, timeout=0.5)
    with pytest.raises(ptx_transfer.LinkError, match=r"call again and run the new command .* `code`$") as caught:
        sender.wait()
    assert sender.code not in str(caught.value)
    with pytest.raises(ptx_transfer.LinkError, match=r"\. Call again to resume$"):
        ptx_transfer.send(run, code=sender.code, timeout=0.5)
    with pytest.raises(ptx_transfer.LinkError, match=r"\. Call again to resume$"):
        ptx_transfer.receive(ptx.new_code(), run, timeout=0.5)


def test_a_sender_replaces_only_the_sender_that_has_its_code(run, out):
    other = ptx_transfer.send(run, background=True)
    old = ptx_transfer.watch(run, settle=0)
    receiver = ptx_transfer.receive(old.code, out, background=True, stall_timeout=2)
    old.flush(40)
    os.environ["PTX_CODE"] = old.code.upper().replace("-", " ")
    with pytest.raises(ptx_transfer.CancelledError, match="took its place"), old:
        new = ptx_transfer.watch(run, settle=0, stall_timeout=2)
    make_tree(run, {"later": b"1"})
    new.finish(40)
    receiver.wait(40)
    assert_same(run, out / "run")
    assert not other.done


def test_a_quiet_watch_still_warns_of_what_it_leaves_behind(run, out, caplog):
    make_tree(run, {"checkpoint-1/trainer_state.json": b"{}", "checkpoint-2/model.bin": b"2"})
    with ptx_transfer.watch(run, settle=0, quiet=True) as watch:
        ptx_transfer.receive(watch.code, out, background=True, quiet=True)
    assert any("not sent" in message and "checkpoint-2" in message for message in caplog.messages)


def test_a_cancelled_transfer_resumes(run, out, link):
    held = link()
    held.hold_at(MB)
    sender = ptx_transfer.send(run, background=True, stall_timeout=2)
    receiver = ptx_transfer.receive(sender.code, out, server=held.url, streams=1, background=True)
    wait_until(lambda: receiver.progress.bytes_done > 500 * KB, "progress")
    with pytest.raises(TimeoutError):
        receiver.wait(0.05)
    assert not receiver.done
    receiver.cancel()
    with pytest.raises(ptx_transfer.CancelledError):
        receiver.wait()
    assert ptx_transfer.receive(sender.code, out, stall_timeout=2).bytes_reused > 500 * KB
    assert_same(run, out / "run")


def test_an_exception_in_a_with_block_cancels(run):
    with pytest.raises(ZeroDivisionError), ptx_transfer.send(run, background=True) as sender:
        _ = 1 / 0
    assert sender.done
    assert not transfers_of(os.getpid())


def test_a_killed_program_is_an_exception(run):
    sender = ptx_transfer.send(run, background=True)
    next(process for process in transfers_of(os.getpid()) if process.name() == BINARY.name).kill()
    with pytest.raises(ptx_transfer.Error, match="killed by signal 9"):
        sender.wait(60)


def test_each_kind_of_failure_has_its_exception(ptx, bucket, run, out):
    with pytest.raises(ptx_transfer.LinkError):
        ptx_transfer.receive(ptx.new_code(), out, timeout=0.5)
    ptx_transfer.send(run, URL)
    with pytest.raises(ptx_transfer.StorageError):
        ptx_transfer.receive(URL + "/run", run / "model.bin" / "below")
    bucket.writers = "nobody"
    with pytest.raises(ptx_transfer.RemoteError):
        ptx_transfer.send(run, URL + "2")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda run: ptx_transfer.send(run / "absent", background=True), "absent"),
        (lambda run: ptx_transfer.watch(run / "absent"), "absent"),
        (lambda run: ptx_transfer.send(""), "empty"),
        (lambda run: ptx_transfer.send([]), "file"),
        (lambda run: ptx_transfer.send(run, code=""), "empty"),
        (lambda run: ptx_transfer.send(run, str(run / "logs")), "as a list"),
        (lambda run: ptx_transfer.send(run, URL, code="x"), "either"),
        (lambda run: ptx_transfer.send(run, streams=99), "streams"),
        (lambda run: ptx_transfer.receive("open sesame", run), "code"),
        (lambda run: ptx_transfer.receive("", run), "code"),
    ],
)
def test_a_wrong_argument_is_a_usage_error(run, call, message):
    with pytest.raises(ptx_transfer.UsageError, match=message):
        call(run)
    assert not transfers_of(os.getpid())


def test_a_wrong_option_is_a_type_error(run):
    with pytest.raises(TypeError, match="'settle'"):
        ptx_transfer.send(run, settle=1)
    with pytest.raises(TypeError, match="True or False"):
        ptx_transfer.watch(run, remove_sent="False")


def test_a_missing_or_foreign_program_is_named(run, tmp_path):
    descriptors = psutil.Process().num_fds()
    os.environ["PTX_BINARY"] = str(tmp_path / "absent")
    with pytest.raises(ptx_transfer.Error, match=r"cannot run .*absent"):
        ptx_transfer.send(run)
    os.environ["PTX_BINARY"] = sys.executable
    with pytest.raises(ptx_transfer.Error, match="status 2 and no result"):
        ptx_transfer.send(run)
    assert not transfers_of(os.getpid())
    assert psutil.Process().num_fds() <= descriptors


def test_the_program_is_found_by_its_long_name_only(bucket, run, tmp_path, monkeypatch):
    folder = make_tree(tmp_path / "bin", {})
    (folder / "ptx").symlink_to(BINARY)
    del os.environ["PTX_BINARY"]
    os.environ["PATH"] = str(folder)
    with pytest.raises(ptx_transfer.Error, match="program is missing"):
        ptx_transfer.send(run, URL)

    (folder / "ptx").rename(folder / "ptx-transfer")
    assert ptx_transfer.send(run, URL).files == 2

    os.environ["PATH"] = ""
    record = {"METADATA": b"Name: ptx-transfer\n", "RECORD": b"../bin/ptx-transfer,,\n"}
    monkeypatch.syspath_prepend(make_tree(tmp_path / "site/ptx_transfer-1.0.0.dist-info", record).parent)
    assert ptx_transfer.send(run, URL).files == 2
