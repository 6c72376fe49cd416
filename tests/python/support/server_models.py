"""Variants of tiny_gguf.py's model: with recurrent layers, with sliding windows, and reciting a script."""

import itertools

import numpy as np
from tiny_gguf import (
    EOS,
    LAYERS,
    LETTERS,
    TEMPLATE,
    VOCABULARY,
    WIDTH,
    add_tokenizer,
    finish_file,
    random_tensors,
    start_file,
)


def write_hybrid_gguf(path, likely_tokens=LETTERS):
    """A qwen35 in which every other layer is a delta net."""
    writer = start_file(path, "qwen35")
    sizes = {
        "conv_kernel": 4,
        "inner_size": WIDTH,
        "state_size": WIDTH,
        "time_step_rank": 1,
        "group_count": 1,
    }
    for key, value in sizes.items():
        writer.add_uint32(f"qwen35.ssm.{key}", value)
    add_tokenizer(writer, TEMPLATE)

    random = np.random.default_rng(1)
    tensors = random_tensors(likely_tokens)
    for layer in range(LAYERS):
        block = f"blk.{layer}."
        tensors[block + "post_attention_norm.weight"] = tensors.pop(block + "ffn_norm.weight")
        if layer % 2:
            rows, norms = {"attn_q": 2 * WIDTH}, ["attn_q_norm", "attn_k_norm"]
        else:
            for name in ("attn_q", "attn_k", "attn_v", "attn_output"):
                del tensors[f"{block}{name}.weight"]
            rows = {
                "attn_qkv": 3 * WIDTH,
                "attn_gate": WIDTH,
                "ssm_alpha": 1,
                "ssm_beta": 1,
                "ssm_out": WIDTH,
            }
            norms = ["ssm_norm"]
            tensors[block + "ssm_conv1d.weight"] = random.normal(0, 0.5, (3 * WIDTH, 4))
            tensors[block + "ssm_a"] = np.full(1, -0.02)
            tensors[block + "ssm_dt.bias"] = np.zeros(1)
        tensors |= {f"{block}{name}.weight": random.normal(0, 0.125, (n, WIDTH)) for name, n in rows.items()}
        tensors |= {f"{block}{name}.weight": np.ones(WIDTH) for name in norms}
    finish_file(writer, tensors)
    return path


def write_windowed_gguf(path, likely_tokens=LETTERS):
    """A gemma3 in which every other layer has a sliding window."""
    writer = start_file(path, "gemma3")
    writer.add_sliding_window(24)
    writer.add_uint32("gemma3.attention.sliding_window_pattern", 2)
    add_tokenizer(writer, TEMPLATE)
    tensors = random_tensors(likely_tokens)
    for layer in range(LAYERS):
        for name in ("attn_q_norm", "attn_k_norm", "post_attention_norm", "post_ffw_norm"):
            tensors[f"blk.{layer}.{name}.weight"] = np.ones(WIDTH)
    finish_file(writer, tensors)
    return path


def write_scripted_gguf(path, words, template=TEMPLATE, cued=None):
    """Answers anything with these tokens, which are distinct strings of several bytes, and then ends.

    `cued` has other such scripts, each for the prompts that end with a certain character.
    """
    scripts = {None: words, **(cued or {})}
    all_words = [word for script in scripts.values() for word in script]
    writer = start_file(path)
    add_tokenizer(writer, template, all_words)
    tensors = {name: 0 * values for name, values in random_tensors(b"").items() if name != "output.bias"}
    # The layers add nothing, so a token's embedding alone picks the next one. Each step has a dimension.
    steps = np.zeros(VOCABULARY + len(all_words), dtype=int)
    output = np.zeros((len(steps), WIDTH))
    tokens = iter(range(VOCABULARY, len(steps)))
    step = 0
    for cue, script in scripts.items():
        if cue:
            steps[ord(cue)] = step
        for token in itertools.islice(tokens, len(script)):
            output[token, step] = 5
            steps[token] = step = step + 1
        output[EOS, step] = 5
        step += 1
    tensors["token_embd.weight"] = np.eye(WIDTH)[steps]
    tensors["output_norm.weight"] = np.ones(WIDTH)
    tensors["output.weight"] = output
    finish_file(writer, tensors)
    return path
