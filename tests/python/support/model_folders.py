"""Small Hugging Face folders for the tests of reading, quantizing and downloading."""

import json

import gguf
import numpy as np
from safetensors.numpy import save_file

HIDDEN, HEADS, KV_HEADS, HEAD_SIZE, LAYERS, TOKENS = 256, 4, 2, 64, 2, 40
CONFIG = {
    "architectures": ["LlamaForCausalLM"],
    "hidden_size": HIDDEN,
    "intermediate_size": 288,
    "num_attention_heads": HEADS,
    "num_key_value_heads": KV_HEADS,
    "num_hidden_layers": LAYERS,
    "max_position_embeddings": 512,
    "vocab_size": TOKENS,
}


def random_weights():
    shapes = {
        "model.embed_tokens.weight": (TOKENS, HIDDEN),
        "model.norm.weight": (HIDDEN,),
        "lm_head.weight": (TOKENS, HIDDEN),
    }
    layer = {
        "input_layernorm.weight": (HIDDEN,),
        "self_attn.q_proj.weight": (HEADS * HEAD_SIZE, HIDDEN),
        "self_attn.q_proj.bias": (HEADS * HEAD_SIZE,),
        "self_attn.k_proj.weight": (KV_HEADS * HEAD_SIZE, HIDDEN),
        "self_attn.k_proj.bias": (KV_HEADS * HEAD_SIZE,),
        "self_attn.v_proj.weight": (KV_HEADS * HEAD_SIZE, HIDDEN),
        "self_attn.o_proj.weight": (HIDDEN, HEADS * HEAD_SIZE),
        "post_attention_layernorm.weight": (HIDDEN,),
        "mlp.gate_proj.weight": (288, HIDDEN),
        "mlp.up_proj.weight": (288, HIDDEN),
        "mlp.down_proj.weight": (HIDDEN, 288),
    }
    shapes |= {f"model.layers.{i}.{name}": shape for i in range(LAYERS) for name, shape in layer.items()}
    random = np.random.default_rng(1)
    return {name: random.normal(0, 0.05, shape).astype(np.float16) for name, shape in shapes.items()}


def write_folder(folder, weights=None, shards=1, **config):
    weights = random_weights() if weights is None else weights
    folder.mkdir(parents=True)
    (folder / "config.json").write_text(json.dumps(CONFIG | config))
    if shards == 1:
        save_file(weights, folder / "model.safetensors")
        return folder
    homes = {name: f"model-{i % shards + 1:05}-of-{shards:05}.safetensors" for i, name in enumerate(weights)}
    for file in set(homes.values()):
        save_file({name: weights[name] for name in weights if homes[name] == file}, folder / file)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": homes}))
    return folder


class Gguf:
    """A GGUF file as the `gguf` package reads it."""

    def __init__(self, path):
        reader = gguf.GGUFReader(path)
        self.settings = {key: field.contents() for key, field in reader.fields.items()}
        self.types = {tensor.name: tensor.tensor_type.name for tensor in reader.tensors}
        self.weights = {t.name: np.array(gguf.dequantize(t.data, t.tensor_type)) for t in reader.tensors}
