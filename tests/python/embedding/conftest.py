import os

import pytest
from encoder_models import E5, MARCO, MINILM, RANDOM_MODELS, convert_with_tokenizers, published, save_random


@pytest.fixture(scope="session")
def encoders(tmp_path_factory):
    """The folder of each random and each published model."""
    root = tmp_path_factory.mktemp("encoders")
    folders = {name: save_random(name, root / name) for name in RANDOM_MODELS}
    return folders | {name: published(name) for name in (MINILM, E5, MARCO)}


@pytest.fixture(scope="session")
def converted_encoders(encoders, tmp_path_factory):
    """llama.cpp's file of each, with the converter's default type for the published ones."""
    checkout = os.environ.get("TRIVET_TEST_LLAMA_CPP")
    if not checkout:
        pytest.skip("TRIVET_TEST_LLAMA_CPP, which scripts/test sets, is not set")
    root = tmp_path_factory.mktemp("converted")
    files = {name: root / f"{index}.gguf" for index, name in enumerate([*encoders, "no-dense"])}
    exact = ["--outtype", "f32", "--sentence-transformers-dense-modules"]
    commands = [
        [folder, "--outfile", files[name], *(exact if name in RANDOM_MODELS else [])]
        for name, folder in encoders.items()
    ]
    convert_with_tokenizers(
        checkout, [[encoders["embedding-gemma"], "--outfile", files["no-dense"]], *commands]
    )
    return files
