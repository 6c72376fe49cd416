"""Checks that each layer under src/ uses only itself and the layers before it.

The order is the one in the top CMakeLists.txt. Backends are loaded at run time, so nothing includes one. Only
`base/os` goes past the C++ library to the operating system, and `kernels` holds nothing of one vendor.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

SOURCE_SUFFIXES = {".h", ".c", ".cpp", ".cu", ".cuh", ".hip"}

INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)')
COMMENT_OR_STRING = re.compile(r'//.*|"(?:\\.|[^"\\])*"')

SYSTEM_HEADER = re.compile(
    r"(sys|linux|asm|net|netinet|arpa)/.+|csignal|(dirent|dlfcn|fcntl|glob|grp|link|malloc|netdb|poll|pthread"
    r"|pwd|sched|semaphore|signal|spawn|syslog|termios|unistd)\.h"
)
# The standard headers declare these, so no include reveals their use.
SYSTEM_CALL = re.compile(r"(?<![\w.>])((?:get|set|unset|put)env|system|popen|exit|quick_exit|_Exit|abort)\(")

# A backend defines TRIVET_DEVICE, and the kernels give it a default.
CONDITIONAL = re.compile(r"\s*#\s*(?:if|elif)(?!ndef TRIVET_DEVICE\b)")
VENDOR_NAME = re.compile(r"\b(__(?!attribute__)\w+|sycl::\w+|asm|(?:thread|block)Idx)\b")


def read_layers(root: Path) -> list[str]:
    found = re.search(r"foreach\(layer\s+([^)]+)\)", (root / "CMakeLists.txt").read_text())
    if found is None:
        sys.exit("error: CMakeLists.txt has no 'foreach(layer ...)' to take the order of layers from")
    return found[1].split()


def layer_of(path: str, layers: list[str]) -> str | None:
    return max((layer for layer in layers if path.startswith(layer + "/")), key=len, default=None)


def may_include(user: str, header: str, layers: list[str]) -> bool:
    used = layer_of(header, layers)
    if used is None or ".." in header:
        return False
    is_module = used.startswith("backends/") and used != "backends/common"
    return used == user or (layers.index(used) < layers.index(user) and not is_module)


def include_faults(layer: str, header: str, quoted: bool, layers: list[str]) -> Iterator[str]:
    if quoted or layer_of(header, layers) is not None:
        if not may_include(layer, header, layers):
            yield f"the layer {layer} may not include {header}"
    elif layer == "kernels" and not re.fullmatch(r"\w+", header):
        yield f"kernels may include standard headers, but not {header}"


def code_faults(layer: str, code: str) -> Iterator[str]:
    if layer == "kernels" and CONDITIONAL.match(code):
        yield "kernels have no #if; make the difference a primitive of the thread context"
    elif layer == "kernels" and (name := VENDOR_NAME.search(code)):
        yield f"kernels may not use {name[1]}; make it a primitive of the thread context"


def system_faults(line: str) -> Iterator[str]:
    if (include := INCLUDE.match(line)) and SYSTEM_HEADER.fullmatch(include[2]):
        yield f"only base/os may include the operating system's {include[2]}"
    elif call := SYSTEM_CALL.search(COMMENT_OR_STRING.sub("", line)):
        yield f"only base/os may call {call[1]}"


def faults_of(line: str, layer: str, layers: list[str]) -> Iterator[str]:
    if include := INCLUDE.match(line):
        return include_faults(layer, include[2], include[1] == '"', layers)
    return code_faults(layer, COMMENT_OR_STRING.sub("", line))


def violations(root: Path) -> Iterator[str]:
    layers = read_layers(root)
    for file in sorted((root / "src").rglob("*")):
        if file.suffix not in SOURCE_SUFFIXES:
            continue
        name = file.relative_to(root / "src").as_posix()
        layer = layer_of(name, layers)
        if layer is None:
            yield f"src/{name}: its folder is not among the layers in CMakeLists.txt"
            continue
        for number, line in enumerate(file.read_text(encoding="utf-8").splitlines(), start=1):
            faults = list(faults_of(line, layer, layers))
            if not name.startswith("base/os/"):
                faults += system_faults(line)
            yield from (f"src/{name}:{number}: {fault}" for fault in faults)


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path.cwd())) or None)
