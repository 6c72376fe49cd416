"""SmolVLM's published weights describe a picture as they do in transformers. One tile keeps this quick."""

import json
import os
from pathlib import Path

import pytest
import torch
import transformers
from converted_models import convert_all
from huggingface_hub import constants, snapshot_download
from PIL import Image, ImageDraw
from vision_models import Idefics3ImageProcessorPil

MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
QUESTION = "What color is the circle, and what color is the square?"
TOKENS = 14


@pytest.fixture(scope="module")
def folder():
    try:
        return Path(snapshot_download(MODEL, allow_patterns=["*.json", "merges.txt", "model.safetensors"]))
    except OSError:
        if constants.HF_HUB_OFFLINE:
            pytest.skip(f"HF_HUB_OFFLINE is set, and {MODEL} is not in the cache")
        raise


@pytest.fixture(scope="module")
def drawing(tmp_path_factory):
    image = Image.new("RGB", (400, 300), "white")
    ImageDraw.Draw(image).ellipse((30, 70, 190, 230), "red")
    ImageDraw.Draw(image).rectangle((230, 80, 370, 220), "blue")
    path = tmp_path_factory.mktemp("drawing") / "shapes.jpg"
    image.save(path)
    return path


@pytest.fixture(scope="module")
def description(folder, drawing):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    chat = [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": QUESTION}]}]
    template = json.loads((folder / "chat_template.json").read_text())["chat_template"]
    prompt = tokenizer.apply_chat_template(
        chat, chat_template=template, add_generation_prompt=True, tokenize=False
    )
    tile = f"<fake_token_around_image><global-img>{'<image>' * 64}<fake_token_around_image>"
    inputs = tokenizer(prompt.replace("<image>", tile), return_tensors="pt")
    processor = Idefics3ImageProcessorPil.from_pretrained(folder, size={"longest_edge": 512})
    pixels = processor([[Image.open(drawing)]], return_tensors="pt")
    model = transformers.AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.float32)
    tokens = model.generate(**inputs, **pixels, max_new_tokens=TOKENS, do_sample=False)
    text = tokenizer.decode(tokens[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True).strip()
    print(f"transformers says: {text}")
    assert "red" in text.lower()
    return text


def describe(trivet, drawing, *flags):
    limits = ["--image-max-tokens", 64, "-n", TOKENS, "--temp", 0]
    return trivet("run", *flags, *limits, "--image", drawing, "-p", QUESTION).stdout.strip()


def test_from_the_folder(trivet, folder, drawing, description, device):
    assert describe(trivet, drawing, "-m", folder, "--device", device) == description


def test_from_the_files_of_the_converter(trivet, folder, drawing, description, tmp_path):
    checkout = os.environ.get("TRIVET_TEST_LLAMA_CPP")
    if not checkout:
        pytest.skip("TRIVET_TEST_LLAMA_CPP does not name llama.cpp's sources")
    model, mmproj = tmp_path / "model.gguf", tmp_path / "mmproj.gguf"
    common = [folder, "--outtype", "f16", "--outfile"]
    convert_all(checkout, [[*common, model], [*common, mmproj, "--mmproj"]], vocabulary="real")
    assert describe(trivet, drawing, "-m", model, "--mmproj", mmproj, "--device", "CPU") == description
