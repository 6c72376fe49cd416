"""Each vision tower against transformers, on a chat with two images of different shapes."""

import json
import os

import numpy as np
import pytest
from converted_models import convert_all
from hub_fixtures import Client
from mock_hub import REPOSITORY, MockHub
from pictures import file_of, parts
from random_models import TOLERANCE, assert_close, run_logits, several
from serving import cached_tokens, serve, user
from vision_models import IMAGES, TEXTS, TOWERS, VisionOracle, tokenizer


@pytest.fixture(scope="module")
def oracles(tmp_path_factory):
    return {name: VisionOracle.save(name, tmp_path_factory.mktemp(name)) for name in TOWERS}


@pytest.fixture(scope="module")
def mmproj_files(oracles, tmp_path_factory):
    checkout = os.environ.get("TRIVET_TEST_LLAMA_CPP")
    if not checkout:
        pytest.skip("TRIVET_TEST_LLAMA_CPP does not name llama.cpp's sources")
    folder = tmp_path_factory.mktemp("mmproj")
    # The converter insists on the audio tower of Gemma 4's 12B.
    files = {name: folder / f"mmproj-{name}.gguf" for name in TOWERS if name != "gemma4_unified"}
    convert_all(
        checkout,
        [
            [oracles[name].folder, "--mmproj", "--outtype", "f32", "--outfile", file]
            for name, file in files.items()
        ],
    )
    return files


def check_logits(trivet, oracle, folder, *flags):
    images = ["--image", oracle.folder / "0.png", "--image", oracle.folder / "1.png"]
    flags = [*images, "--image-token", oracle.placeholder, *flags]
    assert_close(run_logits(trivet, oracle.folder, oracle.tokens, folder, *flags), oracle.logits())


@pytest.mark.parametrize("name", TOWERS)
def test_a_folder_gives_the_logits_of_transformers(trivet, oracles, name, device, tmp_path):
    check_logits(trivet, oracles[name], tmp_path, "--device", device)


@pytest.mark.parametrize("name", [name for name in TOWERS if name != "gemma4_unified"])
def test_so_does_an_mmproj_file_of_the_converter(trivet, oracles, mmproj_files, name, tmp_path):
    # The file does not have these limits of the image processor.
    limits = {"qwen35": 80, "gemma4_small": 70, "gemma4_large": 70}
    flags = ["--image-max-tokens", limits[name]] if name in limits else []
    check_logits(trivet, oracles[name], tmp_path, "--device", "CPU", "--mmproj", mmproj_files[name], *flags)


@pytest.mark.parametrize("flags", [["-ub", 7], ["-sm", "row"], ["-sm", "layer"]], ids=str)
def test_an_image_may_be_cut_into_steps_and_its_model_split(trivet, oracles, flags, tmp_path):
    check_logits(trivet, oracles["qwen35"], tmp_path, *several("CPU", 2), *flags)


def test_the_mmproj_file_is_fetched_with_its_model_and_removed_with_the_last(
    trivet, oracles, mmproj_files, tmp_path
):
    folder = oracles["gemma3"].folder
    trivet("quantize", folder, tmp_path / "model.gguf", "Q8_0")
    model = (tmp_path / "model.gguf").read_bytes()
    with MockHub() as hub:
        hub.files = {
            "model-Q8_0.gguf": model,
            "model-Q6_K.gguf": model + bytes(32),
            "mmproj-model-f32.gguf": b"no",
        }
        hub.files |= {
            "mmproj-model-f16.gguf": mmproj_files["gemma3"].read_bytes(),
            "mmproj-other-f16.gguf": b"no",
        }
        client = Client(trivet, hub, tmp_path / "home")

        def cached():
            return [file.name for file in client.cache.rglob("mmproj*")]

        remote = client("plan", "-hf", f"{REPOSITORY}:Q8_0", "--vram", "1G", "--json")
        assert json.loads(remote.stdout)["devices"][0]["vision_tower"]
        run = ["--device", "CPU", "-n", 1, "-p", "Hi"]
        client("run", "-hf", f"{REPOSITORY}:Q6_K", *run)
        assert cached() == []
        client("run", "-hf", f"{REPOSITORY}:Q8_0", *run, "--image", folder / "0.png")
        assert cached() == ["mmproj-model-f16.gguf"]
        client("rm", f"{REPOSITORY}:Q8_0", "--yes")
        client("run", f"{REPOSITORY}:Q6_K", *run, "--image", folder / "0.png")
        client("rm", f"{REPOSITORY}:Q6_K", "--yes")
        assert cached() == []


def test_a_folder_on_the_hub_is_planned_and_fetched_with_its_tower(trivet, oracles, tmp_path):
    folder = oracles["gemma4_small"].folder
    with MockHub() as hub:
        hub.files = {file.name: file.read_bytes() for file in folder.iterdir()}
        client = Client(trivet, hub, tmp_path / "home")
        name = f"{REPOSITORY}:Q8_0"
        assert json.loads(client("plan", "-hf", name, "--vram", "1G", "--json").stdout)["devices"][0][
            "vision_tower"
        ]
        client("run", "-hf", name, "--device", "CPU", "-n", 1, "-p", "Hi", "--image", folder / "0.png")


def test_the_tower_of_another_model_is_refused(trivet, oracles):
    image = oracles["gemma3"].folder / "0.png"
    flags = [
        "-m",
        oracles["gemma3"].folder,
        "--mmproj",
        oracles["qwen35"].folder,
        "--image",
        image,
        "-p",
        "Hi",
    ]
    assert "which is not for a gemma3 model" in trivet("run", *flags, check=False).stderr


def test_the_tower_is_in_the_plan_and_can_be_left_out(trivet, oracles):
    def stages(*flags):
        plan = trivet("plan", "-m", oracles["qwen35"].folder, "-c", 256, "--json", *flags)
        return json.loads(plan.stdout)["devices"]

    [whole], [text] = stages("--vram", "1G"), stages("--vram", "1G", "--no-mmproj")
    tower = oracles["qwen35"].model.model.visual
    assert (whole["vision_tower"], text["vision_tower"]) == (True, False)
    assert whole["weights"] - text["weights"] == pytest.approx(4 * tower.num_parameters(), rel=0.1)
    # Where it would push layers off the device, it goes to the CPU itself.
    for flags in [["--vram", "1G", "--no-mmproj-offload"], ["--vram", f"{text['total'] * 1.2 / 2**20:.2f}M"]]:
        host, device = stages(*flags)
        assert (host["vision_tower"], host["layers"], device["vision_tower"]) == (True, 0, False)
    [alone] = stages("--vram", f"{text['total'] * 1.2 / 2**20:.2f}M", "--no-cpu")
    assert not alone["vision_tower"]


def assert_reply_matches(oracle, reply):
    """The likeliest tokens' logits are a sample of all, so their error is held to the same tolerance."""
    assert reply["usage"]["prompt_tokens"] == len(oracle.tokens)
    steps = reply["choices"][0]["logprobs"]["content"]
    expected = oracle.logits([step["id"] for step in steps[:-1]])[len(oracle.tokens) - 1 :]
    assert len(steps) == 4
    for step, logits in zip(steps, expected, strict=True):
        errors = [top["logprob"] - logits[top["id"]] for top in step["top_logprobs"]]
        assert np.std(errors) < TOLERANCE * np.sqrt(np.mean(logits**2))


@pytest.mark.parametrize("name", ["smolvlm", "qwen35", "gemma3", "gemma4_large"])
def test_a_chat_shares_the_caches_up_to_the_first_image_that_differs(trivet, oracles, name, tmp_path):
    oracle = oracles[name]
    first, second = (file_of(image) for image in IMAGES)
    retouched = IMAGES[1].copy()
    retouched.putpixel((0, 0), (1, 2, 3))
    silenced = dict.fromkeys(tokenizer().get_added_tokens_decoder(), -100)
    fields = {"max_tokens": 4, "temperature": 0, "logprobs": True, "top_logprobs": 20, "logit_bias": silenced}

    def ask(server, image):
        return server.chat([user(parts(TEXTS[0], first, TEXTS[1], image, TEXTS[2]))], **fields)

    start_of_second = oracle.tokens.index(
        oracle.placeholder, oracle.tokens.index(tokenizer().token_to_id("w"))
    )
    flags = ["-c", 1024, "--cache-disk", tmp_path / "cache"]
    with serve(trivet, oracle.folder, *flags) as server:
        ask(server, file_of(retouched))
        reply = ask(server, second)
        assert cached_tokens(reply) <= start_of_second
        assert_reply_matches(oracle, reply)
    # After a restart, both chats come from the disk.
    with serve(trivet, oracle.folder, *flags) as server:
        reply = ask(server, second)
        assert cached_tokens(reply) > start_of_second
        assert_reply_matches(oracle, reply)
        retouched.putpixel((0, 0), (3, 2, 1))
        assert cached_tokens(ask(server, file_of(retouched))) <= start_of_second
