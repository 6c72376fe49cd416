"""Wrong arguments and missing backends give exceptions that name the cause, and change nothing."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch import ones

import trivet_kernels as kernels

BUILT = Path(os.environ["TRIVET_KERNELS_DIR"])


def ints(*values):
    return torch.tensor(values, dtype=torch.int32)


def valid_arguments(op):
    conv = {"x": ones(2, 8, 5), "weight": ones(8, 4)}
    post = {
        "x": ones(2, 8),
        "residual": ones(2, 4, 8),
        "post_layer_mix": ones(2, 4),
        "comb_res_mix": ones(2, 4, 4),
    }
    gates = {"hc_scale": ones(3), "hc_base": ones(24)}
    heads = {"q": ones(1, 3, 2, 8), "k": ones(1, 3, 2, 8), "v": ones(1, 3, 4, 12)}
    return {
        "causal_conv1d_fn": {**conv, "conv_states": ones(2, 8, 3)},
        "causal_conv1d_update": {**conv, "conv_state": ones(2, 8, 3)},
        "gated_delta_rule": {**heads, "g": -ones(1, 3, 4), "beta": ones(1, 3, 4), "state": ones(1, 4, 12, 8)},
        "hc_post": post,
        "hc_pre_gemm_sqr_sum": {
            "C": ones(2, 3, 24),
            "sqr_sum": ones(2, 3),
            "A": ones(3, 8),
            "B": ones(24, 8),
        },
        "hc_split_sinkhorn": {"mixes": ones(2, 24), **gates},
        "mhc_fused_post_pre": {**post, "fn": ones(24, 32), **gates},
        "mhc_pre": {"residual": ones(2, 4, 8), "fn": ones(24, 32), **gates},
    }[op]


WRONG = [
    ("causal_conv1d_fn", {"x": ones(2, 8, 5).double()}, TypeError, "x has none of the types"),
    ("causal_conv1d_fn", {"x": ones(2, 8, 5).int()}, TypeError, "x is int32, but must be float32"),
    (
        "causal_conv1d_fn",
        {"weight": ones(8, 4).half()},
        TypeError,
        "weight is float16, but must be float32 as x",
    ),
    ("causal_conv1d_fn", {"weight": ones(8, 5)}, ValueError, "a width of 2, 3 or 4"),
    ("causal_conv1d_fn", {"bias": ones(7)}, ValueError, r"bias has the shape \[7\], but needs \[8\]"),
    ("causal_conv1d_fn", {"conv_states": ones(1, 8, 3).expand(2, 8, 3)}, ValueError, "no stride of 0"),
    ("causal_conv1d_fn", {"x": ones(8, 5)}, ValueError, "with query_start_loc"),
    ("causal_conv1d_fn", {"x": ones(1, 1, 2, 8, 5)}, ValueError, "x has 5 axes"),
    ("causal_conv1d_fn", {"conv_states": ones(2, 8, 2)}, ValueError, "width - 1 cells"),
    ("causal_conv1d_fn", {"conv_states": ones(1, 8, 3)}, ValueError, "a slot for each sequence"),
    ("causal_conv1d_fn", {"cache_indices": ints(0)}, ValueError, "cache_indices has the shape"),
    ("causal_conv1d_fn", {"cache_indices": ints(0, 0, 1, 1)[::2]}, ValueError, "to be contiguous"),
    ("causal_conv1d_fn", {"has_initial_state": ints(1, 1)}, TypeError, "must be bool"),
    ("causal_conv1d_fn", {"activation": "relu"}, ValueError, "activation is 'relu'"),
    ("causal_conv1d_fn", {"pad_slot_id": 2**40}, ValueError, "does not fit 32 bits"),
    ("causal_conv1d_update", {"conv_state": ones(2, 7, 3)}, ValueError, r"needs \[any, 8, any\]"),
    ("causal_conv1d_update", {"cache_seqlens": ones(2)}, TypeError, "cache_seqlens is float32"),
    (
        "gated_delta_rule",
        dict.fromkeys("qk", ones(1, 3, 3, 8)),
        ValueError,
        "not a multiple of its 3 key heads",
    ),
    ("gated_delta_rule", {"k": ones(1, 3, 8, 2).mT}, ValueError, "k .* needs a last stride of 1"),
    ("gated_delta_rule", {"state": ones(1, 4, 8, 12)}, ValueError, r"needs \[any, 4, 12, 8\]"),
    ("gated_delta_rule", {"A_log": ones(4)}, ValueError, "A_log and dt_bias come together"),
    ("gated_delta_rule", {"cu_seqlens": ints(0, 1, 3)}, ValueError, "a slot for each sequence"),
    ("hc_post", {"x": ones(2, 9)}, ValueError, r"x has the shape \[2, 9\], but needs \[2, 8\]"),
    ("hc_post", {"comb_res_mix": ones(2, 4, 4).mT}, ValueError, "comb_res_mix .* to be contiguous"),
    ("hc_post", {"post_layer_mix": ones(2, 3)}, ValueError, "needs 8 elements"),
    ("hc_pre_gemm_sqr_sum", {"sqr_sum": ones(1, 3)}, ValueError, "sqr_sum has the shape"),
    ("hc_pre_gemm_sqr_sum", {"B": ones(65537, 8)}, ValueError, "B .* at most 65,536 rows"),
    ("hc_split_sinkhorn", {"mixes": ones(2, 24).half()}, TypeError, "mixes is float16"),
    ("hc_split_sinkhorn", {"hc_mult": 3}, ValueError, r"needs \[any, 15\]"),
    ("hc_split_sinkhorn", {"hc_mult": 9}, ValueError, "must be 2 to 8"),
    ("hc_split_sinkhorn", {"sinkhorn_iters": -1}, ValueError, "iterations is -1"),
    ("mhc_fused_post_pre", {"fn": ones(24, 31)}, ValueError, r"fn has the shape \[24, 31\]"),
    ("mhc_pre", {"residual": ones(2, 32)}, ValueError, r"needs \[tokens, streams, width\]"),
    ("mhc_pre", {"residual": ones(2, 9, 8)}, ValueError, "2 to 8 streams"),
    ("mhc_pre", {"norm_weight": ones(9)}, ValueError, "norm_weight has the shape"),
    ("mhc_pre", {"n_splits": 2}, ValueError, "n_splits is 2"),
]


@pytest.mark.parametrize(("op", "change", "error", "message"), WRONG, ids=[case[3] for case in WRONG])
def test_wrong_argument(op, change, error, message):
    arguments = valid_arguments(op) | change
    before = {name: value.clone() for name, value in arguments.items() if torch.is_tensor(value)}
    with pytest.raises(error, match=message):
        getattr(kernels, op)(**arguments)
    assert all(torch.equal(arguments[name], value) for name, value in before.items())


@pytest.mark.parametrize("other", ["meta", "cuda"])
def test_tensors_on_two_devices(other):
    if other == "cuda" and not torch.cuda.is_available():
        pytest.skip("PyTorch sees no CUDA device")
    with pytest.raises(ValueError, match=f"weight is on {other}.*, but x is on cpu"):
        kernels.causal_conv1d_fn(ones(2, 8, 5), ones(8, 4, device=other))


def test_backends_load_on_first_use_and_missing_ones_are_named(tmp_path):
    shutil.copy(BUILT / "libtrivet-kernels.so", tmp_path)
    (tmp_path / "libtrivet-kernels-sycl.so").write_text("not a library")
    script = """if True:
        import pathlib, trivet_kernels
        print("libtrivet" in pathlib.Path("/proc/self/maps").read_text())
        for backend in ("cpu", "sycl"):
            trivet_kernels.set_cpu_backend(backend)
            try:
                trivet_kernels.prepare("cpu")
            except RuntimeError as error:
                print(error)
    """
    variables = {"TRIVET_KERNELS_DIR": str(tmp_path), "PYTHONPATH": str(Path(kernels.__file__).parents[1])}
    done = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | variables, capture_output=True, text=True
    )

    loaded_at_import, missing, broken = done.stdout.splitlines()
    assert loaded_at_import == "False"
    assert "this build has no cpu backend" in missing
    assert "libtrivet-kernels-sycl.so did not load" in broken


def test_a_queue_of_another_sycl_runtime_is_refused(tmp_path):
    if not (BUILT / "libtrivet-kernels-sycl.so").exists():
        pytest.skip("this build has no SYCL backend")
    other = tmp_path / "libsycl.so.99"
    subprocess.run(["cc", "-shared", "-x", "c", "/dev/null", "-o", other], check=True)
    script = """if True:
        import ctypes, struct, sys
        ctypes.CDLL(sys.argv[1])
        library = ctypes.CDLL(sys.argv[2])
        library.trivet_last_error.restype = ctypes.c_char_p
        foreign_queue = ctypes.create_string_buffer(64)
        status = library.trivet_prepare(struct.pack("iiP", 3, 0, ctypes.addressof(foreign_queue)))
        print(status, library.trivet_last_error().decode())
    """
    command = [sys.executable, "-c", script, other, BUILT / "libtrivet-kernels.so"]
    status, message = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split(" ", 1)
    assert status != "0"
    assert "libsycl.so.99" in message
    assert "oneAPI release" in message
