"""The settings, tensor shapes and weight formats of published models.

gpt-oss has the formats of its MXFP4 file, and the others those of a Q4_K_M file.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

Setting = int | float | str | list[int] | list[float] | list[str]
# A tensor's name within its layer, its shape and its format.
Part = tuple[str, tuple[int, ...], str]

EMBEDDING = "token_embd.weight"
OUTPUT = "output.weight"


class LongIntegers(list[int]):
    """A setting that is stored in 64 bits."""


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: tuple[int, ...]  # as in GGUF, with the columns first
    format: str
    # If given, only these rows get weights, and the others are holes in a sparse file.
    written_rows: tuple[range, ...] = ()


@dataclass(frozen=True)
class Model:
    architecture: str
    settings: dict[str, Setting]  # without the architecture's prefix
    tensors: list[Tensor]

    def count(self, key: str) -> int:
        """A whole-number setting, or 0 if the model has none."""
        value = self.settings.get(key, 0)
        assert isinstance(value, int)
        return value


def wide_format(layer: int, layers: int) -> str:
    """Q4_K_M has some matrices in Q6_K: in the layers' first and last eighth, and every third between."""
    eighth = layers // 8
    is_wide = layer < eighth or layer >= 7 * layers // 8 or (layer - eighth) % 3 == 2
    return "Q6_K" if is_wide else "Q4_K"


def decoder_settings(
    layers: int, width: int, inner: int, vocabulary: int, heads: int, kv_heads: int, head_size: int
) -> dict[str, Setting]:
    return {
        "block_count": layers,
        "embedding_length": width,
        "feed_forward_length": inner,
        "vocab_size": vocabulary,
        "attention.head_count": heads,
        "attention.head_count_kv": kv_heads,
        "attention.key_length": head_size,
        "attention.value_length": head_size,
        "attention.layer_norm_rms_epsilon": 1e-6,
    }


def outer_tensors(width: int, vocabulary: int, embedding: str, output: str | None) -> list[Tensor]:
    """Without an output format, the embedding table is the output matrix too."""
    tensors = [
        Tensor(EMBEDDING, (width, vocabulary), embedding),
        Tensor("output_norm.weight", (width,), "F32"),
    ]
    return tensors + ([Tensor(OUTPUT, (width, vocabulary), output)] if output else [])


def layer_weights(layer: int, parts: list[Part]) -> list[Tensor]:
    return [Tensor(f"blk.{layer}.{name}.weight", shape, kind) for name, shape, kind in parts]


def norms(size: int, *names: str) -> list[Part]:
    return [(f"{name}_norm", (size,), "F32") for name in names]


def attention(width: int, queries: int, keys: int, wide: str, has_gate: bool = False) -> list[Part]:
    return [
        ("attn_q", (width, 2 * queries if has_gate else queries), "Q4_K"),
        ("attn_k", (width, keys), "Q4_K"),
        ("attn_v", (width, keys), wide),
        ("attn_output", (queries, width), "Q4_K"),
    ]


def feed_forward(width: int, inner: int, wide: str, suffix: str = "", experts: int = 0) -> list[Part]:
    stacked = (experts,) if experts else ()
    return [
        (f"ffn_gate{suffix}", (width, inner, *stacked), "Q4_K"),
        (f"ffn_up{suffix}", (width, inner, *stacked), "Q4_K"),
        (f"ffn_down{suffix}", (inner, width, *stacked), wide),
    ]


def dense(
    architecture: str,
    *,
    layers: int,
    width: int,
    inner: int,
    vocabulary: int,
    heads: int,
    kv_heads: int = 8,
    head_size: int = 128,
    is_tied: bool = True,
) -> Model:
    """Llama, Qwen3 or Gemma 3."""
    own_settings: dict[str, dict[str, Setting]] = {
        "llama": {"context_length": 131072, "rope.freq_base": 5e5},
        "qwen3": {"context_length": 40960, "rope.freq_base": 1e6},
        "gemma3": {
            "context_length": 131072,
            "rope.freq_base": 1e6,
            "rope.scaling.type": "linear",
            "rope.scaling.factor": 8.0,
            "attention.sliding_window": 1024,
        },
    }
    settings = decoder_settings(layers, width, inner, vocabulary, heads, kv_heads, head_size)
    tensors = outer_tensors(width, vocabulary, *(("Q6_K", None) if is_tied else ("Q4_K", "Q6_K")))
    for layer in range(layers):
        wide = wide_format(layer, layers)
        parts = norms(width, "attn", "ffn") + attention(width, heads * head_size, kv_heads * head_size, wide)
        parts += feed_forward(width, inner, wide)
        if architecture != "llama":
            parts += norms(head_size, "attn_q", "attn_k")
        if architecture == "gemma3":
            parts += norms(width, "post_attention", "post_ffw")
        tensors += layer_weights(layer, parts)
    return Model(architecture, settings | own_settings[architecture], tensors)


def delta_net(layer: int, width: int, value_heads: int, wide: str) -> list[Tensor]:
    values = value_heads * 128
    channels = 2 * 16 * 128 + values
    parts: list[Part] = [
        ("attn_qkv", (width, channels), wide),
        ("attn_gate", (width, values), "Q4_K"),
        ("ssm_conv1d", (4, channels), "F32"),
        ("ssm_alpha", (width, value_heads), "Q4_K"),
        ("ssm_beta", (width, value_heads), "Q4_K"),
        ("ssm_norm", (128,), "F32"),
        ("ssm_out", (values, width), "Q4_K"),
    ]
    vectors = [Tensor(f"blk.{layer}.{name}", (value_heads,), "F32") for name in ("ssm_dt.bias", "ssm_a")]
    return vectors + layer_weights(layer, parts)


def qwen35(
    *,
    layers: int,
    width: int,
    inner: int,
    heads: int,
    kv_heads: int,
    value_heads: int,
    experts: int = 0,
    vocabulary: int = 248320,
) -> Model:
    settings = decoder_settings(layers, width, inner, vocabulary, heads, kv_heads, 256)
    settings |= {
        "context_length": 262144,
        "rope.freq_base": 1e7,
        "rope.dimension_count": 64,
        "rope.dimension_sections": [11, 11, 10, 0],
        "ssm.conv_kernel": 4,
        "ssm.inner_size": value_heads * 128,
        "ssm.state_size": 128,
        "ssm.time_step_rank": value_heads,
        "ssm.group_count": 16,
        "full_attention_interval": 4,
    }
    if experts:
        settings |= {
            "expert_count": experts,
            "expert_used_count": 8,
            "expert_feed_forward_length": inner,
            "expert_shared_feed_forward_length": inner,
        }
    tensors = outer_tensors(width, vocabulary, "Q4_K", "Q6_K")
    for layer in range(layers):
        wide = wide_format(layer, layers)
        parts = norms(width, "attn", "post_attention")
        if experts:
            parts += [("ffn_gate_inp", (width, experts), "F32"), ("ffn_gate_inp_shexp", (width,), "F32")]
            parts += feed_forward(width, inner, wide, "_exps", experts)
        parts += feed_forward(width, inner, wide, "_shexp" if experts else "")
        if layer % 4 == 3:
            parts += attention(width, heads * 256, kv_heads * 256, wide, has_gate=True)
            parts += norms(256, "attn_q", "attn_k")
        else:
            tensors += delta_net(layer, width, value_heads, wide)
        tensors += layer_weights(layer, parts)
    return Model("qwen35moe" if experts else "qwen35", settings, tensors)


def gated_streams(name: str, width: int, injects: bool = True) -> list[Part]:
    down = (f"{name}_down_inject", 324) if injects else (f"{name}_down", 320)
    parts: list[Part] = [(down[0], (4 * width, down[1]), "Q4_K"), (f"{name}_up", (320, 4 * width), "Q4_K")]
    return norms(4 * width, name) + parts


def flash_next(
    *,
    layers: int = 48,
    width: int = 2560,
    inner: int = 640,
    experts: int = 512,
    vocabulary: int = 248320,
    rows_used: int = 200003,
) -> Model:
    """Qwen3.8-Flash-Next. Each head of its n-gram table has 20 million rows, but hashes into `rows_used`."""
    base = qwen35(
        layers=layers,
        width=width,
        inner=inner,
        heads=24,
        kv_heads=2,
        value_heads=48,
        experts=experts,
        vocabulary=vocabulary,
    )
    first_rows = [head * 20_000_096 for head in range(16)]
    settings = base.settings.copy()
    settings |= {
        "expert_used_count": 10,
        "hyper_connection.count": 4,
        "hyper_connection.low_rank": 320,
        "attention.indexer.head_count": 4,
        "attention.indexer.key_length": 128,
        "attention.indexer.top_k": 2048,
        "attention.compress_ratios": [4 if layer % 4 == 3 else 0 for layer in range(layers)],
        "embedding_length_per_layer_input": 160,
        "ple.layers": [min(1, layers - 1)],
        "ple.ngram_size": 3,
        "ple.heads_per_ngram": 8,
        "ple.conv_kernel": 4,
        "ple.eos_token_id": 2,
        "ple.layer_multipliers": LongIntegers(3**27 + 2 * 7 ** (13 + place) for place in range(3)),
        "ple.head_offsets": LongIntegers(first_rows),
        "ple.head_vocab_sizes": LongIntegers(rows_used - head for head in range(16)),
    }
    # The streams take the place of these norms.
    replaced = ("output_norm.weight", "attn_norm.weight", "post_attention_norm.weight")
    tensors = [tensor for tensor in base.tensors if not tensor.name.endswith(replaced)]
    written = tuple(range(first, first + rows_used) for first in first_rows)
    tensors.append(Tensor("per_layer_token_embd.weight", (160, 320_001_536), "Q4_K", written))
    tensors += [
        Tensor(f"{name}.weight", shape, kind)
        for name, shape, kind in gated_streams("output_hc", width, False)
    ]
    for layer in range(layers):
        parts = gated_streams("hc_attn", width) + gated_streams("hc_ffn", width)
        if layer % 4 == 3:
            parts += [("indexer.q_proj", (width, 512), "Q4_K"), ("indexer.k_proj", (width, 128), "Q4_K")]
            parts += norms(128, "indexer.q", "indexer.k")
        if layer == min(1, layers - 1):
            parts += [("ple_key", (2560, 4 * width), "Q4_K"), ("ple_value", (2560, width), "Q4_K")]
            parts += [(f"ple_norm_{name}", (4 * width,), "F32") for name in ("key", "query", "conv")]
            parts.append(("ple_conv1d", (4, 4 * width), "F32"))
        tensors += layer_weights(layer, parts)
    shortened = [replace(t, format=with_short_blocks([(t.name, t.shape, t.format)])[0][2]) for t in tensors]
    return Model("qwen4exp", settings, shortened)


def gpt_oss(
    *, layers: int, experts: int, width: int = 2880, inner: int = 2880, vocabulary: int = 201088
) -> Model:
    settings = decoder_settings(layers, width, inner, vocabulary, 64, 8, 64)
    settings |= {
        "context_length": 131072,
        "expert_count": experts,
        "expert_used_count": 4,
        "expert_feed_forward_length": inner,
        "attention.sliding_window": 128,
        "rope.freq_base": 150000.0,
        "rope.scaling.type": "yarn",
        "rope.scaling.factor": 32.0,
        "rope.scaling.original_context_length": 4096,
    }
    biased: list[Part] = [(name, shape, "Q8_0") for name, shape, _ in attention(width, 4096, 512, "Q8_0")]
    biased += [("ffn_gate_inp", (width, experts), "F32")]
    biased += [
        (name, shape, "MXFP4") for name, shape, _ in feed_forward(width, inner, "MXFP4", "_exps", experts)
    ]
    tensors = outer_tensors(width, vocabulary, "Q8_0", "Q8_0")
    for layer in range(layers):
        tensors += layer_weights(
            layer, [*norms(width, "attn", "post_attention"), ("attn_sinks", (64,), "F32"), *biased]
        )
        tensors += [Tensor(f"blk.{layer}.{name}.bias", shape[1:], "F32") for name, shape, _ in biased]
    return Model("gpt-oss", settings, tensors)


def with_short_blocks(parts: list[Part]) -> list[Part]:
    """A row that is no multiple of 256 cannot be a K-quant, and gets a format with blocks of 32."""
    shorter = {"Q4_K": "Q5_0", "Q6_K": "Q8_0"}
    return [(name, shape, shorter.get(kind, kind) if shape[0] % 256 else kind) for name, shape, kind in parts]


def gemma4(
    *,
    layers: int,
    width: int,
    inner: int,
    heads: int,
    kv_heads: int,
    experts: int = 0,
    expert_inner: int = 704,
    vocabulary: int = 262144,
) -> Model:
    """Every sixth layer has no window, a quarter of the KV heads, heads of 512, and values from its keys."""
    has_window = [int(layer % 6 != 5) for layer in range(layers)]
    kv_heads_by_layer = [kv_heads if slides else kv_heads // 4 for slides in has_window]
    settings = decoder_settings(layers, width, inner, vocabulary, heads, kv_heads, 512)
    settings |= {
        "context_length": 262144,
        "attention.head_count_kv": kv_heads_by_layer,
        "attention.key_length_swa": 256,
        "attention.value_length_swa": 256,
        "attention.sliding_window": 1024,
        "attention.sliding_window_pattern": has_window,
        "attention.shared_kv_layers": 0,
        "embedding_length_per_layer_input": 0,
        "final_logit_softcapping": 30.0,
        "rope.freq_base": 1e6,
        "rope.freq_base_swa": 1e4,
        "rope.dimension_count": 512,
        "rope.dimension_count_swa": 256,
    }
    if experts:
        settings |= {
            "expert_count": experts,
            "expert_used_count": 8,
            "expert_feed_forward_length": expert_inner,
        }
    tensors = [*outer_tensors(width, vocabulary, "Q6_K", None), Tensor("rope_freqs.weight", (256,), "F32")]
    for layer, slides in enumerate(has_window):
        wide, size = wide_format(layer, layers), 256 if slides else 512
        parts = attention(width, heads * size, kv_heads_by_layer[layer] * size, wide)
        parts = [part for part in parts if slides or part[0] != "attn_v"]
        parts += norms(width, "attn", "post_attention", "ffn", "post_ffw") + norms(size, "attn_q", "attn_k")
        parts += [*feed_forward(width, inner, wide), ("layer_output_scale", (1,), "F32")]
        if experts:
            parts += [
                (name, (width,), "F32") for name in ("pre_ffw_norm_2", "post_ffw_norm_1", "post_ffw_norm_2")
            ]
            parts += [
                ("ffn_gate_inp", (width, experts), "F32"),
                ("ffn_gate_up_exps", (width, 2 * expert_inner, experts), "Q4_K"),
                ("ffn_down_exps", (expert_inner, width, experts), wide),
            ]
            scales = {"ffn_gate_inp": width, "ffn_down_exps": experts}
            tensors += [
                Tensor(f"blk.{layer}.{name}.scale", (count,), "F32") for name, count in scales.items()
            ]
        tensors += layer_weights(layer, with_short_blocks(parts))
    return Model("gemma4", settings, tensors)


def mamba2(layer: int, width: int, heads: int, groups: int) -> list[Tensor]:
    inner = heads * 64
    channels = inner + 2 * groups * 128
    parts: list[Part] = [
        ("ssm_in", (width, inner + channels + heads), "Q4_K"),
        ("ssm_conv1d", (4, channels), "F32"),
        ("ssm_norm", (inner // groups, groups), "F32"),
        ("ssm_out", (inner, width), "Q4_K"),
    ]
    vectors = {
        "ssm_conv1d.bias": (channels,),
        "ssm_dt.bias": (heads,),
        "ssm_a": (1, heads),
        "ssm_d": (1, heads),
    }
    tensors = [Tensor(f"blk.{layer}.{name}", shape, "F32") for name, shape in vectors.items()]
    return tensors + layer_weights(layer, with_short_blocks(parts))


def nemotron3_nano(
    *, layers: int = 52, width: int = 2688, inner: int = 1856, experts: int = 128, vocabulary: int = 131072
) -> Model:
    """A layer is Mamba-2 (M), attention (*) or experts (E)."""
    published = "MEMEM*E" * 5 + "MEMEMEM*E" + "ME" * 4
    pattern = [published[layer % len(published)] for layer in range(layers)]
    settings = decoder_settings(layers, width, inner, vocabulary, 32, 2, 128)
    settings |= {
        "context_length": 262144,
        "feed_forward_length": [inner * (kind == "E") for kind in pattern],
        "attention.head_count_kv": [2 * (kind == "*") for kind in pattern],
        "attention.layer_norm_epsilon": 1e-6,
        "rope.scaling.finetuned": False,
        "ssm.conv_kernel": 4,
        "ssm.inner_size": 64 * 64,
        "ssm.state_size": 128,
        "ssm.time_step_rank": 64,
        "ssm.group_count": 8,
        "expert_count": experts,
        "expert_used_count": 6,
        "expert_feed_forward_length": inner,
        "expert_shared_count": 1,
        "expert_shared_feed_forward_length": 2 * inner,
        "expert_weights_norm": True,
        "expert_weights_scale": 2.5,
    }
    tensors = outer_tensors(width, vocabulary, "Q8_0", "Q8_0")
    for layer, kind in enumerate(pattern):
        wide, parts = wide_format(layer, layers), norms(width, "attn")
        if kind == "M":
            tensors += mamba2(layer, width, heads=64, groups=8)
        elif kind == "*":
            parts += attention(width, 32 * 128, 2 * 128, wide)
        else:
            gated = feed_forward(width, inner, wide, "_exps", experts) + feed_forward(
                width, 2 * inner, wide, "_shexp"
            )
            parts += [part for part in gated if "gate" not in part[0]]
            parts.append(("ffn_gate_inp", (width, experts), "F32"))
            tensors.append(Tensor(f"blk.{layer}.exp_probs_b.bias", (experts,), "F32"))
        tensors += layer_weights(layer, with_short_blocks(parts))
    return Model("nemotron_h_moe", settings, tensors)


def glm_flash(
    *, layers: int = 47, width: int = 2048, inner: int = 1536, experts: int = 64, vocabulary: int = 154880
) -> Model:
    """Latent attention with 20 heads. The first layer is dense, and five times the model's width."""
    settings = decoder_settings(layers, width, 5 * width, vocabulary, 20, 1, 512 + 64)
    settings |= {
        "context_length": 202752,
        "rope.freq_base": 1e6,
        "rope.dimension_count": 64,
        "attention.q_lora_rank": 768,
        "attention.kv_lora_rank": 512,
        "attention.value_length": 512,
        "attention.key_length_mla": 256,
        "attention.value_length_mla": 256,
        "leading_dense_block_count": 1,
        "expert_count": experts,
        "expert_used_count": 4,
        "expert_feed_forward_length": inner,
        "expert_shared_count": 1,
        "expert_gating_func": 2,
        "expert_weights_norm": True,
        "expert_weights_scale": 1.8,
    }
    latent_attention: list[Part] = [
        ("attn_q_a", (width, 768), "Q4_K"),
        ("attn_q_b", (768, 20 * 256), "Q4_K"),
        ("attn_kv_a_mqa", (width, 512 + 64), "Q4_K"),
        ("attn_k_b", (192, 512, 20), "Q4_K"),
        ("attn_v_b", (512, 256, 20), "Q4_K"),
        ("attn_output", (20 * 256, width), "Q4_K"),
    ]
    tensors = outer_tensors(width, vocabulary, "Q4_K", "Q6_K")
    for layer in range(layers):
        wide = wide_format(layer, layers)
        parts = (
            norms(width, "attn", "ffn") + norms(768, "attn_q_a") + norms(512, "attn_kv_a") + latent_attention
        )
        if layer == 0:
            parts += feed_forward(width, 5 * width, wide)
        else:
            parts += feed_forward(width, inner, wide, "_exps", experts) + feed_forward(
                width, inner, wide, "_shexp"
            )
            parts.append(("ffn_gate_inp", (width, experts), "F32"))
            tensors.append(Tensor(f"blk.{layer}.exp_probs_b.bias", (experts,), "F32"))
        tensors += layer_weights(layer, with_short_blocks(parts))
    return Model("deepseek2", settings, tensors)


gemma3 = partial(dense, "gemma3", vocabulary=262144)

# Each takes other sizes as keywords: layers, width, inner and vocabulary.
MODELS: dict[str, Callable[..., Model]] = {
    "llama-3.2-3b": partial(dense, "llama", layers=28, width=3072, inner=8192, vocabulary=128256, heads=24),
    "qwen3-8b": partial(
        dense, "qwen3", layers=36, width=4096, inner=12288, vocabulary=151936, heads=32, is_tied=False
    ),
    "qwen3.5-35b-a3b": partial(
        qwen35, layers=40, width=2048, inner=512, heads=16, kv_heads=2, value_heads=32, experts=256
    ),
    "qwen3.6-27b": partial(qwen35, layers=64, width=5120, inner=17408, heads=24, kv_heads=4, value_heads=48),
    "qwen3.8-flash-next": flash_next,
    "gpt-oss-20b": partial(gpt_oss, layers=24, experts=32),
    "gpt-oss-120b": partial(gpt_oss, layers=36, experts=128),
    "gemma-3-4b": partial(gemma3, layers=34, width=2560, inner=10240, heads=8, kv_heads=4, head_size=256),
    "gemma-3-27b": partial(gemma3, layers=62, width=5376, inner=21504, heads=32, kv_heads=16),
    "gemma-4-26b-a4b": partial(gemma4, layers=30, width=2816, inner=2112, heads=16, kv_heads=8, experts=128),
    "gemma-4-31b": partial(gemma4, layers=60, width=5376, inner=21504, heads=32, kv_heads=16),
    "nemotron-3-nano": nemotron3_nano,
    "glm-4.7-flash": glm_flash,
}
