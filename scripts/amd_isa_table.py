"""Tabulates and checks the AMD machine code in the HIP module, or in object files.

Fails if a kernel lacks the dot-product or matrix instructions that it is written for, or if one of
the main kernels uses scratch memory. Scratch bytes are per lane.
"""

import argparse
import re
import shutil
import struct
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from machine_code import Kernel, add_options, names_of, output_of, report

BUNDLE = b"__CLANG_OFFLOAD_BUNDLE__"
WITHOUT_DOTS = {"gfx900", "gfx902", "gfx904", "gfx909", "gfx90c", "gfx1010", "gfx1013"}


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


def tool_folder(compiler: str) -> Path:
    """The folder of the compiler's own LLVM tools, which know its architectures."""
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
    entries = re.findall(fields, notes, re.DOTALL)
    names = names_of([symbol for _, symbol, _, _ in entries])
    for name, (scratch, symbol, registers, wave) in zip(names, entries, strict=True):
        if f"HipThreadILi{wave}E" in symbol and "s_trap" not in bodies[symbol]:  # the others are empty
            dots, matrix = (len(re.findall(op, bodies[symbol])) for op in ("v_dot[24]", "v_wmma|v_mfma"))
            yield Kernel(name, dots, matrix, int(registers), int(scratch))


def main(options: argparse.Namespace) -> str | None:
    tools = tool_folder(options.compiler)
    found: dict[str, list[Kernel]] = defaultdict(list)
    for file in options.files:
        if not file.is_file():
            return f"error: {file} is missing; build the HIP backend first"
        for architecture, code in code_objects(file.read_bytes()):
            kernels = kernels_in(code, architecture, tools)
            found[architecture] += [kernel for kernel in kernels if re.search(options.kernel, kernel.name)]
    return report(found, options, WITHOUT_DOTS)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--compiler", default=shutil.which("hipcc") or "/opt/rocm/bin/hipcc")
    add_options(parser)
    sys.exit(main(parser.parse_args()))
