"""Usage, exit status, and the commands that measure: bench, plan, perplexity and logits."""

import csv
import io
import json
import re

import numpy as np
import pytest
from tiny_gguf import BOS, CONTEXT, LAYERS, WIDTH, write_tiny_gguf


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_tiny_gguf(tmp_path_factory.mktemp("commands") / "tiny.gguf")


def test_flags_are_spelled_as_in_llama_cpp(trivet, model):
    flags = ["-ngl", 99, "-ub", 8, "-ctk", "q8_0", "-ctv", "Q8_0", "-fa", "on", "-dev", "none", "-t", 1]
    assert json.loads(trivet("plan", "-m", model, *flags, "--json").stdout)["micro_batch"] == 8
    assert " -ngl," in trivet("plan", "--help").stdout


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["--nonsense"], "--nonsense"),
        (["-c", "-5"], "ctx-size"),
        (["-ub", "0"], " -ub:"),
        (["-ngl", "many"], "many"),
        (["-ctk", "q5_1"], "q5_1"),
        (["--temp", "nan"], "--temp"),
        (["--top-p", "2"], "--top-p"),
        (["-no-cnv"], "-p"),
        (["-hf", "a/b"], "excludes"),
        (["-ts", "1,half"], "1,half"),
        (["-sm", "column"], "column"),
        (["--virtual-devices", "0"], "--virtual-devices"),
    ],
)
def test_wrong_usage_exits_with_2(trivet, model, arguments, named):
    result = trivet("run", "-m", model, *arguments, check=False)
    assert (result.returncode, result.stdout) == (2, "")
    assert named in result.stderr


def test_a_failed_run_exits_with_1(trivet, model, tmp_path):
    for arguments, named in [
        (["-m", tmp_path / "absent.gguf"], "absent.gguf"),
        (["-m", model, "--device", "TPU0"], "CPU"),
        (["-m", model, "--device", "CPU", "--no-cpu"], "--no-cpu"),
    ]:
        result = trivet("run", "-p", "Hi", *arguments, check=False)
        assert (result.returncode, result.stdout) == (1, "")
        assert named in result.stderr


def test_devices_lists_the_cpu_and_explains_absent_backends(trivet):
    result = trivet("devices", "--json")
    devices = {entry["name"]: entry for entry in json.loads(result.stdout)}
    assert devices["CPU"]["memory"] > 0
    assert sum(entry["default"] for entry in devices.values()) == 1
    for backend in ("CUDA", "ROCm", "SYCL"):
        assert f"{backend}0" in devices or re.search(rf"No {backend} device: \S", result.stderr)


def test_bench_takes_lists_of_engine_settings(trivet, model):
    flags = ["--device", "CPU", "-p", 9, "-n", 0, "-r", 1, "-ngl", "0,all", "-ub", "4,64", "-b", 8]
    rows = json.loads(trivet("bench", *flags, "-t", 1, "-t", 2, model, "-o", "json").stdout)
    assert [(row["n_ubatch"], row["n_threads"]) for row in rows] == [(4, 1), (4, 2), (8, 1), (8, 2)] * 2
    titles, _, *lines = trivet("bench", *flags, "-t", 1, model).stdout.splitlines()
    assert "n_ubatch" in titles and "threads" not in titles
    assert [int(line.split("|")[5]) for line in lines] == [4, 8, 4, 8]


def test_bench_runs_every_combination(trivet, model, device):
    flags = ["-m", model, "--device", device, "-p", "0,9", "-n", 3, "-d", "0,40", "-np", "1,3", "-r", 2]
    rows = json.loads(trivet("bench", *flags, "-o", "json").stdout)
    tests = [(row["n_prompt"], row["n_gen"], row["n_depth"], row["n_parallel"]) for row in rows]
    assert tests == [(p, n, d, s) for s in (1, 3) for d in (0, 40) for p, n in ((9, 0), (0, 3))]
    for row in rows:
        rates = np.array(row["samples_ts"])
        tokens = (row["n_prompt"] + row["n_gen"]) * row["n_parallel"]
        assert (row["avg_ts"], row["stddev_ts"]) == pytest.approx((rates.mean(), rates.std(ddof=1)))
        assert row["avg_ns"] == pytest.approx(1e9 * np.mean(tokens / rates), abs=1)


def test_bench_prints_markdown_and_csv(trivet, model):
    flags = ["bench", "-m", model, "-p", 4, "-n", 2, "-r", 1]
    assert re.search(r"\| +pp4 \|.*\n.*\| +tg2 \| +[\d.]+ ± 0.00", trivet(*flags).stdout)
    rows = list(csv.DictReader(io.StringIO(trivet(*flags, "-o", "csv").stdout)))
    assert [(row["n_prompt"], row["n_gen"]) for row in rows] == [("4", "0"), ("0", "2")]


def test_plan_for_a_stated_size(trivet, model):
    def plan(*flags):
        return json.loads(trivet("plan", "-m", model, "--json", "-ub", 8, *flags).stdout)

    (roomy,) = plan("--vram", "8G")["devices"]
    assert roomy["kv_cache"] == LAYERS * CONTEXT * WIDTH * 2 * 2
    assert roomy["total"] == roomy["weights"] + roomy["kv_cache"] + roomy["scratch"]

    size = f"{(roomy['scratch'] * 16 / 15 + 2**20) / 1024}KiB"
    tight = plan("--vram", size)
    host, gpu = tight["devices"]
    assert (tight["context"], host["name"], host["layers"] + gpu["layers"]) == (1024, "CPU", LAYERS)
    assert host["layers"] > 0 and gpu["total"] <= gpu["available"]
    assert "layers run on the CPU" in trivet("plan", "-m", model, "-ub", 8, "--vram", size).stdout
    assert plan("--vram", size, "-c", 2000)["context"] == 2000

    refused = trivet("plan", "-m", model, "--vram", "256K", "--no-cpu", check=False)
    assert refused.returncode == 1 and "available" in refused.stderr
    assert trivet("plan", "-m", model, "--vram", "8", check=False).returncode == 2


def logits_of(trivet, model, tokens, path):
    trivet("logits", "-m", model, "--device", "CPU", "--tokens", ",".join(map(str, tokens)), "-o", path)
    return np.load(path).astype(np.float64)


def test_perplexity_scores_the_second_half_of_each_chunk(trivet, model, tmp_path):
    text = np.random.default_rng(0).integers(ord("a"), ord("z"), size=70).tolist()
    surprises = []
    for chunk in np.reshape([BOS, *text][:42], (2, 21)):
        logits = logits_of(trivet, model, [BOS, *chunk[1:]], tmp_path / "logits.npy")
        surprises += [np.log(np.exp(logits[i]).sum()) - logits[i, chunk[i + 1]] for i in range(10, 20)]

    flags = ["perplexity", "-m", model, "--device", "CPU", "-f", "-"]
    result = trivet(*flags, "-c", 21, "--chunks", 2, input=bytes(text).decode())
    value, error = map(float, re.search(r"PPL = (\S+) \+/- (\S+)", result.stdout).groups())
    assert value == pytest.approx(np.exp(np.mean(surprises)), rel=1e-4)
    assert error == pytest.approx(value * np.std(surprises) / np.sqrt(19), rel=1e-3)
    assert "a chunk takes 512" in trivet(*flags, input="too short", check=False).stderr


def test_a_bad_token_id_keeps_the_old_output(trivet, model, tmp_path):
    output = tmp_path / "logits.npy"
    output.write_text("old")
    result = trivet("logits", "-m", model, "--tokens", "1,259", "-o", output, check=False)
    assert result.returncode == 1 and "token id 259" in result.stderr
    assert output.read_text() == "old"


def test_nan_logits_fail_every_command(trivet, device, tmp_path):
    model = write_tiny_gguf(tmp_path / "poisoned.gguf", poisoned=True)
    for command in [
        ["run", "-p", "Hi"],
        ["bench", "-p", 8, "-n", 0],
        ["bench", "-p", 0, "-n", 2],
        ["perplexity", "-f", "-", "-c", 8],
        ["logits", "--tokens", "1,2", "-o", tmp_path / "logits.npy"],
    ]:
        result = trivet(*command, "-m", model, "--device", device, input="some plain text", check=False)
        assert (result.returncode, result.stdout) == (1, "")
        assert "NaN" in result.stderr
