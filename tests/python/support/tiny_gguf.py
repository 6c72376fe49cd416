"""A random Llama model in a GGUF file, whose tokens are bytes. It babbles, and never ends a reply."""

import gguf
import numpy as np

WIDTH = 64
LAYERS = 4
CONTEXT = 2048
BOS, EOS = 257, 258
VOCABULARY = 259
LETTERS = b"abcdefghijklmnopqrstuvwxyz"
TEMPLATE = (
    "{% for message in messages %}{{ message.role[0] }}:{{ message.content }}\n{% endfor %}"
    "{% if add_generation_prompt %}a:{% endif %}"
)


def byte_spellings():
    """GPT-2 spells each byte as a printable character."""
    printable = {*range(33, 127), *range(161, 173), *range(174, 256)}
    others = iter(range(256, 512))
    return [chr(byte if byte in printable else next(others)) for byte in range(256)]


def add_tokenizer(writer, template, words=()):
    """`words` are more tokens, as bytes. A model may say them, but no text is cut into them."""
    spellings = byte_spellings()
    more = ["".join(spellings[byte] for byte in word) for word in words]
    normal = gguf.TokenType.NORMAL
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("qwen2")
    writer.add_token_list([*spellings, "~~", "<s>", "</s>", *more])
    writer.add_token_types([normal] * 257 + [gguf.TokenType.CONTROL] * 2 + [normal] * len(more))
    writer.add_token_merges(["~ ~"])
    writer.add_bos_token_id(BOS)
    writer.add_eos_token_id(EOS)
    writer.add_add_bos_token(True)
    if template:
        writer.add_chat_template(template)


def random_tensors(likely_tokens):
    random = np.random.default_rng(0)
    tensors = {name: random.normal(0, 0.2, (VOCABULARY, WIDTH)) for name in ("token_embd", "output")}
    tensors["output_norm"] = np.ones(WIDTH)
    for layer in range(LAYERS):
        for name in ("attn_norm", "ffn_norm"):
            tensors[f"blk.{layer}.{name}"] = np.ones(WIDTH)
        for name in ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"):
            tensors[f"blk.{layer}.{name}"] = random.normal(0, WIDTH**-0.5, (WIDTH, WIDTH))
    bias = np.full(VOCABULARY, -30.0)
    bias[list(likely_tokens)] = 0
    return {**{f"{name}.weight": values for name, values in tensors.items()}, "output.bias": bias}


def start_file(path, architecture="llama", context=CONTEXT, **options):
    writer = gguf.GGUFWriter(path, architecture, **options)
    writer.add_block_count(LAYERS)
    writer.add_context_length(context)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(WIDTH)
    writer.add_head_count(1)
    writer.add_layer_norm_rms_eps(1e-5)
    return writer


def write_out(writer):
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def finish_file(writer, tensors):
    for name, values in tensors.items():
        writer.add_tensor(name, values.astype(np.float32))
    write_out(writer)


def write_tiny_gguf(path, likely_tokens=LETTERS, template=TEMPLATE, poisoned=False, context=CONTEXT):
    writer = start_file(path, context=context)
    add_tokenizer(writer, template)
    tensors = random_tensors(likely_tokens)
    if poisoned:
        tensors["blk.1.ffn_down.weight"][3, 5] = np.nan
    finish_file(writer, tensors)
    return path
