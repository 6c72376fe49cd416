"""Small random checkpoints as publishers save them, for llama.cpp's converter."""

import json
import math
import subprocess
import sys
from pathlib import Path

import deepseek_model
import torch
import transformers
from random_models import (
    COMMON,
    LENGTH,
    Oracle,
    build,
    change_config,
    change_weights,
    choose_tokens,
    config_of,
    logits_of,
)

BLOCK = 32
FP4_LEVELS = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6])
FP8_LARGEST = 448

# Their files are made with fewer of the converter's options, which the other families cover.
RECENT = [
    "gemma4",
    "gemma4-moe",
    "mistral3",
    "muse-glimmer",
    "nemotron3",
    "nemotron3-latent",
    "nemotron-h",
    "glm",
    "granite",
    "granite-moe",
    "granite-hybrid",
    "granite-micro",
    "lfm2",
    "lfm2-moe",
    "phi3",
]

CONFIGS = {
    **{name: config_of(name) for name in ["llama3", "qwen2", "yarn", "qwen3moe", "qwen35moe", "gpt-oss"]},
    # The converter does not write Mistral's window.
    "mistral": config_of("mistral", sliding_window=None),
    "mixtral": transformers.MixtralConfig(**COMMON, num_local_experts=4, num_experts_per_tok=2),
    "qwen35": config_of("qwen35"),
    "gemma3": config_of("gemma3"),
    **{name: config_of(name) for name in RECENT},
}


def exact_in_every_type(weights):
    """Each block of 32 becomes integers up to 127 times a power of two, which F16, BF16 and Q8_0 all hold."""
    if weights.ndim < 2 or weights.shape[-1] % BLOCK:
        return weights.bfloat16().float()
    blocks = weights.reshape(-1, BLOCK)
    step = blocks.abs().amax(1, keepdim=True) / 127
    return ((blocks / step).round() * step.log2().round().exp2()).reshape(weights.shape)


def add_mtp_block(folder):
    """transformers leaves out Qwen3.5's MTP block, and a key. The converter needs both."""

    def with_block(weights):
        prefix = "model.layers.1."
        layer = {name.replace(prefix, "mtp.layers.0."): w for name, w in weights.items() if prefix in name}
        return weights | layer | {"mtp.norm.weight": weights["model.norm.weight"]}

    change_weights(folder, with_block)
    change_config(folder, {"mtp_num_hidden_layers": 1, "full_attention_interval": 2})


def with_glms_mtp_layer(weights):
    """transformers leaves it out. The checkpoint has it as one more layer."""
    layer = {
        name.replace(".layers.2.", ".layers.3."): w for name, w in weights.items() if ".layers.2." in name
    }
    return weights | layer | {"model.layers.3.enorm.weight": weights["model.norm.weight"]}


def write_config_as_published(name, folder):
    """Older versions of transformers wrote these files, and the converter knows only their spellings."""
    config = json.loads((folder / "config.json").read_text())
    if name.startswith("nemotron"):
        letters = {"linear_attention": "M", "full_attention": "*", "mlp": "-", "moe": "E"}
        pattern = "".join(letters[kind] for kind in config.pop("layers_block_type"))
        config |= {
            "hybrid_override_pattern": pattern,
            "num_hidden_layers": len(pattern),
            "time_step_limit": [0.0, math.inf],
        }
        if "E" not in pattern:
            config = {key: value for key, value in config.items() if "expert" not in key}
            # transformers would fill in experts, for which the converter would then take the dense layers.
            del config["model_type"]
    elif name in ("granite-hybrid", "granite-micro"):
        older = {"linear_attention": "mamba", "full_attention": "attention"}
        config["layer_types"] = [older[kind] for kind in config["layer_types"]]
    elif name == "glm":
        del config["mlp_layer_types"]
        config |= {"first_k_dense_replace": 1, "num_nextn_predict_layers": 1}
    elif name == "gemma4-moe":
        del config["per_layer_config"]
        config |= {"global_head_dim": 512, "num_global_key_value_heads": 1}
    (folder / "config.json").write_text(json.dumps(config))


def save_in_bf16(name, folder):
    model = build(CONFIGS[name])
    for parameter, weights in model.state_dict().items():
        # gpt-oss keeps its experts transposed.
        rows = weights.mT if name == "gpt-oss" and parameter.endswith("_proj") else weights
        rows.copy_(exact_in_every_type(rows))
    oracle = Oracle.of(model, folder)
    change_weights(folder, lambda weights: {name: w.bfloat16() for name, w in weights.items()})
    write_config_as_published(name, folder)
    if name.startswith("qwen35"):
        add_mtp_block(folder)
    if name == "glm":
        change_weights(folder, with_glms_mtp_layer)
    if name.startswith("gemma"):
        # The converter cuts the embedding table to the tokenizer's size.
        tokenizer = {"model": {"vocab": list(range(COMMON["vocab_size"]))}, "added_tokens": []}
        (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return oracle


def reloaded(folder):
    return transformers.AutoModelForCausalLM.from_pretrained(
        folder, attn_implementation="eager", experts_implementation="eager", dtype=torch.float32
    ).requires_grad_(False)


def save_in_fp8(folder):
    """A Qwen3-MoE as ModelOpt quantizes it: a scale for each matrix, for its input, and for the KV cache."""
    packed = {}

    def round_to_fp8(weights):
        for name in [name for name in weights if name.endswith("_proj.weight")]:
            scale = weights[name].abs().max() / FP8_LARGEST
            packed[name] = (weights[name] / scale).to(torch.float8_e4m3fn)
            packed[f"{name}_scale"] = scale
            packed[name.replace(".weight", ".input_scale")] = torch.tensor(0.03)
            weights[name] = packed[name].float() * scale
        return weights

    build(config_of("qwen3moe")).save_pretrained(folder)
    change_weights(folder, round_to_fp8)
    model = reloaded(folder)
    tokens = choose_tokens(model)
    oracle = Oracle(folder, tokens, logits_of(model, tokens))
    cache = {f"model.layers.0.self_attn.{part}_proj.{part}_scale": torch.tensor(0.02) for part in "kv"}
    change_weights(folder, lambda weights: weights | packed | cache)
    change_config(folder, {"quantization_config": {"quant_method": "modelopt", "quant_algo": "FP8"}})
    return oracle


def save_qwen4exp(folder):
    """As Qwen publishes it: within the multimodal class, and with an MTP block."""
    oracle = Oracle.of(build(config_of("qwen4exp")), folder)

    def as_published(weights):
        copies = {"model.layers.1.": "mtp.layers.0.", "model.hyper_": "mtp.hyper_"}
        mtp = {n.replace(old, new): w for old, new in copies.items() for n, w in weights.items() if old in n}
        mtp |= {f"mtp.fc_{part}.weight": torch.eye(96) for part in ("embedding", "hidden")}
        mtp |= {f"mtp.pre_fc_norm_{part}.weight": torch.ones(96) for part in ("embedding", "hidden")}
        return {n.replace("model.", "model.language_model.", 1): w for n, w in weights.items()} | mtp

    change_weights(folder, as_published)
    text = json.loads((folder / "config.json").read_text())
    del text["architectures"]
    text["layer_types"] = [kind.replace("qwen_sparse", "full") for kind in text["layer_types"]]
    whole = {
        "architectures": ["Qwen4ExpForConditionalGeneration"],
        "model_type": "qwen4_exp",
        "image_token_id": 9,
    }
    text |= {"mtp_num_hidden_layers": 1, "full_attention_interval": 2}
    (folder / "config.json").write_text(json.dumps(whole | {"text_config": text}))
    return oracle


def deepseeks_name(name):
    """transformers saves most tensors under DeepSeek's names, but not these."""
    changes = {"embed_tokens": "embed", "hc_head.hc_": "hc_head_", ".attn.norm.": ".attn.kv_norm."}
    for old, new in changes.items():
        name = name.replace(old, new)
    return name.removeprefix("model.")


def save_deepseek(folder):
    """With DeepSeek's own names and config, experts in MXFP4, and the vision variant's routing bias."""
    packed = {"model.layers.3.ffn.gate.bias_vl": torch.ones(deepseek_model.SETTINGS["n_routed_experts"])}
    generator = torch.Generator().manual_seed(3)

    def draw_experts(weights):
        for name in [name for name in weights if ".experts." in name]:
            rows, columns = weights[name].shape
            codes = torch.randint(16, (rows, columns), generator=generator)
            exponents = torch.randint(121, 123, (rows, columns // BLOCK), generator=generator)
            packed[name] = (codes[:, ::2] | codes[:, 1::2] << 4).byte()
            packed[name.replace(".weight", ".scale")] = exponents.byte()
            weights[name] = FP4_LEVELS[codes] * (exponents - 127.0).exp2().repeat_interleave(BLOCK, 1)
        return weights

    deepseek_model.random_model(hidden_size=96, moe_intermediate_size=64).save_pretrained(folder)
    change_weights(folder, draw_experts)
    model = reloaded(folder)
    tokens = deepseek_model.decisive_prompt(model, LENGTH)
    oracle = Oracle(folder, tokens, logits_of(model, tokens))
    change_weights(
        folder, lambda weights: {deepseeks_name(name): w for name, w in (weights | packed).items()}
    )
    config = json.loads((folder / "config.json").read_text())
    del config["rope_parameters"], config["layer_types"], config["mlp_layer_types"], config["compress_rates"]
    config |= {
        "rope_scaling": deepseek_model.YARN,
        "compress_ratios": [*deepseek_model.RATIOS, 0],
        "num_hash_layers": deepseek_model.HASHED_LAYERS,
    }
    (folder / "config.json").write_text(json.dumps(config))
    return oracle


def convert_all(checkout, commands, vocabulary="none"):
    """Runs the converter with each list of arguments, all in one process, as its imports take seconds."""
    script = Path(__file__).with_name("llama_cpp_oracle.py")
    arguments = json.dumps(commands, default=str)
    done = subprocess.run(
        [sys.executable, script, "convert", checkout, arguments, vocabulary], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-4000:]
