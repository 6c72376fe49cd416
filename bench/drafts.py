#!/usr/bin/env python3
"""Checks that default speculation leaves replies as they are, and counts the steps that it saves and wastes.

It asks two servers, one with `--spec-type none`, for the same greedy and seeded replies, and compares their
tokens and log-probabilities. It times nothing, so its figures repeat.
"""

import argparse
import contextlib
import itertools
import json
import re
import subprocess
import sys
import urllib.request
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from replies import CODE

FORMS = [
    "Write a short story about {}.",
    "Explain {} to a child.",
    "What is the history of {}?",
    "Write a letter to a friend about {}.",
]
TOPICS = ["bees", "the moon", "trains", "bread", "volcanoes", "chess", "rivers", "libraries", "snow", "maps"]
NAMES = ["settings", "line", "key", "value", "path", "number", "file", "parse_config", "open", "enumerate"]
PROMPTS = {
    "Prose": [form.format(topic) for topic, form in itertools.product(TOPICS, FORMS)],
    "Code edits": [
        f"Rename `{name}` to `x`, and print the function.\n\n```python\n{CODE}```" for name in NAMES
    ],
}


@contextlib.contextmanager
def server(options: argparse.Namespace, *flags: str) -> Iterator[str]:
    """Gives its address."""
    words = [options.trivet, "serve", "-m", options.model, "--device", options.device, "--port", "0"]
    with subprocess.Popen([*words, "-c", "1024", *flags], stderr=subprocess.PIPE, text=True) as process:
        try:
            lines = []
            for line in process.stderr or []:
                lines.append(line)
                if found := re.search(r"Listening on (\S+)", line):
                    yield found[1]
                    return
            sys.exit("".join(lines))
        finally:
            process.terminate()


def ask(url: str, body: dict[str, Any]) -> Any:
    request = urllib.request.Request(f"{url}/v1/chat/completions", json.dumps(body).encode())
    with urllib.request.urlopen(request) as response:
        return json.load(response)


def compare(urls: list[str], bodies: list[dict[str, Any]]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for body in bodies:
        plain, drafted = (ask(url, body) for url in urls)
        counts.update(
            replies=1,
            same=int(plain["choices"] == drafted["choices"]),
            tokens=drafted["usage"]["completion_tokens"],
            verified=drafted["timings"].get("draft_n", 0),
            accepted=drafted["timings"].get("draft_n_accepted", 0),
        )
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--trivet", default=str(Path(__file__).resolve().parents[1] / "build" / "trivet"))
    parser.add_argument("--device", default="CPU")
    parser.add_argument("-n", type=int, default=64, help="the most tokens in a reply (default: 64)")
    parser.add_argument("--prompts", type=int, help="the most prompts of each kind (default: 40 and 10)")
    options = parser.parse_args()

    print("| Task | Sampling | Same replies | Tokens | Steps saved | Draft tokens rejected |")
    print("|---|---|--:|--:|--:|--:|")
    differing = 0
    with server(options, "--spec-type", "none") as plain, server(options) as drafted:
        for (task, prompts), sampling in itertools.product(PROMPTS.items(), ("Greedy", "Seeded")):
            common = {"max_tokens": options.n, "logprobs": True, "temperature": 0.8 * (sampling == "Seeded")}
            bodies = [
                common | {"messages": [{"role": "user", "content": prompt}], "seed": seed}
                for seed, prompt in enumerate(prompts[: options.prompts])
            ]
            counts = compare([plain, drafted], bodies)
            differing += counts["replies"] - counts["same"]
            cells = [task, sampling, f"{counts['same']} of {counts['replies']}", counts["tokens"]]
            cells += [counts["accepted"], counts["verified"] - counts["accepted"]]
            print("|", " | ".join(map(str, cells)), "|", flush=True)
    if differing:
        sys.exit(f"{differing} replies differ")


if __name__ == "__main__":
    main()
