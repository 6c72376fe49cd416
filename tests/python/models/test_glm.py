"""What is particular to GLM-4.7-Flash: its cache, its chat format, and other files of its architecture."""

import json
import os
import shutil
from pathlib import Path

import gguf
import numpy as np
import pytest
import torch
from gguf_variants import TOKENS, Contents, plain_files
from random_models import build, change_config, config_of, errors_by_token, logits_of, run_logits
from serving import serve
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers

ON_CPU = ["--device", "CPU"]
TEMPLATE = Path(os.environ.get("TRIVET_TEST_LLAMA_CPP", "")) / "models/templates/GLM-4.7-Flash.jinja"
WORDS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"  # noqa: E501


@pytest.fixture(scope="module")
def plain(trivet, tmp_path_factory):
    return plain_files(trivet, tmp_path_factory)


def cache_bytes(trivet, file, *flags):
    plan = json.loads(trivet("plan", "-m", file, *ON_CPU, "-c", 256, "--json", *flags).stdout)
    return plan["devices"][0]["kv_cache"] / plan["cache_tokens"]


def test_the_cache_holds_only_the_latent_and_the_rotated_key(trivet, plain):
    file, _ = plain("glm", kv_lora_rank=512, qk_rope_head_dim=64)
    layers = config_of("glm").num_hidden_layers
    assert cache_bytes(trivet, file) == layers * 2 * (512 + 64)
    assert cache_bytes(trivet, file, "-ctk", "q4_0") == layers * (512 * 4.5 / 8 + 2 * 64)


@pytest.mark.parametrize("kind", ["Q8_0", "Q4_0"])
def test_a_quantized_latent_costs_what_its_format_does(trivet, plain, device, kind, tmp_path):
    """Against transformers, with latents that the `gguf` package has rounded."""
    file, exact = plain("glm")
    model, stored = build(config_of("glm")), gguf.GGMLQuantizationType[kind]

    def rounded(_module, _inputs, latent):
        return torch.from_numpy(gguf.dequantize(gguf.quantize(latent.numpy(), stored), stored))

    for layer in model.model.layers:
        layer.self_attn.kv_a_layernorm.register_forward_hook(rounded)
    ours = run_logits(trivet, file, TOKENS, tmp_path, "--device", device, "-ctk", kind)
    costs = [np.median(errors_by_token(logits, exact)) for logits in (ours, logits_of(model, TOKENS))]
    assert costs[0] == pytest.approx(costs[1], rel=0.25)


def as_ollama_writes(file):
    file.architecture = "glm4moelite"
    for key in ("attention.key_length", "attention.value_length"):
        file.keys[key], file.keys[f"{key}_mla"] = file.keys[f"{key}_mla"], file.keys[key]
    file.keys["attention.head_count_kv"] = file.keys["attention.head_count"]


def without_the_gating_function(file):
    del file.keys["expert_gating_func"]


@pytest.mark.parametrize("change", [as_ollama_writes, without_the_gating_function])
def test_other_converters_files_give_the_same_logits(trivet, plain, tmp_path, change):
    path, expected = plain("glm")
    file = Contents(path)
    change(file)
    np.testing.assert_array_equal(
        run_logits(trivet, file.write(tmp_path / "m"), TOKENS, tmp_path, *ON_CPU), expected
    )


def test_without_its_flag_the_experts_weights_are_not_normalized(trivet, plain, tmp_path):
    path, expected = plain("glm", norm_topk_prob=False)
    file = Contents(path)
    del file.keys["expert_weights_norm"]
    np.testing.assert_array_equal(
        run_logits(trivet, file.write(tmp_path / "m"), TOKENS, tmp_path, *ON_CPU), expected
    )


@pytest.mark.parametrize(
    ("key", "value", "complaint"),
    [
        ("rope.scaling.type", "yarn", "not DeepSeek-V2, V3 or Kimi K2"),
        ("attention.q_lora_rank", None, "built like GLM-4.7-Flash"),
        ("attention.key_length_mla", None, "built like GLM-4.7-Flash"),
        ("attention.temperature_scale", 0.1, "attention.temperature_scale"),
        ("expert_group_count", 2, "some groups of experts"),
    ],
)
def test_other_models_of_the_architecture_are_refused(trivet, plain, tmp_path, key, value, complaint):
    file = Contents(plain("glm")[0])
    file.keys = {name: stated for name, stated in (file.keys | {key: value}).items() if stated is not None}
    result = trivet("plan", "-m", file.write(tmp_path / "m"), *ON_CPU, check=False)
    assert result.returncode == 1
    assert complaint in result.stderr


def save_tokenizer(folder):
    """GLM's pipeline and markers, with bytes for its words. Returns the tokens that end a reply."""
    letters = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({letter: i for i, letter in enumerate(letters)}, [], ignore_merges=True))
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Split(Regex(WORDS), "isolated"), pre_tokenizers.ByteLevel(False, use_regex=False)]
    )
    tokenizer.decoder = decoders.ByteLevel()
    ends = ["<|endoftext|>", "<|user|>", "<|observation|>"]
    tokenizer.add_special_tokens([*ends, "[gMASK]", "<sop>", "<|system|>", "<|assistant|>"])
    tags = ["think", "tool_call", "tool_response", "arg_key", "arg_value"]
    tokenizer.add_tokens([f"<{slash}{tag}>" for tag in tags for slash in ("", "/")])
    tokenizer.save(str(folder / "tokenizer.json"))
    return [tokenizer.token_to_id(end) for end in ends]


@pytest.mark.skipif(not TEMPLATE.exists(), reason="TRIVET_TEST_LLAMA_CPP does not name llama.cpp's source")
def test_the_real_template_gives_reasoning_and_tool_calls(trivet, tmp_path):
    build(config_of("glm", max_position_embeddings=2048)).save_pretrained(tmp_path)
    ends = save_tokenizer(tmp_path)
    change_config(tmp_path, {"bos_token_id": None, "eos_token_id": ends})
    (tmp_path / "generation_config.json").write_text(json.dumps({"eos_token_id": ends}))
    shutil.copy(TEMPLATE, tmp_path / "chat_template.jinja")
    schema = {
        "properties": {"city": {"const": "Oslo"}, "days": {"const": 3}},
        "required": ["city", "days"],
        "additionalProperties": False,
    }
    chat = {"messages": [{"role": "user", "content": "Rain?"}], "temperature": 0}
    forced = {
        "tools": [
            {"type": "function", "function": {"name": "weather", "parameters": schema, "strict": True}}
        ],
        "tool_choice": "required",
        "parallel_tool_calls": False,
        "chat_template_kwargs": {"enable_thinking": False},
    }
    with serve(trivet, tmp_path, "-c", 2048) as server:
        thinking = server.ask("/v1/chat/completions", chat | {"max_tokens": 8}).json()
        calling = server.ask("/v1/chat/completions", chat | forced | {"max_tokens": 200}).json()["choices"][0]
    prompt = ["[gMASK]", "<sop>", "<|user|>", *"Rain?", "<|assistant|>", "<think>"]
    assert thinking["usage"]["prompt_tokens"] == len(prompt)
    assert thinking["choices"][0]["message"]["reasoning_content"]
    assert not thinking["choices"][0]["message"]["content"]
    (call,) = calling["message"]["tool_calls"]
    assert (call["function"]["name"], calling["finish_reason"]) == ("weather", "tool_calls")
    assert json.loads(call["function"]["arguments"]) == {"city": "Oslo", "days": 3}
