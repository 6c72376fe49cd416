#!/usr/bin/env python3
"""Times a long prompt's first token: read cold, on the device, from host memory, and from disk.

It starts `trivet serve` with room on the device for one such prompt, and evicts the prompt with another. For
the time from disk it restarts the server. Prompts are token ids, so any tokenizer will do. Two replies
are the same if all their log-probabilities are, to the bit. Flags that it does not know go to the server.
"""

import argparse
import contextlib
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

REPLY_TOKENS = 16
# The tokens that the device has room for beyond one prompt.
SPARE_TOKENS = 256


@dataclass
class Reply:
    seconds_to_first_token: float
    cached_tokens: int
    logprobs: list[float]


def random_prompt(length: int, first_token: int) -> list[int]:
    return [first_token, *random.Random(first_token).choices(range(10, 250), k=length - 1)]


def ask(url: str, prompt: list[int]) -> Reply:
    body = {
        "prompt": prompt,
        "max_tokens": REPLY_TOKENS,
        "temperature": 0,
        "ignore_eos": True,
        "logprobs": 0,
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    request = urllib.request.Request(f"{url}/v1/completions", json.dumps(body).encode())
    reply = Reply(0, 0, [])
    start = time.perf_counter()
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        for event in (json.loads(line[6:]) for line in response if line.startswith(b"data: {")):
            if "error" in event:
                sys.exit(f"the request failed: {event['error']['message']}")
            if event.get("usage"):
                reply.cached_tokens = event["usage"]["prompt_tokens_details"]["cached_tokens"]
            for choice in event["choices"]:
                if not reply.logprobs:
                    reply.seconds_to_first_token = time.perf_counter() - start
                reply.logprobs += (choice.get("logprobs") or {}).get("token_logprobs", [])
    if len(reply.logprobs) != REPLY_TOKENS:
        sys.exit(f"a reply has {len(reply.logprobs)} tokens, and not {REPLY_TOKENS}")
    return reply


@contextlib.contextmanager
def server(command: list[str], log: Path) -> Iterator[str]:
    """Gives the URL of a server that has warmed up, and stops it with SIGTERM."""
    with log.open("w") as sink, subprocess.Popen(command, stderr=sink) as process:
        try:
            while not (listening := re.search(r"Listening on (http://\S+)\n", log.read_text())):
                if process.poll() is not None:
                    sys.exit(f"the server did not start:\n{log.read_text()}")
                time.sleep(0.05)
            ask(listening[1], random_prompt(SPARE_TOKENS // 2, first_token=3))
            yield listening[1]
        finally:
            process.terminate()


def drop_from_page_cache(folder: Path) -> None:
    for path in folder.rglob("*.prompt"):
        with path.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def measure(options: argparse.Namespace, server_flags: list[str], folder: Path) -> dict[str, Reply]:
    command = [options.trivet, "serve", "-m", options.model, "--port", "0", "-np", "1"]
    command += ["-c", str(options.tokens + SPARE_TOKENS), "--cache-disk", str(folder), *server_flags]
    chat = random_prompt(options.tokens, first_token=1)
    logs = [folder / "first.log", folder / "second.log"]
    with server(command, logs[0]) as url:
        replies = {"cold": ask(url, chat), "device": ask(url, chat)}
        ask(url, random_prompt(options.tokens, first_token=2))
        time.sleep(options.pause)
        replies["host"] = ask(url, chat)
    if options.cold_disk:
        drop_from_page_cache(folder)
    with server(command, logs[1]) as url:
        replies["disk"] = ask(url, chat)
    for log in logs:
        sys.stderr.write(log.read_text())
    return replies


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("model", help="such as a file from bench/shapes/generate.py --tokenizer")
    parser.add_argument("--trivet", default="build/trivet", help="the program (default: build/trivet)")
    parser.add_argument("--tokens", type=int, default=32768, help="in the prompt (default: 32768)")
    parser.add_argument("--folder", help="where to make the temporary folder, which takes two prompts")
    parser.add_argument(
        "--pause", type=float, default=2, help="idle seconds before the evicted prompt returns (default: 2)"
    )
    parser.add_argument(
        "--cold-disk", action="store_true", help="drop the files from the system's page cache at the restart"
    )
    options, server_flags = parser.parse_known_args()
    if options.tokens < 2 * SPARE_TOKENS:
        parser.error(f"--tokens must be at least {2 * SPARE_TOKENS}")
    try:
        with tempfile.TemporaryDirectory(dir=options.folder) as folder:
            replies = measure(options, server_flags, Path(folder))
    except urllib.error.HTTPError as error:
        sys.exit(f"the server refused: {error.read().decode()}")
    except OSError as error:
        sys.exit(f"error: {error}")

    # A cold prompt's last step has another shape, and so other last bits. The reference is the device's.
    cold, expected = replies["cold"], replies["device"]
    print(f"{'from':<7}{'first token':>12}{'speed-up':>10}{'cached':>8}  same reply as on the device")
    for name, reply in replies.items():
        seconds = reply.seconds_to_first_token
        same = "yes" if reply.logprobs == expected.logprobs else "no"
        speed_up = cold.seconds_to_first_token / seconds
        print(f"{name:<7}{seconds:>10.3f} s{speed_up:>10.1f}{reply.cached_tokens:>8}  {same}")
    restored = [replies["host"], replies["disk"]]
    if any((r.cached_tokens, r.logprobs) != (expected.cached_tokens, expected.logprobs) for r in restored):
        sys.exit("error: the prompt did not come back as it was")


if __name__ == "__main__":
    main()
