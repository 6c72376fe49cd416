"""Tabulates and checks the assembly that Intel's GPU compiler left in each of the named folders."""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

FORMATS = ["Q4_K", "Q6_K", "Q8_0"]


@dataclass(frozen=True)
class Kernel:
    title: str
    symbol: str  # a pattern for its mangled name
    dp4a: int = 0  # the fewest that one pass of its inner loop takes
    dpas: int = 0
    may_spill: bool = False


KERNELS = [
    *(Kernel(f"dp4a {name}, 1 token", f"6Matvec.*{name}ELi1E", dp4a=16) for name in FORMATS),
    *(Kernel(f"dp4a {name}, 4 tokens", f"6Matvec.*{name}ELi4E", dp4a=64) for name in FORMATS),
    *(Kernel(f"xmx {name}", f"9XmxMatmul.*{name}", dpas=8) for name in FORMATS),
    Kernel("xmx-attention, head 128", "12XmxAttention", dpas=10),
    Kernel("dp4a-matmul Q4_K", "13IntegerMatmul.*Q4_K", dp4a=256),
    Kernel("portable prompt product Q8_0", "6Matmul.*Q8_0"),
    Kernel("portable prompt attention, head 128", "15PromptAttention", may_spill=True),
    Kernel("decode attention, head 128", "15DecodeAttention", may_spill=True),
]


@dataclass(frozen=True)
class Counts:
    instructions: int
    dp4a: int
    dpas: int
    spilled: int


def count(assembly: str) -> Counts:
    code = [line for line in assembly.splitlines() if not line.startswith("//")]
    instructions = re.search(r"^//\.instCount (\d+)", assembly, re.MULTILINE)
    spilled = re.search(r"^//\.spill size (\d+)", assembly, re.MULTILINE)
    if instructions is None:
        sys.exit("error: this ocloc writes assembly in a form that the script does not know")
    dp4a, dpas = (sum(f" {name}" in line for line in code) for name in ("dp4a", "dpas"))
    return Counts(int(instructions[1]), dp4a, dpas, int(spilled[1]) if spilled else 0)


def find(kernel: Kernel, folder: Path) -> Counts:
    """After a spill the compiler may try again, and then keeps the better attempt."""
    texts = (path.read_text() for path in folder.glob("*.asm"))
    attempts = [
        count(text) for text in texts if re.search(rf"^//\.kernel .*{kernel.symbol}", text, re.MULTILINE)
    ]
    if not attempts:
        sys.exit(f"error: {folder} has no assembly for {kernel.title}")
    return min(attempts, key=lambda counts: counts.spilled)


def faults(kernel: Kernel, counts: Counts) -> Iterator[str]:
    if counts.dp4a < kernel.dp4a:
        yield f"has {counts.dp4a} dp4a instructions, but needs {kernel.dp4a}"
    if counts.dpas < kernel.dpas:
        yield f"has {counts.dpas} dpas instructions, but needs {kernel.dpas}"
    if counts.spilled and not kernel.may_spill:
        yield f"spills {counts.spilled} bytes"


def main(folders: list[Path]) -> list[str]:
    errors = []
    print("| Device | Kernel | Instructions | dp4a | dpas | Spilled bytes |\n|---|---|---|---|---|---|")
    for folder in folders:
        for kernel in KERNELS:
            counts = find(kernel, folder)
            cells = [folder.name, kernel.title, counts.instructions, counts.dp4a, counts.dpas, counts.spilled]
            print("|", " | ".join(map(str, cells)), "|")
            errors += [f"error: on {folder.name}, {kernel.title} {fault}" for fault in faults(kernel, counts)]
    return errors


if __name__ == "__main__":
    sys.exit("\n".join(main([Path(name) for name in sys.argv[1:]])) or None)
