"""What a run does, and what must hold during and after it."""

import collections
import os
import random
import shutil
import signal
import sys
import tempfile
import traceback
from pathlib import Path

from tests.chaos.contents import files_of, random_checkpoints, random_leftovers, random_tree
from tests.chaos.habits import habits
from tests.chaos.rig import JOURNAL_AVAILABLE, Rig
from tests.shim.model import lacking, misnamed, read_tree
from tests.support.trees import assert_same, make_tree

# Their number is odd, so that each comes both sealed and plain.
STORES = ["gcs", "s3", "folder", "hugging-face", "b2"]


def _conclude(rig, wanted):
    """Waits for both ends. Neither may exit 0 before the destination holds `wanted`."""
    while True:
        rig.wait(lambda: 0 in (rig.sender.exit_code, rig.receiver.exit_code))
        assert lacking(rig.look(), wanted) == [], "an end claimed success too soon"
        if rig.wait(lambda: rig.sender.exit_code == 0, seconds=2):
            break
        rig.counts["confirmations lost"] += 1
        rig.start_receiver()
    # A receiver that started with everything in place may have come after the one that confirmed.
    if lacking(rig.found_at_start, wanted):
        rig.wait(lambda: rig.receiver.exit_code == 0 or not lacking(rig.found_at_start, wanted))
    rig.receiver.kill()
    rig.audit()
    assert rig.receiver.exit_code != 0 or not (rig.out / ".ptx-partial").exists(), "unfinished files were left"


def transfer(rig):
    """One tree, sometimes onto the remains of an older copy."""
    dice = rig.dice
    tree = random_tree(dice)
    make_tree(rig.source, tree)
    for name in files_of(tree):
        (rig.source / name).chmod(dice.choice([0o644, 0o600, 0o755, 0o444]))
    # The source is at rest, so a confirmation that is lost leaves no doubt.
    for path in rig.source.rglob("*"):
        os.utime(path, (0, dice.randrange(2**30)), follow_symlinks=False)
    before = read_tree(make_tree(rig.out, random_leftovers(dice, tree) if dice.random() < 0.4 else {}))

    def check(destination):
        assert misnamed(destination, before, tree) == [], "a wrong or unfinished file bears its final name"
        assert before.keys() <= destination.keys(), "a file was lost"

    rig.start(check, receiving=["--overwrite"] if before else [])
    for _ in range(dice.randint(1, 6)):
        rig.strike()
    _conclude(rig, tree)
    assert_same(rig.source / "run", rig.out / "run", metadata=not before)


def watch(rig):
    """A trainer writes checkpoints and a log under --watch, mostly with --remove-sent."""
    dice = rig.dice
    checkpoints = random_checkpoints(dice)
    removing = dice.random() < 0.75
    keep_last = dice.randint(1, 2)
    log_lines = [b"step %d\n" % step * dice.randrange(1, 900) for step in range(len(checkpoints))]
    logs = [{"run/train.log": b"".join(log_lines[:count])} for count in range(len(log_lines) + 1)]
    wanted = {"run": None, **logs[-1], **{name: data for tree in checkpoints for name, data in tree.items()}}
    written = []

    def check(destination):
        assert misnamed(destination, wanted, *logs) == [], "a wrong or unfinished file bears its final name"
        for checkpoint in checkpoints:
            assert len(lacking(destination, checkpoint)) in (0, len(checkpoint)), "part of a checkpoint is visible"

    def removed():
        gone = [tree for tree in written if not all(os.path.lexists(rig.source / name) for name in tree)]
        destination = rig.look()
        assert not any(lacking(destination, tree) for tree in gone), "a checkpoint was removed and not delivered"
        assert all(tree in written[:-keep_last] and removing for tree in gone), "a spared checkpoint was removed"
        return gone

    def caught_up():
        removed()
        return rig.sender.events_of("overview") and not lacking(rig.look(), wanted)

    make_tree(rig.source, {"run": None})
    rig.start(check, ["--watch", "--settle", 0.2, *(["--remove-sent", "--keep-last", keep_last] if removing else [])])
    for checkpoint, line in zip(checkpoints, log_lines, strict=True):
        # The trainer may pause for longer than the settle time with a file half written.
        make_tree(rig.source, {name: data[: len(data) // 2] for name, data in files_of(checkpoint).items()})
        if dice.random() < 0.3:
            rig.strike()
        make_tree(rig.source, checkpoint)
        written.append(checkpoint)
        with (rig.source / "run/train.log").open("ab", buffering=0) as log:
            log.write(line)
        for _ in range(dice.randint(0, 2)):
            rig.strike()
            removed()

    rig.wait(caught_up)
    rig.sender.signal(signal.SIGINT)
    _conclude(rig, wanted)
    assert rig.look() == wanted
    rig.counts["checkpoints removed"] += len(removed())
    assert not removing or len(removed()) == len(checkpoints) - keep_last, "a delivered checkpoint was not removed"


def run(seed, folder, relay_url, *, journal=JOURNAL_AVAILABLE):
    """Plays the scenario that `seed` stands for in the empty `folder`. Returns counts of what happened."""
    scenario = [transfer, transfer, transfer, watch, habits, habits][seed % 6]
    store = STORES[seed // 6 % len(STORES)] if seed % 6 == 5 else None
    sealed = bool(store) and seed // 6 % 2 == 1
    with Rig(random.Random(seed), folder, relay_url, journal=journal, store=store, sealed=sealed) as rig:
        try:
            scenario(rig)
            for process in rig.processes:
                assert "Sanitizer" not in process.stderr, "a sanitizer has a finding"
        except (AssertionError, TimeoutError) as failure:
            transcript = "\n\n".join(map(repr, rig.processes))
            raise AssertionError(f"seed {seed}, {scenario.__name__}: {failure}\n{transcript}") from failure
        rig.counts[f"{scenario.__name__} runs"] += 1
        if store:
            rig.counts[f"runs through {store}{', sealed' if sealed else ''}"] += 1
        return rig.tally()


def run_apart(seed, relay_url, journal):
    """run() in a folder of its own. A failure is printed and counted, and its folder is kept."""
    folder = Path(tempfile.mkdtemp(prefix=f"ptx-chaos-{seed}-"))
    try:
        counts = run(seed, folder, relay_url, journal=journal)
    except Exception:
        print(f"FAILED, and kept in {folder}: {traceback.format_exc()}", file=sys.stderr, flush=True)
        return collections.Counter(failed=1)
    shutil.rmtree(folder)
    return counts
