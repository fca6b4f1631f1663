"""At a receiver's disk too, a save is refused or replaced as one set of files."""

import os

from tests.support.models import safetensors_file, torch_file
from tests.support.trees import KB, make_tree, snapshot


def test_shards_do_not_arrive_beside_the_model_file_of_the_save_that_they_replace(ptx, tmp_path, out):
    old = {"model.safetensors": safetensors_file(KB), "trainer_state.json": b"1"}
    new = {"model-00001-of-00001.safetensors": safetensors_file(KB, 1), "trainer_state.json": b"2"}
    folder = make_tree(out / "run/checkpoint-1", {**old, "notes.txt": b"mine"})
    source = make_tree(tmp_path / "run/checkpoint-1", new).parent
    ptx.receive(f"file://{source}", "-o", out, "--overwrite").finish()
    (kept,) = folder.glob("model.safetensors.replaced-*")
    assert kept.read_bytes() == old["model.safetensors"]
    assert sorted(os.listdir(folder)) == sorted([*new, kept.name, "notes.txt"])


def test_a_save_with_no_marker_is_refused_whole(ptx, tmp_path, out):
    before = snapshot(make_tree(out / "run/last", {"model.safetensors": safetensors_file(KB)}))
    new = {"model.safetensors": safetensors_file(2 * KB), "optimizer.pt": torch_file(KB)}
    source = make_tree(tmp_path / "run/last", new).parent
    ptx.receive(f"file://{source}", "-o", out).finish(4)
    assert snapshot(out / "run/last") == before
