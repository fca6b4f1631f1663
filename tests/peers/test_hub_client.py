"""The mock of the Hub must satisfy the Hub's own client, and ptx must understand the cache that this client writes."""

import subprocess
import sys

import pytest

from tests.support.hub_mock import TOKEN
from tests.support.ptx import sealed_environment
from tests.support.trees import KB, MB, assert_same, make_tree

FILES = {"config.json": b"{}", "empty": b"", "model.bin": 2 * MB, "onnx/a b+é.bin": 200 * KB, "onnx/deep/x.txt": b"x"}


@pytest.fixture
def model(hub, tmp_path):
    hub.page_size = 2
    return make_tree(tmp_path / "bert", FILES)


@pytest.fixture
def client(ptx, hub):
    """Runs one call of huggingface_hub, and returns what it printed or raised."""
    ptx.env["HF_ENDPOINT"] = hub.url

    def call(expression, token=None):
        environment = sealed_environment(ptx.home, {**ptx.env, "HF_TOKEN": token, "HF_HUB_DISABLE_TELEMETRY": "1"})
        script = (
            f"from huggingface_hub import *\ntry: print({expression})\nexcept OSError as e: print(type(e).__name__)"
        )
        done = subprocess.run(
            [sys.executable, "-c", script], env=environment, stdout=subprocess.PIPE, text=True, check=True
        )
        return done.stdout.strip()

    return call


@pytest.mark.parametrize(("kind", "name"), [("model", "acme/bert"), ("dataset", "datasets/acme/bert")])
def test_what_the_client_downloads_is_verified_and_serves_as_a_base(ptx, hub, client, model, tmp_path, out, kind, name):
    commit = hub.commit(name, model, "refs/pr/3")
    hub.repositories[name].is_private = True
    repository = f"'acme/bert', repo_type={kind!r}, revision='refs/pr/3'"
    client(f"snapshot_download({repository}, local_dir={str(tmp_path / 'theirs/bert')!r})", TOKEN)
    address = f"hf://{name}@refs/pr/3"
    ptx.verify(address, "-o", tmp_path / "theirs", env={"HF_TOKEN": TOKEN}).finish()

    assert client(f"snapshot_download({repository})", TOKEN).endswith(commit)
    assert client(f"HfApi().verify_repo_checksums({repository}).mismatches", TOKEN) == "[]"
    result = ptx.receive(address, "-o", out, "--base", address, env={"HF_TOKEN": TOKEN}).finish()
    assert result["bytes_moved"] == 0
    assert_same(model, out / "bert")


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ("'acme/typo', 'config.json'", "RepositoryNotFoundError"),
        ("'acme/bert', 'config.json', revision='v9'", "RevisionNotFoundError"),
        ("'acme/bert', 'typo'", "RemoteEntryNotFoundError"),
        ("'acme/gated', 'config.json'", "GatedRepoError"),
    ],
)
def test_the_client_reads_each_refusal_as_the_mock_means_it(hub, client, model, arguments, error):
    hub.commit("acme/bert", model)
    hub.commit("acme/gated", model)
    hub.repositories["acme/gated"].is_gated = True
    assert client(f"hf_hub_download({arguments})", TOKEN) == error
