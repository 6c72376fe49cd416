"""`pull`, `list` and models by name, over a mock hub and a store like Ollama's."""

import json
import time

import huggingface_hub
import pytest
from mock_hub import FOLDER, MODEL, REPOSITORY
from ollama_store import add_to_ollama
from tiny_gguf import write_tiny_gguf

pytest_plugins = ["hub_fixtures"]

NAME = f"{REPOSITORY}:Q4_K_M"


def test_a_pulled_model_is_listed_with_its_size(client, hub):
    assert client.listed() == {}
    assert "trivet pull" in client("list").stderr
    assert client("pull", REPOSITORY).stdout == f"{NAME}\n"
    ((name, model),) = client.listed().items()
    assert (name, model["bytes"], model["source"]) == (NAME, len(hub.files[MODEL]), "huggingface")
    assert model["path"] == str(client.cache / FOLDER / "snapshots" / hub.commit / MODEL)
    assert abs(model["modified"] - time.time()) < 3600
    assert client("list").stdout.splitlines()[1].split()[:3] == [NAME, f"{model['bytes'] / 1024:.1f}", "KiB"]


def test_pull_reports_a_hub_that_fails(client, hub):
    client("pull", REPOSITORY)
    hub.refusal = (503, {})
    assert "try again later" in client.refusal("pull", REPOSITORY)
    assert "OWNER/NAME" in client.refusal("pull", "llama3.2")


def test_a_local_name_asks_nothing(client, hub, make_gguf):
    hub.files |= {"model-Q8_0.gguf": make_gguf(2)[MODEL]}
    client("pull", f"https://huggingface.co/{REPOSITORY}:latest")
    client("pull", "-hf", REPOSITORY, "-hff", "model-Q8_0.gguf")
    hub.tokens.clear()
    names = [NAME, REPOSITORY, "MODEL", f"hf.co/{REPOSITORY}:latest", "model:q8_0", "model:model-Q8_0.gguf"]
    assert [client.named_token_id(name) for name in names] == [1, 1, 1, 1, 2, 2]
    assert client("tokenize", "-m", "model:Q8_0", "-p", "x").stdout == "[2]\n"
    assert f"did you mean {NAME}, {REPOSITORY}:Q8_0?" in client.refusal("tokenize", "mode", "-p", "x")
    assert not hub.tokens


def test_a_name_that_leaves_a_choice_is_refused(client, hub, make_gguf):
    hub.files = {f"model-{quant}.gguf": make_gguf(i)[MODEL] for i, quant in enumerate(["Q6_K", "Q8_0"])}
    for quant in ("Q6_K", "Q8_0"):
        client("pull", f"{REPOSITORY}:{quant}")
    assert f"one of {REPOSITORY}:Q6_K, {REPOSITORY}:Q8_0" in client.refusal("tokenize", REPOSITORY, "-p", "x")


def test_only_a_positional_name_is_downloaded(client, hub, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert f"trivet pull {REPOSITORY}" in client.refusal("tokenize", "-m", REPOSITORY, "-p", "x")
    (tmp_path / "models").mkdir()
    for mistyped_path in ("models/secret", "owner/model.gguf", "./model"):
        assert "does not exist" in client.refusal("tokenize", mistyped_path, "-p", "x")
    assert not hub.tokens
    assert client.named_token_id(REPOSITORY) == 1


def test_a_file_comes_before_a_name(client, make_gguf, tmp_path, monkeypatch):
    client("pull", REPOSITORY)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model").write_bytes(make_gguf(5)[MODEL])
    assert client.named_token_id("model") == 5


def test_a_name_works_wherever_a_model_is_named(client, hub, tmp_path):
    path = write_tiny_gguf(tmp_path / MODEL)
    hub.files = {MODEL: path.read_bytes()}
    flags = ["-p", "Hi", "-n", 8, "--temp", 0, "--device", "CPU"]
    answer = client("run", "-m", path, *flags).stdout
    assert client("run", REPOSITORY, *flags).stdout == answer
    assert client("run", "-md", "model", *flags, "--spec-type", "lookup", "model").stdout == answer
    client("quantize", "model", tmp_path / "copy.gguf", "F32")
    assert client("run", tmp_path / "copy.gguf", *flags).stdout == answer


@pytest.mark.parametrize("revision", ["v1.0", "refs/pr/7", "b" * 7, "b" * 40])
def test_a_revision_is_kept_apart_from_main(client, hub, make_gguf, revision):
    hub.revision, hub.commit, hub.files = revision, "b" * 40, make_gguf(2)
    assert client.token_id(f"@{revision}") == client.token_id(f":Q4_K_M@{revision}", HF_HUB_OFFLINE=1) == 2
    assert "not in the cache" in client.error(HF_HUB_OFFLINE=1)
    hub.revision, hub.commit, hub.files = "main", "a" * 40, make_gguf(1)
    client("pull", REPOSITORY)
    assert [client.named_token_id(name) for name in client.listed()] == [1, 2]
    assert list(client.listed())[1] == f"{REPOSITORY}@{revision}:Q4_K_M"
    assert "no branch, tag or commit 'v2'" in client.error(f"{REPOSITORY}@v2")
    assert not huggingface_hub.scan_cache_dir(client.cache).warnings


def test_a_branchs_earlier_commit_does_not_become_mains(client, hub, make_gguf):
    hub.revision = "dev"
    for token, hub.commit in enumerate(("b" * 40, "c" * 40), start=2):
        hub.files = make_gguf(token)
        client("pull", f"{REPOSITORY}@dev")
    earlier = f"{REPOSITORY}@{'b' * 40}:Q4_K_M"
    assert set(client.listed()) == {earlier, f"{REPOSITORY}@dev:Q4_K_M"}
    assert "not in the cache" in client.error(HF_HUB_OFFLINE=1)
    client("rm", earlier)
    assert client.named_token_id(f"{REPOSITORY}@dev") == 3
    assert not huggingface_hub.scan_cache_dir(client.cache).warnings


def test_a_files_name_cannot_control_the_terminal(client, hub):
    hub.files = {"model-\u009b2J.gguf": hub.files[MODEL]}
    for command in (["pull", REPOSITORY], ["list"], ["rm", REPOSITORY]):
        printed = client(*command).stdout
        assert "\ufffd2J" in printed and "\u009b" not in printed


@pytest.mark.parametrize("revision", ["", "../../x", "a/../../../x", "/x"])
def test_a_revision_cannot_leave_the_cache(client, hub, revision):
    assert "OWNER/NAME" in client.error(f"{REPOSITORY}@{revision}")
    assert not hub.tokens


def test_an_earlier_commit_is_listed_only_if_its_bytes_differ(client, hub, make_gguf):
    client("pull", REPOSITORY)
    hub.commit = "b" * 40
    client("pull", REPOSITORY)
    assert list(client.listed()) == [NAME]
    hub.commit, hub.files = "c" * 40, make_gguf(2)
    client("pull", REPOSITORY)
    assert client.named_token_id(NAME) == 2
    assert client.named_token_id(f"{REPOSITORY}@aaaaaaa:Q4_K_M") == 1
    assert f"{REPOSITORY}@bbbbbbb:Q4_K_M" in client.listed()


def test_folders_and_split_models_count_all_their_files(client, hub, make_gguf, safetensors_files):
    hub.files = safetensors_files
    client("pull", f"{REPOSITORY}:q8_0")
    hub.commit, hub.files = "b" * 40, make_gguf(3, tensors_per_part=1)
    client("pull", REPOSITORY)
    sizes = {name: model["bytes"] for name, model in client.listed().items()}
    assert sizes == {
        REPOSITORY: sum(map(len, safetensors_files.values())),
        NAME: sum(map(len, hub.files.values())),
        f"{REPOSITORY}:Q8_0": next(client.cache.rglob("model-Q8_0.gguf")).stat().st_size,
    }


def test_other_programs_models_are_left_out(client):
    snapshot = client.cache / "models--owner--encoder" / "snapshots" / ("a" * 40)
    snapshot.mkdir(parents=True)
    (snapshot / "config.json").write_text('{"architectures": ["T5Model"]}')
    (snapshot / "model.safetensors").write_bytes(b"weights")
    assert client.listed() == {}
    assert "no local model" in client.refusal("rm", "owner/encoder")


def test_ollamas_models_run_in_place(client, make_gguf):
    add_to_ollama(client.ollama, "library/tiny/latest", model=make_gguf(1)[MODEL], template=b"{{ .Prompt }}")
    add_to_ollama(client.ollama, "someone/tiny/8b", model=make_gguf(2)[MODEL], system=b"You are a parrot.")
    add_to_ollama(client.ollama, "owner/model/Q8_0", host="hf.co", model=make_gguf(3)[MODEL])
    models = client.listed()
    assert list(models) == ["hf.co/owner/model:Q8_0", "someone/tiny:8b", "tiny:latest"]
    assert {model["source"] for model in models.values()} == {"ollama"}
    assert [client.named_token_id(name) for name in [*models, "Tiny"]] == [3, 2, 1, 1]
    assert "without Ollama's system message" in client("tokenize", "someone/tiny:8b", "-p", "x").stderr
    assert not client.cache.exists()


def test_ollamas_own_folder_is_found(client, make_gguf, tmp_path):
    add_to_ollama(tmp_path / ".ollama" / "models", "library/tiny/latest", model=make_gguf(4)[MODEL])
    assert client.named_token_id("tiny", OLLAMA_MODELS=None, HOME=tmp_path) == 4


def test_what_ollama_holds_and_trivet_cannot_run_is_named(client, make_gguf):
    weights = make_gguf(1)[MODEL]
    add_to_ollama(client.ollama, "library/tuned/latest", model=weights, adapter=b"lora")
    add_to_ollama(client.ollama, "library/cloud/latest")
    add_to_ollama(client.ollama, "library/torn/latest").write_text('{"layers": [')
    for name, change in {"short": {"size": 1}, "astray": {"digest": "sha256:/../../../secret"}}.items():
        manifest = add_to_ollama(client.ollama, f"library/{name}/latest", model=weights)
        manifest.write_text(json.dumps({"layers": [json.loads(manifest.read_text())["layers"][0] | change]}))
    causes = {"tuned": "LoRA", "cloud": "no GGUF", "torn": "JSON", "short": "incomplete", "astray": "SHA-256"}
    listing = client("list", "--json")
    assert listing.stdout == "[]\n"
    for name, cause in causes.items():
        assert cause in listing.stderr
        assert cause in client.refusal("tokenize", name, "-p", "x")
