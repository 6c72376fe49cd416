"""Makes SGLang use these kernels: start it with SGLANG_PLUGINS=trivet.

A call goes to SGLang's own kernel if it passes what ours does not take, as speculative decoding does.
"""

import functools
import inspect
import logging
import os
from collections.abc import Callable
from contextvars import ContextVar
from types import ModuleType
from typing import Any

from torch import Tensor

from . import delta_rule, mamba, mhc
from .import_hook import after_import

Function = Callable[..., Any]

# With these, Triton's convolution plans its grid. Ours takes and ignores them.
_GRID_HINTS = ("seq_lens_cpu", "block_table")

# Set during a prefill that has no use for the states between chunks. SGLang's prefix cache takes
# checkpoints from them, and only its own kernel keeps them.
_plain_prefill = ContextVar("plain_prefill", default=False)


def load_plugin() -> None:
    """Does nothing unless SGLANG_PLUGINS names it, since by default SGLang loads every installed plugin."""
    if "trivet" in (name.strip() for name in os.environ.get("SGLANG_PLUGINS", "").split(",")):
        install()


@functools.cache
def install() -> None:
    """Replaces the functions in this process, as SGLang imports their modules."""
    for module, replacements in _REPLACEMENTS.items():
        after_import(module, functools.partial(_replace, replacements))
    after_import(_GDN_BACKEND, _watch_prefill)
    after_import("sglang.srt.models.deepseek_v4", _offer_fused_op)


def _replace(replacements: dict[str, Function], module: ModuleType) -> None:
    # What a module holds depends on SGLang's version and on the device.
    present = [name for name in replacements if hasattr(module, name)]
    for name in present:
        setattr(module, name, _preferring(replacements[name], getattr(module, name)))
    if present:
        logging.getLogger(__name__).info("Trivet serves %s in %s", ", ".join(present), module.__name__)


def _preferring(ours: Function, theirs: Function) -> Function:
    known = {*_parameters(ours), *_GRID_HINTS}
    needs_plain_prefill = ours is delta_rule.chunk_gated_delta_rule

    def choose(*arguments: object, **keywords: object) -> Any:
        asks_for_more = any(
            name not in known and value is not None and value is not False for name, value in keywords.items()
        )
        if asks_for_more or (needs_plain_prefill and not _plain_prefill.get()):
            return theirs(*arguments, **keywords)
        return ours(*arguments, **{name: value for name, value in keywords.items() if name in known})

    return choose


def _parameters(function: Function) -> list[str]:
    schema = getattr(function, "_schema", None)
    return (
        [argument.name for argument in schema.arguments]
        if schema
        else [*inspect.signature(function).parameters]
    )


def _watch_prefill(module: ModuleType) -> None:
    forward_extend = module.GDNAttnBackend.forward_extend

    @functools.wraps(forward_extend)
    def watched(backend: Any, *arguments: object, **keywords: object) -> Any:
        token = _plain_prefill.set(not getattr(backend.forward_metadata, "has_mamba_track_mask", True))
        try:
            return forward_extend(backend, *arguments, **keywords)
        finally:
            _plain_prefill.reset(token)

    module.GDNAttnBackend.forward_extend = watched


def _offer_fused_op(module: ModuleType) -> None:
    """In 0.5.18, the model's table of ops has no fused one for Intel's GPUs."""
    if table := getattr(module, "_get_mhc_ops", None):
        filled = functools.cache(lambda: table()._replace(mhc_fused_post_pre=mhc.mhc_fused_post_pre))
        vars(module)["_get_mhc_ops"] = filled


@functools.wraps(mhc.mhc_pre)
def _mhc_pre_with_post_axis(*arguments: Any, **keywords: Any) -> tuple[Tensor, Tensor, Tensor]:
    post, comb, layer_input = mhc.mhc_pre(*arguments, **keywords)
    return post.unsqueeze(-1), comb, layer_input


_GDN_BACKEND = "sglang.srt.layers.attention.linear.gdn_backend"
_REPLACEMENTS: dict[str, dict[str, Function]] = {
    _GDN_BACKEND: {
        "causal_conv1d_fn": mamba.causal_conv1d_fn,
        "causal_conv1d_update": mamba.causal_conv1d_update,
    },
    "sglang.srt.layers.attention.linear.kernels.gdn_triton": {
        name: getattr(delta_rule, name)
        for name in (
            "chunk_gated_delta_rule",
            "fused_recurrent_gated_delta_rule_packed_decode",
            "fused_sigmoid_gating_delta_rule_update",
        )
    },
    "sglang.kernels.ops.layernorm.mhc": {
        "hc_split_sinkhorn": mhc.hc_split_sinkhorn,
        "mhc_fused_post_pre": mhc.mhc_fused_post_pre,
        "mhc_post": mhc.hc_post,
        "mhc_pre": _mhc_pre_with_post_axis,
    },
    "sglang.kernels.ops.layernorm.mhc_head": {"fused_hc_head": mhc.fused_hc_head},
    # On Intel's GPUs SGLang takes them from here.
    "sgl_kernel": {name: getattr(mhc, name) for name in mhc.__all__},
}
