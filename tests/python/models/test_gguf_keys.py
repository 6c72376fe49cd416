"""GGUF keys and small tensors that change the arithmetic are honoured or refused. Others change nothing."""

import gguf
import numpy as np
import pytest
import torch
from gguf_variants import TOKENS, Contents, plain_files
from random_models import (
    GPT_OSS_YARN,
    TOLERANCE,
    assert_close,
    build,
    choose_tokens,
    config_of,
    errors_by_token,
    logits_of,
    rope,
    run_logits,
    several,
)

ON_CPU = ["--device", "CPU"]


@pytest.fixture(scope="module")
def plain(trivet, tmp_path_factory):
    return plain_files(trivet, tmp_path_factory)


@pytest.fixture
def logits(trivet, tmp_path):
    def run(file, *flags, tokens=TOKENS):
        return run_logits(trivet, file.write(tmp_path / "m.gguf"), tokens, tmp_path, *(flags or ON_CPU))

    return run


@pytest.fixture
def plan(trivet, tmp_path):
    return lambda file: trivet("plan", "-m", file.write(tmp_path / "m.gguf"), *ON_CPU, check=False)


def assert_differ(one, other):
    assert errors_by_token(one, other).max() > 10 * TOLERANCE


@pytest.mark.parametrize(
    ("name", "keys", "changes"),
    [
        ("qwen3moe", {"norm_top_k_prob": False}, {"norm_topk_prob": False}),
        ("gpt-oss", {"rope.scaling.yarn_truncate": True}, rope("yarn", truncate=True, **GPT_OSS_YARN)),
        ("gpt-oss", {"attention.sliding_window_pattern": 1}, {"layer_types": ["full_attention"] * 3}),
        (
            "gpt-oss",
            {"attention.sliding_window_pattern": [False, True, True]},
            {"layer_types": ["full_attention", "sliding_attention", "sliding_attention"]},
        ),
    ],
)
def test_a_key_means_what_its_setting_in_transformers_does(plain, logits, name, keys, changes):
    file = Contents(plain(name)[0])
    file.keys.pop("expert_weights_norm", None)
    model = build(config_of(name, **changes))
    tokens = choose_tokens(model)
    expected = logits_of(model, tokens)
    assert_differ(logits(file, tokens=tokens), expected)
    file.keys |= keys
    assert_close(logits(file, tokens=tokens), expected)


@pytest.mark.parametrize("key", ["expert_weights_norm", "norm_top_k_prob"])
def test_qwen35s_experts_may_keep_the_softmaxs_weights(plain, logits, key):
    def without_normalizing(router, _, output):
        router_logits, _, chosen = output
        return router_logits, torch.softmax(router_logits, -1).gather(-1, chosen), chosen

    model = build(config_of("qwen35moe"))
    for layer in model.model.layers:
        layer.mlp.gate.register_forward_hook(without_normalizing)
    tokens = choose_tokens(model)
    file = Contents(plain("qwen35moe")[0])
    assert_differ(logits(file, tokens=tokens), logits_of(model, tokens))
    file.keys[key] = False
    assert_close(logits(file, tokens=tokens), logits_of(model, tokens))


def test_expert_weights_scale_multiplies_the_experts(plain, logits):
    scaled, doubled = Contents(plain("qwen3moe")[0]), Contents(plain("qwen3moe")[0])
    scaled.keys["expert_weights_scale"] = 2.0
    doubled.tensors |= {name: 2 * values for name, values in doubled.tensors.items() if "down_exps" in name}
    assert_close(logits(scaled), logits(doubled))


def test_window_layers_may_have_a_rope_base_of_their_own(plain, logits):
    """Where every layer has the window, that base is the only one in use."""
    file = Contents(plain("gpt-oss")[0])
    file.keys |= {"attention.sliding_window_pattern": 0, "rope.freq_base_swa": 500.0}
    with_own_base = logits(file)
    file.keys["rope.freq_base"] = file.keys.pop("rope.freq_base_swa")
    np.testing.assert_array_equal(with_own_base, logits(file))


@pytest.mark.parametrize("flags", [ON_CPU, [*several("CPU", 2), "-sm", "row"]], ids=["whole", "row split"])
def test_layers_may_differ_in_heads_and_width(plain, logits, flags):
    """Cutting heads and hidden units out of a layer equals zeroing their outputs."""
    pruned, zeroed = Contents(plain("mistral")[0]), Contents(plain("mistral")[0])
    pruned.keys |= {
        "attention.head_count": [2, 4],
        "attention.head_count_kv": [1, 2],
        "feed_forward_length": [120, 200],
    }
    for name, rows in {"attn_q": 64, "attn_k": 32, "attn_v": 32, "ffn_gate": 120, "ffn_up": 120}.items():
        pruned.tensors[f"blk.0.{name}.weight"] = pruned.tensors[f"blk.0.{name}.weight"][:rows]
    for name, columns in {"blk.0.attn_output.weight": 64, "blk.0.ffn_down.weight": 120}.items():
        pruned.tensors[name] = pruned.tensors[name][:, :columns]
        zeroed.tensors[name][:, columns:] = 0
    assert_close(logits(pruned, *flags), logits(zeroed))


def test_a_tied_output_may_have_a_bias(plain, logits):
    path, without = plain("llama3")
    file = Contents(path)
    file.tensors["output.bias"] = np.linspace(-3, 3, without.shape[1])
    assert_close(logits(file), without + file.tensors["output.bias"])


def test_keys_that_publishers_add_change_nothing(plain, logits, plan):
    path, expected = plain("qwen3moe")
    file = Contents(path)
    file.keys |= {"expert_shared_feed_forward_length": 0, "expert_gating_func": 1, "decision.type": "lev"}
    file.keys |= {"expert_group_count": 1, "expert_group_used_count": 1}
    file.foreign_keys = {
        "general.type": "model",
        "general.quantized_by": "Unsloth",
        "general.parameter_count": 1,
        "general.tensor_extra.name": ["blk.0.attn_q.weight"],
        "general.tensor_extra.prec_a4": [False],
        "quantize.imatrix.file": "imatrix.gguf",
        "quantize.imatrix.entries_count": 384,
        "mradermacher.quantize_version": "2",
        # As a merged file has them.
        "split.no": 0,
        "split.count": 0,
        "split.tensors.count": 27,
    }
    np.testing.assert_array_equal(logits(file), expected)
    assert "key" not in plan(file).stderr


def test_keys_of_an_unknown_tool_get_one_warning(plain, plan):
    file = Contents(plain("qwen3moe")[0])
    file.foreign_keys = {"acme.built_by\x1b[2J": "me", "acme.version": 2}
    result = plan(file)
    assert result.returncode == 0
    assert "acme.built_by?[2J and 1 more" in result.stderr


@pytest.mark.parametrize(
    ("keys", "foreign_keys", "message"),
    [
        ({"expert_gating_func": 5}, {}, "expert_gating_func is 5, but must be from 0 to 4"),
        ({"expert_group_count": 3, "expert_group_used_count": 2}, {}, "expert_group_used_count limits"),
        ({"expert_shared_feed_forward_length": 64}, {}, "expert_shared_feed_forward_length is not supported"),
        ({"norm_top_k_prob": False, "expert_weights_norm": True}, {}, "norm_top_k_prob is not supported"),
        ({"expert_used_count": [2, 7]}, {}, "expert_used_count is 7"),
        ({}, {"prism.hadamard.axis": "rows"}, "prism.hadamard.axis, so its weights are rotated in a way"),
        ({}, {"adapter.lora.alpha": 0.0}, "adapter.lora.alpha, so it is a LoRA adapter"),
        ({}, {"general.type": "adapter"}, "it is a LoRA adapter"),
        ({}, {"general.type": "imatrix"}, "it is an importance matrix"),
    ],
)
def test_what_we_cannot_compute_is_refused_by_name(plain, plan, keys, foreign_keys, message):
    file = Contents(plain("qwen3moe")[0])
    file.keys |= keys
    file.foreign_keys = foreign_keys
    result = plan(file)
    assert result.returncode == 1
    assert message in result.stderr


def test_quantize_keeps_the_keys_of_rotated_weights(trivet, plain, tmp_path):
    file = Contents(plain("qwen3moe")[0])
    file.foreign_keys = {"prism.hadamard.version": 1}
    trivet("quantize", file.write(tmp_path / "m.gguf"), tmp_path / "out.gguf", "Q8_0")
    assert "prism.hadamard.version" in gguf.GGUFReader(tmp_path / "out.gguf").fields
