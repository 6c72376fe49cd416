"""What the tokenizer and template tests share: the probe, test texts and small trained tokenizers."""

import functools
import json
import random
import re
import subprocess

import numpy as np
from safetensors.numpy import save_file
from tokenizers import (
    AddedToken,
    Regex,
    Tokenizer,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
    processors,
    trainers,
)

ALPHABETS = [
    "etaoinshrdlu",
    "ETAOINetaoin",
    "0123456789",
    "éüñßçøİıǅſ",
    "приветМИРёй",
    "αβγΣςάΩ",
    "你好世界中文。，",
    "こんにちはカタナーか\u3099",
    "한국어\u1112\u1161\u11ab\u11a7",
    "مرحبا\u064e\u0651٣٤",
    "नमस्तेक़\u0958१२",
    "สวัสดี",
    "ae\u0301\u0323\u0308\u212b",
    "😀🦙👩\u200d🚀❤\ufe0f🇫🇷",
    ".,!?/()<>|-_=\"'",
    "½²Ⅷ①",
    " \t\n\r\x0b\x0c\x1c\x85\xa0\u180e\u2003\u2028\u200b\u3000\ufeff\x00\x04",
]
GAPS = [" ", " ", " ", "", "", "  ", "     ", "\n", "\n\n", " \r\n", "'s ", "'LL ", "'ſ", "/\n"]

LETTERS = r"[^\r\n\p{L}\p{N}]?"
UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
WORDS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|" + LETTERS + r"\p{L}+"
SPACES = r"|\s*[\r\n]+|\s+(?!\S)|\s+"
LLAMA3 = WORDS + r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*" + SPACES
QWEN2 = WORDS + r"|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*" + SPACES
TEKKEN = (
    f"{LETTERS}{UPPER}*{LOWER}+|{LETTERS}{UPPER}+{LOWER}*" + r"|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*" + SPACES
)
CONTRACTION = "(?i:'s|'t|'re|'ve|'m|'ll|'d)"
QWEN35 = CONTRACTION + "|" + LETTERS + r"[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*" + SPACES
O200K = (
    f"{LETTERS}{UPPER}*{LOWER}+{CONTRACTION}?|{LETTERS}{UPPER}+{LOWER}*{CONTRACTION}?"
    + r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*"
    + SPACES
)
TEKKEN_THREES = TEKKEN.replace(r"|\p{N}|", r"|\p{N}{1,3}(?=(?:\p{N}{3})*(?!\p{N}))|\p{N}{1,2}|")
DEEPSEEK = [
    r"\p{N}{1,3}",
    "[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+",
    r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+"""
    + "|[^\r\n\\p{L}\\p{P}\\p{S}]?[\\p{L}\\p{M}]+| ?[\\p{P}\\p{S}]+[\r\n]*|\\s*[\r\n]+|\\s+(?!\\S)|\\s+",
]

CONTROL = ["<s>", "</s>", "<|user|>", "<|assistant|>", "<|system|>"]
USER_DEFINED = ["<think>", "</think>"]


def probe(trivet, requests, model=None):
    """The answers of tests/text/probe/text_probe.cpp, which is built beside the program."""
    command = [trivet.path.with_name("text_probe"), *([model] if model else [])]
    lines = "".join(json.dumps(request) + "\n" for request in requests)
    result = subprocess.run(command, input=lines.encode(), capture_output=True, timeout=900)
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


def chat_request(messages, template=None, **variables):
    request = {"messages": json.dumps(messages), "variables": json.dumps(variables)}
    return request if template is None else {**request, "template": template}


def mixed_texts(seed, count, markers=()):
    generator = random.Random(seed)

    def word():
        if markers and generator.random() < 0.1:
            return generator.choice(markers)
        return "".join(generator.choices(generator.choice(ALPHABETS), k=generator.randint(0, 7)))

    return [
        "".join(word() + generator.choice(GAPS) for _ in range(generator.randint(0, 25)))
        for _ in range(count)
    ]


def finish(tokenizer, adds_bos):
    tokenizer.add_special_tokens(CONTROL)
    tokenizer.add_tokens([AddedToken(token, normalized=False) for token in USER_DEFINED])
    if adds_bos:
        bos = [("<s>", tokenizer.token_to_id("<s>"))]
        tokenizer.post_processor = processors.TemplateProcessing(single="<s> $A", special_tokens=bos)
    return tokenizer


def byte_level(*patterns, nfc=False, ignore_merges=False, adds_bos=False):
    """Trained with no pre-tokenizer, so that merges cross the borders of words and a wrong border shows."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=3000, initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator(mixed_texts(1, 600), trainer)
    tokenizer.model.ignore_merges = ignore_merges
    tokenizer.normalizer = normalizers.NFC() if nfc else None
    split = [pre_tokenizers.Split(Regex(pattern), "isolated") for pattern in patterns]
    last = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=not patterns)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([*split, last])
    tokenizer.decoder = decoders.ByteLevel()
    return finish(tokenizer, adds_bos)


def sentence_piece(prepend_scheme=None):
    """With no scheme, spaces are spelled by the normalizer, as in Llama 2's file."""
    tokenizer = Tokenizer(models.BPE(unk_token="<unk>", byte_fallback=True, fuse_unk=True))
    if prepend_scheme:
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme=prepend_scheme, split=False)
    else:
        tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    first = ["<unk>", *(f"<0x{byte:02X}>" for byte in range(256))]
    trainer = trainers.BpeTrainer(vocab_size=2000, special_tokens=first, show_progress=False)
    # The other scripts are left to the byte tokens.
    tokenizer.train_from_iterator(
        [re.sub("[\u0500-\U0010ffff]", "", text) for text in mixed_texts(1, 600)], trainer
    )
    described = json.loads(tokenizer.to_str())
    del described["added_tokens"][1:]
    tokenizer = Tokenizer.from_str(json.dumps(described))
    strip = [] if prepend_scheme == "never" else [decoders.Strip(" ", 1, 0)]
    tokenizer.decoder = decoders.Sequence(
        [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), *strip]
    )
    return finish(tokenizer, adds_bos=True)


def gemma():
    """No space is put first, and runs of spaces and of line breaks are added tokens."""
    tokenizer = sentence_piece("never")
    tokenizer.normalizer = normalizers.Replace(" ", "▁")
    tokenizer.pre_tokenizer = pre_tokenizers.Split(" ", "merged_with_previous")
    tokenizer.add_tokens([AddedToken(token, normalized=False) for token in ["▁▁", "▁▁▁", "\n", "\n\n"]])
    return tokenizer


FAMILIES = {
    "gpt-2": byte_level,
    "llama-3": lambda: byte_level(LLAMA3, ignore_merges=True, adds_bos=True),
    "llama-3-with-nfc": lambda: byte_level(LLAMA3, nfc=True),
    "qwen2": lambda: byte_level(QWEN2, nfc=True),
    "qwen2-without-nfc": lambda: byte_level(QWEN2, ignore_merges=True),
    "qwen35": lambda: byte_level(QWEN35, nfc=True),
    "gpt-oss": lambda: byte_level(O200K, ignore_merges=True),
    "deepseek": lambda: byte_level(*DEEPSEEK),
    "tekken": lambda: byte_level(TEKKEN, ignore_merges=True, adds_bos=True),
    "tekken-num3": lambda: byte_level(TEKKEN_THREES, ignore_merges=True, adds_bos=True),
    "llama-2": sentence_piece,
    "mistral": lambda: sentence_piece("first"),
    "gemma": gemma,
    "metaspace-always": lambda: sentence_piece("always"),
    "metaspace-never": lambda: sentence_piece("never"),
}


@functools.cache
def trained(family):
    return FAMILIES[family]()


def write_json(path, value):
    path.write_text(json.dumps(value), encoding="utf-8")


def save_model(folder, tokenizer, **settings):
    """The smallest Llama around a tokenizer, with a few more rows than it has tokens."""
    folder.mkdir(exist_ok=True)
    width, rows = 32, tokenizer.get_vocab_size() + 3
    config = {
        "architectures": ["LlamaForCausalLM"],
        "model_type": "llama",
        "vocab_size": rows,
        "hidden_size": width,
        "intermediate_size": width,
        "num_hidden_layers": 1,
        "num_attention_heads": 1,
        "tie_word_embeddings": True,
    }
    matrices = [f"self_attn.{name}_proj" for name in "qkvo"] + [
        f"mlp.{name}_proj" for name in ("gate", "up", "down")
    ]
    shapes = {f"layers.0.{name}": (width, width) for name in matrices}
    shapes |= dict.fromkeys(
        ["norm", "layers.0.input_layernorm", "layers.0.post_attention_layernorm"], (width,)
    )
    shapes["embed_tokens"] = (rows, width)
    weights = {f"model.{name}.weight": np.ones(shape, np.float32) for name, shape in shapes.items()}
    save_file(weights, folder / "model.safetensors")
    tokenizer.save(str(folder / "tokenizer.json"))
    write_json(folder / "config.json", config)
    write_json(folder / "tokenizer_config.json", {"bos_token": "<s>", "eos_token": "</s>", **settings})
    return folder
