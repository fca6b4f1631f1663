"""Watch.saved(). The settle time is an hour here, so whatever arrives does so because it was declared."""

import math
import os
import shutil

import pytest

import ptx_transfer
from tests.support.buckets import URL
from tests.support.models import torch_file, trainer_checkpoint
from tests.support.trees import KB, MB, assert_same, make_tree


@pytest.fixture
def start(route, python_environment):
    os.environ.update(route.sender_environment)
    return lambda **options: ptx_transfer.watch(route.run, URL if route.bucket else None, settle=3600, **options)


@pytest.fixture
def run(python_environment, tmp_path):
    return make_tree(tmp_path / "run", {})


@pytest.fixture
def store(tmp_path):
    return make_tree(tmp_path / "store", {}).as_uri()


def save(watch, run, name, step, size=KB, **facts):
    make_tree(run, {name: torch_file(size, step)})
    watch.saved(run / name.partition("/")[0], step=step, **facts)


def test_a_save_needs_no_known_name_marker_or_settle_time(route, start):
    watch = start()
    receiver = route.follow()
    make_tree(route.run, {"checkpoint-1/model.bin": KB, "blob": KB, "more/blob": KB})
    watch.saved(route.run / "checkpoint-1")
    watch.saved([route.run / "blob", route.run / "more"], step=2)
    watch.finish(40)
    receiver.finish()
    assert_same(route.run, route.copy)
    assert receiver.events_of("ready", path="run/blob", step=2, resume=True)


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("step_1/model.pt", lambda path: shutil.rmtree(path.parent)),
        ("step_1.pt", os.remove),
        ("last.pt", lambda path: path.write_bytes(b"PK\3\4 the next save has begun")),
        ("state/model.pt", lambda path: path.write_bytes(bytes(path.stat().st_size))),
    ],
)
def test_it_does_not_wait_for_the_upload_and_the_save_outlasts_the_trainers_next_move(route, start, name, spoil):
    watch = start()
    route.follow()
    watch.flush(40)
    route.link.hold_at(route.link.bytes_total + 200 * KB)
    save(watch, route.run, name, 1, 2 * MB)
    spoil(route.run / name)
    route.link.release()
    route.wait_for_file(name, torch_file(2 * MB, 1))


def test_a_name_that_is_saved_faster_than_it_is_sent_arrives_and_the_skipped_are_named(route, start):
    watch = start()
    receiver = route.follow()
    watch.flush(40)
    route.link.hold_at(held := route.link.bytes_total + MB)
    for step in (1, 2, 3):
        make_tree(route.run, {"model.pt": torch_file(2 * MB, step), "optimizer.pt": torch_file(KB, -step)})
        watch.saved([route.run / "model.pt", route.run / "optimizer.pt"], step=step)
        route.link.wait_for_bytes(held)
    with pytest.raises(TimeoutError):
        watch.flush(0.5)
    route.link.release()
    watch.finish(40)
    receiver.finish()
    assert_same(route.run, route.copy)
    assert [notice.text for notice in watch.notices if notice.code == "save_missed"] == [
        "'run/model.pt' of step 2 was written again before it could be sent"
    ]


def test_only_the_newest_three_outlast_their_rotation_and_the_rest_are_named(run, ptx, out):
    watch = ptx_transfer.watch(run, settle=3600)
    for step in range(1, 7):
        save(watch, run, f"step_{step}.pt", step)
        (run / f"step_{step}.pt").unlink()
    ptx.receive(watch.code, "-o", out)
    with pytest.raises(ptx_transfer.IncompleteError) as failure:
        watch.finish(40)
    arrived = {path.name for path in (out / "run").iterdir()}
    named = {os.path.basename(problem.path) for problem in failure.value.problems}
    assert arrived >= {"step_4.pt", "step_5.pt", "step_6.pt"}
    # One that the sender lets go of before its confirmation is named, though it may have arrived.
    assert named <= {"step_1.pt", "step_2.pt", "step_3.pt"}
    assert named | arrived == {f"step_{step}.pt" for step in range(1, 7)}
    assert "step_1.pt" in named


def test_the_step_the_metrics_and_the_best_decide_what_is_restored_and_deleted(run, store, out):
    with ptx_transfer.watch(run, store, settle=3600, prune=1, remove_sent=True) as watch:
        save(watch, run, "zebra/w", 10, metrics={"loss": 0.5, "norm": math.nan}, main_metric="loss", best=run / "zebra")
        for step, name in [(20, "yak"), (30, "ox")]:
            watch.flush(40)
            save(watch, run, f"{name}/w", step, metrics={"loss": step})
    latest, best = ptx_transfer.ls(f"{store}/run")
    assert (latest.path, latest.step, latest.latest, latest.metrics) == ("run/ox", 30, True, {"loss": 30})
    assert (best.path, best.best, best.main_metric, best.metrics["loss"]) == ("run/zebra", True, "loss", 0.5)
    assert math.isnan(best.metrics["norm"])
    assert sorted(os.listdir(run)) == ["ox", "zebra"]
    assert ptx_transfer.restore(f"{store}/run", out, quiet=True) == str(out / "run/ox")


def test_a_main_metric_with_no_best_spares_its_lowest_and_its_highest(run, store):
    with ptx_transfer.watch(run, store, remove_sent=True, prune=1, quiet=True) as watch:
        for step, loss in enumerate([0.5, 0.1, 0.9, 0.4, 0.6], 1):
            save(watch, run, f"s{step}.pt", step, metrics={"loss": loss}, main_metric="loss")
            watch.flush()
    assert [found.step for found in ptx_transfer.ls(f"{store}/run")] == [5, 3, 2]
    assert sorted(os.listdir(run)) == ["s2.pt", "s3.pt", "s5.pt"]


def test_the_next_machine_goes_on_with_the_run_and_its_best(run, store):
    with ptx_transfer.watch(run, store, settle=3600) as watch:
        save(watch, run, "zebra/w", 10, best=run / "zebra")
        save(watch, run, "yak/w", 20)
    shutil.rmtree(run)
    os.environ["XDG_STATE_HOME"] = str(run.with_name("next"))
    ptx_transfer.restore(f"{store}/run", run, quiet=True)
    with ptx_transfer.watch(run, store, settle=0, prune=1) as watch:
        watch.flush(40)
        save(watch, run, "ox/w", 30)
    assert [(save.path, save.best) for save in ptx_transfer.ls(f"{store}/run")] == [
        ("run/ox", False),
        ("run/zebra", True),
    ]


def test_a_run_goes_on_from_a_restored_save_that_is_rotated_away_before_the_next_is_declared(run, store):
    with ptx_transfer.watch(run, store, settle=3600) as watch:
        save(watch, run, "yak/w", 20)
    with ptx_transfer.watch(run, store, settle=0, prune=1) as watch:
        watch.flush(40)
        shutil.rmtree(run / "yak")
        save(watch, run, "ox/w", 30)
    assert [save.path for save in ptx_transfer.ls(f"{store}/run")] == ["run/ox"]


def start_a_new_machine(run, store, name, *, restores=True):
    shutil.rmtree(run)
    run.mkdir()
    os.environ["XDG_STATE_HOME"] = str(run.with_name(name))
    if restores:
        ptx_transfer.restore(f"{store}/run", run, quiet=True)


def test_what_has_just_been_restored_is_pruned_in_its_turn(run, store):
    for machine in range(3):
        start_a_new_machine(run, store, f"machine{machine}")
        with ptx_transfer.watch(run, store, settle=3600, prune=2) as watch:
            for step in (2 * machine + 1, 2 * machine + 2):
                save(watch, run, f"checkpoint_{step}.pt", step)
                watch.flush(40)
    assert [found.step for found in ptx_transfer.ls(f"{store}/run")] == [6, 5]


@pytest.mark.parametrize("name", ["ckpt.pt", "params.pt", "last/model.pt"])
@pytest.mark.parametrize("restores", [True, False])
def test_the_first_save_replaces_only_a_version_that_was_restored(run, store, name, restores):
    for step in (1, 2):
        start_a_new_machine(run, store, f"machine{step}", restores=restores)
        with ptx_transfer.watch(run, store, settle=3600) as watch:
            save(watch, run, name, step)
    assert [found.step for found in ptx_transfer.ls(f"{store}/run")] == ([2] if restores else [2, 1])


def test_a_trainers_metrics_are_read_from_its_state(run, store):
    log = [{"loss": 2, "step": 1}, {"eval_loss": 1.5, "step": 1}, {"loss": 1, "step": 2}]
    make_tree(run, trainer_checkpoint(2, KB, best_metric=1.5, log_history=log))
    ptx_transfer.send(run, store, quiet=True)
    (checkpoint,) = ptx_transfer.ls(f"{store}/run")
    assert (checkpoint.metrics, checkpoint.main_metric) == ({"loss": 1, "eval_loss": 1.5}, "eval_loss")


def test_a_save_that_cannot_be_copied_says_so_and_still_goes(run, store):
    os.environ["TMPDIR"] = str(run.with_name("absent"))
    with ptx_transfer.watch(run, store, settle=3600) as watch:
        save(watch, run, "last.pt", 1)
    assert [notice.code for notice in watch.notices] == ["no_scratch_space"]
    assert [checkpoint.step for checkpoint in ptx_transfer.ls(f"{store}/run")] == [1]


def test_what_is_no_save_is_refused_and_the_watch_goes_on(run, store):
    make_tree(run, {"a.pt": torch_file(KB), "empty/": None})
    outside = make_tree(run.with_name("elsewhere"), {"a.pt": KB})
    with ptx_transfer.watch(run, store, settle=3600) as watch:
        for paths, facts, cause in [
            ([], {}, "needs a path"),
            (run / "absent", {}, "does not exist"),
            (outside, {}, "outside what is watched"),
            (run / "empty", {}, "is empty.* left out by `exclude`"),
            (run / "a.pt", {"step": -1}, "`step`"),
            (run / "a.pt", {"step": 1.5}, "`step`"),
            (run / "a.pt", {"metrics": {str(name): 1 for name in range(65)}}, "at most 64"),
            (run / "a.pt", {"metrics": {"x" * 101: 1}}, "at most 100"),
            (run / "a.pt", {"part": (2, 2), "attempt": "a"}, "from 0 to n - 1"),
            (run / "a.pt", {"part": (0, 2)}, "needs an attempt"),
        ]:
            with pytest.raises(ptx_transfer.UsageError, match=cause):
                watch.saved(paths, **facts)
        with pytest.raises(TypeError, match="`metrics` takes numbers"):
            watch.saved(run / "a.pt", metrics={"loss": "low"})
        watch.saved(run / "a.pt")
    with pytest.raises(ptx_transfer.Error, match="has finished"):
        watch.saved(run / "a.pt")
    assert [checkpoint.path for checkpoint in ptx_transfer.ls(f"{store}/run")] == ["run/a.pt"]


def test_a_cell_that_is_run_again_replaces_its_watch(run, store, tmp_path):
    old = ptx_transfer.watch(run, store)
    other = ptx_transfer.watch(run, make_tree(tmp_path / "other", {}).as_uri())
    new = ptx_transfer.watch(f"{run}/", f"{store}/")
    with pytest.raises(ptx_transfer.CancelledError, match="later call"):
        old.wait(0)
    assert not new.done
    assert not other.done


def test_another_program_can_declare_saves(run, store, ptx):
    reading_end, writing_end = os.pipe()
    make_tree(run, {"a": KB})
    os.write(
        writing_end, b'[[\n{"command": "jump"}\n{"command": "saved", "paths": ["%s"], "step": 7}' % bytes(run / "a")
    )
    os.close(writing_end)
    sender = ptx.send(run, store, "--watch", "--commands", "--settle", 3600, stdin=reading_end)
    os.close(reading_end)
    sender.finish()
    assert (len(sender.events_of("refused")), len(sender.events_of("saved"))) == (2, 1)
    assert [checkpoint.step for checkpoint in ptx_transfer.ls(f"{store}/run")] == [7]
