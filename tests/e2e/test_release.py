"""What was written for the last release, or stored by it, works with this build."""

import os
import random
import re
import shutil
import subprocess
import sys
import time

import pytest

from tests.e2e.test_library import build_with_pkg_config, prefix  # noqa: F401
from tests.support import release
from tests.support.buckets import URL, through
from tests.support.gcs_mock import error_response
from tests.support.models import safetensors_of, torch_file, trained, trainer_checkpoint
from tests.support.paths import BINARY, ROOT, TOOLS
from tests.support.ptx import Process, sealed_environment
from tests.support.trees import KB, MB, Link, assert_same, make_tree, write_random
from tests.support.waiting import wait_until
from tests.support.watching import finish, wait_for_delivery

pytestmark = pytest.mark.skipif(not release.is_in_history(), reason=f"this checkout lacks commit {release.COMMIT}")

both_ways = pytest.mark.parametrize("old_end", ["sender", "receiver"])


@pytest.fixture(scope="module")
def old():
    """The option that starts the release in place of this build."""
    return {"program": release.program()}


@pytest.fixture
def run(tmp_path):
    others = {"last.pt": torch_file(50 * KB), "newest": Link("checkpoint-1"), "logs/train.log": b"1\n", "empty": None}
    return make_tree(tmp_path / "run", {**trainer_checkpoint(1, 300 * KB), **others})


def options_for(old, old_end):
    return (old, {}) if old_end == "sender" else ({}, old)


@both_ways
def test_each_sends_to_the_other(ptx, old, old_end, run, out):
    sending, receiving = options_for(old, old_end)
    sender = ptx.send(run, "--compress", "always", **sending)
    ptx.receive(sender.code, "-o", out, **receiving).finish()
    sender.finish()
    assert_same(run, out / "run", metadata=True)


@both_ways
def test_differences_still_cross_and_a_base_that_one_end_names_is_passed_over(ptx, old, old_end, tmp_path, out):
    weights = random.Random(0).randbytes(MB)
    base = make_tree(tmp_path / "base", {"model.safetensors": safetensors_of({"w": weights})})
    saves = {f"checkpoint-{step}/model.safetensors": safetensors_of({"w": trained(weights, step)}) for step in (1, 2)}
    run = make_tree(tmp_path / "tuned", saves)
    sending, receiving = options_for(old, old_end)
    sender = ptx.send(run, "--compress", "always", *([] if sending else ["--base", base]), **sending)
    result = ptx.receive(sender.code, "-o", out, *([] if receiving else ["--base", base]), **receiving).finish()
    sender.finish()
    assert_same(run, out / "tuned")
    assert MB < result["bytes_moved"] < 1.4 * MB


@pytest.mark.parametrize(
    ("route", "old_end"), [("code", "sender"), ("code", "receiver"), ("bucket", "sender")], indirect=["route"]
)
def test_each_follows_the_others_watch(route, old, old_end, run):
    sending, receiving = options_for(old, old_end)
    sender, receiver = route.watch(**sending), route.follow(**receiving)
    route.wait_for_file("last.pt", torch_file(50 * KB))
    make_tree(run, {**trainer_checkpoint(2, 300 * KB), "last.pt": torch_file(50 * KB, 2), "logs/train.log": b"1\n2\n"})
    finish(sender)
    receiver.finish()
    assert_same(run, route.copy)


def test_the_releases_bucket_is_read_verified_added_to_and_pruned(user, gcs, old, run, out):
    best = {"best_model_checkpoint": "run/checkpoint-1"}
    make_tree(run, {**trainer_checkpoint(2, KB, **best), **trainer_checkpoint(3, KB, **best), "large": 400 * KB})
    user.send(run, URL, "--chunk-size", "4KiB", **old).finish()
    gcs.intercept = lambda request: error_response(401) if request.kind == "list" else None
    user.receive(f"{URL}/run", "-o", out).finish()  # A manifest is read without the right to list.
    gcs.lift_intercept()
    assert_same(run, out / "run", metadata=True)
    user.verify(f"{URL}/run", "-o", out).finish()

    added = make_tree(out.parent / "more/run", {"added": b"added"})
    assert user.send(added, URL, "--chunk-size", "4KiB").finish()["bytes_moved"] == 5
    user.run("prune", URL, "--keep-last", 1).finish()
    shutil.rmtree(make_tree(run, {"added": b"added"}) / "checkpoint-2")
    user.receive(f"{URL}/run", "-o", out / "again").finish()
    assert_same(run, out / "again/run")


@pytest.mark.parametrize("flags", [[], ["--seal"]], ids=str)
def test_the_release_never_takes_a_new_upload_for_a_success(user, old, run, out, flags):
    user.send(run, URL, *flags, env={"PTX_CODE": user.new_code()}).finish()
    for number, url in enumerate([URL, f"{URL}/run", f"{URL}/run/checkpoint-1"]):
        assert "Upgrade ptx" in str(user.receive(url, "-o", out / str(number), **old).finish(4)["problems"])
    assert "Upgrade ptx" in user.send(run, URL, **old).finish(1)["message"]


def test_what_the_release_forces_into_a_new_upload_is_read_with_the_rest(user, old, run, out):
    user.send(run, URL).finish()
    user.send(make_tree(out.parent / "more/run", {"link": Link("last.pt")}), URL, "--overwrite", **old).finish()
    user.receive(f"{URL}/run", "-o", out).finish()
    assert_same(make_tree(run, {"link": Link("last.pt")}), out / "run")


def test_a_partial_download_is_taken_up(ptx, link, old, tmp_path, out):
    model = write_random(tmp_path / "model.pt", 4 * MB)
    held = link()
    held.hold_at(3 * MB)
    sender = ptx.send(model, "--chunk-size", "16KiB")
    first = ptx.receive(sender.code, "-o", out, server=held.url, **old)
    first.wait_for("progress", lambda event: event["bytes_done"] > 2 * MB)
    first.kill()
    assert ptx.receive(sender.code, "-o", out).finish()["bytes_moved"] < 2.1 * MB
    assert_same(model, out / "model.pt")


def test_a_half_done_upload_is_taken_up(user, gcs, link, old, tmp_path):
    model = write_random(tmp_path / "model.pt", 8 * MB)
    held = link(gcs.url)
    held.hold_at(5 * MB)
    first = user.send(model, URL, env=through(held), **old)
    held.wait_for_bytes(5 * MB)
    first.kill()
    held.reset()
    held.release()
    wait_until(lambda: any(len(upload.data) > 4 * MB for upload in gcs.store.uploads.values()), "the cut piece")
    assert user.send(model, URL, env=through(held)).finish()["bytes_moved"] < 4 * MB
    assert gcs.store.objects["backup/model.pt"].data == model.read_bytes()


def test_a_watchs_ledger_is_taken_up(route, old):
    make_tree(route.run, {"notes.md": b"first", "train.log": b"1\n"})
    sender, receiver = route.watch(**old), route.follow(**old)
    route.wait_for_file("notes.md", b"first")
    route.wait_for_file("train.log", b"1\n")
    wait_for_delivery(sender, time.time())
    receiver.kill()
    make_tree(route.run, {"notes.md": b"other", "train.log": b"1\n2\n"})
    receiver = route.follow()
    finish(sender)
    receiver.finish()
    # That ledger does not say which run of the sender had a version, so the old one may be kept.
    for kept in route.copy.glob("notes.md.replaced-*"):
        assert kept.read_bytes() == b"first"
        kept.unlink()
    assert_same(route.run, route.copy)


def test_its_cpp_example_builds_and_runs(prefix, relay, tmp_path, run, out):  # noqa: F811
    build_with_pkg_config(prefix, tmp_path / "build", release.source_tree() / "examples/cpp")
    with Process(
        [tmp_path / "build/round_trip", relay.url, run, out], sealed_environment(tmp_path), tmp_path
    ) as process:
        process.finish()
    assert_same(run, out / "run")


@pytest.mark.parametrize("package", ["old", "new"])
def test_its_python_tests_pass_with_this_program(tmp_path, package):
    tree = release.source_tree()
    python = (tree if package == "old" else ROOT) / "python"
    tests = ["tests/e2e/test_python_watch.py", *(["tests/e2e/test_python.py"] if package == "new" else [])]
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-o",
        f"pythonpath=. {python}",
        "--basetemp",
        tmp_path / "t",
        *tests,
    ]
    # The version is the one thing that a release must change.
    command += ["-p", "no:cacheprovider", "-k", "not version"]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    environment |= {"PTX_BINARY": str(BINARY), "PTX_TOOLS_DIR": str(TOOLS)}
    done = subprocess.run(command, cwd=tree, env=environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout[-5000:]
    assert re.search(r"\d+ passed", done.stdout)
