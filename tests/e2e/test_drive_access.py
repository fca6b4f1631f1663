"""Signing in to Drive, and its limits. Every token comes from the mock."""

import pytest

from tests.support.buckets import on_nth, problems
from tests.support.drive_mock import TOKEN, refusal
from tests.support.trees import MB, assert_same, make_tree

pytestmark = pytest.mark.parametrize("store", ["drive"], indirect=True)


@pytest.fixture
def run(tmp_path):
    return make_tree(tmp_path / "run", {"large.bin": 2 * MB, "small.txt": b"hello"})


@pytest.fixture
def stranger(owner, store, tmp_path):
    """Has no credentials yet. PATH leads to no real gcloud."""
    folder = make_tree(tmp_path / "bin", {})
    owner.env |= {"PTX_DRIVE_TOKEN": None, "GCE_METADATA_HOST": store.mock.address, "PATH": folder}
    yield owner
    for process in owner.processes:
        for secret in [TOKEN, *store.mock.authority.issued, *store.mock.uploads, "PRIVATE KEY", "1//refresh"]:
            assert secret not in process.stdout + process.stderr


def install_gcloud(user, token):
    program = user.env["PATH"] / "gcloud"
    program.write_text(f'#!/bin/sh\n[ "$*" = "auth print-access-token --quiet" ] && echo {token}\n')
    program.chmod(0o755)


def round_trip(user, store, run, out):
    user.send(run, store.url, "-v").finish()
    user.receive(f"{store.url}/run", "-o", out, "-v").finish()
    assert_same(run, out / "run")


@pytest.mark.parametrize("route", ["colab", "gcloud", "user", "service account", "pasted token"])
def test_each_way_to_sign_in(stranger, store, run, out, route):
    authority = store.mock.authority
    if route == "colab":  # With project_id=, which must not reach Drive.
        authority.metadata_consents = True
        stranger.env |= {"NO_GCE_CHECK": "False", "GOOGLE_CLOUD_QUOTA_PROJECT": "for-a-bucket"}
    elif route == "gcloud":
        install_gcloud(stranger, TOKEN)
    elif route == "user":
        authority.write_authorized_user(stranger.home / ".config/gcloud/application_default_credentials.json")
    elif route == "service account":
        stranger.env["GOOGLE_APPLICATION_CREDENTIALS"] = authority.write_service_account(stranger.home / "key.json")
    else:
        stranger.env["PTX_DRIVE_TOKEN"] = f' "Bearer {TOKEN}"\r\n'
    round_trip(stranger, store, run, out)


def test_without_credentials_for_drive_the_commands_are_printed(stranger, store, run, out):
    def refusal_of(**settings):
        error = stranger.receive(store.url, "-v", env=settings).finish(1)
        assert error["code"] == "access_denied"
        assert "auth.authenticate_user()" in error["message"]
        assert "gcloud auth login --enable-gdrive-access" in error["message"]
        return error["message"]

    assert "no Google credentials" in refusal_of()
    assert "PTX_DRIVE_TOKEN was rejected" in refusal_of(PTX_DRIVE_TOKEN=f"{TOKEN}-expired")
    store.mock.unscoped.add(TOKEN)
    install_gcloud(stranger, TOKEN)
    assert "gcloud's account does not cover" in refusal_of()
    store.mock.authority.metadata_consents = True  # The next credentials are tried.
    round_trip(stranger, store, run, out)


@pytest.mark.parametrize("kind", ["list", "piece", "media"])
def test_a_token_that_expires_is_renewed_and_costs_no_upload(stranger, store, run, out, kind):
    store.mock.authority.metadata_consents = True
    store.mock.intercept = on_nth(kind, [1], lambda _: store.mock.authority.revoke_all())
    round_trip(stranger, store, run, out)
    assert store.mock.count(kind, 401) >= 1
    assert store.mock.count("start", 200) == 1


@pytest.mark.parametrize(
    ("kind", "answer", "words"),
    [
        ("list", refusal(403, "userRateLimitExceeded"), "each minute"),
        ("media", refusal(429, "rateLimitExceeded"), "each minute"),
        ("stat", refusal(403, "dailyLimitExceeded"), "quota for the day"),
        ("start", refusal(403, "userRateLimitExceeded", "User rate limit exceeded."), "750 GB"),
        ("piece", refusal(403, "userRateLimitExceeded", "User rate limit exceeded."), "750 GB"),
    ],
)
def test_a_limit_that_ends_by_itself_is_named_and_waited_out(owner, store, run, out, kind, answer, words):
    store.mock.intercept = on_nth(kind, range(3), lambda _: answer)
    round_trip(owner, store, run, out)
    notices = [notice for process in owner.processes for notice in process.events_of("notice", code="server_busy")]
    assert any(words in notice["text"] for notice in notices)
    assert store.mock.count("start", 200) == 1


@pytest.mark.parametrize(
    ("reason", "words"), [("downloadQuotaExceeded", "up to a day"), ("cannotDownloadAbusiveFile", "malware")]
)
def test_a_blocked_file_is_named_and_the_rest_arrive(owner, store, run, out, reason, words):
    store.mock.drive.put_tree(run, "run")
    store.mock.intercept = on_nth("media", range(99), lambda _: refusal(403, reason), "large.bin")
    found = problems(owner.receive("gdrive://run", "-o", out).finish(4))
    assert list(found) == ["run/large.bin"]
    assert words in found["run/large.bin"]
    assert_same(run / "small.txt", out / "run/small.txt")


@pytest.mark.parametrize(
    ("kind", "reason", "words"),
    [
        ("start", "storageQuotaExceeded", "Drive is full"),
        ("piece", "quotaExceeded", "Drive is full"),
        ("stat", "accessNotConfigured", "gcloud services enable drive.googleapis.com"),
        ("folder", "insufficientFilePermissions", "Ask the owner"),
    ],
)
def test_a_lasting_refusal_names_its_cause_and_the_next_run_goes_on(owner, store, run, out, kind, reason, words):
    store.mock.intercept = on_nth(kind, range(99), lambda _: refusal(403, reason))
    assert words in owner.send(run, store.url).finish(1)["message"]
    store.mock.lift_intercept()
    round_trip(owner, store, run, out)
    assert store.mock.count("start", 200) == 1
