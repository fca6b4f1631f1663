"""Where S3's keys and settings come from. The real botocore says what each file means."""

import json
import os
import re
from unittest import mock

import botocore.session
import pytest

from tests.support.buckets import on_nth
from tests.support.ptx import sealed_environment
from tests.support.s3_mock import ACCESS_KEY, SECRET_KEY
from tests.support.trees import KB, MIB, assert_same, make_tree
from tests.support.watching import finish

pytestmark = pytest.mark.parametrize("store", ["s3"], indirect=True)
KEYS = f"aws_access_key_id = {ACCESS_KEY}\naws_secret_access_key = {SECRET_KEY}\n"
WRONG_KEYS = "aws_access_key_id = WRONG\naws_secret_access_key = wrong-secret\naws_session_token = wrong-secret\n"
OPTIONS = "region = eu-west-1\nendpoint_url = URL\n"
VIRTUAL = "s3 =\n  addressing_style = virtual\n"
# The credentials and the config of the profile "mine". URL stands for the mock's.
FILES = {
    "plain": (f"[mine]\n{KEYS}", f"[profile mine]\n{OPTIONS}"),
    "colons and capitals": (
        f"[mine]\n{KEYS.replace(' =', ':')}",
        "[profile mine]\nREGION:eu-west-1\nEndpoint_URL: URL",
    ),
    "old line ends": (f"[mine]\n{KEYS}".replace("\n", "\r"), f"[profile mine]\n{OPTIONS}".replace("\n", "\r\n")),
    "comments": (f"; a\n[mine] # b\n  # c\n\n{KEYS}", f"[profile mine]\n#region = no\n{OPTIONS}output = json # d"),
    "all indented": (f"[mine]\n{KEYS}".replace("\n", "\n\t"), f"[profile mine]\n{OPTIONS}".replace("\n", "\n  ")),
    "a quoted title": ("", f'[profile  "mine"]\n{KEYS}{OPTIONS}'),
    "DEFAULT": (f"[DEFAULT]\n{KEYS}[mine]\n", f"[profile mine]\n[DEFAULT]\n{OPTIONS}"),
    "a title without profile": (f"[mine]\n{KEYS}", f"[profile mine]\n{OPTIONS}[mine]\nregion = us-west-2"),
    "keys in both": (f"[mine]\n{KEYS}", f"[profile mine]\n{WRONG_KEYS}{OPTIONS}"),
    "options with the keys": (f"[mine]\n{KEYS}{OPTIONS}", "[profile mine]\nregion = us-west-2"),
    "a token's old name": (f"[mine]\n{KEYS}aws_security_token = a/+=", f"[profile mine]\n{OPTIONS}"),
    "an empty value": (f"[mine]\naws_session_token =\n{KEYS}", f"[profile mine]\ncli_pager =\n{OPTIONS}"),
    "nested": (f"[mine]\n{KEYS}", f"[profile mine]\n{OPTIONS}sts =\n  region = us-west-2\n\n  endpoint_url = no"),
    "services": (
        f"[mine]\n{KEYS}",
        "[profile mine]\nregion = eu-west-1\nservices = s\nendpoint_url = URL/no\n"
        "[services s]\ns3 =\n endpoint_url = URL",
    ),
    "virtual": (f"[mine]\n{KEYS}", f"[profile mine]\n{VIRTUAL}{OPTIONS}"),
    "a command": ("", f"[profile mine]\n{WRONG_KEYS}{OPTIONS}credential_process = /bin/cat\n  'HOME/my keys'"),
    "keys before a command": (f"[mine]\n{KEYS}", f"[profile mine]\n{OPTIONS}credential_process = false"),
}


@pytest.fixture
def me(owner, store, tmp_path):
    """Uses the profile "mine", and nothing from the environment. PATH leads to no real aws."""
    owner.env |= {**dict.fromkeys(store.environment()), "AWS_PROFILE": "mine", "PATH": make_tree(tmp_path / "bin", {})}
    store.mock.quirks.region = "eu-west-1"
    write_keys_as_json(owner)
    return owner


def write_keys_as_json(user, token=None):
    keys = {"Version": 1, "AccessKeyId": ACCESS_KEY, "SecretAccessKey": SECRET_KEY, "SessionToken": token}
    (user.home / "my keys").write_text(json.dumps(keys))


def write_files(user, store, credentials, config, encoding="utf-8"):
    url = store.server_url.replace("127.0.0.1", "localhost")
    config = re.sub(r"(?<= )URL", url, config).replace("HOME", str(user.home))
    texts = {"credentials": credentials.replace("URL", url), "config": config}
    make_tree(user.home / ".aws", {name: text.encode(encoding) for name, text in texts.items()})


def install_aws(user):
    wanted = "configure export-credentials --format process --profile mine"
    (user.env["PATH"] / "aws").write_text(f'#!/bin/sh\n[ "$*" = "{wanted}" ] && /bin/cat "$HOME/my keys"\n')
    (user.env["PATH"] / "aws").chmod(0o755)


def botocores_request(user):
    """The URL and the headers with which botocore would list the bucket. Nothing is sent."""

    class SignedError(Exception):
        pass

    def stop(request, **_):
        raise SignedError(request.url, {name: value.decode() for name, value in request.headers.items()})

    with mock.patch.dict(os.environ, sealed_environment(user.home, user.env), clear=True):
        client = botocore.session.Session().create_client("s3")
        client.meta.events.register("before-send", stop)
        with pytest.raises(SignedError) as signed:
            client.list_objects_v2(Bucket="bkt")
    return signed.value.args


@pytest.mark.parametrize("name", FILES)
def test_the_files_mean_what_they_mean_to_botocore(me, store, name):
    write_files(me, store, *FILES[name])
    url, theirs = botocores_request(me)
    store.mock.session_token = theirs.get("X-Amz-Security-Token") or None
    store.write("run/a", b"1")
    ours = []
    store.mock.intercept = lambda request: ours.append(request.headers)
    me.receive(f"{store.url}/run").finish()
    assert {status for _, _, status in store.mock.log}.isdisjoint({400, 403})  # The region was not learned later.
    assert f"//{ours[0]['Host']}/" in url
    assert ours[0]["Authorization"].split("/")[::2][:2] == theirs["Authorization"].split("/")[::2][:2]


@pytest.mark.parametrize(
    ("credentials", "encoding", "words"),
    [
        (f"[mine]\n{KEYS[:-1]}  # the lab's", "utf-8", "line 3, has a comment"),
        (f"[mine]\n{KEYS}", "utf-16", "line 1, is in UTF-16"),
        (f"[mine]\n{KEYS}".replace("\naws_secret", "\n aws_secret"), "utf-8", "line 2, is followed by an indented"),
        (f"[mine]\n\n{SECRET_KEY}", "utf-8", "line 3, is neither"),
        (KEYS, "utf-8", "line 1, is neither"),
    ],
)
def test_a_file_that_cannot_work_is_named_with_its_line(me, store, credentials, encoding, words):
    write_files(me, store, credentials, "", encoding)
    (me.home / ".aws/config").write_text(f"[profile mine]\nendpoint_url = {store.server_url}")
    message = me.receive(store.url).finish(2)["message"]
    assert f"/.aws/credentials', {words}" in message
    assert SECRET_KEY not in message


@pytest.mark.parametrize("setting", ["sso_account_id = 1", "role_arn = arn:aws:iam::1:role/a"])
def test_single_sign_on_and_roles_go_through_the_aws_command(me, store, setting):
    write_files(me, store, f"[mine]\n{WRONG_KEYS}", f"[profile mine]\n{OPTIONS}{setting}")
    store.write("run/a", b"1")
    assert "aws sso login" in me.receive(f"{store.url}/run").finish(1)["message"]
    install_aws(me)
    me.receive(f"{store.url}/run").finish()


@pytest.mark.parametrize("source", ["file", "command"])
@pytest.mark.parametrize("kind", ["stat", "part"])
def test_a_watch_waits_for_new_keys_when_its_own_expire(me, store, tmp_path, out, source, kind):
    def give(token):
        write_keys_as_json(me, token)
        credentials = f"[mine]\n{KEYS}aws_session_token = {token}" if source == "file" else ""
        write_files(me, store, credentials, FILES["a command" if source == "command" else "plain"][1])

    def expire(request):
        store.mock.session_token = "second"
        store.mock.check_signature("GET", "", request)

    store.mock.session_token = "first"
    give("first")
    store.mock.intercept = on_nth(kind, [1], expire)
    run = make_tree(tmp_path / "run", {"large.bin": 11 * MIB, "small": KB})
    sender = me.send(run, store.url, "--watch", "--settle", 0, "-v")
    sender.wait_for("progress", activity="waiting")
    give("second")
    sender.wait_for("file", path="run/large.bin")
    finish(sender)
    me.receive(f"{store.url}/run", "-o", out).finish()
    assert_same(run, out / "run")
    assert store.mock.count("start", 200) == 1
