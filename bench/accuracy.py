#!/usr/bin/env python3
"""Prints how far Trivet's logits, and llama.cpp's, are from the exact ones for a GGUF file of a dense model.

The exact ones come from transformers, in double precision, on the file's decoded weights. That needs
the packages transformers, gguf and accelerate.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parents[1]
Logits = NDArray[np.float32]


def exact_logits(model: Path, tokens: list[int]) -> Logits:
    import torch
    from transformers import AutoModelForCausalLM

    network = AutoModelForCausalLM.from_pretrained(model.parent, gguf_file=model.name, dtype=torch.float32)
    with torch.no_grad():
        return np.asarray(network.double()(torch.tensor([tokens])).logits[0], np.float32)


def distance(logits: Logits, exact: Logits) -> float:
    """The mean over the tokens of the relative L2 distance."""
    return float(np.mean(np.linalg.norm(logits - exact, axis=1) / np.linalg.norm(exact, axis=1)))


def run(*words: object) -> str:
    result = subprocess.run(list(map(str, words)), capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(result.stderr)
    return result.stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("libllama", help="llama.cpp's libllama.so, built for the device")
    parser.add_argument("model", type=Path)
    parser.add_argument("text", help="a file, of which it takes the first tokens")
    parser.add_argument("--trivet", default=ROOT / "build" / "trivet")
    parser.add_argument("--device", default="CPU")
    parser.add_argument("--tokens", type=int, default=256)
    parser.add_argument("--exact", type=Path, help="a .npy file that keeps the exact logits for later runs")
    options = parser.parse_args()
    tokens = json.loads(run(options.trivet, "tokenize", "-m", options.model, "-f", options.text))[
        : options.tokens
    ]
    ids = ",".join(map(str, tokens))

    with tempfile.TemporaryDirectory() as folder:
        exact, ours, theirs = (
            options.exact or Path(folder, "exact.npy"),
            f"{folder}/ours.npy",
            f"{folder}/theirs.npy",
        )
        if not exact.exists():
            np.save(exact, exact_logits(options.model, tokens))
        print("| Path | llama.cpp | Trivet | Ratio |\n|---|--:|--:|--:|")
        for path, step in [("Prompt", len(tokens)), ("Decode", 1)]:
            flags = ["-m", options.model, "--device", options.device, "--tokens", ids, "-ub", step]
            run(options.trivet, "logits", *flags, "-o", ours)
            oracle = ROOT / "tests" / "python" / "support" / "llama_cpp_oracle.py"
            run(sys.executable, oracle, "logits", options.libllama, options.model, ids, theirs, step)
            peer, own = (distance(np.load(file), np.load(exact)) for file in (theirs, ours))
            print(f"| {path} | {peer:.3%} | {own:.3%} | {own / peer:.2f} |")


if __name__ == "__main__":
    main()
