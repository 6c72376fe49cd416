#!/usr/bin/env python3
"""Runs `llama-bench` and `trivet bench` on the same files, and prints their speeds as a Markdown table."""

import argparse
import json
import shlex
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple


class BenchError(Exception):
    """A program failed, or its output is not the expected JSON."""


class Workload(NamedTuple):
    prompt: int
    generated: int
    depth: int

    def __str__(self) -> str:
        name = f"pp{self.prompt}" if self.prompt else f"tg{self.generated}"
        return f"{name} at depth {self.depth}" if self.depth else name


class Speed(NamedTuple):
    """In tokens per second."""

    mean: float
    deviation: float

    def __str__(self) -> str:
        return f"{self.mean:.1f} ± {self.deviation:.1f}"


def measure(command: list[str]) -> dict[Workload, Speed]:
    print(shlex.join(command), file=sys.stderr)
    try:
        result = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    except OSError as error:
        raise BenchError(f"cannot run {command[0]}: {error.strerror}") from error
    if result.returncode != 0:
        raise BenchError(f"{command[0]} ended with status {result.returncode}")
    try:
        return {
            Workload(row["n_prompt"], row["n_gen"], row["n_depth"]): Speed(row["avg_ts"], row["stddev_ts"])
            for row in json.loads(result.stdout)
        }
    except (ValueError, KeyError, TypeError) as error:
        raise BenchError(f"{command[0]} did not print llama-bench's JSON ({error!r})") from error


def shared_flags(options: argparse.Namespace, model: Path) -> list[str]:
    flags = ["-m", str(model), "-p", options.p, "-n", options.n, "-d", options.d, "-r", str(options.r)]
    if options.threads:
        flags += ["-t", str(options.threads)]
    return [*flags, "-o", "json"]


def peer_flags(device: str) -> list[str]:
    """Flash attention, and the whole model on the one device."""
    if device.lower() in ("cpu", "none"):
        return ["-fa", "1", "-ngl", "0", "-dev", "none"]
    return ["-fa", "1", "-ngl", "999", "-dev", device]


def compare(options: argparse.Namespace, model: Path) -> list[str]:
    flags = shared_flags(options, model)
    theirs = measure([options.llama_bench, *flags, *peer_flags(options.peer_device or options.device)])
    ours = measure([options.trivet, "bench", *flags, "--device", options.device])
    if not ours or ours.keys() != theirs.keys():
        tests = [", ".join(map(str, speeds)) or "nothing" for speeds in (theirs, ours)]
        raise BenchError(f"on {model.name}, llama-bench measured {tests[0]}, and trivet {tests[1]}")
    return [
        f"| {model.stem} | {test} | {theirs[test]} | {speed} | {speed.mean / theirs[test].mean:.2f} |"
        for test, speed in ours.items()
    ]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("llama_bench", help="the path of llama-bench")
    parser.add_argument("models", nargs="+", type=Path, help="GGUF files")
    built = Path(__file__).resolve().parents[1] / "build" / "trivet"
    parser.add_argument("--trivet", default=str(built), help="the path of trivet (default: build/trivet)")
    parser.add_argument("--device", default="CPU", help="as `trivet devices` names it (default: CPU)")
    parser.add_argument("--peer-device", help="llama-bench's name for that device, if it differs")
    parser.add_argument("-t", "--threads", type=int, help="CPU threads (default: each program's own)")
    parser.add_argument("-p", default="512", help="prompt lengths, with commas between (default: 512)")
    parser.add_argument("-n", default="128", help="numbers of tokens to generate (default: 128)")
    parser.add_argument("-d", default="0", help="tokens already in the context (default: 0)")
    parser.add_argument("-r", type=int, default=3, help="repetitions (default: 3)")
    options = parser.parse_intermixed_args()
    for model in options.models:
        if not model.is_file():
            parser.error(f"there is no model file {model}")
    return options


def main() -> int:
    options = parse_options()
    rows: list[str] = []
    status = 0
    for model in options.models:
        try:
            rows += compare(options, model)
        except BenchError as error:
            print(f"error: {error}", file=sys.stderr)
            status = 1
    if rows:
        print("| Model | Test | llama.cpp, tokens/s | Trivet, tokens/s | Ratio |")
        print("|---|---|--:|--:|--:|")
        print("\n".join(rows))
    return status


if __name__ == "__main__":
    sys.exit(main())
