"""Gemma 3 as Google, llama.cpp and Ollama store it. test_logits.py has the usual cases."""

import json

import numpy as np
import pytest
import transformers
from gguf_variants import TOKENS, Contents, plain_files
from model_folders import Gguf
from random_models import (
    VOCABULARY,
    Oracle,
    assert_close,
    build,
    change_config,
    change_weights,
    config_of,
    logits_of,
    run_logits,
)

# The 27B's depth. Its scores are scaled by the width over the heads.
LIKE_27B = {"num_hidden_layers": 62, "query_pre_attn_scalar": 16, "rms_norm_eps": 1e-6}


@pytest.fixture(scope="module")
def plain(trivet, tmp_path_factory):
    return plain_files(trivet, tmp_path_factory)


@pytest.fixture
def logits(trivet, tmp_path):
    return lambda model, tokens=TOKENS: run_logits(trivet, model, tokens, tmp_path, "--device", "CPU")


@pytest.mark.parametrize("prefix", ["language_model.model.", "model.language_model."])
def test_a_multimodal_checkpoint_with_googles_sparse_config(logits, tmp_path, prefix):
    """Google's config.json has only what differs from the defaults, as transformers 4 spells it."""
    text = {
        "model_type": "gemma3_text",
        "vocab_size": VOCABULARY,
        "hidden_size": 64,
        "intermediate_size": 96,
        "num_hidden_layers": 6,
        "sliding_window": 24,
        "rope_scaling": {"rope_type": "linear", "factor": 8.0},
    }
    folder, tokens, expected = Oracle.of(build(transformers.AutoConfig.for_model(**text)), tmp_path / "model")
    config = {
        "architectures": ["Gemma3ForConditionalGeneration"],
        "model_type": "gemma3",
        "text_config": text,
    }
    (folder / "config.json").write_text(json.dumps(config))

    def as_multimodal(weights):
        outer = prefix.partition("language_model")[0]
        towers = [
            "vision_tower.vision_model.post_layernorm.weight",
            "multi_modal_projector.mm_soft_emb_norm.weight",
        ]
        vision = {outer + name: weights["model.norm.weight"].clone() for name in towers}
        return vision | {name.replace("model.", prefix, 1): w for name, w in weights.items()}

    change_weights(folder, as_multimodal)
    assert_close(logits(folder, tokens), expected)


def test_a_period_and_a_local_base_in_the_old_spelling(logits, tmp_path):
    folder, tokens, expected = Oracle.of(build(config_of("gemma3-tuned")), tmp_path / "model")
    old = {
        "rope_theta": 1e6,
        "rope_local_base_freq": 500.0,
        "rope_scaling": {"rope_type": "linear", "factor": 8.0},
    }
    change_config(folder, old | {"sliding_window_pattern": 2, "layer_types": None, "rope_parameters": None})
    assert_close(logits(folder, tokens), expected)


@pytest.mark.parametrize(
    "setting",
    [
        {"attn_logit_softcapping": 50.0},
        {"use_bidirectional_attention": True},
        {"hidden_activation": "silu"},
        {"query_pre_attn_scalar": 0},
        {"layer_types": ["full_attention"]},
    ],
)
def test_a_setting_that_cannot_be_honoured_is_refused_by_name(trivet, tmp_path, setting):
    build(config_of("gemma3-tuned")).save_pretrained(tmp_path)
    change_config(tmp_path, setting)
    result = trivet("plan", "-m", tmp_path, "--device", "CPU", check=False)
    assert result.returncode == 1
    assert next(iter(setting)) in result.stderr


def test_the_27b_is_known_by_its_layers(plain, logits, tmp_path):
    file = Contents(plain("gemma3", **LIKE_27B)[0])
    del file.keys["attention.scale"]
    assert_close(
        logits(file.write(tmp_path / "27b.gguf")), logits_of(build(config_of("gemma3", **LIKE_27B)), TOKENS)
    )


def test_ollamas_text_model(plain, logits, tmp_path):
    path, expected = plain("gemma3-tuned")
    file = Contents(path)
    file.keys["rope.global.freq_base"] = file.keys.pop("rope.freq_base")
    file.keys["rope.local.freq_base"] = file.keys.pop("rope.freq_base_swa")
    file.keys["attention.sliding_window_pattern"] = [True, False, True]
    np.testing.assert_array_equal(logits(file.write(tmp_path / "blob")), expected)


def test_ollamas_multimodal_model_has_no_rope_keys_and_a_token_too_many(trivet, plain, logits, tmp_path):
    path, expected = plain("gemma3", **LIKE_27B)
    file = Contents(path)
    left_out = ("rope.", "attention.scale", "attention.layer_norm_rms_epsilon")
    file.keys = {key: value for key, value in file.keys.items() if not key.startswith(left_out)}
    file.keys |= {"mm.tokens_per_image": 256, "vision.block_count": 27}
    file.tensors["v.post_layernorm.weight"] = np.ones(8)
    tokens = ["a", "▁a", "▁", *(f"<{index}>" for index in range(3, VOCABULARY + 1))]
    file.tokenizer = {
        "model": "llama",
        "tokens": tokens,
        "scores": [0.0] * len(tokens),
        "token_type": [1] * len(tokens),
    }
    blob = file.write(tmp_path / "blob")

    np.testing.assert_array_equal(logits(blob), expected)
    assert json.loads(trivet("tokenize", "-m", blob, "-p", "a a", "--no-bos").stdout) == [0, 1]
    trivet("quantize", blob, tmp_path / "out.gguf", "F32")
    assert len(Gguf(tmp_path / "out.gguf").settings["tokenizer.ggml.tokens"]) == VOCABULARY
