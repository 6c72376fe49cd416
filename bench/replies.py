#!/usr/bin/env python3
"""Times `trivet run` on a task that copies and one that does not: plain, and with speculative decoding."""

import argparse
import json
import re
import statistics
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

CODE = """def parse_config(path):
    settings = {}
    with open(path, encoding="utf-8") as file:
        for number, line in enumerate(file, start=1):
            line = line.strip()
            if not line or line.startswith("#"):
                continue
            if "=" not in line:
                raise ValueError(f"{path}:{number}: expected KEY=VALUE")
            key, value = line.split("=", 1)
            if key.strip() in settings:
                raise ValueError(f"{path}:{number}: {key} is set twice")
            settings[key.strip()] = value.strip()
    return settings
"""

TASKS = {
    "Edit code": f"Rename `settings` to `options`, and print the whole function.\n\n```python\n{CODE}```",
    "Write prose": "Write a long story about a lighthouse keeper.",
}


class Reply(NamedTuple):
    text: str
    rate: float
    accepted: str


def trivet(options: argparse.Namespace, command: str, *flags: str) -> subprocess.CompletedProcess[str]:
    words = [
        options.trivet,
        command,
        "-m",
        options.model,
        "--device",
        options.device,
        "-n",
        options.n,
        *flags,
    ]
    result = subprocess.run(words, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(result.stderr)
    return result


def reply(options: argparse.Namespace, prompt: str, flags: list[str]) -> Reply:
    result = trivet(options, "run", "-p", prompt, "--seed", "1", *flags)
    found = re.search(r"reply: \d+ tokens at ([\d.]+) t/s(?:, (\d+ of \d+) draft tokens)?", result.stderr)
    if found is None:
        sys.exit(f"the reply was too short to time:\n{result.stderr}")
    return Reply(result.stdout, float(found[1]), found[2] or "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--draft", help="a smaller model of the same vocabulary")
    parser.add_argument("--trivet", default=str(Path(__file__).resolve().parents[1] / "build" / "trivet"))
    parser.add_argument("--device", default="CPU")
    parser.add_argument("-n", default="128", help="the most tokens in a reply (default: 128)")
    parser.add_argument("-r", type=int, default=3, help="repetitions, of which it takes the median")
    options = parser.parse_args()
    ways = {"Plain": ["--spec-type", "none"], "Default": [], "Lookup": ["--spec-type", "lookup"]}
    if options.draft:
        ways["Draft model"] = ["-md", options.draft]

    [bench] = json.loads(trivet(options, "bench", "-p", "0", "-r", str(options.r), "-o", "json").stdout)
    print(f"bench: {bench['avg_ts']:.1f} tokens/s\n")
    print("| Task | Drafter | Tokens/s | Against plain | Accepted | Same text |\n|---|---|--:|--:|--:|---|")
    for task, prompt in TASKS.items():
        # The methods are interleaved, so that a slow period of the machine affects them alike.
        rounds = [[reply(options, prompt, flags) for flags in ways.values()] for _ in range(options.r)]
        rates = [statistics.median(run.rate for run in runs) for runs in zip(*rounds, strict=True)]
        for way, rate, run in zip(ways, rates, rounds[0], strict=True):
            same = "yes" if run.text == rounds[0][0].text else "no"
            print(
                f"| {task} | {way} | {rate:.1f} | {rate / rates[0]:.2f} | {run.accepted} | {same} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
