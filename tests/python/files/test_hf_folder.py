"""Hugging Face folders, seen through the F32 GGUF file that `quantize` makes of them."""

import json
import struct

import gguf
import numpy as np
import pytest
from model_folders import CONFIG, HEAD_SIZE, HIDDEN, LAYERS, Gguf, random_weights, write_folder
from safetensors.numpy import save_file

YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 128}
LLAMA3 = {
    "rope_type": "llama3",
    "factor": 32.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 256,
}


@pytest.fixture
def convert(trivet, tmp_path):
    def run(folder):
        trivet("quantize", folder, tmp_path / "out.gguf", "F32")
        return Gguf(tmp_path / "out.gguf")

    return run


@pytest.fixture
def refusal(trivet, tmp_path):
    def run(folder):
        result = trivet("quantize", folder, tmp_path / "out.gguf", "F32", check=False)
        assert result.returncode == 1
        return result.stderr

    return run


def interleaved(rows):
    return rows.reshape(-1, 2, HEAD_SIZE // 2, *rows.shape[1:]).swapaxes(1, 2).reshape(rows.shape)


@pytest.mark.parametrize("shards", [1, 3])
@pytest.mark.parametrize(
    ("hf_class", "architecture"),
    [("Llama", "llama"), ("Mistral", "llama"), ("Qwen2", "qwen2"), ("Qwen3", "qwen3")],
)
def test_tensors_get_ggufs_names_and_order(convert, tmp_path, hf_class, architecture, shards):
    weights = random_weights()
    if architecture == "qwen3":
        weights["model.layers.1.self_attn.k_norm.weight"] = np.arange(HEAD_SIZE, dtype=np.float32)
    classes = [f"{hf_class}ForCausalLM"]
    model = convert(write_folder(tmp_path / "m", weights, shards, architectures=classes, head_dim=HEAD_SIZE))

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH[architecture.upper()], LAYERS)
    assert len(model.weights) == len(weights)
    for name, values in weights.items():
        is_rotated = architecture == "llama" and ("q_proj" in name or "k_proj" in name)
        found = model.weights[names.get_name(name, try_suffixes=(".weight", ".bias"))]
        np.testing.assert_array_equal(found, interleaved(values) if is_rotated else values, name)
    assert model.settings["general.architecture"] == architecture
    assert model.settings[f"{architecture}.embedding_length"] == HIDDEN
    assert model.settings["tokenizer.ggml.model"] == "none"


@pytest.mark.parametrize(
    ("config", "key", "value"),
    [
        ({"rope_theta": 5e5}, "llama.rope.freq_base", 5e5),
        ({"rope_parameters": {"rope_type": "default", "rope_theta": 5e5}}, "llama.rope.freq_base", 5e5),
        ({"rope_scaling": {"type": "linear", "factor": 2}}, "llama.rope.scaling.factor", 2),
        ({"rope_parameters": YARN}, "llama.rope.scaling.original_context_length", 128),
        ({"rope_scaling": YARN | {"attention_factor": 2.0}}, "llama.rope.scaling.yarn_attn_factor", 2),
        ({"rope_scaling": YARN | {"truncate": False}}, "llama.rope.scaling.yarn_truncate", False),
        ({"rope_scaling": YARN | {"beta_fast": 8}}, "llama.rope.scaling.yarn_beta_fast", 8),
        ({"head_dim": 32}, "llama.attention.key_length", 32),
        ({"architectures": ["Qwen3ForCausalLM"]}, "qwen3.attention.key_length", 128),
        ({"architectures": None, "model_type": "qwen2"}, "qwen2.block_count", LAYERS),
        ({"model_type": "mistral", "architectures": []}, "llama.attention.sliding_window", 4096),
        ({"architectures": ["MistralForCausalLM"], "sliding_window": 9}, "llama.attention.sliding_window", 9),
        (
            {"architectures": ["MistralForCausalLM"], "sliding_window": None},
            "llama.attention.sliding_window",
            None,
        ),
        (
            {"architectures": ["Qwen2ForCausalLM"], "sliding_window": 9},
            "qwen2.attention.sliding_window",
            None,
        ),
    ],
)
def test_settings(convert, tmp_path, config, key, value):
    assert convert(write_folder(tmp_path / "m", **config)).settings.get(key) == pytest.approx(value)


def test_llama3_scaling_matches_transformers(convert, tmp_path):
    from transformers import LlamaConfig
    from transformers.modeling_rope_utils import ROPE_INIT_FUNCTIONS

    settings = {"rope_theta": 5e5, "rope_scaling": LLAMA3}
    divisors = convert(write_folder(tmp_path / "m", **settings)).weights["rope_freqs.weight"]
    expected, _ = ROPE_INIT_FUNCTIONS["llama3"](LlamaConfig(**CONFIG, **settings), "cpu")
    plain = 5e5 ** -(np.arange(0, HEAD_SIZE, 2) / HEAD_SIZE)
    np.testing.assert_allclose(plain / divisors, expected.numpy(), rtol=1e-5)


def test_sampling_defaults(convert, tmp_path):
    folder = write_folder(tmp_path / "m")
    (folder / "generation_config.json").write_text(json.dumps({"temperature": 0.5, "top_k": 20}))
    settings = convert(folder).settings
    assert (settings["general.sampling.temp"], settings["general.sampling.top_k"]) == (0.5, 20)


@pytest.mark.parametrize("dropped", ["lm_head.weight", "model.embed_tokens.weight"])
def test_tied_embeddings_are_stored_once(convert, tmp_path, dropped):
    weights = random_weights()
    del weights[dropped]
    model = convert(write_folder(tmp_path / "m", weights, tie_word_embeddings=True))
    assert "token_embd.weight" in model.weights
    assert "output.weight" not in model.weights


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"architectures": ["GPT2LMHeadModel"]}, "GPT2LMHeadModel"),
        ({"hidden_act": "gelu"}, "'hidden_act' is \"gelu\""),
        ({"quantization_config": {"quant_method": "awq"}}, "awq"),
        ({"use_sliding_window": True}, "use_sliding_window"),
        ({"layer_types": ["full_attention", "sliding_attention"]}, "sliding_attention"),
        ({"partial_rotary_factor": 0.5}, "partial_rotary_factor"),
        ({"rope_scaling": {"type": "dynamic", "factor": 2}}, "dynamic"),
        ({"rope_scaling": {"type": "linear"}}, "'rope_scaling.factor' is missing"),
        ({"rope_theta": -1}, "rope_theta"),
        ({"hidden_size": "large"}, "must be an integer"),
        ({"num_attention_heads": 0}, "num_attention_heads"),
        ({"head_dim": 48}, "heads of size 48"),
        ({"head_dim": 2**30}, "head_dim"),
        ({"vocab_size": 2**31 - 1}, "the embedding has 40"),
        ({"num_hidden_layers": 1}, "model.layers.1."),
    ],
)
def test_settings_that_cannot_be_honoured_are_refused(refusal, tmp_path, config, message):
    assert message in refusal(write_folder(tmp_path / "m", **config))


def test_wrong_tensors_are_refused(refusal, tmp_path):
    weights = random_weights()
    extra = {"model.layers.0.self_attn.q_norm.weight": np.ones(4, np.float32)}
    assert "q_norm" in refusal(write_folder(tmp_path / "extra", weights | extra))
    assert "I8" in refusal(write_folder(tmp_path / "int", weights | {"lm_head.weight": np.ones(4, np.int8)}))
    del weights["lm_head.weight"]
    assert "does not tie" in refusal(write_folder(tmp_path / "untied", weights))


def safetensors_of(entry):
    header = json.dumps({"lm_head.weight": {"dtype": "F32", "shape": [2], "data_offsets": [0, 8]} | entry})
    return struct.pack("<Q", len(header)) + header.encode() + bytes(8)


DAMAGE = {
    "is truncated": ("model.safetensors", safetensors_of({})[:-1]),
    "does not match its shape": ("model.safetensors", safetensors_of({"data_offsets": [0, 4]})),
    "impossible offset": ("model.safetensors", safetensors_of({"data_offsets": [-8, 0]})),
    "impossible number": ("model.safetensors", safetensors_of({"shape": [2**30] * 3})),
    "a start and an end": ("model.safetensors", safetensors_of({"data_offsets": []})),
    "bytes of header": ("model.safetensors", b"\xff" * 16),
    "Git LFS pointer": ("model.safetensors", b"version https://git-lfs.github.com/spec/v1\n"),
    "not valid JSON": ("config.json", b'{"hidden_size": '),
    "must be an object": ("config.json", b"[]"),
    "nested deeper than 100": ("config.json", b"[" * 200_000 + b"]" * 200_000),
}


@pytest.mark.parametrize("message", DAMAGE)
def test_damaged_files_are_named(refusal, tmp_path, message):
    name, content = DAMAGE[message]
    folder = write_folder(tmp_path / "m")
    (folder / name).write_bytes(content)
    error = refusal(folder)
    assert name in error
    assert message in error


def test_unaligned_weights_are_read(convert, tmp_path):
    file = write_folder(tmp_path / "m") / "model.safetensors"
    content = file.read_bytes()
    end = 8 + struct.unpack("<Q", content[:8])[0]
    file.write_bytes(struct.pack("<Q", end - 7) + content[8:end] + b" " + content[end:])
    found = convert(file.parent).weights["output.weight"]
    np.testing.assert_array_equal(found, random_weights()["lm_head.weight"])


def test_wrong_shards_are_named(refusal, tmp_path):
    folder = write_folder(tmp_path / "m", shards=2)
    shard = folder / "model-00002-of-00002.safetensors"
    save_file(random_weights(), shard)
    assert "appears twice" in refusal(folder)
    shard.unlink()
    assert f"download {shard}" in refusal(folder)
    index = folder / "model.safetensors.index.json"
    index.write_text(json.dumps({"weight_map": {"a": "../model.safetensors"}}))
    assert "in the same folder" in refusal(folder)
    index.rename(folder / "pytorch_model.bin")
    assert "PyTorch" in refusal(folder)
