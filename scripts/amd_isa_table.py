"""Tabulates and checks the AMD machine code in the HIP module, or in object files.

Fails if a kernel lacks the dot-product or matrix instructions that it is written for, or if a product or an
attention kernel uses scratch memory.
"""

import argparse
import re
import shutil
import struct
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

BUNDLE = b"__CLANG_OFFLOAD_BUNDLE__"
DECODE_PRODUCTS = {"Matvec", "ExpertGate", "ExpertDown"}
ON_MATRIX_UNITS = {"MatrixMatmul", "MatrixAttention"}
ON_PACKED_DOTS = {"IntegerMatmul", "PromptAttention"}
MAY_NOT_SPILL = DECODE_PRODUCTS | ON_MATRIX_UNITS | ON_PACKED_DOTS | {"DecodeAttention"}
WITHOUT_DOTS = {"gfx900", "gfx902", "gfx904", "gfx909", "gfx90c", "gfx1010", "gfx1013"}


@dataclass(frozen=True)
class Kernel:
    symbol: str
    registers: int
    scratch: int  # the bytes that a lane keeps in memory: spills, and arrays with run-time indices
    dots: int  # v_dot4 and v_dot2
    matrix: int  # v_wmma and v_mfma

    @property
    def template(self) -> str:
        """The first name in the namespace `kernels`, which its length precedes."""
        found = re.search(r"7kernels(\d+)", self.symbol)
        return self.symbol[found.end() :][: int(found[1])] if found else self.symbol


def code_objects(module: bytes) -> Iterator[tuple[str, bytes]]:
    """Each source file leaves a bundle: a count, and then an offset, a size and a name for each target."""
    for bundle in re.finditer(BUNDLE, module):
        (count,) = struct.unpack_from("<Q", module, bundle.end())
        at = bundle.end() + 8
        for _ in range(count):
            offset, size, length = struct.unpack_from("<QQQ", module, at)
            at += 24 + length
            if target := re.search(rb"gfx\w+", module[at - length : at]):
                yield target[0].decode(), module[bundle.start() + offset :][:size]


def output_of(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def tool_folder(compiler: str) -> Path:
    """That of the compiler's own LLVM, which knows its architectures."""
    objdump = output_of(compiler, "--offload-arch=gfx906", "-print-prog-name=llvm-objdump").strip()
    return Path(objdump).resolve().parent


def kernels_in(code: bytes, architecture: str, tools: Path) -> Iterator[Kernel]:
    with tempfile.NamedTemporaryFile() as file:
        file.write(code)
        file.flush()
        notes = output_of(str(tools / "llvm-readelf"), "--notes", file.name)
        assembly = output_of(str(tools / "llvm-objdump"), "-d", f"--mcpu={architecture}", file.name)
    pieces = re.split(r"^[0-9a-f]+ <(\w+)>:$", assembly, flags=re.MULTILINE)
    bodies = dict(zip(pieces[1::2], pieces[2::2], strict=True))
    fields = (
        r"\.private_segment_fixed_size: (\d+).*?\.symbol: +(\w+)\.kd"
        r".*?\.vgpr_count: +(\d+).*?\.wavefront_size: (\d+)"
    )
    for scratch, symbol, registers, wave in re.findall(fields, notes, re.DOTALL):
        if f"HipThreadILi{wave}E" in symbol and "s_trap" not in bodies[symbol]:  # the others are empty
            dots, matrix = (len(re.findall(name, bodies[symbol])) for name in ("v_dot[24]", "v_wmma|v_mfma"))
            yield Kernel(symbol, int(registers), int(scratch), dots, matrix)


def faults(architecture: str, kernels: list[Kernel]) -> Iterator[str]:
    if not any("ByteInput" in kernel.symbol for kernel in kernels):
        yield "there is no integer decode product"
    for kernel in kernels:
        has_dots = "ByteInput" in kernel.symbol or kernel.template in ON_PACKED_DOTS
        # A row takes eight for each chunk.
        if has_dots and architecture not in WITHOUT_DOTS and kernel.dots < 8:
            yield f"{kernel.symbol} has only {kernel.dots} packed dot products"
        if kernel.template in ON_MATRIX_UNITS and not kernel.matrix:
            yield f"{kernel.symbol} has no matrix instruction"
        if kernel.template in MAY_NOT_SPILL and kernel.scratch:
            yield f"{kernel.symbol} spills {kernel.scratch} bytes"


def print_rows(architecture: str, kernels: list[Kernel]) -> None:
    fields = ("dots", "matrix", "registers", "scratch")
    for template in sorted({kernel.template for kernel in kernels}):
        own = [kernel for kernel in kernels if kernel.template == template]
        most = [max(getattr(kernel, field) for kernel in own) for field in fields]
        print("|", " | ".join(map(str, [architecture, template, len(own), *most])), "|")


def main(files: list[Path], compiler: str) -> list[str]:
    tools = tool_folder(compiler)
    found: dict[str, list[Kernel]] = defaultdict(list)
    for file in files:
        if not file.is_file():
            return [f"error: {file} is missing; build the HIP backend first"]
        for architecture, code in code_objects(file.read_bytes()):
            found[architecture] += kernels_in(code, architecture, tools)
    if not found:
        return ["error: there is no AMD machine code in a form that the script knows"]

    errors = []
    print("| Device | Kernel | Instances | Most dots | Most matrix | Most registers | Most scratch bytes |")
    print("|---|---|---|---|---|---|---|")
    for architecture, kernels in found.items():
        print_rows(architecture, kernels)
        errors += [f"error: on {architecture}, {fault}" for fault in faults(architecture, kernels)]
    return errors


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--compiler", default=shutil.which("hipcc") or "/opt/rocm/bin/hipcc")
    arguments = parser.parse_args()
    sys.exit("\n".join(main(arguments.files, arguments.compiler)) or None)
