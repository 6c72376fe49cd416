"""Registers functions as torch.ops.trivet_kernels.NAME."""

import inspect
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import torch
from torch import Tensor

from .library import common_device

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# torch.library.custom_op would add several layers of Python to every call.
_LIBRARY = torch.library.Library("trivet_kernels", "DEF")  # type: ignore[no-untyped-call]


def _no_result(*_arguments: object) -> None:
    return None


def custom_op(
    name: str, *, mutates: tuple[str, ...] = (), fake: Callable[..., Any] = _no_result
) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """Turns a function into the op `name`. For torch.compile, `fake` makes its results, unfilled."""

    def register(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        schema = torch.library.infer_schema(function, mutates_args=mutates, op_name=name)
        _LIBRARY.define(schema, tags=(torch.Tag.needs_fixed_stride_order,))  # type: ignore[no-untyped-call]
        _LIBRARY.impl(name, function, "CompositeExplicitAutograd")  # type: ignore[no-untyped-call]
        parameters = inspect.signature(function).parameters

        def checked_fake(*values: object) -> Any:
            # PyTorch comes here if any one tensor is on the meta device. That must fail, not skip the op.
            named = zip(parameters, values, strict=False)
            common_device(name, {key: value for key, value in named if isinstance(value, Tensor)})
            return fake(*values)

        torch.library.register_fake(f"trivet_kernels::{name}", checked_fake, lib=_LIBRARY)
        op: Callable[Arguments, Result] = getattr(torch.ops.trivet_kernels, name).default
        return op

    return register


def indices(tensor: Tensor | None) -> Tensor | None:
    """Narrows int64 indices, at the cost of a copy. One that is too large stays out of range."""
    if tensor is None or tensor.dtype != torch.int64:
        return tensor
    return tensor.clamp(-(2**31), 2**31 - 1).int()
