"""`rm` deletes one model, and nothing that is still needed or lies outside the cache."""

import fcntl
import subprocess

import huggingface_hub
import pytest
from mock_hub import FOLDER, MODEL, REPOSITORY, sha256
from ollama_store import add_to_ollama
from pseudo_terminal import Terminal

pytest_plugins = ["hub_fixtures"]

NAME = f"{REPOSITORY}:Q4_K_M"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def scanned_bytes(client):
    scan = huggingface_hub.scan_cache_dir(client.cache)
    assert not scan.warnings
    return scan.size_on_disk


@pytest.fixture
def blob(client, hub):
    client("pull", REPOSITORY)
    return client.cache / FOLDER / "blobs" / sha256(hub.files[MODEL])


def test_the_last_model_takes_its_folder_along(client, hub, blob):
    said = client("rm", "--dry-run", REPOSITORY).stdout
    assert f"{NAME} frees {blob.stat().st_size / 1024:.1f} KiB" in said and f"{hub.commit}/{MODEL}" in said
    assert client("rm", REPOSITORY).stdout == said
    assert not (client.cache / FOLDER).exists()
    assert scanned_bytes(client) == 0


@pytest.mark.parametrize(("answer", "status"), [("", 1), ("n", 1), ("y", 0)])
def test_a_terminal_is_asked(trivet, client, blob, answer, status):
    variables = {name: str(value or "") for name, value in client.env.items()}
    with Terminal([trivet.path, "rm", NAME], **variables) as terminal:
        terminal.expect(rb"(?s)frees.*\[y/N\]")
        assert terminal.finish(answer + "\r") == status
    assert blob.exists() == bool(status)


def test_the_other_quantization_stays(client, hub, blob, make_gguf):
    parts = make_gguf(2, tensors_per_part=1)
    hub.files |= {f"Q8_0/{name.replace('Q4_K_M', 'Q8_0')}": content for name, content in parts.items()}
    client("pull", f"{REPOSITORY}:Q8_0")
    assert "several models" in client.refusal("rm", REPOSITORY)
    assert "no local model" in client.refusal("rm", f"{REPOSITORY}:Q8_0", "other")
    client("rm", f"{REPOSITORY}:Q8_0")
    assert client.blobs() == [blob.name]
    assert scanned_bytes(client) == blob.stat().st_size
    assert huggingface_hub.hf_hub_download(REPOSITORY, MODEL, cache_dir=client.cache, local_files_only=True)


def test_a_near_name_deletes_nothing(client, hub):
    hub.files = {"model-UD-Q4_K_M.gguf": hub.files[MODEL]}
    client("pull", REPOSITORY)
    assert f"did you mean {REPOSITORY}:UD-Q4_K_M?" in client.refusal("rm", NAME)


def test_a_blob_stays_while_another_revision_has_it(client, hub, blob):
    hub.revision, hub.commit = "v1", "b" * 40
    client("pull", f"{REPOSITORY}@v1")
    assert "frees 0 B" in client("rm", NAME).stdout
    assert client.named_token_id(f"{REPOSITORY}@v1") == 1
    assert scanned_bytes(client) == blob.stat().st_size
    client("rm", f"{REPOSITORY}@v1:Q4_K_M")
    assert not blob.exists()


def test_mains_earlier_commits_go_only_if_they_are_the_same(client, hub, blob, make_gguf):
    for hub.commit in ("b" * 40, "c" * 40):
        hub.files = make_gguf(2)
        client("pull", REPOSITORY)
    client("rm", NAME, f"{REPOSITORY}@ccccccc")
    assert client.blobs() == [blob.name]
    assert scanned_bytes(client) == blob.stat().st_size


def test_a_quantized_file_outlives_its_folder(client, hub, safetensors_files):
    hub.files = safetensors_files
    client("pull", f"{REPOSITORY}:Q8_0")
    client("rm", REPOSITORY)
    assert scanned_bytes(client) == 0
    assert "did you mean" in client.refusal("rm", REPOSITORY)
    hub.downloads.clear()
    assert client.token_id(":Q8_0") == client.token_id(":Q8_0", HF_HUB_OFFLINE=1) == 2
    assert not hub.downloads
    client("rm", f"{REPOSITORY}:Q8_0")
    assert not (client.cache / FOLDER).exists()


def test_files_that_are_no_part_of_the_model_stay(client, hub, blob):
    notes = client.cache / FOLDER / "snapshots" / hub.commit / "notes.txt"
    notes.write_text("mine")
    client("rm", NAME)
    assert (notes.read_text(), client.blobs(), scanned_bytes(client)) == ("mine", [], 4)


def test_an_unfinished_download_is_shown_and_removed(client, hub, blob, make_gguf):
    hub.files, hub.cuts = {"model-Q8_0.gguf": make_gguf(2)[MODEL]}, [5120, 0, 0, 0]
    client.refusal("pull", f"{REPOSITORY}:Q8_0")
    assert list(client.listed()) == [NAME]
    assert (
        f"5.0 KiB; pull the model again to resume, or run: trivet rm {REPOSITORY}:unf"
        in client("list").stderr
    )
    client("rm", f"{REPOSITORY}:unfinished")
    assert client.blobs() == [blob.name]


def test_it_waits_for_a_download_and_keeps_what_that_linked(trivet, client, hub, blob):
    variables = {name: str(value or "") for name, value in client.env.items()}
    with (client.cache / ".locks" / FOLDER / f"{blob.name}.lock").open("w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        process = subprocess.Popen([trivet.path, "rm", "-y", NAME], env=variables, **pipes)
        assert "waiting for another process" in process.stderr.readline()
        (client.cache / FOLDER / "snapshots" / hub.commit / "model-Q8_0.gguf").symlink_to(blob)
    process.communicate()
    assert list(client.listed()) == [f"{REPOSITORY}:Q8_0"]


def test_the_shared_store_keeps_a_blob_until_its_last_repository_goes(client, hub, blob):
    stored = client.cache / "blobs" / "ab" / ("ab" * 32)
    stored.parent.mkdir(parents=True)
    blob.rename(stored)
    blob.symlink_to(f"../../blobs/ab/{stored.name}")
    subprocess.run(["cp", "-a", client.cache / FOLDER, client.cache / "models--other--copy"], check=True)
    assert "another model or revision" in client("rm", NAME).stdout
    assert client.named_token_id("other/copy") == 1
    client("rm", "other/copy")
    assert not stored.exists()


@pytest.mark.parametrize("moved", ["", "snapshots", "blobs", "refs", "blob"])
def test_no_link_is_followed_out_of_the_cache(client, blob, tmp_path, moved):
    inside = blob if moved == "blob" else client.cache / FOLDER / moved
    outside = tmp_path / "outside"
    outside.mkdir()
    inside.rename(outside / inside.name)
    inside.symlink_to(outside / inside.name)
    if moved == "snapshots":
        (outside / "blobs").symlink_to(blob.parent)
    before = contents(outside)
    result = client("rm", NAME, check=False)
    assert before and contents(outside) == before
    assert ("outside the cache" in result.stderr) == (NAME in client.listed()) == (moved in ("", "snapshots"))


def test_ollamas_files_are_never_touched(client, hub, blob):
    add_to_ollama(client.ollama, "library/tiny/latest", model=hub.files[MODEL])
    linked = client.ollama / "blobs" / f"sha256-{blob.name}"
    linked.unlink()
    linked.symlink_to(blob)
    before = contents(client.ollama)
    assert "'ollama rm tiny:latest'" in client.refusal("rm", "tiny")
    client("rm", NAME)
    assert contents(client.ollama) == before
    assert client.named_token_id("tiny") == 1
