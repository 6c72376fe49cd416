"""The table that the checks of Intel's and AMD's machine code print, and what they demand of each kernel."""

import argparse
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

# Patterns for a kernel's name.
WITH_DOTS = r"Int8Input|^IntegerMatmul|^PromptAttention<Hip"
ON_MATRIX_UNITS = r"^Matrix"
MAY_NOT_SPILL = (
    r"^(\w*(Matvec|Matmul|Attention|Delta|Conv)|Expert(Gate|Down)|RouterLogits|ChooseExperts|Norm|Pointwise)"
)


@dataclass(frozen=True)
class Kernel:
    name: str
    dots: int  # packed dot products
    matrix: int  # matrix instructions
    registers: int
    scratch: int  # bytes in memory: spills, and arrays with run-time indices


def output_of(*command: str, text: str = "") -> str:
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def names_of(symbols: list[str]) -> list[str]:
    """Such as DecodeAttention<HipThread<32>, 256>: an entry point's second template argument."""
    names = []
    for line in output_of("c++filt", text="\n".join(symbols)).splitlines():
        plain = re.sub(r"\w+::|, trivet::hip::AnyArchitecture| (?=>)", "", line)
        arguments = [""]
        depth = 0
        for letter in plain.partition("<")[2]:
            depth += (letter == "<") - (letter == ">")
            if depth < 0 or (depth == 0 and letter == ","):
                arguments.append("")
            else:
                arguments[-1] += letter
        names.append(arguments[1].strip() if len(arguments) > 1 else plain)
    return names


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--kernel", default="", help="a pattern for names; each match gets a row of its own")
    parser.add_argument("--may-spill", default="^$", help="a pattern for 'DEVICE NAME'")


def faults(device: str, kernel: Kernel, has_dots: bool, may_spill: str) -> Iterator[str]:
    # A row needs eight dot products for each chunk.
    if has_dots and re.search(WITH_DOTS, kernel.name) and kernel.dots < 8:
        yield f"has only {kernel.dots} packed dot products"
    if re.search(ON_MATRIX_UNITS, kernel.name) and not kernel.matrix:
        yield "has no matrix instruction"
    excused = re.search(may_spill, f"{device} {kernel.name}")
    if kernel.scratch and re.search(MAY_NOT_SPILL, kernel.name) and not excused:
        yield f"keeps {kernel.scratch} bytes in scratch memory"


def print_table(found: dict[str, list[Kernel]], each: bool) -> None:
    """A row for several instances of a template has the largest of their figures."""
    print("| Device | Kernel | Instances | With scratch | Dots | Matrix | Registers | Scratch bytes |")
    print("|---|---|---|---|---|---|---|---|")
    for device, kernels in found.items():
        rows = defaultdict(list)
        for kernel in kernels:
            rows[kernel.name if each else kernel.name.partition("<")[0]].append(kernel)
        for title, own in sorted(rows.items()):
            most = [
                max(getattr(k, field) for k in own) for field in ("dots", "matrix", "registers", "scratch")
            ]
            cells = [device, title, len(own), sum(kernel.scratch > 0 for kernel in own), *most]
            print("|", " | ".join(map(str, cells)), "|")


def report(found: dict[str, list[Kernel]], options: argparse.Namespace, without_dots: set[str]) -> str | None:
    """Prints the table, and gives the errors, if any."""
    if not found or not all(found.values()):
        return "error: a device has no kernel with such a name, in a form that the script knows"
    print_table(found, each=bool(options.kernel))
    errors = [
        f"error: on {device}, {kernel.name} {fault}"
        for device, kernels in found.items()
        for kernel in kernels
        for fault in faults(device, kernel, device not in without_dots, options.may_spill)
    ]
    return "\n".join(errors) or None
