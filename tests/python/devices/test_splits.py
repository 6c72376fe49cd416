"""Several devices and several ranks, from the command line. tests/engine has the faulty links."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from random_models import Oracle, assert_close, build, config_of
from tiny_gguf import write_tiny_gguf

TOKENS = ",".join(str(7 * i % 250) for i in range(33))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_tiny_gguf(tmp_path_factory.mktemp("splits") / "tiny.gguf")


def virtual(device, *numbers):
    """Flags for some of four virtual devices. The CPU may be named several times instead."""
    names = ["CPU" if device == "CPU" else f"{device.rstrip('0123456789')}{number}" for number in numbers]
    return ["--virtual-devices", 4, "--device", ",".join(names)]


def logits_flags(model, output):
    return ["logits", "-m", model, "--tokens", TOKENS, "-ub", 8, "-t", 1, "-o", output]


def test_switches_and_orders_change_no_bit(trivet, model, device, tmp_path):
    def logits(*flags, env=None):
        trivet(*logits_flags(model, tmp_path / "out.npy"), *flags, env=env)
        return np.load(tmp_path / "out.npy").tobytes()

    expected = logits("--device", device)
    switches = {"GGML_SYCL_ENABLE_HOST_PINNED_MEM": 0, "GGML_CUDA_NO_PEER_COPY": 1}
    assert logits(*virtual(device, 3, 1), "-sm", "none", "-mg", 1) == expected
    assert logits(*virtual(device, 1, 0), "-ts", "3,1", env=switches) == expected
    assert logits(*virtual(device, 2, 1, 0), "--no-pinned-memory", "--no-peer-copy") == expected


def test_plan_shows_what_the_flags_ask_for(trivet, model, device):
    def placed(*flags):
        plan = json.loads(trivet("plan", "-m", model, "--json", *flags).stdout)
        return [
            (entry["name"][-1], entry["layers"], entry["share"], entry["output"]) for entry in plan["devices"]
        ]

    a, b = ("U", "U") if device == "CPU" else ("2", "0")
    devices = virtual(device, 2, 0)
    assert placed(*devices, "-ts", "3/1") == [(a, 3, 1, False), (b, 1, 1, True)]
    assert placed(*devices, "-ts", "0,1") == [(b, 4, 1, True)]
    assert placed(*devices, "-sm", "none", "-mg", 1) == [(b, 4, 1, True)]
    assert placed(*devices, "-sm", "tensor", "-ts", "3,1", "-mg", 1) == [
        (b, 4, 0.25, True),
        (a, 4, 0.75, False),
    ]


@pytest.mark.parametrize(
    ("flags", "named"),
    [(["-ts", "1,1"], "-ts has 2 numbers"), (["-mg", 1], "-mg is 1"), (["-ts", "-1"], "at least 0")],
)
def test_a_split_that_cannot_be_is_refused(trivet, model, flags, named):
    result = trivet("plan", "-m", model, "--device", "CPU", *flags, check=False)
    assert result.returncode == 1 and named in result.stderr


def test_doctor_passes_on_two_devices(trivet, model, device):
    report = json.loads(
        trivet("doctor", *virtual(device, 0, 1), "-m", model, "--memory", "1M", "--json").stdout
    )
    passed = [
        (entry["section"], entry["subject"]) for entry in report["findings"] if entry["status"] == "passed"
    ]
    assert sum(section == "Links" for section, _ in passed) >= 2
    assert ("Model", "layer split, reversed") in passed and ("Model", "row split") in passed
    details = {entry["subject"]: entry["detail"] for entry in report["findings"]}
    assert details["layer split, reversed"].endswith(" alone")


@pytest.fixture
def mpirun(trivet):
    if not shutil.which("mpirun") or not (trivet.path.parent / "backends" / "libtrivet-mpi.so").exists():
        pytest.skip("Open MPI is not installed, or the MPI module is not built")

    jobs = []

    def start(*commands, **variables):
        """One rank for each list of arguments."""
        words = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
        for command in commands:
            words += ["-n", "1", str(trivet.path), *map(str, command), ":"]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        jobs.append(subprocess.Popen(words[:-1], env={**os.environ, **variables}, text=True, **pipes))
        return jobs[-1]

    yield start
    for job in jobs:
        job.terminate()


def finish(job):
    return job.communicate(timeout=300)


def test_ranks_give_the_bits_of_one(trivet, mpirun, model, device, tmp_path):
    trivet(*logits_flags(model, tmp_path / "one.npy"), "--device", device)
    for ranks in (2, 3):
        job = mpirun(*[[*logits_flags(model, tmp_path / "many.npy"), "--device", device]] * ranks)
        _, log = finish(job)
        assert job.returncode == 0 and f"-3 on {device}@{ranks - 1}" in log, log
        assert (tmp_path / "many.npy").read_bytes() == (tmp_path / "one.npy").read_bytes()


def test_each_rank_offloads_its_own_experts(mpirun, device, tmp_path):
    if device == "CPU":
        pytest.skip("the CPU keeps all experts in its own memory")
    folder, tokens, expected = Oracle.of(build(config_of("gpt-oss")), tmp_path / "m")
    command = [
        "logits",
        "-m",
        folder,
        "--tokens",
        ",".join(map(str, tokens[:21])),
        "-o",
        tmp_path / "out.npy",
    ]
    command += [
        "--device",
        device,
        "-t",
        1,
        "-ub",
        20,
        "--cpu-moe",
        "--moe-cache-mib",
        1.1,
        "--moe-bus-share",
        0.5,
    ]
    job = mpirun(command, command)
    _, log = finish(job)
    assert job.returncode == 0 and f"on {device}@1" in log, log
    assert_close(np.load(tmp_path / "out.npy"), expected[:21])


def test_only_rank_0_speaks(trivet, mpirun, model):
    run = ["run", "-m", model, "--device", "CPU", "-t", 1, "-p", "hello", "-n", 40, "--seed", 5]
    assert finish(mpirun(run, run))[0] == trivet(*run).stdout
    bench = ["bench", "-m", model, "--device", "CPU", "-t", 1, "-p", 16, "-n", 4, "-r", 1, "-o", "json"]
    assert [row["devices"] for row in json.loads(finish(mpirun(bench, bench))[0])] == ["CPU/CPU@1"] * 2


def test_a_rank_with_no_model_or_another_ends_the_job(mpirun, model, tmp_path):
    other = write_tiny_gguf(tmp_path / "other.gguf", likely_tokens=b"\xff")
    for path, named in [(tmp_path / "absent.gguf", "rank 1 on"), (other, "rank 1 has another model")]:
        job = mpirun(*[["run", "-m", file, "--device", "CPU", "-p", "a"] for file in (model, path)])
        _, log = finish(job)
        assert job.returncode != 0 and named in log, log


def test_ranks_leave_no_message_behind(trivet, mpirun, model):
    audit = trivet.path.parent / "tests/device/modules/libmpi-audit.so"
    if not audit.exists():
        pytest.skip("the C++ tests are not built")
    run = ["run", "-m", model, "--device", "CPU", "-t", 1, "-p", "a", "-n", 2]
    _, log = finish(mpirun(run, run, run, OMPI_MCA_mca_base_env_list=f"LD_PRELOAD={audit}"))
    assert log.count("audit: 0 unreceived, 0 open") == 3, log


@pytest.mark.parametrize("variable", ["SLURM_STEP_NUM_TASKS", "PMI_SIZE"])
def test_another_launcher_is_warned_of(trivet, model, variable):
    plan = ["plan", "-m", model, "--device", "CPU"]
    assert f"{variable} is 2" in trivet(*plan, env={variable: 2}).stderr
    assert "mpirun" not in trivet(*plan, env={variable: 1}).stderr


def process_of_rank(job, rank):
    for children in Path(f"/proc/{job.pid}/task").glob("*/children"):
        for child in children.read_text().split():
            if f"OMPI_COMM_WORLD_RANK={rank}".encode() in Path(f"/proc/{child}/environ").read_bytes().split(
                b"\0"
            ):
                return int(child)
    raise AssertionError(f"mpirun has no rank {rank}")


@pytest.mark.parametrize(
    ("how", "named"), [(signal.SIGKILL, "rank 1"), (signal.SIGSTOP, "rank 1 has not answered")]
)
def test_a_rank_that_dies_or_freezes_ends_the_job(mpirun, model, how, named):
    bench = ["bench", "-m", model, "--device", "CPU", "-t", 1, "-p", 0, "-n", 1000, "-r", 100000]
    job = mpirun(bench, bench, TRIVET_MPI_TIMEOUT="3")
    assert any("CPU@1" in line for line in job.stderr)
    os.kill(process_of_rank(job, 1), how)
    _, log = finish(job)
    assert job.returncode != 0 and named in log, log
