"""A store holds whole saves, and no crash, race or second run loses what it has confirmed."""

import collections
import copy
import errno
import itertools
import os
import shutil
import stat
import sys
import tempfile
import time
from pathlib import Path

import pytest

import ptx_transfer
from tests.shim.shim import Shim, fail
from tests.support.buckets import COMMITS, URL, flip_a_bit, on_nth, problem_codes
from tests.support.gcs_mock import error_response, json_response
from tests.support.models import safetensors_file, torch_file, trainer_checkpoint
from tests.support.paths import BINARY
from tests.support.trees import KB, MB, MIB, assert_same, make_tree, snapshot
from tests.support.waiting import wait_until
from tests.support.watching import SETTLE, finish, wait_for_delivery

in_a_folder = pytest.mark.parametrize("store", ["folder"], indirect=True)
plain_and_sealed = pytest.mark.parametrize("sealed", [False, True], ids=["plain", "sealed"])


def machine(tmp_path, name):
    """The environment of a machine that shares nothing with the others."""
    return {"XDG_STATE_HOME": tmp_path / name / "state"}


def seal(ptx, sealed=True):
    if sealed:
        ptx.env["PTX_CODE"] = ptx.new_code()
    return ["--seal"] if sealed else []


def watch(ptx, run, url, *flags, **options):
    """Returns once what is there has gone up."""
    return delivered(ptx.send(run, url, "--watch", "--settle", SETTLE, *flags, **options))


def delivered(sender):
    wait_for_delivery(sender, time.time())
    return sender


def listed(ptx, url):
    process = ptx.run("ls", "--json", url)
    process.finish()
    return [event["path"].removeprefix("run/") for event in process.events_of("checkpoint")]


def states_during(gcs, action):
    """What the bucket holds after each write, which is what a death at that moment would leave."""
    states = []

    def note(_):
        if not states or states[-1] != gcs.store.objects:
            states.append(copy.copy(gcs.store.objects))

    gcs.intercept = note
    action()
    note(None)
    gcs.lift_intercept()
    return states


def assert_versions(folder, name, *originals):
    """`name` is the last of these, and the others lie beside it."""
    assert_same(originals[-1], folder / name)
    kept = [snapshot(path) for path in folder.glob(f"{name}.replaced-*")]
    assert kept == [snapshot(original) for original in originals[:-1]]


@pytest.mark.parametrize("name", ["checkpoint-100", "last"])
def test_a_death_while_a_save_is_replaced_leaves_the_old_one_or_the_new_one(user, gcs, tmp_path, name):
    def save(folder, seed):
        files = {"model.safetensors": safetensors_file(KB, seed), "optimizer.pt": torch_file(KB, seed)}
        marker = {"trainer_state.json": b'{"seed": %d}' % seed} if name != "last" else {}
        return snapshot(make_tree(tmp_path / folder / name, {**files, **marker}))

    def save_again():
        save("run", 2)
        finish(delivered(sender))

    versions = [save("run", 1), save("new", 2)]
    sender = watch(user, tmp_path / "run", URL, "--streams", 1)
    found = []
    for number, state in enumerate(states_during(gcs, save_again)):
        gcs.store.objects = state
        user.receive(f"{URL}/run", "--latest", "-o", tmp_path / f"out{number}").finish()
        found.append(versions.index(snapshot(tmp_path / f"out{number}/run" / name)))
    assert [version for version, _ in itertools.groupby(found)] == [0, 1]


@plain_and_sealed
def test_two_watches_that_free_their_disks_lose_neither_save_of_one_name(owner, store, tmp_path, out, sealed):
    flags = ["--watch", "--settle", SETTLE, "--remove-sent", "--keep-last", 0, *seal(owner, sealed)]
    runs = [make_tree(tmp_path / name / "run", trainer_checkpoint(100, KB, name)) for name in "ab"]
    originals = [snapshot(run / "checkpoint-100") for run in runs]
    senders = [owner.send(run, store.url, *flags, env=machine(tmp_path, run.parent.name)) for run in runs]
    for sender in senders:
        sender.wait_for("file", path="run/checkpoint-100", status="removed")
    for sender in senders:
        finish(sender)
    owner.receive(f"{store.url}/run", "-o", out).finish()
    assert [snapshot(path) for path in (out / "run").iterdir()] in (originals, originals[::-1])


def test_four_machines_fill_one_folder_at_once(owner, store, tmp_path, out):
    senders = []
    for name in "abcd":
        files = {**trainer_checkpoint(1, KB, name), "log.txt": name.encode(), "data.bin": 6 * MB}
        for folder in name, "all":
            make_tree(tmp_path / folder / "runs" / name, files, seed=name)
        senders.append(owner.send(tmp_path / name / "runs", store.url, env=machine(tmp_path, name)))
    for sender in senders:
        sender.finish()
    owner.receive(f"{store.url}/runs", "-o", out).finish()
    assert_same(tmp_path / "all/runs", out / "runs")


def test_a_new_experiment_is_the_latest_and_never_prunes_the_old_one(user, tmp_path, out):
    first = make_tree(tmp_path / "a/run", {"settings.yaml": b"a"})
    for step in 800, 900, 1000:
        make_tree(first, trainer_checkpoint(step, KB))
    finish(watch(user, first, URL))
    second = make_tree(tmp_path / "b/run", {"settings.yaml": b"b"})
    sender = watch(user, second, URL, "--prune", 2)
    for step in 100, 1100, 1200:
        make_tree(second, trainer_checkpoint(step, KB, "b"))
        delivered(sender)
        user.receive(f"{URL}/run", "--latest", "-o", out / str(step)).finish()
        assert sorted(os.listdir(out / f"{step}/run")) == [f"checkpoint-{step}", "settings.yaml"]
        assert (out / f"{step}/run/settings.yaml").read_bytes() == b"b"
    finish(sender)
    events = user.run("ls", "--json", URL + "/run").events_of("checkpoint")
    assert {event["step"]: event["branch"] for event in events} == {1200: 1, 1100: 1, 1000: 2, 900: 2, 800: 2}
    lines = user.run("ls", URL + "/run").stdout.splitlines()
    assert [lines[0], lines[3]] == ["run/  branch 1", "run/  branch 2"]


@in_a_folder
@pytest.mark.skipif(sys.platform != "linux", reason="ptx tells cloned machines apart only on Linux")
def test_a_machine_keeps_its_seat_and_a_clone_of_its_disk_takes_another(owner, store, tmp_path):
    def seat_after_sending():
        owner.send(run, store.url, env=machine(tmp_path, "a")).finish()
        (note,) = (tmp_path / "a/state/ptx/stores").iterdir()
        return note, note.read_text().splitlines()

    run = make_tree(tmp_path / "run", {"a": KB})
    note, (start, holder, seat) = seat_after_sending()
    assert seat_after_sending()[1] == [start, holder, seat]
    kernel = Path("/proc/sys/kernel")
    identity = (kernel / "random/boot_id").read_text() + (kernel / "hostname").read_text()
    assert holder.split() == ["seat", *identity.split()]
    note.write_text(f"{start}\nseat another-boot {identity.split()[1]}\n{seat}\n")
    assert seat_after_sending()[1][2] != seat


def test_a_name_that_was_rotated_away_and_is_used_again_replaces_nothing(user, tmp_path, out):
    old, new = (make_tree(tmp_path / seed, trainer_checkpoint(100, KB, seed)) / "checkpoint-100" for seed in "ab")
    run = make_tree(tmp_path / "run", trainer_checkpoint(100, KB, "a"))
    sender = watch(user, run, URL)
    shutil.rmtree(run / "checkpoint-100")
    make_tree(run, trainer_checkpoint(200, KB, "a"))
    delivered(sender)
    make_tree(run, trainer_checkpoint(100, KB, "b"))
    finish(delivered(sender))
    user.receive(f"{URL}/run", "-o", out).finish()
    assert_versions(out / "run", "checkpoint-100", old, new)
    (kept,) = [name for name in listed(user, URL + "/run") if ".replaced-" in name]
    user.receive(f"{URL}/run/{kept}", "-o", out).finish()
    assert_same(old, out / kept)


def test_removing_a_replaced_file_leaves_the_one_that_has_its_name(user, tmp_path, out):
    for version in "ab":
        finish(watch(user, make_tree(tmp_path / version / "run", {"settings.yaml": version.encode()}), URL))
    user.receive(f"{URL}/run", "-o", tmp_path / "both").finish()
    (replaced,) = (tmp_path / "both/run").glob("settings.yaml.replaced-*")
    user.run("rm", f"{URL}/run/{replaced.name}").finish()
    user.receive(f"{URL}/run", "-o", out).finish()
    assert_same(tmp_path / "b/run/settings.yaml", out / "run/settings.yaml")
    assert os.listdir(out / "run") == ["settings.yaml"]


def test_a_save_is_refused_whole_and_replaced_whole(owner, store, tmp_path, out):
    old = make_tree(
        tmp_path / "a/run/checkpoint-1", {"model.safetensors": safetensors_file(KB), "trainer_state.json": b"1"}
    )
    shards = {f"model-0000{n}-of-00002.safetensors": safetensors_file(KB, n) for n in (1, 2)}
    new = make_tree(
        tmp_path / "b/run/checkpoint-1", {**shards, "optimizer.pt": torch_file(KB), "trainer_state.json": b"2"}
    )
    owner.send(old.parent, store.url).finish()
    for flags, exit_code, stored in ([], 4, old), (["--overwrite"], 0, new):
        owner.send(new.parent, store.url, *flags).finish(exit_code)
        owner.receive(f"{store.url}/run", "-o", out / str(exit_code)).finish()
        assert_same(stored.parent, out / f"{exit_code}/run")
        assert store.users_names() == sorted(f"run/checkpoint-1/{name}" for name in os.listdir(stored))


def test_an_older_save_does_not_become_the_latest_when_the_newest_is_refused(owner, store, tmp_path, out):
    run = make_tree(tmp_path / "run", trainer_checkpoint(200, KB))
    owner.send(run, store.url).finish()
    make_tree(run, {**trainer_checkpoint(100, KB), **trainer_checkpoint(200, KB, "again")})
    owner.send(run, store.url).finish(4)
    owner.receive(f"{store.url}/run", "--latest", "-o", out).finish()
    assert os.listdir(out / "run") == ["checkpoint-200"]
    assert "checkpoint-100" in listed(owner, f"{store.url}/run")


def test_a_save_that_was_never_committed_makes_way_for_the_next_machines(user, gcs, tmp_path, out):
    def orbax(name):
        return make_tree(tmp_path / name / "run", {f"5/d/{name * 32}": 100, "5/commit_success.txt": name.encode()})

    gcs.intercept = on_nth("small", range(99), lambda _: error_response(403), COMMITS)
    user.send(orbax("a"), URL, env=machine(tmp_path, "a")).finish(1)
    gcs.lift_intercept()
    assert "backup/run/5/commit_success.txt" in gcs.store.objects
    user.send(orbax("b"), URL, env=machine(tmp_path, "b")).finish()
    user.receive(f"{URL}/run", "-o", out).finish()
    assert_same(tmp_path / "b/run", out / "run")


@pytest.mark.parametrize(("flags", "most"), [([], 20), (["--prune", 2], 35)])
def test_one_more_checkpoint_costs_few_requests_and_what_is_pruned_stays_gone(user, gcs, tmp_path, flags, most):
    run = make_tree(tmp_path / "run", {})
    sender = watch(user, run, URL, *flags)
    marks = []
    for step in range(1, 7):
        files = trainer_checkpoint(step, KB)
        make_tree(run, {name: data for name, data in files.items() if not name.endswith((".bin", ".pth"))})
        delivered(sender)
        if flags and step > 2:
            wait_until(lambda step=step: len(sender.events_of("notice", code="pruned")) == step - 2, "the pruning")
        marks.append((len(gcs.log), len(gcs.store.objects)))
    assert marks[-1][0] - marks[-2][0] <= most, gcs.log[marks[-2][0] :]
    finish(sender)
    if flags:
        assert marks[-1][1] == marks[-3][1]
        assert listed(user, URL + "/run") == ["checkpoint-6", "checkpoint-5"]


def test_a_pointer_never_names_a_pruned_folder(user, gcs, tmp_path):
    def save(step):
        files = {f"global_step{step}/mp_rank_00_model_states.pt": torch_file(KB, step)}
        return make_tree(tmp_path / "run", {**files, "latest": b"global_step%d" % step})

    def train():
        save(2)
        sender.wait_for("notice", code="pruned")

    sender = watch(user, save(1), URL, "--prune", 1, "--checkpoints", "global_step*")
    for state in states_during(gcs, train):
        if pointer := state.get("backup/run/latest"):
            assert f"backup/run/{bytes(pointer.data).decode()}/mp_rank_00_model_states.pt" in state
    finish(sender)
    assert listed(user, URL + "/run") == ["global_step2"]


@pytest.mark.linux
def test_nothing_is_removed_on_the_word_of_a_mount_that_uploads_later(user, tmp_path, out):
    run = make_tree(tmp_path / "run", trainer_checkpoint(1, KB) | trainer_checkpoint(2, KB))
    mount = {"LD_PRELOAD": BINARY.parents[1] / "tests/shim/libfuse_shim.so"}
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:  # Like such a mount, it has no device.
        url = f"file://{make_tree(Path(folder, 'MyDrive'), {})}/my runs"
        sender = watch(user, run, url, "--remove-sent", env=mount)
        finish(sender)
        user.receive(f"{url}/run", "-o", out).finish()
    assert '"gdrive://my runs"' in sender.wait_for("notice", code="not_durable")["text"]
    assert sorted(os.listdir(run)) == ["checkpoint-1", "checkpoint-2"]
    assert_same(run, out / "run")


@pytest.mark.linux
def test_a_mount_may_be_the_bucket_itself_until_a_checkpoint_has_to_go_up(user, tmp_path):
    run = make_tree(tmp_path / "run", trainer_checkpoint(1, KB))
    user.send(run, URL).finish()
    make_tree(run, {"train.log": b"a mount has no object for a file that is still open"})
    before = snapshot(run)
    mount = {"LD_PRELOAD": BINARY.parents[1] / "tests/shim/libfuse_shim.so"}
    sender = watch(user, run, URL, "--remove-sent", "--keep-last", 0, env=mount)
    sender.wait_for("notice", code="not_removed")
    assert snapshot(run) == before
    make_tree(run, trainer_checkpoint(2, KB))
    sender.wait_for("file", path="run/checkpoint-1", status="removed")
    finish(sender)


@in_a_folder
def test_a_store_that_has_become_an_empty_mount_point_is_refused(owner, store, tmp_path):
    run = make_tree(tmp_path / "run", {"a": b"a"})
    owner.send(run, store.url).finish()
    store.folder.rename(tmp_path / "unmounted")
    assert str(store.folder.parent) in owner.send(run, store.url).finish(1)["message"]
    assert "not_found" not in owner.receive(f"{store.url}/run").finish(1)
    assert not store.folder.exists()


@pytest.mark.parametrize("status", [403, 507])
def test_a_full_bucket_can_be_pruned(user, gcs, tmp_path, status):
    def used():
        return sum(len(item.data) for item in list(gcs.store.objects.values()))

    user.send(make_tree(tmp_path / "run", trainer_checkpoint(1, 50 * KB) | trainer_checkpoint(2, KB)), URL).finish()
    quota = used()
    gcs.intercept = on_nth(
        "small", range(99), lambda request: used() + len(request.body) > quota and error_response(status)
    )
    user.run("prune", URL, "--keep-last", 1).finish()
    assert gcs.count("small", status)
    assert listed(user, URL + "/run") == ["checkpoint-2"]


@pytest.mark.linux
@in_a_folder
def test_a_full_disk_can_be_pruned(owner, store, tmp_path):
    owner.send(make_tree(tmp_path / "run", trainer_checkpoint(1, KB) | trainer_checkpoint(2, KB)), store.url).finish()
    disk = Shim(tmp_path, store.folder, fail("write", errno.ENOSPC, times=1))
    owner.run("prune", store.url, "--keep-last", 1, env=disk.env).finish()
    assert disk.hits
    assert listed(owner, store.url + "/run") == ["checkpoint-2"]


@in_a_folder
def test_what_dead_senders_left_is_shown_and_freed_after_a_day(owner, store, tmp_path):
    def sealed_objects():
        return [name for name in store.names() if name.endswith(".sealed")]

    flags = seal(owner)
    owner.send(make_tree(tmp_path / "run", trainer_checkpoint(1, KB)), store.url, *flags).finish()
    needed = sealed_objects()
    for name, size in ("small", 500 * KB), ("large", 2 * MB):
        before = len(sealed_objects()), len(store.unfinished())
        files = {"checkpoint-2/config.json": name.encode(), "checkpoint-2/model.bin": size}
        run = make_tree(tmp_path / name / "run", files)
        sender = owner.send(run, store.url, *flags, "--limit-rate", "5K", env=machine(tmp_path, name))
        wait_until(lambda before=before: len(sealed_objects()) > before[0], "an object")
        wait_until(lambda before=before: len(store.unfinished()) > before[1], "an unfinished one")
        sender.kill()
    assert owner.run("ls", "--json", store.url).events_of("notice", code="leftovers")
    owner.run("prune", store.url, "--keep-last", 1).finish()
    assert sealed_objects() != needed
    for path in store.folder.rglob("*"):
        os.utime(path, (time.time() - 2 * 86400,) * 2)
    owner.run("prune", store.url, "--keep-last", 1).finish()
    assert (sealed_objects(), store.unfinished()) == (needed, [])
    owner.receive(f"{store.url}/run", "-o", tmp_path / "out").finish()


@pytest.mark.parametrize("follows", [False, True])
def test_a_receiver_that_a_prune_overtakes_names_what_it_missed(user, gcs, tmp_path, out, follows):
    run = make_tree(tmp_path / "run", trainer_checkpoint(1, 600 * KB) | trainer_checkpoint(2, KB))
    sender = watch(user, run, URL) if follows else user.send(run, URL).finish()
    gcs.most_per_range = 300 * KB
    pruned = []
    gcs.intercept = on_nth(
        "media", [1], lambda _: pruned.append(user.run("prune", URL, "--keep-last", 1)), "checkpoint-1/optimizer.pt"
    )
    receiver = user.receive(f"{URL}/run", "-o", out, "--streams", 1, "--stall-timeout", 60)
    if follows:
        wait_until(lambda: pruned, "the prune")
        finish(sender)
    assert problem_codes(receiver.finish(4)) == [("run/checkpoint-1", "deleted_unsent")]
    assert_same(run / "checkpoint-2", out / "run/checkpoint-2")
    assert not (out / "run/checkpoint-1/trainer_state.json").exists()
    assert list(out.glob(".ptx-partial/*.data1")) == []


def test_a_follower_that_is_far_behind_does_not_list_for_each_checkpoint(user, gcs, tmp_path, out):
    for step in range(1, 31):
        make_tree(tmp_path / f"run/checkpoint-{step}", {"model.bin": 10, "trainer_state.json": b"{}"}, seed=step)
    user.send(tmp_path / "run", URL).finish()
    watch(user, tmp_path / "run", URL).kill()
    gcs.log.clear()
    receiver = user.receive(f"{URL}/run", "-o", out)
    receiver.wait_for("file", path="run/checkpoint-1/trainer_state.json")
    assert gcs.count("list") < 15


@in_a_folder
def test_a_sealed_commit_has_a_second_copy_and_what_cannot_be_read_stays(owner, store, tmp_path, out):
    run = make_tree(tmp_path / "run", trainer_checkpoint(1, KB))
    flags = seal(owner)
    owner.send(run, store.url, *flags).finish()
    commits = [name for name in store.names() if ".commits/" in name]
    copies = sorted(commits, key=lambda name: len(store.read(name)))[-2:]
    store.write(copies[0], flip_a_bit(store.read(copies[0]), 40))
    owner.receive(f"{store.url}/run", "-o", out).finish()
    assert_same(run, out / "run")

    store.write(copies[1], flip_a_bit(store.read(copies[1]), 40))
    before = set(store.names())
    owner.send(make_tree(tmp_path / "b/run", trainer_checkpoint(2, KB)), store.url, "--overwrite", *flags).finish()
    owner.run("prune", store.url, "--keep-last", 1).finish(1)
    assert {name for name in before if name in copies or name.endswith(".sealed")} <= set(store.names())
    assert problem_codes(owner.receive(f"{store.url}/run", "-o", out).finish(4)) == [("run", "unreadable_index")]
    assert owner.run("ls", "--json", store.url).events_of("problem", code="unreadable_index")


@in_a_folder
@plain_and_sealed
@pytest.mark.parametrize("deleted", ["the newest save's", "every save's", "all"])
@pytest.mark.usefixtures("python_environment")
def test_a_run_whose_commits_were_deleted_by_hand_is_never_taken_for_new(owner, store, tmp_path, out, sealed, deleted):
    def restore():
        return ptx_transfer.restore(f"{store.url}/run", out, code=owner.env.get("PTX_CODE"), quiet=True)

    run, flags, commits = tmp_path / "run", seal(owner, sealed), []
    for files in {"settings.yaml": b"a"}, trainer_checkpoint(1, KB), trainer_checkpoint(2, KB):
        owner.send(make_tree(run, files), store.url, *flags).finish()
        commits.append({name for name in store.names() if ".commits/" in name})
    spared = {"the newest save's": commits[1], "every save's": commits[0], "all": set()}[deleted]
    for name in commits[2] - spared:
        store.delete(name)

    if not sealed:
        assert restore() == str(out / "run/checkpoint-2")
        assert_same(run / "checkpoint-2", out / "run/checkpoint-2")
        owner.run("prune", store.url, "--keep-last", 1)
        assert_same(run / "checkpoint-2", store.folder / "run/checkpoint-2")
    elif deleted == "the newest save's":  # That is the store as it once was, which no reader can tell.
        assert restore() == str(out / "run/checkpoint-1")
    else:
        with pytest.raises(ptx_transfer.Error) as raised:
            restore()
        assert raised.value.code == "source_incomplete"


@in_a_folder
def test_a_trainer_state_of_endless_brackets_takes_no_more_memory_than_its_text(owner, store):
    make_tree(store.folder / "run", {**trainer_checkpoint(1, KB), "checkpoint-1/trainer_state.json": b"[" * 100 * MB})
    listing = owner.start("ls", "--json", f"{store.url}/run")
    listing.finish(timeout=300)
    assert [(event["step"], event["best"]) for event in listing.events_of("checkpoint")] == [(1, False)]
    assert listing.peak_rss < 200 * MIB


def test_two_sealed_senders_that_code_a_file_differently_leave_it_readable(user, gcs, tmp_path, out):
    run = make_tree(tmp_path / "run", {"a": b"text " * 20_000})
    words = [run, URL, "--stall-timeout", 60, *seal(user)]
    gcs.intercept = on_nth("small", [0], lambda _: user.send(*words, "--compress", "never").finish(), ".sealed")
    user.send(*words).finish()
    user.receive(f"{URL}/run", "-o", out).finish()
    assert_same(run, out / "run")


@in_a_folder
def test_a_forgotten_seal_is_refused(owner, store, tmp_path):
    other = make_tree(tmp_path / "other", {"b": b"b"})
    owner.send(make_tree(tmp_path / "run", {"a": b"a"}), store.url, *seal(owner)).finish()
    assert owner.send(other, store.url).finish(2)["code"] == "wrong_seal"
    assert owner.send(other, f"{store.url}/run", env={"PTX_CODE": None}).finish(2)["code"] == "wrong_seal"
    assert store.users_names() == []
    owner.send(other, store.url, env={"PTX_CODE": None}).finish()


@in_a_folder
def test_a_private_folder_stays_private(owner, store, tmp_path):
    run = make_tree(tmp_path / "run", {"sub/a": b"a"})
    run.chmod(0o700)
    owner.send(run, store.url).finish()
    assert stat.S_IMODE((store.folder / "run").stat().st_mode) == 0o700


def test_a_watch_outlives_a_rotten_object_and_does_not_prune_for_its_save(user, gcs, tmp_path):
    run = make_tree(tmp_path / "a/run", trainer_checkpoint(1, KB) | trainer_checkpoint(2, KB))
    user.send(run, URL).finish()
    gcs.store.put("backup/run/checkpoint-2/trainer_state.json", b"rotten")
    sender = watch(user, make_tree(tmp_path / "b/run", trainer_checkpoint(3, KB)), URL, "--prune", 2)
    finish(sender)
    assert sender.events_of("notice", code="object_changed")
    assert "backup/run/checkpoint-1/optimizer.pt" in gcs.store.objects


@pytest.mark.parametrize("names", [[], ["backup/run/a"]])
def test_a_list_that_never_ends_is_refused(user, gcs, names):
    items = [gcs.store.put(name, b"x").resource() for name in names]
    tokens = itertools.count()
    pages = collections.Counter()  # By prefix, since several lists go out at once.

    def next_page(request):
        pages[request.query.get("prefix")] += 1
        return json_response({"kind": "storage#objects", "items": items, "nextPageToken": f"t{next(tokens)}"})

    gcs.intercept = on_nth("list", range(10**9), next_page)
    assert "does not end" in user.receive(f"{URL}/run").finish(1)["message"]
    assert max(pages.values()) < 500


def test_a_follower_whose_bucket_stops_answering_obeys_its_time_out(user, gcs, tmp_path, out):
    watch(user, make_tree(tmp_path / "run", {"a": b"a"}), URL).kill()
    receiver = user.receive(f"{URL}/run", "-o", out, "--timeout", 2)
    receiver.wait_for("file", path="run/a")
    gcs.intercept = lambda _: error_response(503)
    receiver.finish(3)


@in_a_folder
def test_the_notes_that_macos_leaves_beside_files_are_no_records(owner, store, tmp_path, out):
    run = make_tree(tmp_path / "run", trainer_checkpoint(1, KB))
    owner.send(run, store.url).finish()
    for path in list((store.folder / ".ptx").rglob("*")):
        path.with_name(f"._{path.name}").write_bytes(b"\0\5\x16\7" + bytes(4092))
    owner.send(run, store.url).finish()
    owner.receive(store.url, "-o", out).finish()
    assert os.listdir(out / "backup") == ["run"]
    assert_same(run, out / "backup/run")


def test_a_cut_file_never_replaces_a_whole_one(owner, store, tmp_path):
    whole = torch_file(KB)
    run = make_tree(tmp_path / "run", {"last.pt": whole})
    owner.send(run, store.url).finish()
    os.utime(make_tree(run, {"last.pt": torch_file(KB, 1)[:500]}) / "last.pt", (1e9, 1e9))
    assert problem_codes(owner.send(run, store.url, "--overwrite").finish(4)) == [("run/last.pt", "cut_short")]
    assert store.read("run/last.pt") == whole
