"""The forms in which Qwen3.5, Qwen3-MoE and gpt-oss are published as Hugging Face folders."""

import numpy as np
import pytest
import torch
import transformers
from model_folders import Gguf
from random_models import (
    Oracle,
    assert_close,
    build,
    change_config,
    change_weights,
    config_of,
    run_logits,
    save_in_mxfp4,
)
from safetensors.torch import load_file

VISION = {"depth": 1, "hidden_size": 16, "intermediate_size": 16, "num_heads": 2, "patch_size": 2}


def saved(name, folder):
    build(config_of(name)).save_pretrained(folder)
    return folder


def converted(trivet, folder, kind="F32"):
    trivet("quantize", folder, folder / "out.gguf", kind)
    return Gguf(folder / "out.gguf")


def assert_same_weights(actual, expected):
    assert actual.weights.keys() == expected.weights.keys()
    for name, values in expected.weights.items():
        np.testing.assert_array_equal(actual.weights[name], values, name)


def refusal(trivet, folder):
    result = trivet("quantize", folder, folder / "out.gguf", "F32", check=False)
    assert result.returncode == 1
    return result.stderr


@pytest.mark.parametrize(("name", "family"), [("qwen35", "qwen3_5"), ("qwen35moe", "qwen3_5_moe")])
def test_the_text_part_of_a_multimodal_model_runs(trivet, tmp_path, name, family):
    text = config_of(name)
    config = transformers.AutoConfig.for_model(
        family, text_config=text.to_dict(), vision_config=VISION, tie_word_embeddings=text.tie_word_embeddings
    )
    folder, tokens, expected = Oracle.of(
        build(config, transformers.AutoModelForImageTextToText), tmp_path / "m"
    )
    change_weights(folder, lambda weights: weights | {"mtp.fc.weight": torch.ones(4, 8)})
    assert_close(run_logits(trivet, folder, tokens, tmp_path, "--device", "CPU"), expected)


@pytest.mark.parametrize("name", ["qwen3moe", "qwen35moe"])
def test_fused_experts_equal_single_ones(trivet, tmp_path, name):
    single, fused = saved(name, tmp_path / "single"), saved(name, tmp_path / "fused")
    change_weights(fused, lambda _: build(config_of(name)).state_dict())
    assert any(".experts.0." in key for key in load_file(single / "model.safetensors"))
    assert any(key.endswith("gate_up_proj") for key in load_file(fused / "model.safetensors"))
    assert_same_weights(converted(trivet, fused), converted(trivet, single))


@pytest.mark.parametrize("name", ["qwen35moe", "gpt-oss"])
def test_bf16_checkpoints_equal_their_f32_copies(trivet, tmp_path, name):
    narrow, wide = saved(name, tmp_path / "narrow"), saved(name, tmp_path / "wide")
    change_weights(narrow, lambda weights: {key: w.bfloat16() for key, w in weights.items()})
    change_weights(wide, lambda weights: {key: w.bfloat16().float() for key, w in weights.items()})
    assert_same_weights(converted(trivet, narrow), converted(trivet, wide))
    types = converted(trivet, narrow, "Q8_0").types
    small = [key for key in types if any(part in key for part in ("bias", "gate_inp", "conv1d", "norm"))]
    assert {types[key] for key in small} == {"F32"}
    assert types["blk.0.ffn_up_exps.weight"] == "Q8_0"


def test_mxfp4_checkpoints_decode_as_in_transformers(trivet, tmp_path):
    packed, plain = tmp_path / "packed", tmp_path / "plain"
    save_in_mxfp4(packed).save_pretrained(plain)
    assert_same_weights(converted(trivet, packed), converted(trivet, plain))
    assert converted(trivet, packed, "Q8_0").types["blk.1.ffn_gate_exps.weight"] == "MXFP4"


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("qwen3moe", {"mlp_only_layers": [0]}, "experts in every layer"),
        ("qwen3moe", {"num_local_experts": 7}, "expert 6 of"),
        ("qwen3moe", {"num_local_experts": 5}, "6 experts instead of 5"),
        ("qwen35", {"linear_num_value_heads": 5}, "must be a multiple"),
        ("qwen35", {"linear_num_value_heads": 4}, "does not match the delta net's heads"),
        ("qwen35", {"layer_types": ["linear_attention", *["full_attention"] * 3]}, "layer_types.2"),
        ("qwen35", {"quantization_config": {"quant_method": "mxfp4"}}, "mxfp4"),
        ("gpt-oss", {"layer_types": ["full_attention"] * 3}, "layer_types.0"),
        ("gpt-oss", {"swiglu_limit": 10}, "swiglu_limit"),
    ],
)
def test_settings_that_do_not_fit_are_refused(trivet, tmp_path, name, changes, message):
    change_config(saved(name, tmp_path), changes)
    assert message in refusal(trivet, tmp_path)


@pytest.mark.parametrize(
    ("tensor", "values", "message"),
    [
        ("down_proj_scales", torch.zeros(6, 96, 4, dtype=torch.uint8), "not MXFP4 bytes of one matrix"),
        ("gate_up_proj_bias", torch.zeros(6, 319), "a gate and an up half"),
        ("down_proj_bias", torch.zeros(6, 96, dtype=torch.uint8), "as integers"),
        ("down_proj", torch.zeros(6, 160, 96), "appears twice"),
    ],
)
def test_experts_that_do_not_fit_are_refused(trivet, tmp_path, tensor, values, message):
    save_in_mxfp4(tmp_path)
    change_weights(tmp_path, lambda weights: weights | {f"model.layers.1.mlp.experts.{tensor}": values})
    assert message in refusal(trivet, tmp_path)
