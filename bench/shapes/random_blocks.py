"""Quantized blocks with random codes. Making them directly is far quicker than quantizing random floats."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Format(NamedTuple):
    gguf_type: int
    block_weights: int
    block_bytes: int


FORMATS = {
    "F32": Format(0, 1, 4),
    "Q5_0": Format(6, 32, 22),
    "Q8_0": Format(8, 32, 34),
    "Q4_K": Format(12, 256, 144),
    "Q6_K": Format(14, 256, 210),
    "MXFP4": Format(39, 32, 17),
}


def random_blocks(kind: str, count: int, deviation: float, random: np.random.Generator) -> NDArray[np.uint8]:
    """[count][block bytes], for weights with a mean near 0 and a standard deviation near `deviation`.

    Each divisor below is the deviation of a format's weights when its codes are random and its scale is 1.
    """
    size = FORMATS[kind].block_bytes
    words = random.bit_generator.random_raw(math.ceil(count * size / 8))
    blocks = words.view(np.uint8)[: count * size].reshape(count, size)
    if kind == "Q8_0":
        blocks.view(np.float16)[:, 0] = deviation / 74
    elif kind == "Q5_0":
        # The mean code is not 0, so the scales have either sign.
        blocks.view(np.float16)[:, 0] = np.where(blocks[:, 0] < 128, deviation, -deviation) / 9.25
    elif kind == "Q6_K":
        blocks.view(np.float16)[:, -1] = deviation / 1366
    elif kind == "Q4_K":
        # The mean code is 7.5, so the mean weight is 0 if each group's minimum is 7.5 times its scale.
        blocks.view(np.float16)[:, 0] = deviation / 168
        blocks.view(np.float16)[:, 1] = 7.5 * deviation / 168
        fields = blocks.view(np.uint32)
        fields[:, 2] = fields[:, 1]
        fields[:, 3] = (fields[:, 3] & 0x0F0F0F0F) * 17
    else:
        blocks[:, 0] = 127 + round(math.log2(deviation / 2.9))
    return blocks


def constant_block(kind: str, value: float) -> NDArray[np.uint8]:
    """A Q8_0 or Q4_K block in which every weight is `value`."""
    after_scale = {"Q8_0": [1] * 32, "Q4_K": [0] * 2 + [1] * 12 + [0x11] * 128}[kind]
    return np.concatenate([np.array([value], np.float16).view(np.uint8), np.array(after_scale, np.uint8)])
