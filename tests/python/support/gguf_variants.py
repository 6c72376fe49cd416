"""Makes variants of a small random model's GGUF file, with other keys or tensors."""

import functools

import gguf
import numpy as np
from model_folders import Gguf
from random_models import build, config_of, run_logits
from tiny_gguf import write_out, write_tiny_gguf

TOKENS = list(range(5, 300, 7))


class Contents:
    """A file's tensors and keys. `keys` are without the architecture's name, and `foreign_keys` whole."""

    def __init__(self, path):
        file = Gguf(path)
        self.architecture = file.settings["general.architecture"]
        prefix = f"{self.architecture}."
        self.keys = {
            key.removeprefix(prefix): value for key, value in file.settings.items() if key.startswith(prefix)
        }
        self.tokenizer = {"model": "none"}
        self.foreign_keys = {}
        self.tensors = file.weights
        self.blocks = [f"blk.{layer}." for layer in range(self.keys["block_count"])]

    def rename(self, old, new):
        assert any(old in name for name in self.tensors)
        self.tensors = {name.replace(old, new): values for name, values in self.tensors.items()}

    def write(self, path):
        writer = gguf.GGUFWriter(path, self.architecture)
        groups = {
            f"{self.architecture}.": self.keys,
            "tokenizer.ggml.": self.tokenizer,
            "": self.foreign_keys,
        }
        for prefix, keys in groups.items():
            for key, value in keys.items():
                writer.add_key_value(prefix + key, value, gguf.GGUFValueType.get_type(value))
        for name, values in self.tensors.items():
            writer.add_tensor(name, np.ascontiguousarray(values, np.float32))
        write_out(writer)
        return path


def with_byte_tokens(path):
    """The file's contents, with the tokenizer of tiny_gguf.py."""
    contents = Contents(path)
    settings = Gguf(write_tiny_gguf(path.with_name("bytes.gguf"))).settings
    contents.tokenizer = {key.split(".")[-1]: v for key, v in settings.items() if "tokenizer.ggml" in key}
    return contents


def plain_files(trivet, tmp_path_factory):
    """For a fixture: a function that gives a model's file without quirks, and its logits."""

    @functools.cache
    def make(name, **changes):
        folder = tmp_path_factory.mktemp(name)
        file = folder / "plain.gguf"
        build(config_of(name, **changes)).save_pretrained(folder)
        trivet("quantize", folder, file, "F32")
        return file, run_logits(trivet, file, TOKENS, folder, "--device", "CPU")

    return make
