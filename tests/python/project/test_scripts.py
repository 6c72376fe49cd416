"""The parts of scripts/ that need no installation."""

import subprocess
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).resolve().parents[3] / "scripts"


@pytest.mark.parametrize("name", ["setup", "test", "lint"])
def test_scripts_explain_their_usage(name, tmp_path):
    asked = subprocess.run([SCRIPTS / name, "--help"], capture_output=True, text=True, cwd=tmp_path)
    assert asked.returncode == 0
    assert asked.stdout.startswith(f"Usage: scripts/{name}")

    wrong = subprocess.run([SCRIPTS / name, "--scyl"], capture_output=True, text=True, cwd=tmp_path)
    assert wrong.returncode == 2
    assert "unknown option '--scyl'" in wrong.stderr


B580, A770, RAPTOR_LAKE = "8086:e20b:030000", "8086:56a0:030000", "8086:a780:038000"


@pytest.mark.parametrize(
    ("devices", "nodes", "expected"),
    [
        ([], [], "ON"),
        ([B580], [], "SYCL 16"),
        ([A770, RAPTOR_LAKE], [], "SYCL 8"),
        ([B580, RAPTOR_LAKE], [], "SYCL ON"),
        ([B580, "8086:1234:030000"], [], "SYCL ON"),
        (["10de:2330:030200", "8086:7d1d:120000", "8086:1533:020000"], [], "CUDA ON"),
        (["1002:74a1:120000", "1a03:2000:030000"], [], "HIP ON"),
        ([], ["nvidiactl", "kfd"], "CUDA HIP ON"),
        (["1414:008e:030200"], ["dxg"], "CUDA HIP SYCL ON"),
    ],
)
def test_setup_finds_the_backends_and_widths_of_a_machine(devices, nodes, expected, tmp_path):
    for slot, device in enumerate(devices):
        folder = tmp_path / f"sys/bus/pci/devices/0000:0{slot}:00.0"
        folder.mkdir(parents=True)
        for name, value in zip(["vendor", "device", "class"], device.split(":"), strict=True):
            (folder / name).write_text(f"0x{value}\n")
    (tmp_path / "dev").mkdir()
    for node in nodes:
        (tmp_path / "dev" / node).touch()

    script = """source "$1"
    for backend in CUDA HIP SYCL; do if has_gpu_for $backend "$2"; then echo $backend; fi; done
    intel_variants "$2"
    """
    command = ["bash", "-euc", script, "bash", SCRIPTS / "machine.sh", tmp_path]
    assert subprocess.check_output(command, text=True).split() == expected.split()


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("sse4_2 avx", ""),
        ("fma f16c avx2 avx512f avx512bw avx512vl avx512dq", "avx2"),
        ("fma f16c avx2 avx_vnni", "avx2;avx-vnni"),
        ("fma f16c avx2 avx_vnni avx512f avx512bw avx512vl avx512dq avx512_vnni", "avx2;avx512"),
    ],
)
def test_setup_finds_the_instruction_sets_of_a_processor(flags, expected, tmp_path):
    (tmp_path / "proc").mkdir()
    (tmp_path / "proc/cpuinfo").write_text(f"processor\t: 0\nflags\t\t: {flags}\n")
    command = ["bash", "-euc", 'source "$1"; cpu_sets "$2"', "bash", SCRIPTS / "machine.sh", tmp_path]
    assert subprocess.check_output(command, text=True).strip() == expected
