"""hf://, on the mock of the Hugging Face Hub."""

import json
import os
import shlex
import time

import pytest

import ptx_transfer
from tests.support.buckets import flip_a_bit, problem_codes
from tests.support.file_server import Reply
from tests.support.hub_mock import TOKEN, Repository, refusal
from tests.support.models import safetensors_file, safetensors_of, trained, trainer_checkpoint
from tests.support.trees import KB, MB, Link, assert_same, make_tree, sha256, snapshot

URL = "hf://acme/bert"
SIZE = 4 * MB
FILES = {
    ".gitattributes": b"*.bin filter=lfs\n",
    "config.json": b"{}",
    "empty": b"",
    "model.safetensors": safetensors_file(SIZE),
    "onnx/a b#%2F?+é.bin": 200 * KB,
    "onnx/deep/page.html": b"<html></html>",
}


@pytest.fixture
def model(tmp_path):
    return make_tree(tmp_path / "bert", FILES)


@pytest.fixture
def commit(hub, model):
    return hub.commit("acme/bert", model)


@pytest.fixture
def ptx(ptx, hub, commit):
    ptx.env["HF_ENDPOINT"] = hub.url
    ptx.flags = ["--stall-timeout", 10]
    return ptx


@pytest.fixture
def newer(tmp_path):
    return make_tree(
        tmp_path / "newer", {**FILES, "config.json": b"[]", "model.safetensors": safetensors_file(SIZE, 1)}
    )


def files_in(folder):
    return sorted(name for name, what in snapshot(folder).items() if what != "folder")


def kill_midway(ptx, hub, *arguments):
    hub.cdn.cut_at = MB
    hub.cdn.intercept = lambda _: Reply(500) if hub.cdn.sent > SIZE / 2 else None
    receiver = ptx.receive(*arguments, "--streams", 1)
    receiver.wait_for("progress", lambda event: event["bytes_done"] >= SIZE / 3, activity="reconnecting")
    receiver.kill()
    hub.cdn.cut_at, hub.cdn.intercept = None, lambda _: None


def test_a_model_arrives_with_one_link_for_each_large_file(ptx, hub, model, commit, out):
    hub.page_size = 2
    receiver = ptx.receive(URL, "-o", out, env={"HF_TOKEN": TOKEN})
    receiver.finish()
    assert os.listdir(out) == ["bert"]
    assert_same(model, out / "bert")
    assert commit in receiver.events_of("notice", code="commit_pinned")[0]["text"]
    assert all(commit in request.target for request in hub.log[1:])
    assert {request.headers["Authorization"] for request in hub.log} == {f"Bearer {TOKEN}"}
    assert (hub.cdn.links_given, hub.cdn.sent) == (2, len(FILES["model.safetensors"]) + 200 * KB)
    assert ptx.receive(URL, "-o", out).finish()["bytes_moved"] == 0
    assert hub.cdn.links_given == 2


@pytest.mark.parametrize(
    ("address", "repository", "ref"),
    [
        ("hf://datasets/acme/set", "datasets/acme/set", "main"),
        ("hf://models/acme/set@v1.0/", "acme/set", "v1.0"),
        ("hf://acme/set@refs/pr/3", "acme/set", "refs/pr/3"),
        ("hf://acme/set@team%2Fwork", "acme/set", "team/work"),
        ("https://huggingface.co/datasets/acme/set/tree/refs%2Fpr%2F3?x=1", "datasets/acme/set", "refs/pr/3"),
        ("huggingface.co/acme/set", "acme/set", "main"),
    ],
)
def test_each_form_of_address(ptx, hub, tmp_path, out, address, repository, ref):
    tree = make_tree(tmp_path / "set", {"data/train.csv": b"1,2\n"})
    hub.commit(repository, tree, ref)
    ptx.receive(address, "-o", out).finish()
    assert_same(tree, out / "set")


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ([f"{URL}/onnx/deep"], ["onnx/deep/page.html"]),
        ([f"{URL}@main/config.json"], ["config.json"]),
        (["https://hf.co/acme/bert/blob/main/onnx/a%20b%23%252F%3F+%C3%A9.bin"], ["onnx/a b#%2F?+é.bin"]),
        (
            [URL, "--include", "*.json", "--include", "onnx", "--exclude", "*.bin"],
            ["config.json", "onnx/deep/page.html"],
        ),
    ],
)
def test_a_part_arrives_in_its_place(ptx, out, words, expected):
    ptx.receive(*words, "-o", out).finish()
    assert files_in(out / "bert") == expected


def test_one_file_goes_to_a_pipe(ptx):
    assert ptx.run("receive", f"{URL}/config.json", "-o", "-").stdout == "{}"


def test_ls_and_latest_know_a_trainers_checkpoints(ptx, hub, tmp_path, out):
    hub.commit("acme/run", make_tree(tmp_path / "run", trainer_checkpoint(900, KB) | trainer_checkpoint(1000, KB)))
    listing = ptx.run("ls", "hf://acme/run", "--json")
    listing.finish()
    assert [event["step"] for event in listing.events_of("checkpoint")] == [1000, 900]
    ptx.receive("hf://acme/run", "-o", out, "--latest", "--weights-only").finish()
    assert os.listdir(out / "run") == ["checkpoint-1000"]
    assert not (out / "run/checkpoint-1000/optimizer.pt").exists()


def test_verify_goes_by_the_hubs_hashes_and_downloads_nothing(ptx, hub, out):
    copy = make_tree(out / "bert", FILES)
    ptx.verify(URL, "-o", out).finish()
    for name in ["config.json", "model.safetensors"]:
        (copy / name).write_bytes(flip_a_bit(FILES[name], 1))
    (copy / "empty").unlink()
    found = {problem["path"]: problem["status"] for problem in ptx.verify(URL, "-o", out).finish(4)["problems"]}
    assert found == {"bert/config.json": "different", "bert/model.safetensors": "different", "bert/empty": "missing"}
    assert not any("/resolve/" in request.target for request in hub.log)


@pytest.mark.parametrize("name", ["config.json", "model.safetensors"])
def test_a_file_that_fails_the_hubs_hash_never_gets_its_name(ptx, model, out, name):
    (model / name).write_bytes(flip_a_bit(FILES[name], 1))
    assert problem_codes(ptx.receive(f"{URL}/{name}", "-o", out).finish(4)) == [(f"bert/{name}", "damaged")]
    assert not (out / "bert" / name).exists()


def test_a_restart_keeps_to_its_commit_until_that_has_arrived(ptx, hub, model, commit, newer, out):
    kill_midway(ptx, hub, URL, "-o", out)
    (bookmark,) = (out / ".ptx-partial").glob("*.bookmark1")
    assert bookmark.read_text() == f"{commit} main\n"
    newest = hub.commit("acme/bert", newer)
    receiver = ptx.receive(URL, "-o", out)
    assert receiver.finish()["bytes_reused"] > SIZE / 3
    assert f"{URL}@{newest}" in receiver.events_of("notice", code="commit_pinned")[0]["text"]
    assert os.listdir(out) == ["bert"]
    assert_same(model, out / "bert")
    ptx.receive(URL, "-o", out, "--overwrite").finish()
    assert_same(newer, out / "bert")


@pytest.mark.parametrize("why", ["another revision is asked for", "the commit has gone"])
def test_a_restart_takes_the_newer_commit_if(ptx, hub, commit, newer, out, why):
    kill_midway(ptx, hub, URL, "-o", out)
    newest = hub.commit("acme/bert", newer)
    if why == "the commit has gone":
        del hub.repositories["acme/bert"].commits[commit]
    ptx.receive(URL if why == "the commit has gone" else f"{URL}@{newest}", "-o", out, "--overwrite").finish()
    assert_same(newer, out / "bert")


def test_expired_links_and_a_renewed_token_do_not_end_it(ptx, hub, model, out):
    token = make_tree(ptx.home / "huggingface", {"token": f"\ufeff{TOKEN}\r\n".encode()}) / "token"
    hub.repositories["acme/bert"].is_private = True

    def an_hour_passes(_):
        if hub.cdn.sent > MB and hub.token == TOKEN:
            hub.token = "hf_renewed"
            token.write_text(hub.token)
            hub.cdn.expire_links()

    hub.cdn.cut_at, hub.cdn.intercept = MB, an_hour_passes
    ptx.receive(URL, "-o", out, "--streams", 1).finish()
    assert hub.token == "hf_renewed"
    assert_same(model, out / "bert")


def test_a_renamed_private_repository_is_followed(ptx, hub, model, out):
    hub.repositories["acme/bert"].is_private = True
    hub.repositories["old/name"] = Repository(moved_to="acme/bert")
    ptx.receive("hf://old/name", "-o", out, env={"HF_TOKEN": TOKEN}).finish()
    assert_same(model, out / "name")


def test_a_cdn_that_ignores_ranges_still_delivers(ptx, hub, model, out):
    hub.cdn.has_ranges = False
    ptx.receive(URL, "-o", out).finish()
    assert_same(model, out / "bert")


def test_a_file_that_the_cdn_refuses_is_named_and_the_rest_arrive(ptx, hub, model, out):
    hub.cdn.intercept = lambda request: Reply(400) if sha256(model / "model.safetensors") in request.path else None
    assert problem_codes(ptx.receive(URL, "-o", out).finish(4)) == [("bert/model.safetensors", "unreadable")]
    assert files_in(out / "bert") == sorted(FILES.keys() - {"model.safetensors"})


def test_a_rate_limit_is_waited_for_as_long_as_it_says(ptx, hub, out):
    times = []

    def limit(_):
        times.append(time.monotonic())
        return refusal(429, RateLimit='"api";r=0;t=2') if len(times) == 1 else None

    hub.intercept = limit
    ptx.receive(f"{URL}/config.json", "-o", out).finish()
    assert times[1] - times[0] >= 2


@pytest.mark.parametrize(("token", "advice"), [(None, "HF_TOKEN"), (TOKEN, "your token")])
def test_a_gated_repository_is_explained(ptx, hub, model, out, token, advice):
    repository = hub.repositories["acme/bert"]
    repository.is_gated = True
    error = ptx.receive(URL, "-o", out, env={"HF_TOKEN": token}).finish(1)
    assert error["code"] == "access_denied"
    assert all(words in error["message"] for words in ["is gated", "/acme/bert", advice])
    repository.is_approved = True
    ptx.receive(URL, "-o", out, env={"HF_TOKEN": TOKEN}).finish()
    assert_same(model, out / "bert")


@pytest.mark.parametrize(
    ("address", "token", "exit_code", "code", "words"),
    [
        ("hf://acme/typo", None, 1, "access_denied", "does not exist, or is private"),
        ("hf://acme/typo", TOKEN, 1, "access_denied", "hf://datasets/"),
        (URL, "hf_expiredSECRET", 1, "access_denied", "still valid"),
        (URL, "hf_two SECRET", 2, None, "HF_TOKEN"),
        (f"{URL}@v9", None, 1, "not_found", "'v9'"),
        (f"{URL}/*.json", None, 1, "not_found", "--include"),
        (f"{URL}/no/such", None, 1, "not_found", "'no/such'"),
        ("hf://gpt2", None, 2, None, "hf://OWNER/NAME"),
        (f"hf://me:{TOKEN}@acme/bert", None, 2, None, "HF_TOKEN"),
        ("hf://buckets/acme/bert", None, 2, None, "s3://"),
        ("https://huggingface.co/spaces/acme/demo", None, 2, None, "hf://OWNER/NAME"),
    ],
)
def test_a_refusal_names_its_cause(ptx, out, address, token, exit_code, code, words):
    receiver = ptx.receive(address, "-o", out, env={"HF_TOKEN": token})
    error = receiver.finish(exit_code)
    assert (error.get("code"), words in error["message"]) == (code, True)
    assert "SECRET" not in receiver.stdout + receiver.stderr
    assert not out.exists()


def test_a_used_up_allowance_is_not_retried(ptx, hub, out):
    hub.intercept = lambda request: refusal(402, "EgressLimitReached", TOKEN) if "/resolve/" in request.path else None
    message = ptx.receive(URL, "-o", out, env={"HF_TOKEN": TOKEN}).finish(1)["message"]
    assert "allowance" in message
    assert TOKEN not in message


def test_a_name_that_leads_outside_is_not_written(ptx, hub, commit, tmp_path, out):
    entries = hub.repositories["acme/bert"].commits[commit]
    entries["evil"] = {**entries["config.json"], "path": "../../evil"}
    assert [code for _, code in problem_codes(ptx.receive(URL, "-o", out).finish(4))] == ["bad_name"]
    assert not (tmp_path / "evil").exists()


def test_a_list_that_never_ends_is_refused(ptx, hub, out):
    endless = Reply(200, {"Link": '<?cursor=1>; rel="next"'}, json.dumps([]).encode())
    hub.intercept = lambda request: endless if "/tree/" in request.path else None
    assert "pages" in ptx.receive(URL, "-o", out).finish(1)["message"]


def test_nothing_is_written_to_the_hub(ptx, hub, model):
    for command in (["send", model, URL], ["prune", URL, "--keep-last", 1]):
        assert "can only be read" in ptx.run(*command, "--json").finish(2)["message"]
    assert hub.log == []


def test_loose_files_in_a_base_are_known_by_size_and_hash(ptx, hub, tmp_path, out):
    files = trainer_checkpoint(100, 300 * KB) | trainer_checkpoint(200, 300 * KB) | trainer_checkpoint(300, 300 * KB)
    run = make_tree(tmp_path / "run", files)
    hub.commit("acme/run", run)
    loose = {
        "optimizer-001.pt": flip_a_bit(files["checkpoint-300/optimizer.pt"], KB),
        "optimizer-002.pt": files["checkpoint-200/optimizer.pt"],
        "optimizer-005.pt": files["checkpoint-100/optimizer.pt"],
    }
    before = snapshot(make_tree(tmp_path / "downloads", loose), metadata=True)
    receiver = ptx.receive("hf://acme/run", "-o", out, "--base", tmp_path / "downloads")
    assert receiver.finish()["bytes_reused"] == 2 * len(loose["optimizer-002.pt"])
    assert not receiver.events_of("notice", code="base_unused")
    assert_same(run, out / "run")
    assert snapshot(tmp_path / "downloads", metadata=True) == before
    asked = {request.path[1:] for request in hub.cdn.log}
    assert [sha256(run / f"checkpoint-{step}/optimizer.pt") in asked for step in (100, 200, 300)] == [
        False,
        False,
        True,
    ]


def test_a_base_in_the_hubs_cache_has_one_address_at_both_ends(ptx, hub, commit, tmp_path, out):
    weights = FILES["model.safetensors"][-SIZE:]
    cached = {
        "blobs/5e3f": safetensors_of({"weight": weights}),
        f"snapshots/{commit}/model.safetensors": Link("../../blobs/5e3f"),
    }
    make_tree(ptx.home / "huggingface/hub/models--acme--bert", {**cached, "refs/main": commit.encode()})
    make_tree(tmp_path / "elsewhere/models--acme--bert", cached)
    tuned = make_tree(tmp_path / "tuned", {"model.safetensors": safetensors_of({"weight": trained(weights, 1)})})
    sender = ptx.send(tuned, "--base", URL, "--stall-timeout", 30)
    words = shlex.split(sender.wait_for("overview")["command"])
    assert words[-2:] == ["--base", URL]
    receiver = ptx.receive(*words[2:], "-o", out, env={"HF_HUB_CACHE": tmp_path / "elsewhere"})
    assert receiver.finish()["bytes_moved"] < 0.4 * SIZE
    sender.finish()
    assert_same(tuned, out / "tuned")
    assert "hf download" in ptx.send(tuned, "--base", f"{URL}@v2").finish(2)["message"]
    assert hub.log == []


@pytest.mark.usefixtures("python_environment")
def test_python_receives_lists_and_restores(hub, tmp_path, out):
    os.environ["HF_ENDPOINT"] = hub.url
    run = make_tree(tmp_path / "run", trainer_checkpoint(900, KB) | trainer_checkpoint(1000, KB))
    hub.commit("acme/run", run, "v1")
    assert ptx_transfer.restore("hf://acme/run@v1", out / "run", quiet=True) == str(out / "run/checkpoint-1000")
    ptx_transfer.receive("hf://acme/run@v1", out, quiet=True)
    assert_same(run, out / "run")
    with pytest.raises(ptx_transfer.Error, match="is private"):
        ptx_transfer.restore("hf://acme/typo", out, quiet=True)
