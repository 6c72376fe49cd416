"""The ops under torch.compile, in CUDA graphs, on side streams and from several threads."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import trivet_kernels as kernels

WIDTH, HEADS, SIZE = 512, 2, 128


def make_inputs(tokens, device):
    floats = {"fn": (24, 4 * WIDTH), "scale": (3,), "base": (24,), "state": (2, HEADS, SIZE, SIZE)}
    bfloats = {"residual": (tokens, 4, WIDTH), "taps": (WIDTH, 4), "window": (2, WIDTH, 3)}
    inputs = {name: torch.randn(shape, device=device) / 8 for name, shape in floats.items()}
    inputs |= {name: torch.randn(shape, device=device).bfloat16() for name, shape in bfloats.items()}
    return inputs | {"starts": torch.tensor([0, 1, tokens], dtype=torch.int32, device=device)}


def layer(residual, fn, scale, base, taps, window, state, starts):
    """Chains every op, with writes through views, and with no arithmetic that a compiler could reorder."""
    tokens = residual.shape[0]
    post, comb, x = kernels.mhc_pre(residual, fn, scale, base)
    kernels.causal_conv1d_fn(x.T, taps, None, window, starts)
    kernels.causal_conv1d_update(x[:2], window, taps)
    q, k, v = x.view(1, tokens, 4, SIZE).split([1, 1, HEADS], dim=2)
    gates = post[None, :, :HEADS]
    out, _, _ = kernels.chunk_gated_delta_rule(
        q, k, v, -gates, gates / 2, None, state, None, starts, False, True
    )
    x = out.view(tokens, -1).repeat(1, 2)
    residual, post, comb, x = kernels.mhc_fused_post_pre(x, residual, post, comb, fn, scale, base)
    residual = kernels.hc_post(x, residual, post, comb)

    sums = fn.new_empty(1, tokens, 24), fn.new_empty(1, tokens)
    kernels.hc_pre_gemm_sqr_sum(*sums, residual.flatten(1), fn)
    kernels.hc_pre_big_fuse(*sums, scale, base, residual, post, comb, x)
    head = kernels.fused_hc_head(residual, fn[:4], scale[:1], base[:4], 1e-6, 1e-6)
    return x, post, comb, head, *kernels.hc_split_sinkhorn(sums[0], scale, base)


def outcome(function, inputs):
    """The results, and the states after them."""
    own = {name: tensor.clone() for name, tensor in inputs.items()}
    return [*function(**own), own["window"], own["state"]]


def assert_same(results, expected):
    torch.testing.assert_close(results, expected, rtol=0, atol=0)


def test_compile_with_any_count_of_tokens(place):
    torch.compiler.reset()
    compiled = torch.compile(layer, fullgraph=True, backend="aot_eager")
    for tokens in (5, 70):
        inputs = make_inputs(tokens, place)
        assert_same(outcome(compiled, inputs), outcome(layer, inputs))


def test_inductor():
    def step(x, window, taps):
        return kernels.causal_conv1d_update(x[:, 0], window, taps, activation="silu")

    inputs = make_inputs(2, "cpu")
    eager, compiled = ([inputs[name].clone() for name in ("residual", "window", "taps")] for _ in range(2))
    assert_same([torch.compile(step, fullgraph=True)(*compiled), *compiled], [step(*eager), *eager])


def test_threads(place):
    inputs = [make_inputs(tokens, place) for tokens in (5, 6, 7, 8)]
    with ThreadPoolExecutor(4) as pool:
        results = [*pool.map(lambda each: outcome(layer, each), inputs)]
    assert_same(results, [outcome(layer, each) for each in inputs])


@pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch sees no CUDA device")
@pytest.mark.parametrize("tokens", [5, 300])
def test_graph_replay_reads_new_inputs(tokens):
    recorded, fresh = make_inputs(tokens, "cuda"), make_inputs(tokens, "cuda")
    fresh["starts"][1] = 3
    graph = torch.cuda.CUDAGraph()
    # A launch on another stream, an allocation or a wait would fail the capture.
    with torch.cuda.graph(graph):
        results = layer(**recorded)
    for name, tensor in fresh.items():
        recorded[name].copy_(tensor)

    graph.replay()

    assert_same([*results, recorded["window"], recorded["state"]], outcome(layer, fresh))
