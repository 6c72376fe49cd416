#!/usr/bin/env python3
"""Measures CPU time and peak memory of tokenizing, templating and loading, at one size and at ten times it.

It needs GNU time, the `gguf` package, and a build with the tests, for `text_probe`. A ratio of up to about 10
is linear. What the same command takes at the least size is subtracted first.
"""

import argparse
import itertools
import json
import os
import string
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import gguf
import numpy as np

PROSE = "In 1843, Ada's notes—three times the paper's length—described a program.\n你好, café! "
TEMPLATE = (
    "{% for m in messages %}{% if loop.index0 < messages | length and messages[-1].role %}"
    "<s>{{ m.role + '\\n' + m.content.split('</think>')[-1] | trim }}{% endif %}{% endfor %}"
)
WIDTH = 32
MATRICES = ["attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"]


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def add_vocabulary(writer: gguf.GGUFWriter, tokens: int, pre_tokenizer: str) -> None:
    """The bytes, then all short words of lower-case letters. With no pre-tokenizer it is SentencePiece."""
    lengths = (itertools.product(string.ascii_lowercase, repeat=length) for length in range(2, 6))
    words = ["".join(word) for word in itertools.islice(itertools.chain.from_iterable(lengths), tokens)]
    if pre_tokenizer:
        codes = [*range(33, 127), *range(161, 173), *range(174, 324)]
        writer.add_token_list([*map(chr, codes), *words])
        writer.add_token_merges([f"{word[:-1]} {word[-1]}" for word in words])
        writer.add_tokenizer_pre(pre_tokenizer)
    else:
        pieces = ["\u2581", *string.ascii_lowercase, *words]
        writer.add_token_list([*(f"<0x{byte:02X}>" for byte in range(256)), *pieces])
        writer.add_token_types([gguf.TokenType.BYTE] * 256 + [gguf.TokenType.NORMAL] * len(pieces))
        writer.add_token_scores([-float(rank) for rank in range(256 + len(pieces))])
    writer.add_tokenizer_model("gpt2" if pre_tokenizer else "llama")


def write_model(
    path: Path, layers: int = 1, keys: int = 1, tokens: int = 20_000, pre_tokenizer: str = "qwen2"
) -> Path:
    writer = gguf.GGUFWriter(path, "llama")
    sizes = {"block_count": layers, "context_length": 32, "attention.head_count": 1}
    for key, size in {**sizes, "embedding_length": WIDTH, "feed_forward_length": WIDTH}.items():
        writer.add_uint32(f"llama.{key}", size)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_chat_template(TEMPLATE)
    for index in range(keys):
        writer.add_string(f"general.note.{index}", PROSE)
    add_vocabulary(writer, tokens, pre_tokenizer)
    matrix, norm = np.ones((WIDTH, WIDTH), np.float32), np.ones(WIDTH, np.float32)
    tensors = {"token_embd": matrix, "output_norm": norm}
    for layer in range(layers):
        tensors |= {f"blk.{layer}.{name}": matrix for name in MATRICES}
        tensors |= {f"blk.{layer}.{name}": norm for name in ["attn_norm", "ffn_norm"]}
    for name, values in tensors.items():
        writer.add_tensor(f"{name}.weight", values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


class Bench:
    def __init__(self, build: Path, scratch: Path, repetitions: int) -> None:
        self.trivet, self.probe = build / "trivet", build / "text_probe"
        self.scratch, self.repetitions = scratch, repetitions
        self.model, self.input = scratch / "model.gguf", scratch / "input"
        self.input.touch()

    def run_once(self, *command: str | Path) -> Cost:
        # A child of Python itself would start with Python's peak memory.
        peak = self.scratch / "peak"
        with self.input.open() as source, (self.scratch / "output").open("w+") as output:
            child = subprocess.Popen(
                ["time", "-o", peak, "-f", "%M", *command], stdin=source, stdout=output, stderr=output
            )
            _, status, usage = os.wait4(child.pid, 0)
            output.seek(0)
            start = output.read(500)
        if status != 0 or start.startswith('{"error"'):
            sys.exit(f"{command[0]} failed: {start}")
        return Cost(usage.ru_utime + usage.ru_stime, int(peak.read_text()) * 1024 / 1e6)

    def run(self, *command: str | Path) -> Cost:
        return min(self.run_once(*command) for _ in range(self.repetitions))

    def text(self, unit: str, pre_tokenizer: str) -> Callable[[int], Cost]:
        def measure(size: int) -> Cost:
            self.input.write_text(unit * (1 + size // len(unit.encode())), encoding="utf-8")
            return self.run(
                self.trivet,
                "tokenize",
                "-m",
                write_model(self.model, pre_tokenizer=pre_tokenizer),
                "-f",
                self.input,
            )

        return measure

    def messages(self, count: int) -> Cost:
        messages = json.dumps([{"role": "user", "content": PROSE * 2}] * count)
        self.input.write_text(json.dumps({"messages": messages, "variables": "", "template": TEMPLATE}))
        return self.run(self.probe)

    def load(self, layers: int = 1, keys: int = 1) -> Cost:
        write_model(self.model, layers, keys, tokens=1)
        return self.run(
            self.trivet,
            "logits",
            "-m",
            self.model,
            "--tokens",
            "1",
            "-o",
            self.scratch / "logits.npy",
            "--device",
            "CPU",
            "-t",
            "1",
        )

    def vocabulary(self, tokens: int) -> Cost:
        return self.run(self.trivet, "tokenize", "-m", write_model(self.model, tokens=tokens), "-p", "a")

    def cases(self) -> list[tuple[str, int, Callable[[int], Cost]]]:
        letters = string.ascii_lowercase
        return [
            ("Bytes of prose", 500_000, self.text(PROSE, "qwen2")),
            ("Bytes of prose, SentencePiece", 500_000, self.text(PROSE, "")),
            ("Letters with no space", 500_000, self.text(letters, "qwen2")),
            ("One repeated letter", 500_000, self.text("a", "gpt-4o")),
            ("Spaces", 500_000, self.text(" ", "deepseek-v3")),
            ("Bytes of combining marks", 500_000, self.text("\u0301\u0323", "qwen35")),
            ("Messages through a template", 2000, self.messages),
            ("Layers of 9 tensors", 100, lambda size: self.load(layers=size)),
            ("Keys", 6000, lambda size: self.load(keys=size)),
            ("Tokens and merges", 150_000, self.vocabulary),
        ]


def columns(values: tuple[float, ...], scale: float) -> str:
    usual, large = (value - values[0] for value in values[1:])
    ratio = f"{large / usual:.1f}" if usual > 0 else "-"
    return f"{usual * scale:.0f} | {large * scale:.0f} | {ratio}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"), help="its folder (default: build)")
    parser.add_argument("--repetitions", type=int, default=3, help="the quickest counts (default: 3)")
    parser.add_argument("--only", default="", help="the rows whose names have this text")
    options = parser.parse_args()
    print("| Input | Size | ms | At 10x | Ratio | MB | At 10x | Ratio |\n|---|--:|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        for name, size, measure in Bench(options.build.resolve(), Path(scratch), options.repetitions).cases():
            if options.only not in name:
                continue
            seconds, megabytes = zip(measure(1), measure(size), measure(10 * size), strict=True)
            print(
                f"| {name} | {size:,} | {columns(seconds, scale=1000)} | {columns(megabytes, scale=1)} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
