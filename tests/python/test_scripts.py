"""The parts of scripts/ that need no installation."""

import subprocess
import sys
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).resolve().parents[2] / "scripts"


@pytest.mark.parametrize("name", ["setup", "test", "lint"])
def test_scripts_explain_their_usage(name, tmp_path):
    asked = subprocess.run([SCRIPTS / name, "--help"], capture_output=True, text=True, cwd=tmp_path)
    assert asked.returncode == 0
    assert asked.stdout.startswith(f"Usage: scripts/{name}")

    wrong = subprocess.run([SCRIPTS / name, "--scyl"], capture_output=True, text=True, cwd=tmp_path)
    assert wrong.returncode == 2
    assert "unknown option '--scyl'" in wrong.stderr


@pytest.mark.parametrize(
    ("file", "header", "complaint"),
    [
        ("cli/a.cpp", "base/b.h", None),
        ("backends/cpu/a.cpp", "backends/cpu/b.h", None),
        ("base/a.h", "cli/b.h", "src/base/a.h:1: the layer base may not include cli/b.h"),
        ("base/a.h", "base/../cli/b.h", "may not include"),
        ("cli/a.cpp", "backends/cpu/b.h", "may not include"),
        ("stray/a.cpp", "base/b.h", "not among the layers"),
    ],
)
def test_layer_check(file, header, complaint, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text("foreach(layer base backends/cpu cli)\n")
    source = tmp_path / "src" / file
    source.parent.mkdir(parents=True)
    source.write_text(f'#include "{header}"\n')
    result = subprocess.run(
        [sys.executable, SCRIPTS / "check_layers.py"], capture_output=True, text=True, cwd=tmp_path
    )
    assert result.returncode == (1 if complaint else 0)
    assert complaint in result.stderr if complaint else not result.stderr
