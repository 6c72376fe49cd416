#!/usr/bin/env python3
"""Writes a GGUF file with a published model's shapes and weight formats, and random weights.

It is for measuring speed and memory. The file has no tokenizer, and its logits are finite but mean nothing.
"""

import argparse
import itertools
import math
import os
import struct
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from model_shapes import EMBEDDING, MODELS, OUTPUT, LongIntegers, Model, Setting, Tensor
from numpy.typing import NDArray
from random_blocks import FORMATS, constant_block, random_blocks
from routing import COMMON_COLUMNS, EMBEDDING_DEVIATION, TOP_QUARTER_SHARES, router_weights

ALIGNMENT = 32
# A thread makes and writes about this many bytes at a time.
PIECE_BYTES = 4 << 20


def aligned(size: int) -> int:
    return size + -size % ALIGNMENT


def row_bytes(tensor: Tensor) -> int:
    return tensor.shape[0] // FORMATS[tensor.format].block_weights * FORMATS[tensor.format].block_bytes


def row_count(tensor: Tensor) -> int:
    return math.prod(tensor.shape[1:])


def encode_text(text: str) -> bytes:
    return struct.pack("<Q", len(text.encode())) + text.encode()


def encode_setting(value: Setting) -> bytes:
    """GGUF's type number, and then the value."""
    if isinstance(value, str):
        return struct.pack("<I", 8) + encode_text(value)
    if isinstance(value, bool):
        return struct.pack("<I?", 7, value)
    if isinstance(value, list):
        if isinstance(value[0], str):
            return struct.pack("<IIQ", 9, 8, len(value)) + b"".join(encode_text(str(text)) for text in value)
        integers = (10, "Q") if isinstance(value, LongIntegers) else (5, "i")
        kind, code = (6, "f") if isinstance(value[0], float) else integers
        return struct.pack(f"<IIQ{len(value)}{code}", 9, kind, len(value), *value)
    return struct.pack("<If", 6, value) if isinstance(value, float) else struct.pack("<II", 4, value)


def tokenizer_settings(model: Model) -> dict[str, Setting]:
    """A SentencePiece vocabulary: three special tokens, the bytes, and a number for each other token."""
    normal, unknown, control, byte = 1, 2, 3, 6
    size = next(row_count(tensor) for tensor in model.tensors if tensor.name == EMBEDDING)
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{value:02X}>" for value in range(256))]
    numbered = range(len(tokens), size)
    return {
        "tokenizer.ggml.model": "llama",
        "tokenizer.ggml.tokens": tokens + [f"\u2581{token}" for token in numbered],
        "tokenizer.ggml.scores": [0.0] * size,
        "tokenizer.ggml.token_type": [unknown, control, control] + [byte] * 256 + [normal] * len(numbered),
    }


def encode_header(model: Model, offsets: list[int], has_tokenizer: bool) -> bytes:
    settings: dict[str, Setting] = {"general.architecture": model.architecture}
    settings |= tokenizer_settings(model) if has_tokenizer else {"tokenizer.ggml.model": "none"}
    settings |= {f"{model.architecture}.{key}": value for key, value in model.settings.items()}
    header = b"GGUF" + struct.pack("<IQQ", 3, len(model.tensors), len(settings))
    header += b"".join(encode_text(key) + encode_setting(value) for key, value in settings.items())
    for tensor, offset in zip(model.tensors, offsets, strict=True):
        rank, kind = len(tensor.shape), FORMATS[tensor.format].gguf_type
        header += encode_text(tensor.name) + struct.pack(f"<I{rank}QIQ", rank, *tensor.shape, kind, offset)
    return header.ljust(aligned(len(header)), b"\0")


@dataclass(frozen=True)
class Weights:
    """Makes values of such sizes that each matrix keeps its input's magnitude."""

    model: Model
    routing: str

    def floats(self, tensor: Tensor, random: np.random.Generator) -> NDArray[np.float32]:
        if tensor.name.endswith("ffn_gate_inp.weight"):
            width, experts = tensor.shape
            return router_weights(width, experts, self.model.count("expert_used_count"), self.routing, random)
        noise = random.standard_normal(math.prod(tensor.shape), np.float32)
        if tensor.name == "rope_freqs.weight":
            # Gemma 4 turns a quarter of a wide head's pairs.
            noise[:] = np.where(np.arange(len(noise)) < len(noise) // 4, 1, 1e30)
        elif "hc_" in tensor.name:
            # The gates that follow the norm of residual streams halve its result.
            noise = 2 + 0.2 * noise
        elif "_norm" in tensor.name or "scale" in tensor.name:
            noise = 1 + 0.1 * noise
        elif tensor.name.endswith("ssm_a"):
            noise = -np.exp(noise - 2)
        else:
            noise *= 0.01 if tensor.name.endswith(".bias") else tensor.shape[0] ** -0.5
        return noise

    def quantized(self, tensor: Tensor, rows: int, random: np.random.Generator) -> NDArray[np.uint8]:
        kind, block_weights = tensor.format, FORMATS[tensor.format].block_weights
        count = rows * tensor.shape[0] // block_weights
        if tensor.name != EMBEDDING or all(other.name != OUTPUT for other in self.model.tensors):
            return random_blocks(kind, count, tensor.shape[0] ** -0.5, random)
        if not self.model.count("expert_count"):
            return random_blocks(kind, count, 1, random)
        blocks = random_blocks(kind, count, EMBEDDING_DEVIATION, random)
        by_row = blocks.reshape(rows, -1, blocks.shape[1])
        by_row[:, : COMMON_COLUMNS // block_weights] = constant_block(kind, EMBEDDING_DEVIATION)
        return blocks


def write_model(
    model: Model, path: Path, routing: str = "uniform", seed: int = 0, has_tokenizer: bool = False
) -> None:
    """The same arguments give the same bytes, on any number of cores."""
    sizes = [aligned(row_bytes(tensor) * row_count(tensor)) for tensor in model.tensors]
    offsets = [0, *itertools.accumulate(sizes[:-1])]
    header = encode_header(model, offsets, has_tokenizer)
    weights = Weights(model, routing)
    pieces = []
    for tensor, offset in zip(model.tensors, offsets, strict=True):
        step = row_count(tensor) if tensor.format == "F32" else PIECE_BYTES // row_bytes(tensor)
        pieces += [
            (tensor, min(step, rows.stop - first), offset + first * row_bytes(tensor))
            for rows in tensor.written_rows or [range(row_count(tensor))]
            for first in rows[::step]
        ]

    def write_piece(piece: tuple[Tensor, int, int]) -> None:
        tensor, rows, offset = piece
        random = np.random.Generator(np.random.SFC64([seed, offset]))
        with path.open("r+b") as file:
            file.seek(len(header) + offset)
            is_float = tensor.format == "F32"
            file.write(
                (weights.floats(tensor, random) if is_float else weights.quantized(tensor, rows, random)).data
            )

    with path.open("wb") as file, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        file.truncate(len(header) + sum(sizes))
        for tensor, offset, size in zip(model.tensors, offsets, sizes, strict=True):
            if not tensor.written_rows:
                os.posix_fallocate(file.fileno(), len(header) + offset, size)
        list(pool.map(write_piece, pieces))
        # The header comes last, so that no program takes an unfinished file for a model.
        file.write(header)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=MODELS)
    parser.add_argument("path", type=Path, help="the file to write")
    parser.add_argument("--layers", type=int, help="another number of layers than the published model's")
    parser.add_argument(
        "--routing",
        choices=TOP_QUARTER_SHARES,
        default="uniform",
        help="whether all experts are chosen equally often (the default), or some more, as in trained models",
    )
    parser.add_argument(
        "--tokenizer", action="store_true", help="add a made-up one, which `serve` and `run` need"
    )
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if arguments.seed < 0 or (arguments.layers is not None and arguments.layers < 1):
        parser.error("--layers must be at least 1, and --seed at least 0")
    sizes = {"layers": arguments.layers} if arguments.layers else {}
    try:
        model = MODELS[arguments.model](**sizes)
        write_model(model, arguments.path, arguments.routing, arguments.seed, arguments.tokenizer)
    except OSError as error:
        sys.exit(f"error: cannot write {arguments.path}: {error.strerror}")
    print(f"{arguments.path}: {arguments.path.stat().st_size / 2**30:.1f} GiB")


if __name__ == "__main__":
    main()
