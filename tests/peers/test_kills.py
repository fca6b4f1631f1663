"""The real program dies at each of its requests to MinIO in turn, while a step is saved again."""

import itertools
import re
import signal
import time

import pytest

from tests.support.minio import MinioStore, minio_server
from tests.support.models import trainer_checkpoint
from tests.support.trees import make_tree, snapshot
from tests.support.waiting import wait_until
from tests.support.watching import wait_for_delivery

FILES = ("model.safetensors", "optimizer.pt", "trainer_state.json")


@pytest.fixture
def store(tmp_path):
    with minio_server(tmp_path / "minio") as url:
        yield MinioStore(url, "backup")


def save(run, seed):
    files = trainer_checkpoint(100, 100, seed)
    return snapshot(make_tree(run, {path: data for path, data in files.items() if path.endswith(FILES)}))


class Fuse:
    """Lets so many requests through, and nothing after them."""

    def __init__(self, methods, requests):
        self.start = re.compile(rb"(%s) /bkt" % methods)
        self.left = requests

    @property
    def has_blown(self):
        return self.left < 0

    def __call__(self, packet):
        self.left -= bool(packet.upstream and self.start.match(packet.data))
        return packet.upstream and self.has_blown


def overwrite(ptx, run, url, through, arm):
    ptx.send(run, url).finish()
    new = save(run, "new")
    arm()
    return ptx.send(run, url, "--overwrite", env=through), new


def watch(ptx, run, url, through, arm):
    sender = ptx.send(run, url, "--watch", "--settle", 0, env=through)
    wait_for_delivery(sender, time.time())
    arm()
    new = save(run, "new")
    sender.signal(signal.SIGINT)
    return sender, new


# A watch is slower to start, and a death at a read leaves what one at the next write does.
@pytest.mark.parametrize(("save_again", "methods"), [(overwrite, b"GET|HEAD|PUT|DELETE"), (watch, b"PUT|DELETE")])
def test_the_old_version_or_the_new_one_comes_back_whole(owner, store, link, tmp_path, save_again, methods):
    proxy = link(store.server_url)

    def die_after(requests):
        """Returns whether it died, and whether the new version came back."""
        url = f"{store.url}/{requests}"
        run, out = tmp_path / f"{requests}/run", tmp_path / f"{requests}/out"
        old, fuse = save(run, "old"), Fuse(methods, requests)
        proxy.silence_when = None
        sender, new = save_again(
            owner, run, url, store.environment(proxy.url), lambda: setattr(proxy, "silence_when", fuse)
        )
        wait_until(lambda: fuse.has_blown or not sender.running, "the sender to get that far")
        sender.kill() if fuse.has_blown else sender.finish()
        owner.receive(f"{url}/run", "-o", out, "--latest").finish()
        assert snapshot(out / "run") in (old, new), f"after {requests} requests"
        return fuse.has_blown, snapshot(out / "run") == new

    are_new = []
    for requests in itertools.count():
        has_died, is_new = die_after(requests)
        are_new.append(is_new)
        if not has_died:
            break
    assert not are_new[0]
    assert are_new[-2:] == [True, True]
