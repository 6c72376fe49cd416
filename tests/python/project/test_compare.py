"""bench/compare.py, with stand-ins for the programs that it runs."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).resolve().parents[3] / "bench" / "compare.py"


def speeds(*rows):
    keys = ("n_prompt", "n_gen", "n_depth", "avg_ts")
    return json.dumps([{**dict(zip(keys, row, strict=True)), "stddev_ts": 0.5} for row in rows])


def fake_program(path, output):
    """It keeps its arguments in PATH.arguments, and fails on a model named broken.gguf."""
    path.write_text(
        f'#!/bin/sh\necho "$*" >"$0.arguments"\ncase $* in *broken.gguf*) exit 3;; esac\necho \'{output}\'\n'
    )
    path.chmod(0o755)
    return path


def compare(*arguments):
    return subprocess.run([sys.executable, SCRIPT, *arguments], capture_output=True, encoding="utf-8")


@pytest.fixture
def model(tmp_path):
    (tmp_path / "tiny.gguf").touch()
    return tmp_path / "tiny.gguf"


@pytest.fixture
def ours(tmp_path):
    return fake_program(tmp_path / "trivet", speeds((512, 0, 0, 900), (0, 128, 64, 30)))


@pytest.fixture
def peer(tmp_path):
    return fake_program(tmp_path / "peer", speeds((0, 128, 64, 20), (512, 0, 0, 1000)))


def test_ratios_pair_equal_workloads(peer, ours, model):
    assert compare(peer, model, "--trivet", ours).stdout.splitlines()[2:] == [
        "| tiny | pp512 | 1000.0 ± 0.5 | 900.0 ± 0.5 | 0.90 |",
        "| tiny | tg128 at depth 64 | 20.0 ± 0.5 | 30.0 ± 0.5 | 1.50 |",
    ]


@pytest.mark.parametrize(
    ("name", "placement"), [("CPU", "-ngl 0 -dev none"), ("CUDA1", "-ngl 999 -dev CUDA1")]
)
def test_both_programs_get_the_same_work(peer, ours, model, name, placement):
    compare(peer, model, "--trivet", ours, "--device", name, "-t", "4", "-p", "8,16", "-n", "2", "-d", "64")
    work = f"-m {model} -p 8,16 -n 2 -d 64 -r 3 -t 4 -o json"
    assert peer.with_suffix(".arguments").read_text() == f"{work} -fa 1 {placement}\n"
    assert ours.with_suffix(".arguments").read_text() == f"bench {work} --device {name}\n"


def test_batches_are_compared_with_the_batched_peer(peer, model, tmp_path):
    row = {"pp": 256, "tg": 64, "pl": 8, "speed_tg": 700}
    batched = fake_program(tmp_path / "llama-batched-bench", "a banner\n" + json.dumps(row))
    own_row = {"n_prompt": 0, "n_gen": 64, "n_depth": 256, "n_parallel": 8, "avg_ts": 2100, "stddev_ts": 1}
    ours = fake_program(tmp_path / "trivet", json.dumps([own_row]))
    result = compare(peer, model, "--trivet", ours, "-np", "8", "-d", "256", "-n", "64", "--peer-flags=-ub 9")
    assert "| tg64 at depth 256, 8 sequences | 700.0 ± 0.0 | 2100.0 ± 1.0 | 3.00 |" in result.stdout
    assert "-c 2560 -npp 256 -ntg 64 -npl 8 -ub 9" in batched.with_suffix(".arguments").read_text()


def test_a_failed_model_keeps_the_others(peer, ours, model):
    broken = model.with_name("broken.gguf")
    broken.touch()
    result = compare(peer, broken, model, "--trivet", ours)
    assert result.returncode == 1
    assert "peer ended with status 3" in result.stderr
    assert "| tiny | pp512 |" in result.stdout


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("usage: ...", "did not print llama-bench's JSON"),
        (speeds((64, 0, 0, 5)), "llama-bench measured pp64"),
    ],
)
def test_unusable_output_is_named(ours, model, tmp_path, output, message):
    result = compare(fake_program(tmp_path / "odd", output), model, "--trivet", ours)
    assert (result.returncode, result.stdout) == (1, "")
    assert message in result.stderr


def test_missing_files_are_named(peer, model):
    assert "cannot run /absent/llama-bench" in compare("/absent/llama-bench", model).stderr
    assert "no model file absent.gguf" in compare(peer, "absent.gguf").stderr
