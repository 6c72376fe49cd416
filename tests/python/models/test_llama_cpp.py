"""Files that we write, run by llama.cpp's library. test_converter.py goes the other way."""

import os
import subprocess
import sys

import numpy as np
import pytest
from locations import ROOT
from random_models import MODELS, Oracle, assert_close, build, config_of

NAMES = ["qwen3moe", "qwen35", "qwen35moe", "gpt-oss"]


@pytest.fixture
def their_logits():
    library = os.environ.get("TRIVET_TEST_LIBLLAMA")
    if not library:
        pytest.skip("TRIVET_TEST_LIBLLAMA does not name llama.cpp's libllama.so")
    script = ROOT / "tests/python/support/llama_cpp_oracle.py"
    return lambda *arguments: subprocess.run(
        [sys.executable, script, "logits", library, *arguments], check=True
    )


@pytest.mark.parametrize("name", NAMES)
def test_their_library_reads_what_we_write(trivet, their_logits, tmp_path, name):
    # llama.cpp truncates the ends of gpt-oss's YaRN ramp, so it is compared with a model that does.
    as_they_run_it = config_of(name, **MODELS[name][2]) if name == "gpt-oss" else config_of(name)
    _, tokens, expected = Oracle.of(build(as_they_run_it), tmp_path / "theirs")
    build(config_of(name)).save_pretrained(tmp_path / "m")
    trivet("quantize", tmp_path / "m", tmp_path / "ours.gguf", "F32")
    their_logits(tmp_path / "ours.gguf", ",".join(map(str, tokens)), tmp_path / "logits.npy")
    assert_close(np.load(tmp_path / "logits.npy"), expected)
