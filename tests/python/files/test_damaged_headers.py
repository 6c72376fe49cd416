"""A GGUF file with a truncated or corrupted header either answers a prompt or gets a clear error."""

import collections
import random
import subprocess

import gguf
from tiny_gguf import write_tiny_gguf

TRIALS = 1000
MEMORY_LIMIT = 10**9
EXTREMES = [0, 1, 2, 255, 2**16, 2**20, 2**24, 2**28, 2**31 - 1, 2**31, 2**32 - 1, 2**62, 2**63, 2**64 - 1]
# What the C++ library says, where no check of ours came first.
UNCLEAR = ["internal error", "out of host memory", "std::", "vector::", "basic_string", "json.exception"]


def fields_of(reader):
    """For each setting and tensor, where its counts, types, names and values are, and their sizes."""
    for field in [*reader.fields.values(), *(tensor.field for tensor in reader.tensors)]:
        places, start = [], field.offset
        for part in field.parts:
            if part.itemsize > 1:
                places += [(start + i * part.itemsize, part.itemsize) for i in range(part.size)]
            else:
                places.append((start + part.nbytes // 2, 1))
            start += part.nbytes
        yield places


def damaged_files(path):
    good, reader = path.read_bytes(), gguf.GGUFReader(path)
    header, fields = int(reader.data_offset), list(fields_of(reader))
    chance = random.Random(1)
    for trial in range(TRIALS):
        damaged = bytearray(good)
        start = chance.randrange(header)
        if trial % 5 == 0:
            del damaged[start:]
        elif trial % 5 == 1:
            for _ in range(chance.randint(1, 3)):
                damaged[chance.randrange(header)] ^= 1 << chance.randrange(8)
        elif trial % 5 == 2:
            damaged[start : start + chance.randrange(9)] = chance.randbytes(chance.randrange(9))
        else:
            # Settings are fewer than tensors, and reach further into the engine.
            start, size = chance.choice(
                chance.choice(fields if trial % 5 == 3 else fields[: len(reader.fields)])
            )
            damaged[start : start + size] = (chance.choice(EXTREMES) % 256**size).to_bytes(size, "little")
        yield damaged


def run_within_limit(program, path):
    limit = ["prlimit", f"--data={MEMORY_LIMIT}"]
    answer = ["run", "-m", path, "-p", "Hello", "-n", "1", "--device", "CPU", "-t", "1"]
    return subprocess.run([*limit, program, *answer], capture_output=True, text=True, errors="replace")


def test_each_ends_in_an_answer_or_a_clear_error(trivet, tmp_path):
    good, path = write_tiny_gguf(tmp_path / "good.gguf"), tmp_path / "damaged.gguf"
    assert run_within_limit(trivet.path, good).returncode == 0
    outcomes = collections.Counter()
    for trial, damaged in enumerate(damaged_files(good)):
        path.unlink(missing_ok=True)
        path.write_bytes(damaged)
        result = run_within_limit(trivet.path, path)
        outcomes[result.returncode] += 1
        assert result.returncode in (0, 1), (trial, result.stderr)
        if result.returncode == 1:
            _, mark, message = result.stderr.partition("error: ")
            assert mark and len(message.split()) > 5, (trial, result.stderr)
            assert not any(words in message for words in UNCLEAR), (trial, message)
    assert outcomes[0] > TRIALS // 20
    assert outcomes[1] > TRIALS // 2
