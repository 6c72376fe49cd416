"""The custom ops of the hyper-connections, with the schemas of sgl-kernel-xpu's."""

import torch
from torch import Tensor

from .custom_op import custom_op
from .library import run

# The scalars of a trivet_hc_input.
_INPUT_LAYOUT = "ifffff"


def _epsilon(given: float | None) -> float:
    return 1e-6 if given is None else given


def _require_streams(op: str, name: str, streams: Tensor) -> None:
    if streams.dim() != 3:
        raise ValueError(
            f"{op}: {name} has the shape {list(streams.shape)}, but needs [tokens, streams, width]"
        )


def _new_input(op: str, residual: Tensor, *post_axis: int) -> tuple[Tensor, Tensor, Tensor]:
    """Empty tensors for post, comb and a sublayer's input."""
    _require_streams(op, "residual", residual)
    tokens, count, width = residual.shape
    post = residual.new_empty((tokens, count, *post_axis), dtype=torch.float32)
    return post, post.new_empty((tokens, count, count)), residual.new_empty((tokens, width))


def _new_pre(residual: Tensor, *_rest: object) -> tuple[Tensor, Tensor, Tensor]:
    return _new_input("mhc_pre", residual)


def _new_post_pre(_x: Tensor, residual: Tensor, *_rest: object) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    return residual.new_empty(residual.shape), *_new_input("mhc_fused_post_pre", residual, 1)


def _new_head(x: Tensor, *_rest: object) -> Tensor:
    _require_streams("fused_hc_head", "x", x)
    return x.new_empty((x.shape[0], x.shape[2]))


def _input_tensors(
    scale: Tensor, base: Tensor, norm_weight: Tensor | None, post: Tensor, comb: Tensor, layer_input: Tensor
) -> dict[str, Tensor | None]:
    """The tensors of a trivet_hc_input."""
    return {
        "hc_scale": scale,
        "hc_base": base,
        "norm_weight": norm_weight,
        "post_mix": post,
        "comb_mix": comb,
        "layer_input": layer_input,
    }


def _post_tensors(
    x: Tensor, residual: Tensor, post: Tensor, comb: Tensor, out: Tensor
) -> dict[str, Tensor | None]:
    return {"x": x, "residual": residual, "post_layer_mix": post, "comb_res_mix": comb, "out": out}


@custom_op("hc_split_sinkhorn", mutates=("pre", "post", "comb"))
def hc_split_sinkhorn(
    mixes: Tensor,
    hc_scale: Tensor,
    hc_base: Tensor,
    pre: Tensor,
    post: Tensor,
    comb: Tensor,
    hc_mult: int,
    sinkhorn_iters: int,
    eps: float,
) -> None:
    inputs = {"mixes": mixes, "hc_scale": hc_scale, "hc_base": hc_base}
    run(
        "hc_split_sinkhorn",
        {**inputs, "pre": pre, "post": post, "comb": comb},
        "iif",
        (hc_mult, sinkhorn_iters, eps),
    )


@custom_op("hc_post", mutates=("out",))
def hc_post(x: Tensor, residual: Tensor, post_layer_mix: Tensor, comb_res_mix: Tensor, out: Tensor) -> None:
    run("hc_post", _post_tensors(x, residual, post_layer_mix, comb_res_mix, out))


@custom_op("hc_pre_gemm_sqr_sum", mutates=("C", "sqr_sum"))
def hc_pre_gemm_sqr_sum(C: Tensor, sqr_sum: Tensor, A: Tensor, B: Tensor) -> None:
    run("hc_pre_gemm_sqr_sum", {"C": C, "sqr_sum": sqr_sum, "A": A, "B": B})


@custom_op("hc_pre_big_fuse", mutates=("post_mix", "comb_mix", "layer_input"))
def hc_pre_big_fuse(
    gemm_out_mul: Tensor,
    gemm_out_sqrsum: Tensor,
    hc_scale: Tensor,
    hc_base: Tensor,
    residual_flat: Tensor,
    post_mix: Tensor,
    comb_mix: Tensor,
    layer_input: Tensor,
    hc_mult: int,
    sinkhorn_iters: int,
    n_splits: int,
    rms_eps: float,
    hc_pre_eps: float,
    hc_sinkhorn_eps: float,
    hc_post_mult_value: float,
    norm_weight: Tensor | None = None,
    norm_eps: float | None = None,
) -> None:
    _require_streams("hc_pre_big_fuse", "residual_flat", residual_flat)
    if hc_mult != residual_flat.shape[1]:
        raise ValueError(
            f"hc_pre_big_fuse: hc_mult is {hc_mult}, but there are {residual_flat.shape[1]} streams"
        )
    if gemm_out_mul.shape[:1] != (n_splits,):
        shape = list(gemm_out_mul.shape)
        raise ValueError(f"hc_pre_big_fuse: n_splits is {n_splits}, but gemm_out_mul has the shape {shape}")
    tensors = {
        "gemm_out_mul": gemm_out_mul,
        "gemm_out_sqrsum": gemm_out_sqrsum,
        "residual": residual_flat,
        **_input_tensors(hc_scale, hc_base, norm_weight, post_mix, comb_mix, layer_input),
    }
    scalars = (sinkhorn_iters, rms_eps, hc_pre_eps, hc_sinkhorn_eps, hc_post_mult_value, _epsilon(norm_eps))
    run("hc_pre_big_fuse", tensors, _INPUT_LAYOUT, scalars)


@custom_op("mhc_pre", fake=_new_pre)
def mhc_pre(
    residual: Tensor,
    fn: Tensor,
    hc_scale: Tensor,
    hc_base: Tensor,
    rms_eps: float,
    hc_pre_eps: float,
    hc_sinkhorn_eps: float,
    hc_post_mult_value: float,
    sinkhorn_repeat: int,
    norm_weight: Tensor | None,
    norm_eps: float | None,
) -> tuple[Tensor, Tensor, Tensor]:
    results = _new_pre(residual)
    tensors = {"residual": residual, "fn": fn, **_input_tensors(hc_scale, hc_base, norm_weight, *results)}
    scalars = (sinkhorn_repeat, rms_eps, hc_pre_eps, hc_sinkhorn_eps, hc_post_mult_value, _epsilon(norm_eps))
    run("mhc_pre", tensors, _INPUT_LAYOUT, scalars, scratch=True)
    return results


@custom_op("mhc_fused_post_pre", fake=_new_post_pre)
def mhc_fused_post_pre(
    x: Tensor,
    residual: Tensor,
    post_layer_mix: Tensor,
    comb_res_mix: Tensor,
    fn: Tensor,
    hc_scale: Tensor,
    hc_base: Tensor,
    rms_eps: float = 1e-6,
    hc_pre_eps: float = 1e-6,
    hc_sinkhorn_eps: float = 1e-6,
    hc_post_mult_value: float = 2.0,
    sinkhorn_repeat: int = 20,
    n_splits: int = 0,
    norm_weight: Tensor | None = None,
    norm_eps: float | None = None,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """hc_post, then mhc_pre: gives the new residual, post as [T, n, 1], comb and the sublayer's input."""
    results = _new_post_pre(x, residual)
    tensors = {
        **_post_tensors(x, residual, post_layer_mix, comb_res_mix, results[0]),
        "fn": fn,
        **_input_tensors(hc_scale, hc_base, norm_weight, *results[1:]),
    }
    scalars = (sinkhorn_repeat, rms_eps, hc_pre_eps, hc_sinkhorn_eps, hc_post_mult_value, _epsilon(norm_eps))
    run("mhc_fused_post_pre", tensors, _INPUT_LAYOUT, scalars, scratch=True)
    return results


@custom_op("fused_hc_head", fake=_new_head)
def fused_hc_head(
    x: Tensor, hc_fn: Tensor, hc_scale: Tensor, hc_base: Tensor, norm_eps: float, hc_eps: float
) -> Tensor:
    """Collapses the streams x, [T, n, D], into the [T, D] that the model's final norm takes."""
    out = _new_head(x)
    tensors: dict[str, Tensor | None] = {
        "x": x,
        "hc_fn": hc_fn,
        "hc_scale": hc_scale,
        "hc_base": hc_base,
        "out": out,
    }
    run("fused_hc_head", tensors, "ff", (norm_eps, hc_eps), scratch=True)
    return out
