"""Usage: seeds.py TARGET FOLDER. Writes the target's seeds into FOLDER/corpus, and FOLDER/dictionary."""

import base64
import re
import struct
import sys
from pathlib import Path

from seed_models import folder_seeds, gguf_seeds, gguf_settings, sections

HERE = Path(__file__).resolve().parent
TEXT = "<s>ab  aab's 1234\r\n\te\u0301\u1100\u1161 你好😀<think>ABab</s>"
TEMPLATE = "{{ bos_token }}{% for m in messages %}{{ m.content }}</s>{% endfor %}"


def character_map():
    """Unigram's normalizer, with one rule that turns "A" into "ab"."""
    units = [0] * 128
    units[ord("A")] = ord("A") | 0x100 | 1 << 10
    units[ord("A") ^ 1] = 1 << 31
    return struct.pack("<129I", 4 * len(units), *units) + b"ab\0"


def gguf_vocabularies():
    common = {"bos_token_id": 0, "eos_token_id": 1, "token_type": [3, 3, 4, 1, 1, 1, 1, 1]}
    words = ["<s>", "</s>", "<think>", "a", "b", "ab"]
    for own in [
        {"model": "gpt2", "pre": "qwen2", "tokens": [*words, "Ġ", "Ġa"], "merges": ["a b", "Ġ a"]},
        {"model": "gpt2", "pre": "gpt-4o", "tokens": [*words, "Ġ", "<|end|>"], "merges": ["a b"]},
        {
            "model": "llama",
            "tokens": [*words, "▁", "<0x0A>"],
            "token_type": [3, 3, 4, 1, 1, 1, 1, 6],
            "scores": [float(-rank) for rank in range(8)],
            "unknown_token_id": 1,
            "add_eos_token": True,
        },
        {
            "model": "bert",
            "tokens": [*words, "▁a", "▁你"],
            "unknown_token_id": 1,
            "normalizer.lowercase": True,
        },
        {
            "model": "t5",
            "tokens": [*words, "▁", "▁a"],
            "scores": [float(-rank) for rank in range(8)],
            "unknown_token_id": 1,
            "precompiled_charsmap": list(character_map()),
        },
    ]:
        settings = {f"tokenizer.ggml.{key}": value for key, value in {**common, **own}.items()}
        settings |= {"tokenizer.chat_template": TEMPLATE, "tokenizer.trivet.eos_token_ids": [2]}
        yield bytes([0, len(settings)]) + gguf_settings(settings) + TEXT.encode()


def folder_vocabularies():
    spaces = {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}
    digits = [{"type": "Digits", "individual_digits": True}, {"type": "ByteLevel"}]
    frame = [{"SpecialToken": {"id": "<s>"}}, {"Sequence": {"id": "A"}}]
    for byte_fallback, stages in [
        (
            False,
            {"normalizer": {"type": "NFC"}, "pre_tokenizer": {"type": "Sequence", "pretokenizers": digits}},
        ),
        (
            True,
            {
                "normalizer": {
                    "type": "Sequence",
                    "normalizers": [{"type": "Prepend", "prepend": "▁"}, spaces],
                }
            },
        ),
        (
            True,
            {
                "pre_tokenizer": {
                    "type": "Metaspace",
                    "replacement": "▁",
                    "split": False,
                    "prepend_scheme": "first",
                }
            },
        ),
    ]:
        tokens = {token: index for index, token in enumerate(["a", "b", "ab", "▁", "▁a", "<0x0A>"], 2)}
        tokenizer = {
            "model": {
                "type": "BPE",
                "byte_fallback": byte_fallback,
                "vocab": tokens,
                "merges": ["a b", ["▁", "a"]],
            },
            "added_tokens": [{"id": 0, "content": "<s>", "special": True}, {"id": 1, "content": "</s>"}],
            "post_processor": {"type": "TemplateProcessing", "single": frame},
            **stages,
        }
        templates = TEMPLATE if byte_fallback else [{"name": "default", "template": TEMPLATE}]
        settings = {"unk_token": {"content": "</s>"}, "add_eos_token": False, "chat_template": templates}
        yield sections(tokenizer, TEXT, settings, {"bos_token_id": 0, "eos_token_id": [1, 2, 3, 4]})


def encoder_vocabularies():
    pieces = ["<s>", "</s>", "a", "##b", "▁", "ab"]
    word_piece = {
        "model": {
            "vocab": {piece: index for index, piece in enumerate(pieces)},
            "unk_token": "</s>",
            "max_input_chars_per_word": 100,
        },
        "normalizer": {"type": "BertNormalizer", "strip_accents": None},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
    }
    unigram = {
        "model": {"vocab": [[piece, -1.5] for piece in pieces], "unk_id": 1},
        "normalizer": {
            "type": "Precompiled",
            "precompiled_charsmap": base64.b64encode(character_map()).decode(),
        },
        "pre_tokenizer": {"type": "Metaspace", "replacement": "▁"},
    }
    for tokenizer in (word_piece, unigram):
        yield sections(tokenizer, TEXT, {"chat_template": TEMPLATE}, {"bos_token_id": 0})


def written_seeds(name):
    """A blank line separates seeds, and a line of two dashes separates their sections."""
    for seed in (HERE / "seeds" / f"{name}.txt").read_text(encoding="utf-8").strip().split("\n\n"):
        yield seed.replace("\n--\n", "\f").encode()


# Each target's seeds, and the sources whose string literals make its dictionary.
TARGETS = {
    "gguf": (gguf_seeds(), ["files/gguf/*", "models/**/*.cpp"]),
    "safetensors": (
        folder_seeds(),
        ["models/huggingface/*", "models/families/*/huggingface.cpp", "files/safetensors/*"],
    ),
    "tokenizer": (
        [*gguf_vocabularies(), *folder_vocabularies(), *encoder_vocabularies()],
        ["files/vocabulary/*", "text/tokenizer/*"],
    ),
    "jinja": (written_seeds("jinja"), ["text/jinja/*"]),
    "reply": (
        written_seeds("reply"),
        ["chat/dialects/*", "chat/reading/*"],
    ),
    "request": (
        written_seeds("request"),
        ["server/protocols/**/*request.cpp", "server/protocols/common/*", "chat/prompt/*"],
    ),
    "pattern": (written_seeds("pattern"), ["text/grammar/regex/syntax.cpp"]),
    "schema": (
        written_seeds("schema"),
        ["chat/*.*", "chat/dialects/*", "text/grammar/schema/*"],
    ),
}
LARGE_NUMBERS = ["2147483647", "4294967296", "9223372036854775807", "-1", "1e308", "99999"]


def dictionary(patterns):
    words = set(LARGE_NUMBERS)
    for pattern in patterns:
        for source in (HERE.parents[1] / "src").glob(pattern):
            code = re.sub(r"#include.*", "", source.read_text(encoding="utf-8"))
            words.update(re.findall(r'"([^"\\\s]{2,40})"', code))
    return "".join(
        '"' + "".join(f"\\x{byte:02x}" for byte in word.encode()) + '"\n' for word in sorted(words)
    )


def main(target, folder):
    seeds, patterns = TARGETS[target]
    (folder / "corpus").mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(seeds):
        (folder / "corpus" / f"seed-{index}").write_bytes(seed)
    (folder / "dictionary").write_text(dictionary(patterns))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
