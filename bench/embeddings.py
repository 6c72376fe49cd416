#!/usr/bin/env python3
"""Times `trivet serve` and `llama-server` as they embed many short texts with one GGUF file.

Both servers run throughout, and take turns. The time is that of one request with all texts, from its first
byte to the last of the answer. The table also shows that the two give the same vectors.
"""

import argparse
import contextlib
import json
import random
import shlex
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from pathlib import Path

WORDS = (
    "the of and to in is that for it with as was on be by at this have from or one had not but what all were "
    "when we there can an your which their said if do will each about how up out them then she many some "
    "library harbour mountain telescope negotiation vaccine orchestra algorithm sandwich parliament glacier"
)
# llama-server puts at most one text of each slot into a step. Its default of 4 slots would be no fair peer.
PEER_FLAGS = "--embeddings -np 64 -c 32768 -b 2048 -ub 2048 --cache-ram 0"


def short_texts(count: int) -> list[str]:
    """Sentences of 8 to 24 words, the same in every run."""
    generator = random.Random(0)
    return [
        " ".join(generator.choices(WORDS.split(), k=generator.randint(8, 24))) + "." for _ in range(count)
    ]


def post(url: str, body: bytes) -> bytes:
    request = urllib.request.Request(f"{url}/v1/embeddings", body, {"Content-Type": "application/json"})
    with urllib.request.urlopen(request) as response:
        return bytes(response.read())


@contextlib.contextmanager
def running(command: list[str]) -> Iterator[str]:
    """Gives the server's URL once it answers."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    print(shlex.join(command), file=sys.stderr)
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen([*command, "--port", str(port)], stdout=log, stderr=log)
        try:
            while process.poll() is None:
                with contextlib.suppress(urllib.error.URLError):
                    urllib.request.urlopen(f"{url}/health").close()
                    break
                time.sleep(0.1)
            else:
                log.seek(0)
                sys.exit(f"{command[0]} has ended:\n{log.read()[-2000:]}")
            yield url
        finally:
            process.terminate()
            process.wait()


def least_cosine(answers: list[bytes]) -> float:
    ours, theirs = ([entry["embedding"] for entry in json.loads(answer)["data"]] for answer in answers)
    return float(
        min(sum(a * b for a, b in zip(x, y, strict=True)) for x, y in zip(ours, theirs, strict=True))
    )


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="an embedder's GGUF file")
    parser.add_argument("--trivet", default="build/trivet")
    parser.add_argument("--llama-server", default="llama-server")
    parser.add_argument("--flags", default="", help="for both servers, such as '-t 2 --device none'")
    parser.add_argument("--peer-flags", default=PEER_FLAGS, help=f"for llama-server (default: {PEER_FLAGS})")
    parser.add_argument("--texts", type=int, default=1000)
    parser.add_argument("--repetitions", type=int, default=5, help="after one to warm up (default: 5)")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    common = ["-m", str(options.model), *shlex.split(options.flags)]
    body = json.dumps({"input": short_texts(options.texts)}).encode()
    seconds: list[list[float]] = [[], []]
    try:
        with (
            running([options.trivet, "serve", *common]) as ours,
            running([options.llama_server, *common, *shlex.split(options.peer_flags)]) as theirs,
        ):
            answers = [post(url, body) for url in (ours, theirs)]
            for _ in range(options.repetitions):
                for url, times in zip((ours, theirs), seconds, strict=True):
                    start = time.perf_counter()
                    post(url, body)
                    times.append(time.perf_counter() - start)
    except urllib.error.HTTPError as error:
        sys.exit(f"a server refused: {error.read().decode()}")
    except OSError as error:
        sys.exit(f"error: {error}")
    rates = [options.texts / statistics.median(times) for times in seconds]
    tokens = json.loads(answers[0])["usage"]["prompt_tokens"]
    print("| Model | Texts | Tokens | Trivet, texts/s | llama.cpp, texts/s | Ratio | Least cosine |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    print(
        f"| {options.model.stem} | {options.texts} | {tokens} | {rates[0]:.0f} | {rates[1]:.0f} "
        f"| {rates[0] / rates[1]:.2f} | {least_cosine(answers):.5f} |"
    )


if __name__ == "__main__":
    main()
