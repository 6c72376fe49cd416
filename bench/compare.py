#!/usr/bin/env python3
"""Runs `llama-bench` and `trivet bench` on the same files, and prints their speeds as a Markdown table.

With -np, the peer is the `llama-batched-bench` beside `llama-bench`.
"""

import argparse
import json
import shlex
import statistics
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
    sequences: int = 1

    def __str__(self) -> str:
        name = f"pp{self.prompt}" if self.prompt else f"tg{self.generated}"
        if self.depth:
            name += f" at depth {self.depth}"
        return f"{name}, {self.sequences} sequences" if self.sequences > 1 else name


class Speed(NamedTuple):
    """In tokens per second."""

    mean: float
    deviation: float

    def __str__(self) -> str:
        return f"{self.mean:.1f} ± {self.deviation:.1f}"


def output_of(command: list[str]) -> str:
    print(shlex.join(command), file=sys.stderr)
    try:
        result = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    except OSError as error:
        raise BenchError(f"cannot run {command[0]}: {error.strerror}") from error
    if result.returncode != 0:
        raise BenchError(f"{command[0]} ended with status {result.returncode}")
    return result.stdout


def measure(command: list[str]) -> dict[Workload, Speed]:
    try:
        return {
            Workload(row["n_prompt"], row["n_gen"], row.get("n_depth", 0), row.get("n_parallel", 1)): Speed(
                row["avg_ts"], row["stddev_ts"]
            )
            for row in json.loads(output_of(command))
        }
    except (ValueError, KeyError, TypeError) as error:
        raise BenchError(f"{command[0]} did not print llama-bench's JSON ({error!r})") from error


def measure_batches(options: argparse.Namespace, model: Path) -> dict[Workload, Speed]:
    longest, most = (max(map(int, numbers.split(","))) for numbers in (options.d, options.np))
    context = most * (longest + max(map(int, options.n.split(","))))
    command = [str(Path(options.llama_bench).with_name("llama-batched-bench")), "-m", str(model)]
    command += ["-c", str(context), "-npp", options.d, "-ntg", options.n, "-npl", options.np]
    command += [*thread_flags(options), *peer_flags(options), "--output-format", "jsonl"]
    rates: dict[Workload, list[float]] = {}
    for _ in range(options.r):
        for row in (json.loads(line) for line in output_of(command).splitlines() if line.startswith("{")):
            rates.setdefault(Workload(0, row["tg"], row["pp"], row["pl"]), []).append(row["speed_tg"])
    return {test: Speed(statistics.mean(runs), statistics.pstdev(runs)) for test, runs in rates.items()}


def thread_flags(options: argparse.Namespace) -> list[str]:
    return ["-t", str(options.threads)] if options.threads else []


def shared_flags(options: argparse.Namespace, model: Path) -> list[str]:
    flags = ["-m", str(model), "-p", "0" if options.np else options.p, "-n", options.n]
    # Forks of llama.cpp lack this flag.
    if options.d != "0":
        flags += ["-d", options.d]
    return [*flags, "-r", str(options.r), *thread_flags(options), "-o", "json"]


def peer_flags(options: argparse.Namespace) -> list[str]:
    """By default flash attention, and the whole model on the one device."""
    if options.peer_flags is not None:
        return shlex.split(options.peer_flags)
    device = options.peer_device or options.device
    if device.lower() in ("cpu", "none"):
        return ["-fa", "1", "-ngl", "0", "-dev", "none"]
    return ["-fa", "1", "-ngl", "999", "-dev", device]


def compare(options: argparse.Namespace, model: Path) -> list[str]:
    flags = shared_flags(options, model)
    if options.np:
        theirs = measure_batches(options, model)
        flags += ["-np", options.np]
    else:
        theirs = measure([options.llama_bench, *flags, *peer_flags(options)])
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
    parser.add_argument("--peer-flags", help="in place of its -fa, -ngl and -dev, as --peer-flags='-ub 2048'")
    parser.add_argument("-t", "--threads", type=int, help="CPU threads (default: each program's own)")
    parser.add_argument("-p", default="512", help="prompt lengths, with commas between (default: 512)")
    parser.add_argument("-n", default="128", help="numbers of tokens to generate (default: 128)")
    parser.add_argument("-d", default="0", help="tokens already in the context (default: 0)")
    parser.add_argument(
        "-np", help="time generation alone, for batches of this many sequences; needs a -d above 0"
    )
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
