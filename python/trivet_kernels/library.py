"""Calls the C API of trivet/kernels.h, which checks every argument.

Its structs are packed as bytes, which is several times as quick as filling in a ctypes.Structure.
"""

import ctypes
import functools
import os
import struct
from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from torch import Tensor

_CPU, _CUDA, _HIP, _SYCL = range(4)
_CPU_BACKENDS = {"cpu": _CPU, "sycl": _SYCL}
_GPU_BACKEND = _HIP if torch.version.hip else _CUDA
_TYPES = {torch.float32: 1, torch.float16: 2, torch.bfloat16: 3, torch.int32: 4, torch.bool: 5}
_EXCEPTIONS = {1: ValueError, 2: TypeError}

_MAX_RANK = 4
_QUEUE = struct.Struct("iiP")
_TENSORS = [struct.Struct("Pii" + f"{rank}q{8 * (_MAX_RANK - rank)}x" * 2) for rank in range(_MAX_RANK + 1)]
_ABSENT = bytes(_TENSORS[0].size)
_Scratch = ctypes.c_size_t * 2

_cpu_backend = _CPU


def set_cpu_backend(name: str) -> None:
    """Sends tensors in host memory to "cpu", the default, or to "sycl": the processor as a SYCL device."""
    global _cpu_backend
    if name not in _CPU_BACKENDS:
        raise ValueError(f"the backend for CPU tensors is {name!r}, but must be 'cpu' or 'sycl'")
    _cpu_backend = _CPU_BACKENDS[name]


def prepare(device: torch.device | str) -> None:
    """Loads a device's backend now, and not at its first op. A RuntimeError says why it cannot be used."""
    _on_device(torch.empty(0, device=device).device, _function("prepare"))


def run(
    name: str,
    tensors: dict[str, Tensor | None],
    layout: str = "",
    scalars: Sequence[float] = (),
    *,
    scratch: bool = False,
) -> None:
    """Runs trivet_NAME, whose arguments are `tensors` in order and then `scalars` in a struct `layout`."""
    device = common_device(name, tensors)
    try:
        arguments = b"".join(map(_describe, tensors.values())) + struct.pack(layout, *scalars)
    except (struct.error, OverflowError) as error:
        raise ValueError(f"{name}: one of the numbers {list(scalars)} does not fit 32 bits") from error
    function = _function(name)
    if not scratch:
        _on_device(device, function, arguments)
        return
    scratch_arg = _Scratch()
    _check(function(None, arguments, scratch_arg))
    if scratch_arg[1]:
        # PyTorch's allocator hands this out again only to later work on the same stream.
        memory = torch.empty(scratch_arg[1], dtype=torch.uint8, device=device)
        scratch_arg[0] = memory.data_ptr()
    _on_device(device, function, arguments, scratch_arg)


def common_device(op: str, tensors: dict[str, Tensor | None]) -> torch.device:
    first_name, first = next(iter(tensors.items()))
    if first is None:
        raise ValueError(f"{op}: {first_name} is missing")
    device = first.device
    for name, tensor in tensors.items():
        if tensor is not None and tensor.device != device:
            raise ValueError(f"{op}: {name} is on {tensor.device}, but {first_name} is on {device}")
    return device


def _describe(tensor: Tensor | None) -> bytes:
    """A trivet_tensor. The library refuses an unknown type or too many axes by the argument's name."""
    if tensor is None:
        return _ABSENT
    rank, kind = tensor.dim(), _TYPES.get(tensor.dtype, -1)
    if rank > _MAX_RANK:
        return _TENSORS[0].pack(0, kind, rank)
    return _TENSORS[rank].pack(tensor.data_ptr(), kind, rank, *tensor.shape, *tensor.stride())


def _on_device(device: torch.device, function: Callable[..., int], *arguments: object) -> None:
    # The raw getters are those that PyTorch's own compiler calls; the public ones make an object each time.
    kind = device.type
    if kind == "cuda":
        queue = _QUEUE.pack(_GPU_BACKEND, 0, torch._C._cuda_getCurrentRawStream(device.index))
        if device.index != torch.cuda.current_device():
            with torch.cuda.device(device):
                return _check(function(queue, *arguments))
    elif kind == "xpu":
        queue = _QUEUE.pack(_SYCL, 0, torch._C._xpu_getCurrentRawStream(device.index))
    elif kind == "cpu":
        queue = _QUEUE.pack(_cpu_backend, torch.get_num_threads(), 0)
    else:
        raise RuntimeError(f"trivet_kernels has no backend for {device}; it runs on cpu, cuda and xpu")
    return _check(function(queue, *arguments))


def _check(status: int) -> None:
    if status:
        raise _EXCEPTIONS.get(status, RuntimeError)(_library().trivet_last_error().decode(errors="replace"))


@functools.cache
def _function(name: str) -> Callable[..., int]:
    return _library()[f"trivet_{name}"]


@functools.cache
def _library() -> ctypes.CDLL:
    folder = Path(os.environ.get("TRIVET_KERNELS_DIR") or Path(__file__).parent / "lib")
    try:
        library = ctypes.CDLL(str(folder.resolve() / "libtrivet-kernels.so"))
    except OSError as error:
        raise RuntimeError(
            f"Trivet's kernel library did not load ({error}); install the package with pip, "
            "or set TRIVET_KERNELS_DIR to the folder 'kernels' of a build"
        ) from error
    library.trivet_last_error.restype = ctypes.c_char_p
    return library
