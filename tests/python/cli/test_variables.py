"""llama.cpp's environment variables stand for its flags."""

import json
import os
import re
from pathlib import Path

import pytest
from tiny_gguf import write_tiny_gguf


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_tiny_gguf(tmp_path_factory.mktemp("variables") / "tiny.gguf")


def prefixed(**values):
    return {f"LLAMA_ARG_{name}": value for name, value in values.items()}


def test_a_variable_sets_what_no_flag_does(trivet, model):
    def plan(variables, *flags):
        result = trivet("plan", "--json", "--vram", "8G", *flags, env=variables)
        return json.loads(result.stdout)["context"], json.loads(result.stdout)["micro_batch"], result.stderr

    variables = prefixed(MODEL=model, CTX_SIZE=96, UBATCH=8, PORT=1, JINJA=1, MLOCK="false", THREADS="")
    context, micro_batch, log = plan(variables)
    assert (context, micro_batch) == (96, 8)
    assert "environment: LLAMA_ARG_CTX_SIZE, LLAMA_ARG_MODEL, LLAMA_ARG_UBATCH\n" in log
    assert "warning" not in log
    assert plan(variables, "-c", 64)[:2] == (64, 8)
    for flags in (["-m", model], [model]):
        assert plan(prefixed(HF_REPO="a/b", HF_FILE="c.gguf", CTX_SIZE=96), *flags)[0] == 96


def test_what_trivet_lacks_is_a_warning_and_stops_a_server(trivet, model):
    variables = prefixed(FLASH_ATTN="off", KV_OFFLOAD=0, TEMPERATURE=0.5, N_PREDICT=3)
    result = trivet("run", model, "--device", "CPU", "-p", "Hi", "-v", env=variables)
    assert re.findall(r"warning: (\w+) is ignored", result.stderr) == [*variables][:2]
    assert "--temp 0.5 " in result.stderr and len(result.stdout) == 3 + 1

    result = trivet("serve", model, "--port", 0, env=prefixed(SSL_KEY_FILE="key.pem"), check=False)
    assert result.returncode == 2 and "LLAMA_ARG_SSL_KEY_FILE" in result.stderr
    assert "Usage" in trivet("serve", "--help", env=prefixed(SSL_KEY_FILE="key.pem")).stdout


def test_every_variable_stands_for_a_known_flag(trivet):
    if "TRIVET_TEST_LLAMA_CPP" not in os.environ:
        pytest.skip("set TRIVET_TEST_LLAMA_CPP to llama.cpp's source, whose variables this test goes through")
    source = (Path(os.environ["TRIVET_TEST_LLAMA_CPP"]) / "common/arg.cpp").read_text()
    names = re.findall(r'set_env\("(LLAMA_\w+)"', source)
    assert len(names) > 100
    result = trivet("run", "-m", "absent.gguf", env=dict.fromkeys(names, 1), check=False)
    assert "LLAMA_ARG_CTX_SIZE" in result.stderr
    assert re.findall(r"(\w+) is ignored: run has no flag", result.stderr) == []
