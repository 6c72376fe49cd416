"""Router weights that make some experts more popular than others, in any engine.

Every token's embedding starts with the same COMMON_COLUMNS values. A router's weights for those columns
thus add a fixed number to each expert's logit, and the other columns add noise that depends on the token.
"""

import functools
import math
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

COMMON_COLUMNS = 256

# Embeddings are this many times as large as a sublayer's output. Random layers give all tokens ever more
# alike hidden states, which would otherwise skew the later layers' routing beyond our control.
EMBEDDING_DEVIATION = 32.0

# The share of a layer's choices that its most popular quarter of experts gets.
# docs/performance.md has the source.
TOP_QUARTER_SHARES = {"uniform": 0.25, "skewed": 0.7}


@functools.cache
def popularities(experts: int, chosen: int, top_quarter_share: float) -> NDArray[np.float64]:
    """What to add to standard normal logits for that share, in rising order. They lie on a bell curve too."""
    bell = np.array([NormalDist().inv_cdf((i + 0.5) / experts) for i in range(experts)])
    noise = np.random.default_rng(0).standard_normal((2048, experts))
    low, high = 0.0, 4.0
    for _ in range(12):
        spread = (low + high) / 2
        choices = np.argpartition(noise + spread * bell, -chosen)[:, -chosen:]
        is_too_flat = np.mean(choices >= experts * 3 / 4) < top_quarter_share
        low, high = (spread, high) if is_too_flat else (low, spread)
    return low * bell


def router_weights(
    width: int, experts: int, chosen: int, routing: str, random: np.random.Generator
) -> NDArray[np.float32]:
    """[experts][width]. Each call makes other experts the popular ones."""
    weights = random.standard_normal((experts, width), np.float32) / np.float32(
        math.sqrt(width - COMMON_COLUMNS)
    )
    offsets = random.permutation(popularities(experts, chosen, TOP_QUARTER_SHARES[routing]))
    weights[:, :COMMON_COLUMNS] = offsets[:, None] / COMMON_COLUMNS
    return weights
