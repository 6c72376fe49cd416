"""scripts/check_layers.py, on trees of one line."""

import runpy
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).resolve().parents[3] / "scripts" / "check_layers.py"
violations = runpy.run_path(str(SCRIPT))["violations"]


def write_tree(root, file, line):
    (root / "CMakeLists.txt").write_text("foreach(layer base kernels backends/cpu cli)\n")
    source = root / "src" / file
    source.parent.mkdir(parents=True)
    source.write_text(f"{line}\n")
    return root


@pytest.mark.parametrize(
    ("file", "line"),
    [
        ("cli/a.cpp", '#include "base/b.h"'),
        ("backends/cpu/a.cpp", '#include "backends/cpu/b.h"'),
        ("backends/cpu/a.cpp", "#if defined(__AVX2__)"),
        ("base/os/a.cpp", "#include <unistd.h>"),
        ("base/os/a.cpp", 'return std::getenv("HOME");'),
        ("cli/a.cpp", "#include <fmt/format.h>"),
        ("cli/a.cpp", 'app.exit(error); say("call exit(1)");  // not abort()'),
        ("kernels/a.h", "#include <array>"),
        ("kernels/a.h", "#ifndef TRIVET_DEVICE"),
    ],
)
def test_allows(file, line, tmp_path):
    assert list(violations(write_tree(tmp_path, file, line))) == []


@pytest.mark.parametrize(
    ("file", "line", "complaint"),
    [
        ("base/a.h", "#include <cli/b.h>", "may not include cli/b.h"),
        ("base/a.h", '#include "base/../cli/b.h"', "may not include"),
        ("cli/a.cpp", '#include "backends/cpu/b.h"', "may not include"),
        ("stray/a.cpp", '#include "base/b.h"', "not among the layers"),
        ("base/a.cpp", "#include <sys/mman.h>", "the operating system's sys/mman.h"),
        ("cli/a.cpp", 'if (std::getenv("HOME")) return;', "only base/os may call getenv"),
        ("kernels/a.h", "#include <cuda_fp16.h>", "but not cuda_fp16.h"),
        ("kernels/a.h", "#ifdef NVIDIA", "no #if"),
        ("kernels/a.h", "  __syncthreads();", "may not use __syncthreads"),
    ],
)
def test_refuses(file, line, complaint, tmp_path):
    [fault] = violations(write_tree(tmp_path, file, line))
    assert complaint in fault


def test_a_fault_fails_the_script_and_names_its_line(tmp_path):
    write_tree(tmp_path, "base/a.h", '#include "cli/b.h"')
    result = subprocess.run([sys.executable, SCRIPT], capture_output=True, text=True, cwd=tmp_path)
    assert result.returncode == 1
    assert result.stderr == "src/base/a.h:1: the layer base may not include cli/b.h\n"
