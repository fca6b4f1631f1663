"""Credentials, and what ptx says when it may not or cannot reach a bucket. Every token comes from the mock."""

import json
import signal

import pytest

from tests.support.buckets import URL, on_nth
from tests.support.gcs_auth import EMAIL
from tests.support.gcs_mock import error_response
from tests.support.ptx import dead_port
from tests.support.trees import MB, assert_same, make_tree
from tests.support.waiting import wait_until

WELL_KNOWN = "application_default_credentials.json"


@pytest.fixture(autouse=True)
def private_bucket(user, gcs, tmp_path):
    """The emulator's variable would turn credentials off. PATH leads to no real gcloud."""
    gcs.readers = gcs.writers = "signed-in"
    user.env |= {
        "STORAGE_EMULATOR_HOST": None,
        "CLOUDSDK_API_ENDPOINT_OVERRIDES_STORAGE": f"{gcs.url}/storage/v1/",
        "GCE_METADATA_HOST": gcs.address,
        "PATH": make_tree(tmp_path / "bin", {}),
    }
    yield
    for process in user.processes:
        for secret in [*gcs.authority.issued, *gcs.store.uploads, "PRIVATE KEY", "1//refresh"]:
            assert secret not in process.stdout + process.stderr


@pytest.fixture
def run(tmp_path):
    return make_tree(tmp_path / "run", {"big.bin": 2 * MB, "small.txt": b"hello"})


@pytest.fixture
def key_file(user, gcs, tmp_path):
    user.env["GOOGLE_APPLICATION_CREDENTIALS"] = gcs.authority.write_service_account(tmp_path / "key.json")
    return tmp_path / "key.json"


def round_trip(user, run, out, *flags):
    user.send(run, URL, "-v", *flags).finish()
    user.receive(URL + "/run", "-o", out, "-v", *flags).finish()
    assert_same(run, out / "run")


def install_gcloud(user, script):
    user.env["GOOGLE_APPLICATION_CREDENTIALS"] = user.home / "external.json"
    (user.home / "external.json").write_text('{"type": "external_account"}')
    if script:
        (user.env["PATH"] / "gcloud").write_text(f"#!/bin/sh\n{script}\n")
        (user.env["PATH"] / "gcloud").chmod(0o755)


@pytest.mark.usefixtures("key_file")
def test_a_service_account_comes_first(user, gcs, run, out):
    gcs.authority.write_authorized_user(user.home / ".config/gcloud" / WELL_KNOWN, refresh_token="wrong")
    round_trip(user, run, out)
    assert (gcs.count("token"), gcs.count("metadata")) == (2, 0)


@pytest.mark.parametrize("moved", [False, True])
def test_gclouds_application_default_file(user, gcs, run, out, moved):
    folder = user.home / ("elsewhere" if moved else ".config/gcloud")
    user.env["CLOUDSDK_CONFIG"] = folder if moved else None
    gcs.authority.write_authorized_user(folder / WELL_KNOWN, quota_project_id="mine")
    gcs.payer = "mine"
    round_trip(user, run, out)


def test_the_metadata_server_as_in_colab(user, gcs, run, out):
    user.env["NO_GCE_CHECK"] = "False"
    assert "auth.authenticate_user()" in user.send(run, URL).finish(1)["message"]
    gcs.authority.metadata_consents = True
    gcs.intercept = on_nth("metadata", [0], lambda _: error_response(503))
    round_trip(user, run, out)


def test_other_kinds_go_through_gcloud(user, gcs, run, out):
    wanted = "auth application-default print-access-token --quiet"
    install_gcloud(user, f'[ "$*" = "{wanted}" ] && echo {gcs.authority.issue()["access_token"]}')
    round_trip(user, run, out)


@pytest.mark.parametrize("script", [None, "echo oops; exit 1"])
def test_gcloud_missing_or_failing(user, run, script):
    install_gcloud(user, script)
    assert "gcloud auth application-default print-access-token" in user.send(run, URL).finish(1)["message"]


def test_a_hanging_gcloud_can_be_interrupted(user, run):
    install_gcloud(user, ': > "$HOME/started"; /bin/sleep 600')
    sender = user.send(run, URL)
    wait_until((user.home / "started").exists, "gcloud to start")
    sender.signal(signal.SIGINT)
    sender.finish(130, timeout=20)


@pytest.mark.usefixtures("key_file")
def test_tokens_are_renewed_before_they_expire(user, gcs, tmp_path):
    gcs.authority.lifetime = 1
    gcs.authority.accepts = lambda token: token in gcs.authority.issued
    run = make_tree(tmp_path / "run", {"a": MB, "b": MB, "c": MB})
    user.send(run, URL, "--limit-rate", "2M", "--streams", 1).finish()
    assert gcs.count("token") >= 2


@pytest.mark.usefixtures("key_file")
@pytest.mark.parametrize("kind", ["stat", "small", "start", "media"])
def test_a_rejected_token_is_replaced(user, gcs, run, out, kind):
    gcs.intercept = on_nth(kind, [0], lambda _: gcs.authority.revoke_all())
    round_trip(user, run, out)
    assert gcs.count(kind, 401) >= 1
    assert gcs.count("token") == 3


@pytest.mark.usefixtures("key_file")
def test_a_busy_token_service_is_retried(user, gcs, run, out):
    gcs.intercept = on_nth("token", [0, 1], lambda _: error_response(503))
    round_trip(user, run, out)


@pytest.mark.usefixtures("key_file")
def test_tokens_that_never_work_end_the_transfer(user, gcs, run):
    gcs.authority.accepts = lambda _: False
    assert "was rejected" in user.send(run, URL, "-v").finish(1)["message"]
    assert gcs.count("token") == 3


def test_a_revoked_key(user, gcs, run, key_file, tmp_path):
    gcs.authority.write_service_account(tmp_path / "newer.json")
    message = user.send(run, URL).finish(1)["message"]
    assert str(key_file) in message
    assert "invalid_grant" in message


@pytest.mark.parametrize("damage", ["missing", "no JSON", "no key"])
def test_an_unusable_key_file_is_named(user, gcs, run, key_file, damage):
    fields = json.loads(key_file.read_text())
    key_file.write_text("{" if damage == "no JSON" else json.dumps({**fields, "private_key": "x"}))
    if damage == "missing":
        key_file.unlink()
    message = user.send(run, URL).finish(1)["message"]
    assert str(key_file) in message
    assert "gcloud auth application-default login" in message
    assert not gcs.log


@pytest.mark.parametrize("environment", [{"NO_GCE_CHECK": "true"}, {"GCE_METADATA_HOST": dead_port().address}])
def test_without_credentials_only_a_public_bucket_works(user, gcs, run, out, environment):
    user.env |= environment
    gcs.store.put("backup/file", b"x")
    for process in (user.send(run, URL), user.receive(URL, "-o", out)):
        assert "gcloud auth application-default login" in process.finish(1)["message"]
    gcs.readers = "anyone"
    user.receive(URL, "-o", out).finish()
    assert gcs.count("metadata") == 0


@pytest.mark.usefixtures("key_file")
def test_an_emulator_gets_no_credentials(user, gcs, run, out):
    user.env["STORAGE_EMULATOR_HOST"] = gcs.address
    gcs.readers = gcs.writers = "anyone"
    round_trip(user, run, out)
    assert not gcs.authority.issued


@pytest.mark.usefixtures("key_file")
def test_403_names_the_account_and_the_role(user, gcs, run, out):
    gcs.writers = "nobody"
    message = user.send(run, URL).finish(1)["message"]
    assert EMAIL in message
    assert "add-iam-policy-binding gs://bkt --member=MEMBER --role=roles/storage.objectUser" in message
    gcs.readers = "nobody"
    assert "roles/storage.objectViewer" in user.receive(URL, "-o", out).finish(1)["message"]


@pytest.mark.usefixtures("key_file")
def test_a_missing_bucket(user, run, out):
    for process in (user.send(run, "gs://typo/x"), user.receive("gs://typo/x", "-o", out)):
        assert "gcloud storage buckets create gs://typo" in process.finish(1)["message"]


@pytest.mark.usefixtures("key_file")
def test_requester_pays(user, gcs, run, out):
    gcs.payer = "my-project"
    for process in (user.send(run, URL), user.receive(URL, "-o", out)):
        assert "--billing-project PROJECT" in process.finish(1)["message"]
    round_trip(user, run, out, "--billing-project", "my-project")
    assert user.processes[2].events_of("overview")[0]["command"].endswith(" --billing-project my-project")


def test_a_server_that_never_answers_is_an_error(user, run):
    sender = user.send(run, URL, "--stall-timeout", 0.3, env={"STORAGE_EMULATOR_HOST": dead_port().address})
    assert "cannot reach 127.0.0.1" in sender.finish(1)["message"]


@pytest.mark.usefixtures("key_file")
def test_a_server_that_stays_busy_is_waited_for_until_the_time_out(user, gcs, run):
    gcs.intercept = on_nth("small", range(999), lambda _: error_response(503))
    assert "503" in user.send(run, URL, "--stall-timeout", 0.5, "--timeout", 1.5).finish(3)["message"]


def test_a_refused_quota_project_is_named(user, gcs, run):
    gcs.authority.write_authorized_user(user.home / ".config/gcloud" / WELL_KNOWN, quota_project_id="not-mine")
    refusal = error_response(403, "does not have serviceusage.services.use access to the Google Cloud project")
    gcs.intercept = lambda request: None if request.kind == "token" else refusal
    message = user.send(run, URL).finish(1)["message"]
    assert "the quota project 'not-mine'" in message
    assert "objectUser" not in message
