"""What is particular to Qwen3.8-Flash-Next: its sparse attention, and the n-gram table in its file."""

import json
import os
import shutil
import sys

import gguf
import numpy as np
import pytest
import torch
from locations import ROOT
from mock_hub import REPOSITORY
from random_models import (
    END_OF_TEXT,
    Oracle,
    assert_close,
    build,
    change_config,
    change_weights,
    config_of,
    rope,
    run_logits,
)
from serving import TEXT, cached_tokens, serve
from tokenizers import Tokenizer, models, pre_tokenizers

sys.path.append(str(ROOT / "bench" / "shapes"))
from generate import write_model
from model_shapes import MODELS

pytest_plugins = ["hub_fixtures"]

ON_CPU = ["--device", "CPU"]
EMBEDDING = "model.layers.2.ple.ple_embedding"


@pytest.fixture(scope="module")
def oracle(tmp_path_factory):
    oracle = Oracle.of(build(config_of("qwen4exp")), tmp_path_factory.mktemp("qwen4exp"))
    letters = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({letter: index for index, letter in enumerate(letters)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.save(str(oracle.folder / "tokenizer.json"))
    return oracle


@pytest.fixture
def folder(oracle, tmp_path):
    return shutil.copytree(oracle.folder, tmp_path / "copy")


def test_the_prompt_has_ends_of_text_within_it(oracle):
    """They cut the n-grams that span them."""
    assert oracle.tokens[:-2].count(END_OF_TEXT) > 2


def test_other_settings_match_transformers(trivet, device, tmp_path):
    """YaRN, two indexers, blocks of two, 4-grams before the first layer, and a list of end tokens."""
    yarn = {"factor": 16.0, "original_max_position_embeddings": 16, "partial_rotary_factor": 0.25}
    changes = {
        "num_hidden_layers": 4,
        "indexer_compress_ratio": 2,
        "indexer_budget": 8,
        "ngram_size": 4,
        "ple_embed_dim": 96,
        "ple_layer_ids": [1],
        "ple_conv_kernel_size": 3,
        "eos_token_id": [END_OF_TEXT, 8],
        "norm_topk_prob": False,
        **rope("yarn", mrope_section=[11, 11, 10], **yarn),
    }
    model, tokens, expected = Oracle.of(build(config_of("qwen4exp", **changes)), tmp_path / "m", length=41)
    assert_close(run_logits(trivet, model, tokens, tmp_path, "--device", device, "-ub", 5), expected)


def test_a_prompt_resumes_from_a_snapshot_within_a_block_and_an_ngram(trivet, oracle, device):
    def ask(prompt, **fields):
        body = {"prompt": prompt, "max_tokens": 1, "temperature": 0, "logprobs": 1, "ignore_eos": True}
        return server.ask(TEXT, body | fields).json()

    with serve(trivet, oracle.folder, "-np", 2, "-ub", 32, device=device) as server:
        ask(oracle.tokens[:70])
        ask(oracle.tokens[:70] + oracle.tokens[100:110])
        reply = ask(oracle.tokens[:72])
    assert 64 < cached_tokens(reply) <= 70
    best = torch.tensor(oracle.logits[71]).log_softmax(0).max().item()
    assert reply["choices"][0]["logprobs"]["token_logprobs"] == pytest.approx([best], abs=0.01)


def test_rejected_drafts_leave_no_trace(trivet, oracle):
    # A reply of only two kinds of token repeats itself often enough to be drafted, and not always.
    body = {"prompt": ([30] * 9 + [70]) * 4, "max_tokens": 60, "temperature": 1, "seed": 1}
    body |= {"ignore_eos": True, "logprobs": 1, "logit_bias": {"30": 100, "40": 98}}
    with serve(trivet, oracle.folder, "--spec-type", "none") as server:
        plain = server.ask(TEXT, body).json()
    with serve(trivet, oracle.folder, "--spec-type", "lookup") as server:
        drafted = server.ask(TEXT, body).json()
    assert drafted["timings"]["draft_n"] > drafted["timings"]["draft_n_accepted"]
    ours, theirs = (reply["choices"][0]["logprobs"]["token_logprobs"] for reply in (drafted, plain))
    np.testing.assert_allclose(ours, theirs, atol=0.01)


def test_quantize_shrinks_the_table_and_the_streams_gates(trivet, oracle, tmp_path):
    trivet("quantize", oracle.folder, tmp_path / "q.gguf", "Q8_0")
    reader = gguf.GGUFReader(tmp_path / "q.gguf")
    types = {tensor.name: tensor.tensor_type.name for tensor in reader.tensors}
    for name in ("per_layer_token_embd", "blk.0.hc_attn_down", "blk.0.hc_ffn_up", "output_hc_up"):
        assert types[f"{name}.weight"] == "Q8_0"
    # llama.cpp reads no other type.
    assert reader.fields["qwen4exp.ple.head_offsets"].types[1] == gguf.GGUFValueType.UINT64


def test_a_folder_on_the_hub_is_planned_without_its_hash_constants(trivet, oracle, hub, client):
    hub.files = {file.name: file.read_bytes() for file in oracle.folder.iterdir()}
    card = ["--vram", "1G", "--json"]
    remote = json.loads(client("plan", "-hf", f"{REPOSITORY}:F32", *card).stdout)
    assert remote["devices"] == json.loads(trivet("plan", "-m", oracle.folder, *card).stdout)["devices"]


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"output_gate_type": None}, "output_gate_type"),
        ({"ple_layer_ids": [1, 3]}, "one n-gram table"),
        ({"indexer_n_heads": 3}, "does not match the indexer"),
        ({"indexer_compress_ratio": 3}, "no power of two"),
        ({"heads_per_ngram": 3}, "has 4 values, but must have 6"),
    ],
)
def test_a_wrong_setting_is_refused(trivet, folder, changes, complaint):
    change_config(folder, changes)
    result = trivet("plan", "-m", folder, *ON_CPU, check=False)
    assert result.returncode == 1
    assert complaint in result.stderr


@pytest.mark.parametrize(
    ("lost", "complaint"),
    [
        ("ngram_embedding.shard_4.weight", "shard 4 of the n-gram table is missing"),
        ("ngram_embedding.shard_11.weight", "outside the n-gram table"),
        ("layer_multipliers", "layer_multipliers"),
    ],
)
def test_an_incomplete_table_is_refused(trivet, folder, lost, complaint):
    change_weights(folder, lambda weights: {n: w for n, w in weights.items() if n != f"{EMBEDDING}.{lost}"})
    result = trivet("plan", "-m", folder, *ON_CPU, check=False)
    assert result.returncode == 1
    assert complaint in result.stderr


def test_a_table_of_33_gib_takes_no_memory_and_its_holes_are_noticed(trivet, tmp_path):
    path = tmp_path / "model.gguf"
    sizes = {"layers": 4, "width": 512, "inner": 256, "vocabulary": 2048, "experts": 16, "rows_used": 8009}
    write_model(MODELS["qwen3.8-flash-next"](**sizes), path, has_tokenizer=True)
    assert path.stat().st_size > 32 << 30 > 64 * 512 * path.stat().st_blocks
    plan = trivet("plan", "-m", path, "--vram", "1G", "-c", 64, "--json")
    (device,) = json.loads(plan.stdout)["devices"]
    assert device["weights"] < 100 << 20
    assert np.isfinite(run_logits(trivet, path, [5, 6, 7], tmp_path, *ON_CPU, "-c", 64)).all()

    # As a download that has not reached the last head's rows leaves the file.
    reader = gguf.GGUFReader(path)
    table = next(tensor for tensor in reader.tensors if tensor.name == "per_layer_token_embd.weight")
    row_bytes = table.data.shape[1]
    start = table.data_offset + reader.fields["qwen4exp.ple.head_offsets"].contents()[-1] * row_bytes
    with path.open("r+b") as file:
        os.pwrite(file.fileno(), bytes(sizes["rows_used"] * row_bytes), start)
    result = trivet(
        "logits", "-m", path, *ON_CPU, "-c", 64, "--tokens", "5", "-o", tmp_path / "l.npy", check=False
    )
    assert result.returncode == 1
    assert "zeros in place of weights" in result.stderr
