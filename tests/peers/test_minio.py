"""A real S3 server, with boto3 and rclone at the other end."""

import subprocess
import uuid

import pytest

from tests.e2e.test_stores import (  # noqa: F401
    run,
    sealing,
    test_a_killed_upload_is_named_and_then_resumes,
    test_a_new_machine_keeps_the_last_ones_file_and_checkpoint,
    test_a_run_goes_up_once_and_comes_back_whole,
    test_a_watch_is_followed_and_frees_the_disk_and_the_store,
    test_checkpoints_are_listed_and_picked,
)
from tests.support.contract import STORE_SUITES, assert_keeps_contract
from tests.support.minio import MinioStore, minio_server
from tests.support.ptx import sealed_environment
from tests.support.trees import MB, assert_same, make_tree


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with minio_server(tmp_path_factory.mktemp("minio")) as url:
        yield url


@pytest.fixture
def store(server):
    return MinioStore(server, uuid.uuid4().hex)


@pytest.fixture
def tree(tmp_path):
    return make_tree(tmp_path / "tree", {"large.bin": 20 * MB, "a b+c%é": b"1", "sub/empty": b""})


def rclone(store, home, *words):
    subprocess.run(store.rclone(*words), env=sealed_environment(home), check=True)


def test_it_keeps_the_contracts(store, tmp_path):
    assert_keeps_contract(STORE_SUITES, tmp_path, {**store.environment(), "PTX_TEST_STORE": store.url})


def test_boto3_and_rclone_read_what_ptx_wrote(owner, store, tree, out):
    owner.send(tree, store.url).finish()
    assert store.read("tree/large.bin") == (tree / "large.bin").read_bytes()
    rclone(store, owner.home, "copy", f":s3:bkt/{store.prefix}tree", out)
    assert_same(tree, out, metadata=True)


@pytest.mark.parametrize("tool", ["boto3", "rclone"])
def test_ptx_reads_what_they_wrote_and_does_not_send_it_again(owner, store, tree, out, tool):
    if tool == "rclone":
        rclone(store, owner.home, "copy", "--s3-upload-cutoff=5M", tree, f":s3:bkt/{store.prefix}tree")
    for path in tree.rglob("*") if tool == "boto3" else []:
        if path.is_file():
            store.client.upload_file(str(path), "bkt", f"{store.prefix}tree/{path.relative_to(tree)}")
    owner.receive(f"{store.url}/tree", "-o", out).finish()
    assert_same(tree, out / "tree")
    assert owner.send(tree, store.url).finish()["bytes_moved"] == 0


def test_a_wrong_secret_is_refused(owner, store, tree):
    error = owner.send(tree, store.url, env={"AWS_SECRET_ACCESS_KEY": "wrong"}).finish(1)
    assert "SignatureDoesNotMatch" in error["message"]
