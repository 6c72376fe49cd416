"""Fixtures for `-hf`. Each model's vocabulary differs, so a token id tells which file was opened."""

import json
import os
import subprocess

import gguf
import numpy as np
import pytest
from mock_hub import FOLDER, MODEL, REPOSITORY, MockHub
from model_folders import write_folder
from tiny_gguf import write_out
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

VARIABLES = ("HF_", "HUGGINGFACE_", "HUGGING_FACE_", "TRANSFORMERS_", "XDG_CACHE")


@pytest.fixture
def make_gguf(tmp_path_factory):
    def make(token_id, tensors_per_part=0):
        """The files of a model in which "x" has this id."""
        folder = tmp_path_factory.mktemp("gguf")
        writer = gguf.GGUFWriter(folder / MODEL, "llama", split_max_tensors=tensors_per_part)
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre("gpt-2")
        writer.add_token_list([*"abcdefgh"[:token_id], "x", "y", "xy"])
        writer.add_token_merges(["x y"])
        for name in ("first", "second"):
            writer.add_tensor(name, np.arange(10_000, dtype=np.float32))
        write_out(writer)
        return {file.name: file.read_bytes() for file in folder.iterdir()}

    return make


@pytest.fixture
def hub(make_gguf):
    with MockHub() as server:
        server.files = make_gguf(1) | {"README.md": b"# A model"}
        yield server


@pytest.fixture
def safetensors_files(tmp_path_factory):
    folder = write_folder(tmp_path_factory.mktemp("source") / "model", shards=2)
    tokenizer = Tokenizer(models.BPE({"y": 0, "xy": 1, "x": 2}, [("x", "y")]))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.save(str(folder / "tokenizer.json"))
    return {file.name: file.read_bytes() for file in folder.iterdir()}


class Client:
    def __init__(self, trivet, hub, home):
        self.trivet, self.cache = trivet, home / "hub"
        inherited = [name for name in os.environ if name.startswith(VARIABLES)]
        self.env = dict.fromkeys(inherited) | {"HF_HOME": home, "HF_ENDPOINT": hub.url, "no_proxy": "*"}
        self.ollama = self.env["OLLAMA_MODELS"] = home.parent / "ollama"

    def __call__(self, *arguments, check=True, **env):
        return self.trivet(*arguments, env=self.env | env, check=check)

    def run(self, name, env, check):
        return self.trivet("tokenize", "-hf", name, "-p", "x", env=self.env | env, check=check)

    def start(self, **options):
        command = [self.trivet.path, "tokenize", "-hf", REPOSITORY, "-p", "x"]
        env = {name: str(value) for name, value in (os.environ | self.env).items() if value is not None}
        return subprocess.Popen(
            command, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
        )

    def token_id(self, quant="", **env):
        (token,) = json.loads(self.run(REPOSITORY + quant, env, check=True).stdout)
        return token

    def error(self, name=REPOSITORY, **env):
        result = self.run(name, env, check=False)
        assert result.returncode == 1
        return result.stderr

    def listed(self, **env):
        return {model["name"]: model for model in json.loads(self("list", "--json", **env).stdout)}

    def named_token_id(self, name, **env):
        return json.loads(self("tokenize", name, "-p", "x", **env).stdout)[0]

    def refusal(self, *arguments, **env):
        result = self(*arguments, check=False, **env)
        assert result.returncode == 1
        return result.stderr

    def blobs(self):
        return sorted(path.name for path in (self.cache / FOLDER / "blobs").iterdir())


@pytest.fixture
def client(trivet, hub, tmp_path):
    return Client(trivet, hub, tmp_path / "home")
