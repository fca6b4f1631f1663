"""Two ends, each behind a bad link, and the mishaps that can be dealt to them."""

import collections
import contextlib
import signal
import sys
import time

from tests.chaos.contents import CHUNK
from tests.shim.model import DiskModel, read_tree
from tests.shim.shim import CHANGES, SYNCS, Shim, kill
from tests.support.buckets import has_a_record
from tests.support.fault_proxy import FaultProxy, Faults
from tests.support.ptx import Ptx
from tests.support.stores import open_store
from tests.support.trees import KB
from tests.support.waiting import wait_until

# Whether the receiver runs on the disk shim, whose journal shows the destination at every moment.
JOURNAL_AVAILABLE = sys.platform == "linux"
_PATIENCE = 240


def _random_faults(dice, *, flips):
    def sometimes(low, high):
        return dice.randrange(low, high) if dice.random() < 0.5 else None

    return Faults(
        reset_every_bytes=sometimes(60 * KB, 300 * KB),
        flip_every_bytes=sometimes(30 * KB, 200 * KB) if flips else None,
        round_trip=dice.choice([0, 0, 0.01]),
        seed=dice.randrange(2**32),
    )


def _never_reached_the_relay(process):
    """The one failure of a link that ptx does not wait out, since the relay's address may be mistyped."""
    refused = any("cannot reach " in error["message"] for error in process.events_of("error"))
    return refused and not process.events_of("overview")


class Rig(contextlib.ExitStack):
    """Sends `folder`/source/run to `folder`/out, through a store of the kind `store` if that is given."""

    def __init__(self, dice, folder, relay_url, *, journal, store=None, sealed=False):
        super().__init__()
        self.dice = dice
        self.source, self.out = folder / "source", folder / "out"
        self.out.mkdir()
        self.counts = collections.Counter()
        self.sender = self.receiver = None
        self._folder, self._journal = folder, journal
        self._deadline = time.monotonic() + _PATIENCE
        self._ptx = self.enter_context(Ptx(folder / "home", flags=["--stall-timeout", 1]))
        self._store = store and self.enter_context(open_store(store, folder))
        self._sealing = ["--seal"] if sealed else []
        # The mocks have no TLS, which is what guards a real service's lists against flipped bits.
        faults = [_random_faults(dice, flips=not store) for _ in range(2)]
        # A folder has no link, so its proxies stay idle and only the mishaps of the two ends count.
        target = (store and self._store.server_url) or relay_url
        self._links = [self.enter_context(FaultProxy(target, fault)) for fault in faults]
        self.last_statuses = (0,)  # With which an end may stop by itself.
        self._unread = None
        self._code = self._ptx.new_code()

    @property
    def processes(self):
        return self._ptx.processes

    def start(self, check, sending=(), receiving=()):
        """`check` is given the destination's tree at every moment that can be seen, and raises if it is wrong."""
        self._check = check
        self._sending = [
            *(self._sealing or ["--chunk-size", CHUNK]),
            "--compress",
            self.dice.choice(["auto", "always", "never"]),
            *sending,
        ]
        self._receiving = [*self.dice.choice([[], ["--streams", 1], ["--streams", 4]]), *self._sealing, *receiving]
        self.start_sender()
        if self._store:  # A name with nothing under it yet is an error.
            wait_until(lambda: has_a_record(self._store.names()), "the first record", timeout=_PATIENCE)
        self.start_receiver()

    def _through(self, link):
        return {
            "PTX_CODE": self._code,
            **(self._store.environment(link.url) if self._store else {"PTX_SERVER": link.url}),
        }

    def start_sender(self):
        words = [self.source / "run", *([self._store.url] if self._store else []), *self._sending]
        self.sender = self._ptx.send(*words, env=self._through(self._links[0]))

    def start_receiver(self, *rules):
        """The one before it must have ended."""
        self.audit()
        env = {}
        if self._journal:
            disk = Shim(self._folder, self.out, *rules, journal=True)
            self._unread, env = (DiskModel(self.out), disk.journal), disk.env
        self.found_at_start = read_tree(self.out)
        words = [*([f"{self._store.url}/run"] if self._store else []), "-o", self.out, *self._receiving]
        self.receiver = self._ptx.receive(*words, env={**env, **self._through(self._links[1])})

    def audit(self):
        """Checks all that the last receiver did, which must have ended."""
        self._check(read_tree(self.out))
        if self._unread:
            (model, journal), self._unread = self._unread, None
            for _ in model.replay(journal):
                self._check(model.tree())
                self._check(model.tree(lose_data=True))
                self.counts["moments checked"] += 1

    def look(self):
        """The destination now, less ptx's own folder."""
        tree = {f"run/{name}": content for name, content in read_tree(self.out / "run").items()}
        if (self.out / "run").is_dir():
            tree["run"] = None
        return tree

    def wait(self, condition, seconds=None):
        """Whether `condition` came to hold in time. Meanwhile restarts an end that had cause to stop."""
        end = time.monotonic() + (seconds or _PATIENCE)
        while True:
            if self.receiver.exit_code == -signal.SIGKILL:
                self.counts["receiver killed at a disk call"] += 1
                self.start_receiver()
            for process, start in (self.sender, self.start_sender), (self.receiver, self.start_receiver):
                if process.exit_code not in (None, -signal.SIGKILL, *self.last_statuses):
                    assert _never_reached_the_relay(process) or self._came_too_early(process), "an end gave up"
                    self.counts["starts that never reached the relay"] += 1
                    start()
            if condition():
                return True
            assert time.monotonic() < self._deadline, "the transfer is stuck"
            if time.monotonic() > end:
                return False
            time.sleep(0.05)

    def strike(self):
        """Lets some more bytes cross one of the links, stops it there, and deals a mishap."""
        link = self.dice.choice(self._links)
        mark = link.bytes_total + self.dice.randrange(60 * KB)
        mishaps = [self._kill_sender, self._kill_receiver, self._interrupt_receiver, self._reset, self._silence]
        mishap = self.dice.choice([*mishaps, self._outage, *([self._doom_receiver] if self._journal else [])])
        link.hold_at(mark)
        self.wait(lambda: link.bytes_total >= mark or not self._both_run(), seconds=2)
        if self._both_run():
            mishap(link)
        link.release()

    def tally(self):
        for link in self._links:
            self.counts.update({"resets": link.resets, "flipped bits": link.flips})
        return self.counts

    def _came_too_early(self, process):
        """Whether a receiver missed a store's very first record, and says that there is nothing yet."""
        return process is self.receiver and not self.look() and process.events_of("error", code="not_found")

    def _both_run(self):
        return self.sender.running and self.receiver.running

    def _kill_sender(self, _link):
        self.sender.kill()
        if self.sender.exit_code == -signal.SIGKILL:
            self.counts["sender killed"] += 1
            self.start_sender()

    def _kill_receiver(self, _link, *rules):
        self.receiver.kill()
        if self.receiver.exit_code == -signal.SIGKILL:
            self.counts["receiver killed"] += 1
            self.start_receiver(*rules)

    def _doom_receiver(self, link):
        self._kill_receiver(link, kill(f"{CHANGES},{SYNCS}", first=self.dice.randint(1, 60)))

    def _interrupt_receiver(self, _link):
        self.receiver.signal(signal.SIGTERM)
        # It may have had no handler yet, or may have finished first.
        if self.receiver.wait() in (-signal.SIGTERM, 128 + signal.SIGTERM):
            self.counts["receiver interrupted"] += 1
            self.start_receiver()

    def _reset(self, link):
        link.reset()

    def _silence(self, link):
        self.counts["silences"] += 1
        link.silence()

    def _outage(self, link):
        self.counts["outages"] += 1
        link.refuse()
        link.reset()
        time.sleep(self.dice.uniform(0, 1))
        link.accept()
