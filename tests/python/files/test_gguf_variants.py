"""GGUF files as Ollama and other converters write them: one file for each quirk, with the same logits."""

import json

import numpy as np
import pytest
from gguf_variants import TOKENS, Contents, plain_files
from model_folders import Gguf
from random_models import config_of, run_logits


def three_rope_sections(file):
    sections = file.keys["rope.dimension_sections"][:3]
    file.keys |= dict.fromkeys(["rope.dimension_sections", "mrope_sections", "rope.mrope_section"], sections)
    file.keys["rope.mrope_interleaved"] = True


def kv_heads_by_layer(file):
    heads = file.keys["attention.head_count_kv"]
    file.keys["attention.head_count_kv"] = [
        heads * (f"{block}attn_q.weight" in file.tensors) for block in file.blocks
    ]
    del file.keys["full_attention_interval"]


def dt_without_bias(file):
    file.rename("ssm_dt.bias", "ssm_dt")


def spare_keys(file):
    file.keys |= {"ssm.v_head_reordered": True, "norm_top_k_prob": True, "feed_forward_length": 0}


def vision_tower(file):
    file.keys |= {"vision.block_count": 1, "image_token_id": 7, "vision_start_token_id": 8}
    file.tensors |= dict.fromkeys(["v.blk.0.attn_q.weight", "mm.0.weight"], np.ones((4, 4)))


def mtp_tensors(file):
    file.tensors |= dict.fromkeys(["mtp.fc.weight", "mtp.layers.0.attn_q.weight"], np.ones((4, 4)))


def mtp_block_stripped(file):
    file.keys["block_count"] += 1
    file.keys["nextn_predict_layers"] = 1


def mtp_block(file):
    mtp_block_stripped(file)
    for name in ("nextn.eh_proj", "attn_q"):
        file.tensors[f"blk.{len(file.blocks)}.{name}.weight"] = np.ones((4, 4))


def mtp_block_uncounted(file):
    mtp_block(file)
    file.keys["block_count"] -= 1


def fuse(file, parts, whole, join):
    for block in file.blocks:
        for ending in (".weight", ".bias"):
            if block + parts[0] + ending in file.tensors:
                file.tensors[block + whole + ending] = join(
                    [file.tensors.pop(block + part + ending) for part in parts]
                )


def gate_and_up_in_halves(file):
    fuse(file, ["ffn_gate_exps", "ffn_up_exps"], "ffn_gate_up_exps", lambda parts: np.concatenate(parts, 1))


def qkv_with_biases_apart(file):
    for block in file.blocks:
        parts = [file.tensors.pop(f"{block}attn_{part}.weight") for part in "qkv"]
        file.tensors[f"{block}attn_qkv.weight"] = np.concatenate(parts)


def ollamas_expert_keys(file):
    file.keys["norm_top_k_prob"] = file.keys.pop("expert_weights_norm")
    del file.keys["expert_feed_forward_length"]


def lists_by_layer(file):
    """The lists have one more entry, for an MTP block."""
    for key in [
        "attention.head_count",
        "attention.head_count_kv",
        "expert_used_count",
        "expert_feed_forward_length",
    ]:
        file.keys[key] = [file.keys[key]] * (len(file.blocks) + 1)


def gptoss_name(file):
    file.architecture = "gptoss"


def gptoss_tensor_names(file):
    gptoss_name(file)
    file.rename("attn_output", "attn_out")
    file.rename("attn_sinks.weight", "attn_sinks")
    file.rename("post_attention_norm", "ffn_norm")


def gptoss_missing_keys(file):
    gptoss_name(file)
    del (
        file.keys["rope.scaling.type"],
        file.keys["rope.scaling.yarn_truncate"],
        file.keys["expert_feed_forward_length"],
    )


def gptoss_fused_qkv(file):
    gptoss_name(file)
    fuse(file, ["attn_q", "attn_k", "attn_v"], "attn_qkv", np.concatenate)


def gptoss_gate_and_up_in_turn(file):
    def interleave(parts):
        experts, _, *inputs = parts[0].shape
        return np.stack(parts, 2).reshape(experts, -1, *inputs)

    gptoss_name(file)
    fuse(file, ["ffn_gate_exps", "ffn_up_exps"], "ffn_gate_up_exps", interleave)


def audio_tower(file):
    file.keys |= {"audio.block_count": 1, "audio.attention.head_count": 8}
    names = ["a.blk.0.attn_q.weight", "mm.a.fc.weight", "model.vision_tower.std_bias"]
    file.tensors |= dict.fromkeys(names, np.ones((4, 4)))


def ollamas_gemma4_experts(file):
    file.rename("ffn_down_exps.scale", "ffn_gate_inp.per_expert_scale")
    del file.keys["expert_feed_forward_length"]


def projector_keys(file):
    file.keys |= {"image_token_index": 10, "spatial_merge_size": 2, "mm.projector_bias": False}


def ollamas_yarn_keys(file):
    file.keys = {key: value for key, value in file.keys.items() if "yarn_" not in key}
    file.keys["rope.scaling_beta"] = file.keys.pop("attention.temperature_scale")
    stated = config_of("mistral3").rope_parameters
    for name, usual in {"beta_fast": 32, "beta_slow": 1, "mscale": 1, "mscale_all_dim": 0}.items():
        file.keys[f"rope.scaling.{name}"] = float(stated.get(name, usual))


def early_lfm2(file):
    file.rename("token_embd_norm", "output_norm")
    file.keys["feed_forward_length"] += 64


QUIRKS = {
    "gemma4": [audio_tower],
    "gemma4-moe": [ollamas_gemma4_experts],
    "mistral3": [projector_keys, ollamas_yarn_keys],
    "lfm2": [early_lfm2],
    "qwen2": [qkv_with_biases_apart],
    "qwen3moe": [ollamas_expert_keys, lists_by_layer],
    "qwen35": [three_rope_sections, kv_heads_by_layer, dt_without_bias, vision_tower, mtp_tensors],
    "qwen35moe": [spare_keys, mtp_block, mtp_block_stripped, mtp_block_uncounted, gate_and_up_in_halves],
    "gpt-oss": [
        gptoss_name,
        gptoss_tensor_names,
        gptoss_missing_keys,
        gptoss_fused_qkv,
        gptoss_gate_and_up_in_turn,
    ],
}


@pytest.fixture(scope="module")
def plain(trivet, tmp_path_factory):
    return plain_files(trivet, tmp_path_factory)


@pytest.mark.parametrize(("name", "quirk"), [(name, quirk) for name in QUIRKS for quirk in QUIRKS[name]])
def test_a_quirk_changes_no_logit(trivet, plain, tmp_path, name, quirk):
    path, expected = plain(name)
    file = Contents(path)
    quirk(file)
    blob = file.write(tmp_path / "sha256-0123abcd")
    np.testing.assert_array_equal(run_logits(trivet, blob, TOKENS, tmp_path, "--device", "CPU"), expected)


@pytest.mark.parametrize("head_size", [16, 48])
def test_ollamas_llama_rotates_whole_heads(trivet, plain, tmp_path, head_size):
    """Its rope.dimension_count is the width over the heads, even where head_dim says otherwise."""
    path, expected = plain("llama", head_dim=head_size)
    file = Contents(path)
    file.keys |= {"attention.head_dim": head_size, "rope.dimension_count": 128 // 4}
    blob = file.write(tmp_path / "blob")
    np.testing.assert_array_equal(run_logits(trivet, blob, TOKENS, tmp_path, "--device", "CPU"), expected)


@pytest.mark.parametrize("kind", ["", "default"])
def test_ollamas_mistral_small_names_a_rope_type_that_is_no_scaling(trivet, plain, tmp_path, kind):
    path, expected = plain("llama")
    file = Contents(path)
    file.architecture = "mistral3"
    file.keys |= {"rope.scaling.type": kind, "rope.scaling.factor": 0.0, "rope.scaling.yarn_beta_fast": 0.0}
    blob = file.write(tmp_path / "blob")
    np.testing.assert_array_equal(run_logits(trivet, blob, TOKENS, tmp_path, "--device", "CPU"), expected)


def test_ollamas_gemma4_vocabulary_goes_by_its_merges(trivet, plain, tmp_path):
    """By the scores, which are the ids, "bc" would merge first."""
    file = Contents(plain("gemma4")[0])
    tokens = ["<bos>", "▁", "a", "b", "c", "ab", "bc", "<0x64>"]
    file.tokenizer = {
        "model": "llama",
        "pre": "gemma4",
        "tokens": tokens,
        "scores": [float(index) for index in range(len(tokens))],
        "token_type": [3] + [1] * 7,
        "merges": ["a b", "b c"],
        "bos_token_id": 0,
        "add_bos_token": False,
    }
    printed = trivet("tokenize", "-m", file.write(tmp_path / "blob"), "-p", "abcd").stdout
    assert [tokens[token] for token in json.loads(printed)] == ["<bos>", "ab", "c", "<0x64>"]


def test_quantize_writes_the_usual_dialect(trivet, plain, tmp_path):
    path, _ = plain("gpt-oss")
    file = Contents(path)
    gptoss_tensor_names(file)
    file.tokenizer = {"model": "gpt2", "tokens": list("abcdef"), "pre": "default", "eos_token_ids": [3, 5]}
    trivet("quantize", file.write(tmp_path / "blob"), tmp_path / "out.gguf", "F32")
    written = Gguf(tmp_path / "out.gguf")
    assert written.weights.keys() == Gguf(path).weights.keys()
    assert written.settings["general.architecture"] == "gpt-oss"
    assert written.settings["tokenizer.ggml.pre"] == "gpt-4o"
    assert written.settings["tokenizer.ggml.eos_token_ids"] == [3, 5]


def test_llama3_without_a_pre_tokenizer_gets_its_own(trivet, plain, tmp_path):
    file = Contents(plain("llama")[0])
    file.tokenizer = {"model": "gpt2", "tokens": ["a"] * 128009 + ["<|eot_id|>"]}
    trivet("quantize", file.write(tmp_path / "blob"), tmp_path / "out.gguf", "F32")
    assert b"llama-bpe" in (tmp_path / "out.gguf").read_bytes()


def test_quantize_keeps_what_generation_passes_over(trivet, plain, tmp_path):
    file = Contents(plain("qwen35")[0])
    mtp_block(file)
    vision_tower(file)
    trivet("quantize", file.write(tmp_path / "blob"), tmp_path / "out.gguf", "F32")
    assert Gguf(tmp_path / "out.gguf").weights.keys() == file.tensors.keys()


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("ssm.v_head_reordered", False, "value heads in an order"),
        ("attention.head_count_kv", [1, 0, 0, 2], "head_count_kv is 0 in layer 1"),
        ("attention.head_count_kv", [0, 1, 0, 2], "blk.1.attn_k.weight has the shape"),
        ("ssm.time_step_rank", 5, "is 5, but must be a multiple of 2"),
        ("ssm.inner_size", 191, "is 191, but must be a multiple of 24"),
        ("ssm.conv_kernel", 5, "must be from 2 to 4"),
        ("ssm.state_size", 16, "attn_qkv.weight has the shape"),
    ],
)
def test_keys_that_would_change_the_logits_are_refused(trivet, plain, tmp_path, key, value, message):
    file = Contents(plain("qwen35")[0])
    file.keys[key] = value
    result = trivet("plan", "-m", file.write(tmp_path / "blob"), "--device", "CPU", check=False)
    assert result.returncode == 1
    assert message in result.stderr
