"""Tiny models of each architecture, as the headers of GGUF files and of Hugging Face folders."""

import json
import struct

ROOM = 8192  # Between tensors, so that a changed shape overlaps nothing.
DENSE = "ffn_gate.weight=4,4 ffn_up.weight=4,4 ffn_down.weight=4,4 "
ATTENTION = "attn_q.weight=4,4 attn_k.weight=4,4 attn_v.weight=4,4 attn_output.weight=4,4 "
HEAD_NORMS = "attn_q_norm.weight=4 attn_k_norm.weight=4 "
EXPERTS = "ffn_gate_inp.weight=4,2 ffn_gate_up_exps.weight=4,8,2 ffn_down_exps.weight=4,4,2 "
EXPERT_KEYS = {"expert_count": 2, "expert_used_count": 1, "expert_feed_forward_length": 4}
YARN_KEYS = {"rope.scaling.type": "yarn", "rope.scaling.factor": 4.0}

DEEPSEEK_KEYS = {
    **EXPERT_KEYS,
    **dict.fromkeys(["attention.key_length", "attention.indexer.key_length"], 32),
    **{f"attention.{key}": 4 for key in ["q_lora_rank", "output_lora_rank", "sliding_window"]},
    **{f"attention.{key}": 1 for key in ["output_group_count", "indexer.head_count", "indexer.top_k"]},
    "attention.compress_ratios": [128],
    "expert_shared_count": 0,
    "expert_weights_scale": 1.0,
    "hash_layer_count": 1,
    "swiglu_clamp_exp": [10.0],
    "hyper_connection.count": 4,
    "hyper_connection.sinkhorn_iterations": 2,
    "hyper_connection.epsilon": 1e-6,
}
DEEPSEEK = (
    "/output_hc_fn.weight=16,4 /output_hc_base.weight=4 /output_hc_scale.weight=1 "
    "hc_attn_fn.weight=16,24 hc_attn_base.weight=24 hc_attn_scale.weight=3 "
    "hc_ffn_fn.weight=16,24 hc_ffn_base.weight=24 hc_ffn_scale.weight=3 "
    "attn_q_a.weight=4,4 attn_q_a_norm.weight=4 attn_q_b.weight=4,32 attn_kv.weight=4,32 "
    "attn_kv_a_norm.weight=32 attn_compressor_kv.weight=4,32 attn_compressor_gate.weight=4,32 "
    "attn_compressor_norm.weight=32 attn_output_a.weight=32,4 attn_output_b.weight=4,4 attn_sinks.weight=1 "
    "ffn_norm.weight=4 ffn_gate_tid2eid.weight=1,4 " + EXPERTS + "attn_compressor_ape.weight=32,128"
)
DELTA_KEYS = {
    **{f"ssm.{key}": 4 for key in ["state_size", "inner_size", "conv_kernel"]},
    "ssm.group_count": 1,
    "ssm.time_step_rank": 1,
    "rope.dimension_sections": [1, 1, 0],
    "attention.head_count_kv": [0, 1],
}
DELTA = (
    "attn_qkv_gate.weight=4,16 ssm_beta_alpha.weight=4,2 ssm_out.weight=4,4 "
    "ssm_conv1d.weight=4,12 ssm_dt=1 ssm_a=1 ssm_norm.weight=4 post_attention_norm.weight=4 "
)
OLLAMA_GPT_OSS = (
    "attn_qkv.weight=4,12 attn_qkv.bias=12 attn_out.weight=4,4 attn_sinks=1 ffn_norm.weight=4 "
    "ffn_gate_inp.bias=2 ffn_gate_up_exps.bias=8,2 ffn_down_exps.bias=4,2 " + EXPERTS
)
# Each architecture's own keys, and its tensors. A name without a slash is in the one layer.
GGUF_MODELS = {
    "llama": (YARN_KEYS, ATTENTION + DENSE + "ffn_norm.weight=4"),
    "qwen3": ({}, ATTENTION + HEAD_NORMS + DENSE + "ffn_norm.weight=4 /rope_freqs.weight=2"),
    "qwen2": (
        {"block_count": 2, "nextn_predict_layers": 1, "vision.depth": 1},
        ATTENTION
        + DENSE
        + "ffn_norm.weight=4 attn_q.bias=4 attn_q.scale=1 attn_q.input_scale=1 /v.a=256 /blk.1.nextn.a=32",
    ),
    "qwen3moe": (EXPERT_KEYS, ATTENTION + HEAD_NORMS + EXPERTS + "ffn_norm.weight=4 ffn_down_exps.scale=2"),
    "qwen35": (DELTA_KEYS, DELTA + DENSE),
    "gptoss": ({**EXPERT_KEYS, "attention.sliding_window": 2}, OLLAMA_GPT_OSS),
    "deepseek4": (DEEPSEEK_KEYS, DEEPSEEK),
}


def shapes(listing, layer):
    for entry in listing.split():
        name, sizes = entry.split("=")
        yield name[1:] if name[0] == "/" else layer + name, [int(size) for size in sizes.split(",")]


def typed(value):
    """GGUF's number for the value's type, and its bytes."""
    if isinstance(value, list):
        items = [typed(item) for item in value]
        return 9, struct.pack("<IQ", items[0][0], len(items)) + b"".join(item for _, item in items)
    if isinstance(value, str):
        return 8, struct.pack("<Q", len(value.encode())) + value.encode()
    number, code = {bool: (7, "<?"), int: (5, "<i"), float: (6, "<f")}[type(value)]
    return number, struct.pack(code, value)


def gguf_settings(settings):
    entries = ((typed(key)[1], *typed(value)) for key, value in settings.items())
    return b"".join(key + struct.pack("<I", number) + value for key, number, value in entries)


def gguf_header(settings, listing):
    tensors = list(shapes(listing, "blk.0."))
    header = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(settings)) + gguf_settings(settings)
    for index, (name, shape) in enumerate(tensors):
        header += typed(name)[1] + struct.pack(f"<I{len(shape)}QIQ", len(shape), *shape, 0, index * ROOM)
    return header


def gguf_seeds():
    common = {
        **dict.fromkeys(["block_count", "attention.head_count", "attention.head_count_kv"], 1),
        **dict.fromkeys(
            ["context_length", "embedding_length", "feed_forward_length", "attention.key_length"], 4
        ),
        "attention.layer_norm_rms_epsilon": 1e-5,
    }
    for name, (own, listing) in GGUF_MODELS.items():
        settings = {f"{name}.{key}": value for key, value in {**common, **own}.items()}
        yield gguf_header(
            {"general.architecture": name, **settings},
            "/token_embd.weight=4,4 /output_norm.weight=4 attn_norm.weight=4 " + listing,
        )
    others = {"general.alignment": 64, "split.no": 0, "split.count": 2, "tokenizer.ggml.eos_token_ids": [1]}
    yield gguf_header({**others, "flag": True, "words": ["a", "b"]}, "a=256,2")


HF_ATTENTION = " ".join(f"self_attn.{name}_proj.weight=4,4" for name in "qkvo") + " "
HF_DENSE = " ".join(f"mlp.{name}_proj.weight=4,4" for name in ["gate", "up", "down"]) + " "
HF_SINGLE_EXPERTS = " ".join(
    f"mlp.experts.{n}.{name}_proj.weight=4,4" for n in "01" for name in ["gate", "up", "down"]
)
HF_EXPERT_KEYS = {"num_experts": 2, "num_experts_per_tok": 1, "moe_intermediate_size": 4}
HF_YARN = {"rope_type": "yarn", "factor": 4, "truncate": False, "mscale": 1, "mscale_all_dim": 2}
HF_GPT_OSS_KEYS = {
    **HF_EXPERT_KEYS,
    "rope_scaling": HF_YARN,
    "quantization_config": {"quant_method": "mxfp4"},
}
HF_GPT_OSS = (
    HF_ATTENTION + "self_attn.sinks=1 mlp.router.weight=2,4 mlp.router.bias=2 "
    "mlp.experts.gate_up_proj_bias=2,8 mlp.experts.down_proj_bias=2,4 mlp.experts.down_proj=2,4,4 "
)
HF_DELTA_KEYS = {
    **{f"linear_{key}_dim": 4 for key in ["key_head", "value_head", "conv_kernel"]},
    "linear_num_key_heads": 1,
    "linear_num_value_heads": 2,
    "layer_types": ["linear_attention"],
    "rope_parameters": {"partial_rotary_factor": 0.5, "mrope_section": [1, 0, 0]},
    "shared_expert_intermediate_size": 4,
}
HF_DELTA = (
    "linear_attn.in_proj_qkv.weight=16,4 linear_attn.in_proj_z.weight=8,4 linear_attn.in_proj_a.weight=2,4 "
    "linear_attn.in_proj_b.weight=2,4 linear_attn.conv1d.weight=16,1,4 linear_attn.A_log=2 "
    "linear_attn.dt_bias=2 linear_attn.norm.weight=4 linear_attn.out_proj.weight=4,8 "
)
HF_MODELS = [
    (
        "llama",
        {"rope_scaling": {"type": "llama3", "factor": 8}},
        HF_ATTENTION + HF_DENSE + "self_attn.q_proj.bias=4",
    ),
    (
        "mistral",
        {"rope_scaling": {"type": "linear", "factor": 2}},
        HF_ATTENTION + HF_DENSE + "/lm_head.weight=4,4",
    ),
    (
        "qwen3_moe",
        HF_EXPERT_KEYS,
        HF_ATTENTION
        + "self_attn.q_norm.weight=4 self_attn.k_norm.weight=4 mlp.gate.weight=2,4 "
        + HF_SINGLE_EXPERTS,
    ),
    ("qwen3_5", HF_DELTA_KEYS, HF_DELTA + HF_DENSE),
    (
        "qwen3_5_moe",
        {**HF_DELTA_KEYS, **HF_EXPERT_KEYS},
        HF_DELTA + "mlp.gate.weight=2,4 mlp.experts.gate_up_proj=2,8,4 mlp.experts.down_proj=2,4,4",
    ),
    ("gpt_oss", HF_GPT_OSS_KEYS, HF_GPT_OSS + "mlp.experts.gate_up_proj=2,4,8"),
    (
        "gpt_oss",
        HF_GPT_OSS_KEYS,
        HF_GPT_OSS + "mlp.experts.gate_up_proj_blocks=2,8,1,16 mlp.experts.gate_up_proj_scales=2,8,1",
    ),
]


def sections(*parts):
    texts = (
        part if isinstance(part, str) else json.dumps(part, separators=",:", ensure_ascii=False)
        for part in parts
    )
    return "\f".join(texts).encode()


def folder_seeds():
    common = {
        **dict.fromkeys(["num_hidden_layers", "num_attention_heads"], 1),
        **dict.fromkeys(["vocab_size", "hidden_size", "intermediate_size", "head_dim"], 4),
        "tie_word_embeddings": True,
    }
    outer = (
        "/model.embed_tokens.weight=4,4 /model.norm.weight=4 "
        "input_layernorm.weight=4 post_attention_layernorm.weight=4 "
    )
    for name, own, listing in HF_MODELS:
        header = {
            tensor: {"dtype": "U8" if tensor.endswith(("blocks", "scales")) else "F16", "shape": shape}
            for tensor, shape in shapes(outer + listing, "model.layers.0.")
        }
        yield sections({"model_type": name, **common, **own}, header)
    yield sections(
        {"architectures": ["Qwen2ForCausalLM"], "text_config": common},
        {"lm_head.weight": {"dtype": "F32", "shape": [4, 4], "data_offsets": [0, 64]}, "__metadata__": {}},
        {"temperature": 0.5, "top_k": 2},
        {"weight_map": {"lm_head.weight": "shard.safetensors"}},
    )
