"""Embedders and rerankers against transformers, from folders and from llama.cpp's converter."""

import shutil

import numpy as np
import pytest
from encoder_models import (
    E5,
    MARCO,
    MINILM,
    NOMIC_KEYS,
    QUERY,
    RANDOM_MODELS,
    TEXTS,
    embed,
    put_json,
    read_json,
    their_scores,
    their_vectors,
)
from mock_hub import FOLDER, REPOSITORY
from serving import serve

pytest_plugins = ["hub_fixtures"]


def assert_like_transformers(trivet, folder, model, *flags, device="CPU"):
    """Within 0.5%: each vector by L2 distance, and a reranker's scores together."""
    if "reranker" in folder.name:
        theirs, ours = their_scores(folder), embed(trivet, model, "--query", QUERY, *flags, device=device)
    else:
        theirs, ours = their_vectors(folder), embed(trivet, model, *flags, device=device)
    size = np.linalg.norm(theirs, axis=-1)
    # Otherwise a result that ignored the text would pass.
    assert np.linalg.norm(theirs - theirs[0], axis=-1).max() > 0.05 * size.max()
    error = (np.linalg.norm(ours - theirs, axis=-1) / size).max()
    print(f"{folder.name} on {device}: {error:.4%}")
    assert error < 0.005


@pytest.mark.parametrize("source", ["folder", "converted"])
@pytest.mark.parametrize("name", [MINILM, E5])
def test_published_embedders_alone_and_in_a_batch(trivet, encoders, request, name, source, device):
    model = encoders[name] if source == "folder" else request.getfixturevalue("converted_encoders")[name]
    with serve(trivet, model, device=device) as server:
        batch = server.ask("/v1/embeddings", {"input": TEXTS}).json()["data"]
        alone = [server.ask("/v1/embeddings", {"input": text}).json()["data"][0] for text in TEXTS]
    for data in (batch, alone):
        cosines = (np.array([entry["embedding"] for entry in data]) * their_vectors(encoders[name])).sum(1)
        print(f"{name}, {source}, on {device}: the least cosine is {cosines.min():.7f}")
        assert cosines == pytest.approx(1, abs=0.001)


def test_published_reranker(trivet, encoders, device):
    ours = embed(trivet, encoders[MARCO], "--query", QUERY, device=device)
    print(f"{MARCO} on {device}: off by {np.abs(ours - their_scores(encoders[MARCO])).max():.4f}")
    assert ours == pytest.approx(their_scores(encoders[MARCO]), abs=0.02)


@pytest.mark.parametrize("name", RANDOM_MODELS)
def test_random_folders(trivet, encoders, name, device):
    assert_like_transformers(trivet, encoders[name], encoders[name], device=device)


@pytest.mark.parametrize("name", RANDOM_MODELS)
def test_random_converted_files(trivet, encoders, converted_encoders, name):
    assert_like_transformers(trivet, encoders[name], converted_encoders[name])


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("embedding-gemma", ["-ub", 8, "-c", 100]),
        ("qwen3-embedding", ["-ub", 8]),
        ("nomic-bert", ["-ctk", "q8_0", "-ctv", "q8_0"]),
    ],
)
def test_flags_do_not_change_the_vectors(trivet, encoders, name, flags):
    assert_like_transformers(trivet, encoders[name], encoders[name], *flags)


def test_nomics_own_config(trivet, encoders, tmp_path):
    folder = shutil.copytree(encoders["nomic-bert"], tmp_path / "model")
    put_json(folder / "config.json", NOMIC_KEYS | {"architectures": ["NomicBertModel"], "vocab_size": 30528})
    assert_like_transformers(trivet, encoders["nomic-bert"], folder)


@pytest.mark.parametrize("name", ["embedding-gemma", "xlm-roberta", "qwen3-reranker"])
def test_quantize_keeps_the_pooling_and_the_head(trivet, encoders, tmp_path, name):
    trivet("quantize", encoders[name], tmp_path / "model.gguf", "F32")
    assert_like_transformers(trivet, encoders[name], tmp_path / "model.gguf")


def test_quantize_keeps_a_bert_rerankers_pooler(trivet, encoders, tmp_path):
    trivet("quantize", encoders[MARCO], tmp_path / "model.gguf", "F16")
    ours = embed(trivet, tmp_path / "model.gguf", "--query", QUERY)
    assert ours == pytest.approx(their_scores(encoders[MARCO]), abs=0.02)


@pytest.mark.parametrize(("name", "named"), [(MARCO, "pooler"), ("no-dense", "Dense matrices")])
def test_files_that_the_converter_leaves_incomplete_are_refused(trivet, converted_encoders, name, named):
    assert named in embed(trivet, converted_encoders[name], check=False).stderr


@pytest.mark.parametrize(
    ("file", "change", "named"),
    [
        ("modules.json", None, "modules.json"),
        ("1_Pooling/config.json", None, "1_Pooling"),
        ("1_Pooling/config.json", {"pooling_mode_max_tokens": True}, "pooling_mode_max_tokens"),
        ("1_Pooling/config.json", {"pooling_mode_cls_token": True}, "in one way"),
        ("2_Dense/config.json", {"activation_function": "torch.nn.modules.activation.Tanh"}, "Tanh"),
        (
            "config_sentence_transformers.json",
            {"default_prompt_name": "q", "prompts": {"q": "Q: "}},
            "prompt",
        ),
    ],
)
def test_a_folder_that_would_give_other_vectors_is_refused(trivet, encoders, tmp_path, file, change, named):
    name = "embedding-gemma" if "Dense" in file else "nomic-bert"
    path = shutil.copytree(encoders[name], tmp_path / "model") / file
    if change is None:
        path.unlink()
    else:
        put_json(path, (read_json(path) if path.exists() else {}) | change)
    result = embed(trivet, tmp_path / "model", check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert named in result.stderr


@pytest.mark.parametrize("split", ["layer", "row"])
@pytest.mark.parametrize("name", ["nomic-bert", "embedding-gemma"])
def test_splits(trivet, encoders, name, split):
    assert_like_transformers(trivet, encoders[name], encoders[name], "-sm", split, device="CPU,CPU")


def test_plan_and_pull_fetch_the_modules_of_sentence_transformers(trivet, encoders, hub, client):
    folder = encoders["embedding-gemma"]
    hub.files = {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*.*")}
    assert "gemma-embedding" in client("plan", "-hf", REPOSITORY, "--device", "CPU").stdout
    client("pull", REPOSITORY)
    assert_like_transformers(trivet, folder, next((client.cache / FOLDER / "snapshots").iterdir()))
