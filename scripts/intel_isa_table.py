"""Compiles SPIR-V with ocloc, and tabulates and checks the kernels that an Intel GPU runs by default.

Fails if a kernel lacks the dp4a or dpas instructions that it is written for, or if one of the main
kernels uses scratch memory. Scratch bytes are per hardware thread, for all its lanes.
"""

import argparse
import hashlib
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from machine_code import Kernel, add_options, names_of, report

# The variants replace these portable kernels, and a device of width 8 has its own of some more.
REPLACED = r"^(Matvec|FloatMatmul|ExpertGate|ExpertDown)<SyclThread|StandIn|Thread<(32|64)>"
NOT_RUN = {
    8: rf"{REPLACED}|(Dp4a|Xmx)\w*<16>|Attention<SyclThread<16>",
    16: rf"{REPLACED}|Thread<8>|SmallRegisterThread",
}


def symbols_in(data: bytes) -> list[str]:
    return sorted({symbol.decode() for symbol in re.findall(rb"_ZTSN6trivet12sycl_backend5Entry\w+", data)})


def compile_image(image: Path, device: str, folder: Path) -> Path:
    """Gives the folder of the binary and its assembly, which is reused for the same image."""
    out = folder.resolve() / hashlib.sha256(image.read_bytes()).hexdigest()[:16]
    if not any(out.glob("*.bin")):
        dump = {
            "IGC_ShaderDumpEnable": "1",
            "IGC_ShaderDumpRegexFilter": r"\.asm",
            "IGC_DumpToCustomDir": str(out),
        }
        command = ["ocloc", "compile", "-q", "-spirv_input", "--format", "zebin", "-device", device]
        command += ["-file", str(image.resolve()), "-out_dir", str(out)]
        out.mkdir(parents=True, exist_ok=True)  # An older compiler dumps a file where it runs.
        done = subprocess.run(command, cwd=out, env={**os.environ, **dump}, capture_output=True, text=True)
        if done.returncode != 0:
            sys.exit(f"error: ocloc fails on {image}:\n{done.stdout}{done.stderr}")
    return out


def kernels_in(folder: Path) -> Iterator[Kernel]:
    """After a spill the compiler may try again and dump both attempts; the binary says what it has kept."""
    notes = next(folder.glob("*.bin")).read_bytes().decode("latin-1").partition("\nkernels:")[2]
    texts = [path.read_text() for path in folder.glob("*.asm")]
    entries = re.findall(r"^  - name: +(_ZTS\w+)\n((?:    .*\n)+)", notes, re.MULTILINE)
    entries = [(symbol, entry) for symbol, entry in entries if "execution_env:" in entry]
    for name, (symbol, entry) in zip(names_of([symbol for symbol, _ in entries]), entries, strict=True):
        assembly = max((text for text in texts if f"//.kernel {symbol}\n" in text), key=len)
        dots, matrix = (len(re.findall(rf"^[^/\n]* {op}", assembly, re.MULTILINE)) for op in ("dp4a", "dpas"))
        registers = int(re.findall(r"grf_count: +(\d+)", entry)[0])
        stated = re.findall(r"(?:spill|private)_size: +(\d+)", entry)
        buffers = re.findall(r"usage: +\w+_space\s+size: +(\d+)", entry)
        yield Kernel(name, dots, matrix, registers, sum(map(int, stated or buffers)))


def kernels_of(device: str, options: argparse.Namespace) -> list[Kernel]:
    def is_wanted(name: str) -> bool:
        return bool(re.search(options.kernel, name)) and not re.search(NOT_RUN[options.width], name)

    images = [file for file in options.images if any(map(is_wanted, names_of(symbols_in(file.read_bytes()))))]
    folder = options.output / device
    jobs = int(os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or os.cpu_count() or 1)
    with ThreadPoolExecutor(jobs) as pool:
        compiled = list(pool.map(lambda image: compile_image(image, device, folder), images))
    return [kernel for out in compiled for kernel in kernels_in(out) if is_wanted(kernel.name)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", nargs="+", type=Path)
    parser.add_argument("--device", required=True, help="as ocloc names it")
    parser.add_argument(
        "--width", required=True, type=int, choices=NOT_RUN, help="its native sub-group width"
    )
    parser.add_argument("--output", required=True, type=Path, help="a folder for this compiler's results")
    add_options(parser)
    arguments = parser.parse_args()
    sys.exit(report({arguments.device: kernels_of(arguments.device, arguments)}, arguments, set()))
