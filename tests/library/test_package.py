"""What a new user does: installs the package, and runs the manual's example."""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def quick_settings():
    """The CPU backend alone, built like the main build and beside it, so that ccache has the objects."""
    cache = (ROOT / "build" / "CMakeCache.txt").read_text()
    alike = re.findall(r"^(CCACHE|CMAKE_CXX_COMPILER|CMAKE_UNITY_BUILD|TRIVET_WERROR):\w+=(.*)", cache, re.M)
    defines = [*alike, *((f"TRIVET_{backend}", "OFF") for backend in ("CUDA", "HIP", "SYCL"))]
    return [
        f"-Cbuild-dir={ROOT / 'build-wheel'}",
        *(f"-Ccmake.define.{name}={value}" for name, value in defines),
    ]


def test_installed_package_runs_the_example(tmp_path):
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs" / "kernels.md").read_text(), re.DOTALL)[1]
    install = ["install", "--no-deps", "--no-build-isolation", "--target", tmp_path, *quick_settings()]
    subprocess.run([sys.executable, "-m", "pip", *install, ROOT / "python"], check=True)

    variables = os.environ | {
        "PYTHONPATH": str(tmp_path),
        "TRIVET_KERNELS_DIR": "",
        "CUDA_VISIBLE_DEVICES": "",
    }
    printed = subprocess.check_output([sys.executable, "-c", example], env=variables, cwd=tmp_path, text=True)

    assert printed.strip() == example.rpartition("# ")[2].strip()
    assert (tmp_path / "trivet_kernels" / "include" / "trivet" / "kernels.h").exists()
    assert (tmp_path / "trivet_kernels" / "NOTICE").exists()
    assert (
        "trivet_kernels.sglang:load_plugin" in next(tmp_path.glob("*.dist-info/entry_points.txt")).read_text()
    )
