"""Small random models of transformers' classes, with shapes that are awkward for kernels and converters."""

import copy
import json
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
import torch
import transformers
from safetensors.torch import load_file, save_file
from transformers.integrations.mxfp4 import convert_moe_packed_tensors

TOLERANCE = 0.005
VOCABULARY = 333
# More than two chunks of the delta rule, and several windows.
LENGTH = 140
# Between the router's logits of the last expert chosen and the next. Rounding moves them by a tenth of this.
ROUTING_MARGIN = 0.02

END_OF_TEXT = 7

CHOICE_BIASES = ("e_score_correction_bias", "expert_bias")

COMMON = {
    "vocab_size": VOCABULARY,
    "hidden_size": 128,
    "intermediate_size": 200,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 256,
    "rms_norm_eps": 1e-5,
    "tie_word_embeddings": False,
}


def rope(kind="default", theta=1e4, **settings):
    return {"rope_parameters": {"rope_type": kind, "rope_theta": theta, **settings}}


QWEN35 = {
    "hidden_size": 96,
    "num_hidden_layers": 4,
    "full_attention_interval": 2,
    "num_attention_heads": 6,
    "head_dim": 64,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 6,
    "linear_key_head_dim": 64,
    "linear_value_head_dim": 64,
    **rope(theta=1e7, partial_rotary_factor=0.25, mrope_section=[3, 3, 2]),
}
GPT_OSS_YARN = {"theta": 1.5e5, "factor": 32.0, "original_max_position_embeddings": 256}


def gemma_rope(factor=8.0, window_theta=1e4):
    full = {"rope_type": "linear", "factor": factor, "rope_theta": 1e6}
    window = {"rope_type": "default", "rope_theta": window_theta}
    return {"rope_parameters": {"full_attention": full, "sliding_attention": window}}


GEMMA3 = {"hidden_size": 96, "num_attention_heads": 6, "sliding_window": 24, "tie_word_embeddings": True}

SLIDING, FULL, MAMBA = "sliding_attention", "full_attention", "linear_attention"


def gemma4_rope(share=0.25):
    full = {"rope_type": "proportional", "partial_rotary_factor": share, "rope_theta": 1e6}
    return {"rope_parameters": {FULL: full, SLIDING: {"rope_type": "default", "rope_theta": 1e4}}}


GEMMA4 = GEMMA3 | {"head_dim": 64, "global_head_dim": 128, "hidden_size_per_layer_input": 0, **gemma4_rope()}


def ministral_rope(beta):
    scales = {"mscale": 1.0, "mscale_all_dim": 1.0, "llama_4_scaling_beta": beta}
    return rope("yarn", 1e6, factor=16.0, original_max_position_embeddings=16, **scales)


NEMOTRON = {
    "hidden_size": 96,
    "num_attention_heads": 6,
    "head_dim": 32,
    "mamba_num_heads": 6,
    "n_groups": 2,
    # transformers raises the time step to this in a prompt, but not in single steps.
    "time_step_min": 1e-9,
}

GRANITE = {
    "embedding_multiplier": 3.0,
    "attention_multiplier": 0.1,
    "residual_multiplier": 0.7,
    "logits_scaling": 6.0,
    "tie_word_embeddings": True,
}

LFM2 = {
    "num_hidden_layers": 4,
    "layer_types": ["conv", FULL, "conv", "conv"],
    "tie_word_embeddings": True,
    **rope(theta=1e6),
}


def longrope(long_growth):
    factors = {
        "short_factor": [1 + i / 10 for i in range(12)],
        "long_factor": [long_growth**i for i in range(12)],
    }
    return rope("longrope", partial_rotary_factor=0.75, original_max_position_embeddings=64, **factors)


PHI = {"original_max_position_embeddings": 64, "pad_token_id": None, "eos_token_id": None}

# For each model: its family, its settings, and a change that an engine might make by ignoring one of them.
MODELS = {
    "llama": ("llama", {"num_key_value_heads": 4, "rms_norm_eps": 0.5}, {"rms_norm_eps": 1e-5}),
    "llama3": (
        "llama",
        {
            "hidden_size": 144,
            "num_attention_heads": 6,
            "tie_word_embeddings": True,
            **rope(
                "llama3",
                factor=8.0,
                low_freq_factor=1.0,
                high_freq_factor=4.0,
                original_max_position_embeddings=32,
            ),
        },
        rope(),
    ),
    "linear": ("llama", rope("linear", factor=4.0), rope()),
    "mistral": ("mistral", {"sliding_window": 24, "head_dim": 32}, {"sliding_window": None}),
    "qwen2": (
        "qwen2",
        {"hidden_size": 112, "num_attention_heads": 7, "num_key_value_heads": 1, **rope(theta=1e6)},
        rope(),
    ),
    "qwen3": ("qwen3", {"hidden_size": 96, "head_dim": 128, **rope(theta=1e6)}, rope()),
    "yarn": (
        "qwen3",
        {"head_dim": 64, **rope("yarn", factor=4.0, original_max_position_embeddings=64)},
        rope("yarn", factor=4.0, original_max_position_embeddings=64, attention_factor=1.0),
    ),
    "qwen3moe": (
        "qwen3_moe",
        {
            "head_dim": 32,
            "num_experts": 6,
            "num_experts_per_tok": 2,
            "moe_intermediate_size": 96,
            "norm_topk_prob": True,
        },
        {"norm_topk_prob": False},
    ),
    "qwen35": (
        "qwen3_5_text",
        QWEN35 | {"tie_word_embeddings": True},
        rope(theta=1e7, partial_rotary_factor=0.5),
    ),
    # The heads are as large as those of the published models.
    "qwen35moe": (
        "qwen3_5_moe_text",
        QWEN35
        | {
            "hidden_size": 160,
            "num_hidden_layers": 3,
            "num_attention_heads": 8,
            "num_key_value_heads": 1,
            "head_dim": 256,
            "linear_num_key_heads": 3,
            "linear_key_head_dim": 128,
            "linear_value_head_dim": 128,
            "num_experts": 8,
            "num_experts_per_tok": 3,
            "moe_intermediate_size": 96,
            "shared_expert_intermediate_size": 64,
            **rope(theta=1e7, partial_rotary_factor=0.25, mrope_section=[11, 11, 10]),
        },
        {"num_experts_per_tok": 2},
    ),
    # A token sees 6 of up to 35 blocks. The shards of the table are uneven, and their names do not sort.
    "qwen4exp": (
        "qwen4_exp_text",
        QWEN35
        | {
            "num_hidden_layers": 3,
            "head_dim": 256,
            "num_experts": 5,
            "num_experts_per_tok": 2,
            "moe_intermediate_size": 96,
            "shared_expert_intermediate_size": 64,
            "output_gate_type": "sigmoid",
            "hc_count": 3,
            "hc_lowrank": 32,
            "indexer_n_heads": 4,
            "indexer_kv_heads": 1,
            "indexer_head_dim": 80,
            "indexer_budget": 24,
            "indexer_compress_ratio": 4,
            "ple_layer_ids": [3],
            "ple_embed_dim": 128,
            "heads_per_ngram": 2,
            "ngram_vocab_size_base": 211,
            "make_ngram_vocab_size_divisible_by": 16,
            "split_ngram_parts": 12,
            "eos_token_id": END_OF_TEXT,
            **rope(theta=1e3, partial_rotary_factor=0.25, mrope_section=[11, 11, 10]),
        },
        {"indexer_budget": 28},
    ),
    "gpt-oss": (
        "gpt_oss",
        {
            "hidden_size": 96,
            "intermediate_size": 160,
            "num_hidden_layers": 3,
            "num_attention_heads": 6,
            "head_dim": 64,
            "sliding_window": 24,
            "num_local_experts": 6,
            "num_experts_per_tok": 2,
            "max_position_embeddings": 8192,
            **rope("yarn", truncate=False, **GPT_OSS_YARN),
        },
        rope("yarn", truncate=True, **GPT_OSS_YARN),
    ),
    # As Google's models are: the sixth layer has no window, and the head size gives the scale.
    "gemma3": (
        "gemma3_text",
        GEMMA3 | {"num_hidden_layers": 7, "head_dim": 64, "query_pre_attn_scalar": 64, **gemma_rope()},
        gemma_rope(factor=1.0),
    ),
    "gemma3-tuned": (
        "gemma3_text",
        GEMMA3
        | {
            "num_hidden_layers": 3,
            "layer_types": ["sliding_attention", "full_attention", "sliding_attention"],
            "head_dim": 256,
            "query_pre_attn_scalar": 168,
            "final_logit_softcapping": 5.0,
            **gemma_rope(window_theta=500.0),
        },
        {"final_logit_softcapping": None},
    ),
    # As the E2B: the last two layers read the caches of the two before them.
    "gemma4": (
        "gemma4_text",
        GEMMA4
        | {
            "num_hidden_layers": 6,
            "layer_types": [SLIDING, FULL, SLIDING, FULL, SLIDING, FULL],
            "num_kv_shared_layers": 2,
            "use_double_wide_mlp": True,
            "hidden_size_per_layer_input": 32,
            "vocab_size_per_layer_input": VOCABULARY,
        },
        gemma4_rope(share=0.02),
    ),
    # As the 26B, with heads as large.
    "gemma4-moe": (
        "gemma4_text",
        GEMMA4
        | {
            "num_hidden_layers": 3,
            "layer_types": [FULL, SLIDING, FULL],
            "head_dim": 256,
            "global_head_dim": 512,
            "attention_k_eq_v": True,
            "num_global_key_value_heads": 1,
            "enable_moe_block": True,
            "num_experts": 6,
            "top_k_experts": 2,
            "moe_intermediate_size": 96,
            "final_logit_softcapping": 30.0,
        },
        {"top_k_experts": 3},
    ),
    "gemma4-unified": (
        "gemma4_unified_text",
        GEMMA4 | {"layer_types": [SLIDING, FULL], "attention_k_eq_v": True, "num_global_key_value_heads": 3},
        {"sliding_window": 200},
    ),
    "mistral3": ("ministral3", {"head_dim": 64, **ministral_rope(0.1)}, ministral_rope(0.0)),
    "muse-glimmer": (
        "muse_glimmer",
        {
            "hidden_size": 96,
            "num_hidden_layers": 5,
            "num_attention_heads": 6,
            "head_dim": 64,
            "sliding_window": 24,
            "qk_scale_factor": 1.2,
            "output_multiplier": 2.0,
            "final_logit_softcapping": 5.0,
            **rope(),
        },
        {"layer_rope_theta": [1e4] * 5},
    ),
    # The Mamba heads are as large as those of the published models.
    "nemotron3": (
        "nemotron_h",
        NEMOTRON
        | {
            "num_hidden_layers": 5,
            "layers_block_type": [MAMBA, "moe", FULL, MAMBA, "moe"],
            "n_routed_experts": 6,
            "moe_intermediate_size": 96,
            "moe_shared_expert_intermediate_size": 160,
            "routed_scaling_factor": 2.5,
        },
        {"routed_scaling_factor": 1.0},
    ),
    # As Nemotron 3 Super, which chooses as many experts.
    "nemotron3-latent": (
        "nemotron_h",
        NEMOTRON
        | {
            "layers_block_type": [FULL, "moe"],
            "n_routed_experts": 24,
            "num_experts_per_tok": 22,
            "moe_latent_size": 64,
            "moe_intermediate_size": 96,
            "moe_shared_expert_intermediate_size": 160,
            "routed_scaling_factor": 2.5,
        },
        {"routed_scaling_factor": 1.0},
    ),
    "nemotron-h": (
        "nemotron_h",
        NEMOTRON
        | {
            "num_hidden_layers": 4,
            "layers_block_type": [MAMBA, "mlp", FULL, MAMBA],
            "mamba_num_heads": 16,
            "mamba_head_dim": 12,
            "ssm_state_size": 24,
            "intermediate_size": 192,
        },
        {"mlp_hidden_act": "relu"},
    ),
    "glm": (
        "glm4_moe_lite",
        {
            "num_hidden_layers": 3,
            "num_attention_heads": 5,
            "num_key_value_heads": 5,
            "q_lora_rank": 72,
            "kv_lora_rank": 96,
            "qk_nope_head_dim": 40,
            "qk_rope_head_dim": 24,
            "v_head_dim": 32,
            "n_routed_experts": 6,
            "num_experts_per_tok": 2,
            "moe_intermediate_size": 96,
            # The attention's inner norms keep an epsilon of their own.
            "rms_norm_eps": 0.05,
            **rope(theta=1e6),
        },
        {"rope_interleave": False},
    ),
    "granite": ("granite", GRANITE, {"attention_multiplier": 32**-0.5}),
    "granite-moe": ("granitemoe", GRANITE | {"num_local_experts": 6}, {"residual_multiplier": 1.0}),
    "granite-hybrid": (
        "granitemoehybrid",
        GRANITE
        | {
            "num_hidden_layers": 3,
            "layer_types": [MAMBA, FULL, MAMBA],
            "intermediate_size": 64,
            "num_local_experts": 6,
            "shared_intermediate_size": 96,
            "mamba_n_heads": 4,
            "mamba_d_state": 128,
            "attention_multiplier": 0.3,
        },
        {"position_embedding_type": "rope"},
    ),
    # As Granite 4.0 Micro: the hybrids' class, with neither Mamba nor experts.
    "granite-micro": (
        "granitemoehybrid",
        GRANITE
        | {
            "layer_types": [FULL, FULL],
            "num_local_experts": 0,
            "num_experts_per_tok": 0,
            "shared_intermediate_size": 200,
            "mamba_n_heads": 4,
            "position_embedding_type": "rope",
        },
        {"position_embedding_type": None},
    ),
    "lfm2": ("lfm2", LFM2 | {"block_multiple_of": 32}, rope(theta=100.0)),
    "lfm2-moe": (
        "lfm2_moe",
        LFM2
        | {"num_dense_layers": 1, "num_experts": 6, "num_experts_per_tok": 2, "moe_intermediate_size": 96},
        {"norm_topk_prob": False},
    ),
    "phi3": ("phi3", PHI | longrope(1.4), longrope(1.0)),
}


def randomize(name, weights, generator):
    """Activations are of the order of 1 throughout, so that attention, norms and biases all matter."""
    if name.endswith(("layer_scalar", "router.scale", "per_expert_scale", ".D")):
        weights.uniform_(0.5, 1.5, generator=generator)
    elif name.endswith(CHOICE_BIASES):
        weights.normal_(0, 0.1, generator=generator)
    elif "norm" in name:
        # Some classes start at 1, and some at 0 because they add the 1 themselves.
        weights += torch.empty_like(weights).uniform_(-0.5, 0.7, generator=generator)
    elif "bias" in name or "embed" in name:
        weights.normal_(0, 0.5, generator=generator)
    elif "A_log" in name:
        weights.uniform_(-5, 0.5, generator=generator)
    elif "sinks" in name:
        weights.normal_(3, 1, generator=generator)
    elif "conv.out_proj" in name:
        # LFM2 multiplies three projections, and so triples the relative error of its input.
        weights.normal_(0, 0.3 * weights.shape[-1] ** -0.5, generator=generator)
    elif "linear_attn.out_proj" in name:
        # The norm before it magnifies heads that nearly cancel. At full size, rounding the matmuls' operands
        # to F16 moves transformers' own logits by most of the tolerance.
        weights.normal_(0, 0.5 * weights.shape[-1] ** -0.5, generator=generator)
    else:
        weights.normal_(0, weights.shape[-1] ** -0.5, generator=generator)


def build(config, auto_class=transformers.AutoModelForCausalLM):
    if config.model_type == "muse_glimmer":
        auto_class = transformers.AutoModelForImageTextToText
    model = auto_class.from_config(config, attn_implementation="eager", dtype=torch.float32)
    generator = torch.Generator().manual_seed(1)
    for name, weights in model.requires_grad_(False).named_parameters():
        randomize(name, weights, generator)
    for name, weights in model.named_buffers():
        if name.endswith(("layer_scalar", *CHOICE_BIASES)):
            randomize(name, weights, generator)
    if config.model_type.startswith("gemma4"):
        # Its scores are not scaled, its embeddings are, and its router divides by the root of the width.
        for name, weights in model.named_parameters():
            if name.endswith("q_norm.weight"):
                weights *= len(weights) ** -0.5
            elif name.endswith("router.scale"):
                weights *= len(weights) ** 0.5
            elif ".post_" in name:
                # Each of up to 18 sublayers would otherwise add as much as the embedding, and its error too.
                weights *= 0.3
            elif "embed_tokens" in name:
                weights *= 2 * weights.shape[1] ** -0.5
    if config.model_type == "muse_glimmer":
        # As for Gemma 4. These norms multiply by 1 + weight.
        for name, weights in model.named_parameters():
            if ".post_" in name:
                weights.copy_(0.5 * weights - 0.5)
    if config.model_type == "qwen4_exp_text":
        # A sublayer's input is a mean of streams times sigmoids, and would otherwise be small.
        for name, weights in model.named_parameters():
            if "hc_norm" in name:
                weights += 1
    if config.model_type == "gpt_oss":
        # Large enough to meet the activation's limit.
        for layer in model.model.layers:
            layer.mlp.experts.gate_up_proj *= 6
            layer.mlp.experts.down_proj /= 10
    return model.eval()


def config_of(name, **changes):
    family, settings, _ = MODELS[name]
    settings = copy.deepcopy(COMMON | settings | changes)
    if family == "muse_glimmer":
        # Only the multimodal class has a head.
        tower = {"num_hidden_layers": 1, "hidden_size": 32, "num_attention_heads": 2, "intermediate_size": 32}
        settings = {
            "text_config": settings,
            "vision_config": tower,
            "out_hidden_size": 128,
            "projector_hidden_size": 32,
        }
    return transformers.AutoConfig.for_model(family, **settings)


def logits_of(model, tokens):
    return model(torch.tensor([tokens]), use_cache=False).logits[0].numpy()


def index_margins(model, tokens):
    """Runs the model. Gives, for each indexer of Qwen4 and each token, the lead of its last chosen block."""
    leads, topk = [], torch.Tensor.topk

    def spy(scores, count, *more, **named):
        if scores.ndim == 1:
            best = topk(scores, min(count + 1, len(scores))).values
            leads.append(best[-2] - best[-1] if len(scores) > count else torch.inf)
        return topk(scores, count, *more, **named)

    with mock.patch.object(torch.Tensor, "topk", spy):
        logits_of(model, tokens)
    if not leads:
        return []
    # The first tokens have no complete block.
    early = model.config.indexer_compress_ratio - 1
    by_layer = torch.tensor(leads).reshape(-1, len(tokens) - early)
    return list(torch.nn.functional.pad(by_layer, (early, 0), value=torch.inf))


def routing_margins(model, tokens):
    """For each token, the least by which any layer prefers its chosen experts, or blocks, to the next."""
    margins = [torch.full([len(tokens)], torch.inf)]

    def note(router, inputs, _):
        rows = inputs[0].reshape(len(tokens), -1)
        if hasattr(router, "per_expert_scale"):
            logits = router.proj(router.norm(rows) * router.scale * router.scalar_root_size)
        else:
            logits = torch.nn.functional.linear(rows, router.weight, getattr(router, "bias", None))
        # A sigmoid's slope is at most a quarter.
        for bias in (getattr(router, "e_score_correction_bias", None), *inputs[1:]):
            logits = logits if bias is None else 4 * (logits.sigmoid() + bias)
        best = logits.topk((getattr(router, "top_k", None) or router.config.top_k_experts) + 1).values
        margins.append(best[:, -2] - best[:, -1])

    endings = ("mlp.gate", "mixer.gate", "feed_forward.gate", ".router")
    routers = [module for name, module in model.named_modules() if name.endswith(endings)]
    hooks = [router.register_forward_hook(note) for router in routers]
    margins += index_margins(model, tokens)
    for hook in hooks:
        hook.remove()
    return torch.stack(margins).amin(0).numpy()


def choose_tokens(model, length=LENGTH):
    """Random tokens, but none whose experts are a near tie: there, either choice would be right."""
    random = np.random.default_rng(0)
    # The end of a text matters only to n-grams, so only models with those get it often.
    has_ngrams = getattr(model.config, "ple_layer_ids", None)
    choices = np.array([*range(VOCABULARY), *[END_OF_TEXT] * (40 if has_ngrams else 0)])
    tokens = random.choice(choices, length)
    while (ties := routing_margins(model, tokens.tolist()) < ROUTING_MARGIN).any():
        tokens[ties] = random.choice(choices, ties.sum())
    return tokens.tolist()


class Oracle(NamedTuple):
    folder: Path
    tokens: list
    logits: np.ndarray

    @classmethod
    def of(cls, model, folder, length=LENGTH):
        model.save_pretrained(folder)
        tokens = choose_tokens(model, length)
        return cls(folder, tokens, logits_of(model, tokens))


def errors_by_token(actual, expected):
    return np.linalg.norm(actual - expected, axis=1) / np.linalg.norm(expected, axis=1)


def assert_close(actual, expected):
    assert (actual.shape, actual.dtype) == (expected.shape, np.float32)
    errors = errors_by_token(actual, expected)
    print(f"relative L2 error of the worst token: {errors.max():.2e}")
    assert errors.max() < TOLERANCE, f"token {errors.argmax()} is the worst"


def run_logits(trivet, model, tokens, folder, *flags):
    output = folder / "logits.npy"
    trivet("logits", "-m", model, "--tokens", ",".join(map(str, tokens)), "-o", output, *flags)
    return np.load(output)


def several(device, count):
    """The flags that present a device as several."""
    if device == "CPU":
        return ["--device", ",".join(["CPU"] * count)]
    names = [f"{device.rstrip('0123456789')}{index}" for index in range(count)]
    return ["--device", ",".join(names), "--virtual-devices", count]


def save_in_mxfp4(folder):
    """Saves a gpt-oss with packed experts, and returns the model that transformers unpacks from them."""
    model = build(config_of("gpt-oss"))
    generator = torch.Generator().manual_seed(2)
    stored = dict(model.state_dict())
    for name, weights in model.named_parameters():
        if not name.endswith("_proj"):
            continue
        experts, inputs, outputs = weights.shape
        shape = (experts, outputs, inputs // 32)
        blocks = torch.randint(256, (*shape, 16), dtype=torch.uint8, generator=generator)
        scales = torch.randint(120, 124, shape, dtype=torch.uint8, generator=generator)
        weights.copy_(convert_moe_packed_tensors(blocks, scales))
        del stored[name]
        stored |= {f"{name}_blocks": blocks, f"{name}_scales": scales}
    folder.mkdir(exist_ok=True)
    save_file(stored, folder / "model.safetensors")
    config = model.config.to_dict() | {
        "architectures": ["GptOssForCausalLM"],
        "quantization_config": {"quant_method": "mxfp4"},
    }
    (folder / "config.json").write_text(json.dumps(config))
    return model


def change_weights(folder, change):
    weights = change(load_file(folder / "model.safetensors"))
    save_file({name: values.clone() for name, values in weights.items()}, folder / "model.safetensors")


def change_config(folder, changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
