"""A small random DeepSeek-V4 in transformers, a prompt for it, and its GGUF file."""

import copy
import re

import gguf
import numpy as np
import torch
import transformers
from random_models import VOCABULARY
from tiny_gguf import write_out

Q8_0 = gguf.GGMLQuantizationType.Q8_0
RATIOS = [0, 4, 128, 4]
HASHED_LAYERS = 2
ROTATED = 16
YARN = {"rope_type": "yarn", "factor": 16.0, "original_max_position_embeddings": 256}
SETTINGS = {
    "vocab_size": VOCABULARY,
    "hidden_size": 72,
    "num_hidden_layers": len(RATIOS),
    "num_attention_heads": 6,
    "head_dim": 80,
    "qk_rope_head_dim": ROTATED,
    "q_lora_rank": 40,
    "o_groups": 3,
    "o_lora_rank": 20,
    "sliding_window": 24,
    "compress_ratios": RATIOS,
    "index_n_heads": 7,
    "index_head_dim": 64,
    "index_topk": 5,
    "n_routed_experts": 7,
    "num_experts_per_tok": 3,
    "moe_intermediate_size": 44,
    "num_hash_layers": HASHED_LAYERS,
    "swiglu_limit": 1.5,
    "hc_sinkhorn_iters": 4,
    "max_position_embeddings": 4096,
    "rope_parameters": YARN,
}

# Parts of transformers' names, and GGUF's for them. The first that fits is taken.
LAYER_NAMES = {
    "input_layernorm": "attn_norm",
    "post_attention_layernorm": "ffn_norm",
    r"(attn|ffn)_hc\.(\w+)": r"hc_\1_\2",
    r".*indexer\.q_b_proj": "indexer.attn_q_b",
    r".*weights_proj": "indexer.proj",
    r".*indexer\.(kv|gate)_proj": r"indexer_compressor_\1",
    r".*indexer\.position_bias": "indexer_compressor_ape",
    r".*indexer\.kv_norm": "indexer_compressor_norm",
    r".*compressor\.(kv|gate)_proj": r"attn_compressor_\1",
    r".*compressor\.position_bias": "attn_compressor_ape",
    r".*compressor\.kv_norm": "attn_compressor_norm",
    r"self_attn\.(q_a|q_b|kv)_proj": r"attn_\1",
    r"self_attn\.(q_a_norm|sinks)": r"attn_\1",
    r"self_attn\.kv_norm": "attn_kv_a_norm",
    r"self_attn\.o_(a|b)_proj": r"attn_output_\1",
    r"mlp\.gate": "ffn_gate_inp",
    r"mlp\.gate\.tid2eid": "ffn_gate_tid2eid",
    r"mlp\.gate\.e_score_correction_bias": "exp_probs_b",
    r"mlp\.experts\.(\w+)_proj": r"ffn_\1_exps",
    r"mlp\.shared_experts\.(\w+)_proj": r"ffn_\1_shexp",
}
OTHER_NAMES = {
    r"model\.embed_tokens": "token_embd",
    r"model\.norm": "output_norm",
    r"model\.hc_head\.hc_(\w+)": r"output_hc_\1",
    "lm_head": "output",
}


def random_model(**changes):
    """Activations are of the order of 1 throughout, so that every weight and bias matters.

    The grouped matrices have values that Q8_0 holds exactly.
    """
    config = transformers.AutoConfig.for_model("deepseek_v4", **copy.deepcopy(SETTINGS | changes))
    model = transformers.AutoModelForCausalLM.from_config(
        config, attn_implementation="eager", experts_implementation="eager", dtype=torch.float32
    )
    random = np.random.default_rng(1)
    for name, weights in model.state_dict().items():
        if "tid2eid" in name:
            values = random.random((VOCABULARY, config.n_routed_experts)).argsort()[:, : weights.shape[1]]
        elif "norm" in name or "scale" in name:
            values = random.uniform(0.5, 1.5, weights.shape)
        elif "correction" in name:
            values = random.normal(0, 0.2, weights.shape)
        elif weights.ndim == 1 or "embed" in name or "position_bias" in name:
            values = random.normal(0, 1, weights.shape)
        else:
            values = random.normal(0, weights.shape[-1] ** -0.5, weights.shape)
        if "o_a_proj" in name:
            values = gguf.dequantize(gguf.quantize(values.astype(np.float32), Q8_0), Q8_0)
        weights.copy_(torch.from_numpy(values))
    return model.requires_grad_(False).eval()


def margin(scores, kept):
    """How far the last score that is kept lies above the next, in standard deviations."""
    ranked = scores.flatten().sort(descending=True).values
    return float((ranked[kept - 1] - ranked[kept]) / ranked.std()) if len(ranked) > kept else np.inf


def decisive_prompt(model, length, least_margin=0.015):
    """Random tokens, without those for which a router or an indexer is near a tie.

    At a tie, any rounding changes which expert or block is taken, and with it the logits.
    """
    margins = []

    def watch_router(router, _, output):
        scores = router.score_fn(output[0]) + router.e_score_correction_bias
        margins.append(margin(scores, router.top_k))

    def watch_indexer(_, __, scores):
        margins.append(margin(scores, model.config.index_topk))

    watchers = {"DeepseekV4TopKRouter": watch_router, "DeepseekV4IndexerScorer": watch_indexer}
    hooks = [
        module.register_forward_hook(watchers[type(module).__name__])
        for module in model.modules()
        if type(module).__name__ in watchers
    ]
    random = np.random.default_rng(0)
    tokens, cache = [], None
    while len(tokens) < length:
        token = int(random.integers(VOCABULARY))
        margins.clear()
        step = model.model(torch.tensor([[token]]), past_key_values=copy.deepcopy(cache), use_cache=True)
        if min(margins) > least_margin:
            tokens.append(token)
            cache = step.past_key_values
    for hook in hooks:
        hook.remove()
    return tokens


def gguf_name(name):
    name = name.removesuffix(".weight")
    layer = re.fullmatch(r"model\.layers\.(\d+)\.(.*)", name)
    prefix, name, names = (f"blk.{layer[1]}.", layer[2], LAYER_NAMES) if layer else ("", name, OTHER_NAMES)
    stem = next(match.expand(new) for old, new in names.items() if (match := re.fullmatch(old, name)))
    return f"{prefix}{stem}.{'bias' if stem == 'exp_probs_b' else 'weight'}"


def gguf_tensors(model):
    tensors = {}
    for name, weights in model.state_dict().items():
        name, values = gguf_name(name), weights.numpy()
        if "gate_up" in name:
            for part, half in zip(("gate", "up"), np.split(values, 2, axis=1), strict=True):
                tensors[name.replace("gate_up", part)] = np.ascontiguousarray(half)
        else:
            tensors[name] = values.astype(np.int32) if "tid2eid" in name else values
    return tensors


def gguf_settings(config):
    """The keys that llama.cpp's converter writes."""
    return {
        "vocab_size": VOCABULARY,
        "block_count": config.num_hidden_layers,
        "context_length": config.max_position_embeddings,
        "embedding_length": config.hidden_size,
        "embedding_length_out": config.hidden_size * config.hc_mult,
        "attention.head_count": config.num_attention_heads,
        "attention.head_count_kv": 1,
        "attention.key_length": config.head_dim,
        "attention.value_length": config.head_dim,
        "attention.layer_norm_rms_epsilon": config.rms_norm_eps,
        "attention.q_lora_rank": config.q_lora_rank,
        "attention.sliding_window": config.sliding_window,
        "attention.indexer.head_count": config.index_n_heads,
        "attention.indexer.key_length": config.index_head_dim,
        "attention.indexer.top_k": config.index_topk,
        "attention.output_group_count": config.o_groups,
        "attention.output_lora_rank": config.o_lora_rank,
        "attention.compress_ratios": [*RATIOS, 0],
        "attention.compress_rope_freq_base": config.compress_rope_theta,
        "rope.dimension_count": ROTATED,
        "rope.freq_base": config.rope_parameters["main"]["rope_theta"],
        "rope.scaling.type": "yarn",
        "rope.scaling.factor": YARN["factor"],
        "rope.scaling.original_context_length": YARN["original_max_position_embeddings"],
        "rope.scaling.yarn_beta_fast": 32.0,
        "rope.scaling.yarn_beta_slow": 1.0,
        "expert_count": config.n_routed_experts,
        "expert_used_count": config.num_experts_per_tok,
        "expert_gating_func": 4,
        "expert_feed_forward_length": config.moe_intermediate_size,
        "expert_shared_count": 1,
        "expert_weights_scale": config.routed_scaling_factor,
        "expert_weights_norm": True,
        "swiglu_clamp_exp": [config.swiglu_limit] * config.num_hidden_layers,
        "swiglu_clamp_shexp": [config.swiglu_limit] * config.num_hidden_layers,
        "hyper_connection.count": config.hc_mult,
        "hyper_connection.sinkhorn_iterations": config.hc_sinkhorn_iters,
        "hyper_connection.epsilon": config.hc_eps,
        "hash_layer_count": HASHED_LAYERS,
    }


def write_gguf(path, settings, tensors, architecture="deepseek4"):
    """Leaves out what is None. Tensors of bytes are Q8_0."""
    writer = gguf.GGUFWriter(path, architecture)
    writer.add_tokenizer_model("none")
    adders = {
        bool: writer.add_bool,
        int: writer.add_uint32,
        float: writer.add_float32,
        str: writer.add_string,
        list: writer.add_array,
    }
    for key, value in settings.items():
        if value is not None:
            adders[type(value)](f"{architecture}.{key}", value)
    for name, values in tensors.items():
        if values is not None:
            writer.add_tensor(name, values, raw_dtype=Q8_0 if values.dtype == np.uint8 else None)
    write_out(writer)
    return path
