"""`plan -hf` reads headers alone, and gives the plan that the downloaded model gets."""

import json

import gguf
import numpy as np
import pytest
from gguf import GGMLQuantizationType as Type
from mock_hub import MODEL, REPOSITORY
from tiny_gguf import LAYERS, WIDTH, random_tensors, start_file, write_out

pytest_plugins = ["hub_fixtures"]

TOKENS = 4096
FORMATS = [Type.Q4_0, Type.Q8_0, Type.F16, Type.F32]
CARD = ["--vram", "1G", "-c", 512]


def gguf_files(folder, name, kind=Type.Q8_0, spelling=8, architecture="llama", **options):
    """A model with two lists of `spelling` bytes for each token. Its weights are zeros."""
    writer = start_file(folder / name, architecture, **options)
    writer.add_name(name * 3)
    writer.add_tokenizer_model("gpt2")
    writer.add_token_list([str(i).rjust(spelling, "t") for i in range(TOKENS)])
    writer.add_token_types([1] * TOKENS)
    writer.add_token_merges([f"m {i}".rjust(spelling, "m") for i in range(TOKENS)])
    writer.add_tensor("rope_freqs.weight", np.full(WIDTH // 2, 8, np.float32))
    for tensor, values in random_tensors(b"").items():
        if values.ndim == 2 and tensor != "output.weight":
            rows = TOKENS if tensor == "token_embd.weight" else WIDTH
            writer.add_tensor(
                tensor, gguf.quantize(np.zeros((rows, WIDTH), np.float32), kind), raw_dtype=kind
            )
        elif "norm" in tensor:
            writer.add_tensor(tensor, values.astype(np.float32))
    write_out(writer)
    return {file.name: file.read_bytes() for file in sorted(folder.glob(name.removesuffix(".gguf") + "*"))}


def plan(client, *arguments, **env):
    return json.loads(client("plan", *arguments, "--json", **env).stdout)


def placement(planned):
    return planned["context"], planned["devices"]


def test_many_large_vocabularies_move_under_20_mb(client, hub, tmp_path):
    hub.files = {}
    for i in range(20):
        hub.files |= gguf_files(tmp_path, f"model-{'Q' * i}_{i}.gguf", FORMATS[i % 4], spelling=1280)
    assert min(map(len, hub.files.values())) > 10e6
    rows = plan(client, "-hf", REPOSITORY, *CARD)["quantizations"]
    assert sum(hub.sent) < 20e6
    assert sorted(row["bytes"] for row in rows) == sorted(map(len, hub.files.values()))
    for row in rows[::5]:
        local = tmp_path / f"model-{row['name'].partition(':')[2]}.gguf"
        assert placement(row) == placement(plan(client, "-m", local, *CARD))
    assert len({row["devices"][0]["weights"] for row in rows}) == len(FORMATS)
    assert not client.cache.exists()


def test_each_model_has_its_own_row_whatever_the_others_are(client, hub, tmp_path):
    hub.files = gguf_files(tmp_path, MODEL, Type.Q4_0, split_max_tensors=12)
    hub.files |= gguf_files(tmp_path, "model-Q8_0.gguf", spelling=9)
    hub.files |= gguf_files(tmp_path, "model-ODD.gguf", architecture="unheard-of")
    hub.files |= {"model-PAGE.gguf": b"<html>", "model-CUT.gguf": hub.files["model-Q8_0.gguf"][:-5000]}
    hub.files |= {"model-HALF-00001-of-00002.gguf": hub.files["model-Q8_0.gguf"], "mmproj-F16.gguf": b"no"}
    planned = plan(client, "-hf", REPOSITORY, *CARD)
    rows = {row["name"].partition(":")[2]: row for row in planned.pop("quantizations")}
    assert planned == plan(client, "-m", tmp_path / next(iter(hub.files)), *CARD)
    assert placement(rows.pop("Q4_K_M")) == placement(planned)
    assert placement(rows.pop("Q8_0")) == placement(plan(client, "-m", tmp_path / "model-Q8_0.gguf", *CARD))
    causes = {"ODD": "unheard-of", "PAGE": "not GGUF", "HALF": "lacks the file"}
    causes["CUT"] = f"{REPOSITORY}/model-CUT.gguf is truncated"
    assert {quant: causes[quant] in row["error"] for quant, row in rows.items()} == dict.fromkeys(
        causes, True
    )


def test_a_strangers_file_cannot_control_the_terminal(client, hub, tmp_path):
    model = gguf_files(tmp_path, MODEL)[MODEL]
    hub.files = {"\u009b2J-Q4_K_M.gguf": model, "model-\u009b2J.gguf": b"<html>"}
    table = client("plan", "-hf", REPOSITORY, *CARD).stdout
    assert "refused: model-\ufffd2J.gguf" in table and "\u009b" not in table


def test_the_table_says_what_fits_and_how_fast(client, hub, tmp_path):
    hub.files = gguf_files(tmp_path, "model-Q4_0.gguf", Type.Q4_0) | gguf_files(
        tmp_path, "model-F32.gguf", Type.F32
    )
    small = plan(client, "-hf", f"{REPOSITORY}:Q4_0", *CARD, "--bandwidth", 100, "--spec-type", "none")
    weights = TOKENS * WIDTH + LAYERS * 7 * WIDTH**2
    norm_bytes = (2 * LAYERS + 1) * WIDTH * 4
    read = {"Q4_0": weights * 18 / 32 + norm_bytes, "F32": weights * 4 + norm_bytes}
    assert small["decode_estimate"] == pytest.approx(0.6 * 100e9 / read["Q4_0"])
    assert "quantizations" not in small

    card = ["--vram", f"{small['devices'][0]['total'] * 1.1 / 1024}K", "-c", 512]
    lines = client("plan", "-hf", REPOSITORY, *card, "--bandwidth", 100, "--no-cpu").stdout.splitlines()
    assert lines[1].split()[3:] == ["512", f"{small['decode_estimate']:.1f}", "GPU"]
    assert lines[2].startswith("F32") and lines[2].endswith("does not fit")
    assert "--bandwidth" in client("plan", "-hf", REPOSITORY, *card).stdout
    assert "The smallest is" in client.refusal("plan", "-hf", REPOSITORY, "--vram", "8K", "--no-cpu")
    on_cpu = plan(client, REPOSITORY, "--device", "CPU")["quantizations"]
    assert on_cpu[1]["decode_estimate"] == pytest.approx(
        on_cpu[0]["decode_estimate"] * read["Q4_0"] / read["F32"]
    )


def test_a_folder_and_what_would_be_quantized_from_it(client, hub, safetensors_files):
    hub.files = safetensors_files
    rows = plan(client, "-hf", REPOSITORY, *CARD)["quantizations"]
    assert "tokenizer.json" not in dict(hub.downloads)
    assert client("plan", "-hf", REPOSITORY, *CARD).stdout.endswith("without :QUANT for safetensors\n")
    assert not client.cache.exists()
    assert len(rows) == 5
    for row in rows:
        client("pull", row["name"])
        assert placement(row) == placement(plan(client, "-m", row["name"], *CARD))


def test_a_draft_model_is_not_downloaded_either(client, hub, tmp_path):
    hub.files = gguf_files(tmp_path, MODEL)
    remote = plan(client, "-hf", REPOSITORY, "-hfd", REPOSITORY, *CARD)
    assert remote["draft"] == plan(client, "-m", tmp_path / MODEL, "-md", tmp_path / MODEL, *CARD)["draft"]
    assert not client.cache.exists()


def test_a_broken_request_is_repeated_and_the_cache_serves_without_a_hub(client, hub, tmp_path):
    hub.files, hub.cuts = gguf_files(tmp_path, MODEL), [100, 0]
    (tmp_path / "scratch").mkdir()
    remote = plan(client, "-hf", REPOSITORY, *CARD, TMPDIR=tmp_path / "scratch")
    assert not list((tmp_path / "scratch").iterdir())
    hub.honours_ranges = False
    assert "does not serve parts of files" in client.refusal("plan", "-hf", REPOSITORY, *CARD)
    client("pull", REPOSITORY)
    hub.refusal = (503, {})
    assert plan(client, "-hf", REPOSITORY, *CARD) == remote
    assert plan(client, "-hf", REPOSITORY, *CARD, HF_HUB_OFFLINE=1) == remote
