"""Manifold-constrained hyper-connections, as in DeepSeek-V4: T tokens have n streams of D values.

The kernels choose how to split their sums, so `n_splits_pre` and the `n_splits` of mhc_fused_post_pre have
no effect.
"""

import torch
from torch import Tensor

from . import mhc_ops
from .mhc_ops import fused_hc_head, hc_pre_gemm_sqr_sum, mhc_fused_post_pre

__all__ = [
    "fused_hc_head",
    "hc_post",
    "hc_pre_big_fuse",
    "hc_pre_gemm_sqr_sum",
    "hc_split_sinkhorn",
    "mhc_fused_post_pre",
    "mhc_pre",
]


def hc_split_sinkhorn(
    mixes: Tensor,
    hc_scale: Tensor,
    hc_base: Tensor,
    hc_mult: int = 4,
    sinkhorn_iters: int = 20,
    eps: float = 1e-6,
    pre: Tensor | None = None,
    post: Tensor | None = None,
    comb: Tensor | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """Turns mixes [..., n (n + 2)] into the gates pre [..., n], post [..., n] and comb [..., n, n].

    A given buffer is filled in place if it is float32 and on the device of the mixes.
    """
    if mixes.dim() == 0:
        raise ValueError("hc_split_sinkhorn: mixes has no axis")
    if not 2 <= hc_mult <= 8:
        raise ValueError(f"hc_split_sinkhorn: hc_mult is {hc_mult}, but must be 2 to 8")
    rows = mixes.flatten(0, -2) if mixes.dim() > 1 else mixes[None]
    vector = (*mixes.shape[:-1], hc_mult)
    matrix = (*vector, hc_mult)

    def buffer(given: Tensor | None, shape: tuple[int, ...]) -> Tensor:
        if given is None:
            return mixes.new_empty(shape, dtype=torch.float32)
        return given.to(mixes.device, torch.float32)

    pre, post, comb = buffer(pre, vector), buffer(post, vector), buffer(comb, matrix)
    # A descriptor has at most four axes.
    gates = [gate.view(-1) if gate.is_contiguous() else gate for gate in (pre, post, comb)]
    mhc_ops.hc_split_sinkhorn(
        rows, hc_scale.float(), hc_base.float(), gates[0], gates[1], gates[2], hc_mult, sinkhorn_iters, eps
    )
    return pre.view(vector), post.view(vector), comb.view(matrix)


def hc_post(x: Tensor, residual: Tensor, post_layer_mix: Tensor, comb_res_mix: Tensor) -> Tensor:
    """The new streams: out[j] = post[j] x + the sum over i of comb[i, j] residual[i]."""
    out = residual.new_empty(residual.shape)
    mhc_ops.hc_post(x, residual, post_layer_mix, comb_res_mix, out)
    return out


def hc_pre_big_fuse(
    gemm_out_mul: Tensor,
    gemm_out_sqrsum: Tensor,
    hc_scale: Tensor,
    hc_base: Tensor,
    residual_flat: Tensor,
    post_mix: Tensor,
    comb_mix: Tensor,
    layer_input: Tensor,
    hc_mult: int = 4,
    sinkhorn_iters: int = 20,
    n_splits: int = 1,
    rms_eps: float = 1e-5,
    hc_pre_eps: float = 1e-6,
    hc_sinkhorn_eps: float = 1e-6,
    hc_post_mult_value: float = 2.0,
    norm_weight: Tensor | None = None,
    norm_eps: float | None = 1e-6,
) -> None:
    """The rest of mhc_pre after hc_pre_gemm_sqr_sum. It fills post_mix, comb_mix and layer_input."""
    inputs = (gemm_out_mul, gemm_out_sqrsum, hc_scale.float(), hc_base.float(), residual_flat)
    outputs = (post_mix, comb_mix, layer_input)
    counts = (hc_mult, sinkhorn_iters, n_splits)
    constants = (rms_eps, hc_pre_eps, hc_sinkhorn_eps, hc_post_mult_value)
    mhc_ops.hc_pre_big_fuse(*inputs, *outputs, *counts, *constants, norm_weight, norm_eps)


def mhc_pre(
    residual: Tensor,
    fn: Tensor,
    hc_scale: Tensor,
    hc_base: Tensor,
    rms_eps: float = 1e-6,
    hc_pre_eps: float = 1e-6,
    hc_sinkhorn_eps: float = 1e-6,
    hc_post_mult_value: float = 2.0,
    sinkhorn_repeat: int = 20,
    n_splits: int | None = None,
    n_splits_pre: int | None = None,
    norm_weight: Tensor | None = None,
    norm_eps: float | None = 1e-6,
) -> tuple[Tensor, Tensor, Tensor]:
    """Gives post [T, n], comb [T, n, n] and a sublayer's input [T, D], normalized if there is a weight."""
    if n_splits not in (None, 1):
        raise ValueError(f"mhc_pre: n_splits is {n_splits}, but must be None or 1")
    constants = (rms_eps, hc_pre_eps, hc_sinkhorn_eps, hc_post_mult_value)
    return mhc_ops.mhc_pre(
        residual, fn, hc_scale.float(), hc_base.float(), *constants, sinkhorn_repeat, norm_weight, norm_eps
    )
