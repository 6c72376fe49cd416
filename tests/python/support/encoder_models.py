"""Embedders and rerankers: published ones, small random ones, and what transformers computes with them."""

import functools
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from huggingface_hub import constants, snapshot_download
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer, processors

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
E5 = "intfloat/e5-small-v2"
MARCO = "cross-encoder/ms-marco-MiniLM-L6-v2"
XLM_ROBERTA = "FacebookAI/xlm-roberta-base"
SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"

TEXTS = [
    "The quick brown fox jumps over the lazy dog.",
    "",
    "Ça coûte 3,50 € à Zürich; İstanbul'da naïve café!",
    "Привет, мир! Γειά σου Κόσμε. مرحبا بالعالم",
    "東京は日本の首都です。北京欢迎你，안녕하세요 세계",
    "नमस्ते दुनिया สวัสดีครับ 😀👩\u200d🚀 ﬁne ①\ttabs\r\nand\u00a0lines",
    "Berlin is the capital of Germany, and about 3.7 million people live there. " * 4,
    "a",
]
QUERY = "How many people live in Berlin?"
RERANK_PROMPT = (
    "<|im_start|>system\nJudge whether the Document meets the requirements based on the Query and the "
    'Instruct provided. Note that the answer can only be "yes" or "no".<|im_end|>\n<|im_start|>user\n'
    "<Instruct>: Given a web search query, retrieve relevant passages that answer the query\n"
    "<Query>: {}\n<Document>: {}<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n\n"
)


@functools.cache
def published(name, weights=True):
    patterns = ["*.json", "vocab.txt", "*.model", *(["model.safetensors"] if weights else [])]
    try:
        return Path(
            snapshot_download(name, allow_patterns=patterns, ignore_patterns=["onnx/*", "openvino/*"])
        )
    except OSError:
        if constants.HF_HUB_OFFLINE:
            pytest.skip(f"HF_HUB_OFFLINE is set, and {name} is not in the cache")
        raise


def read_json(path):
    return json.loads(path.read_text())


def put_json(path, value):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(value))


@functools.cache
def tokenizer_of(folder):
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def load(kind, folder):
    return kind.from_pretrained(folder, attn_implementation="eager", dtype=torch.float32).requires_grad_(
        False
    )


@functools.cache
def their_vectors(folder):
    """The unit vectors of TEXTS, as sentence-transformers makes them."""
    model = load(transformers.AutoModel, folder)
    mode = read_json(folder / "1_Pooling/config.json")
    vectors = []
    for text in TEXTS:
        states = model(torch.tensor([tokenizer_of(folder).encode(text).ids])).last_hidden_state[0]
        vector = states.mean(0)
        if mode.get("pooling_mode_cls_token") or mode.get("pooling_mode") == "cls":
            vector = states[0]
        if mode.get("pooling_mode_lasttoken"):
            vector = states[-1]
        for dense in sorted(folder.glob("*_Dense/model.safetensors")):
            vector = load_file(dense)["linear.weight"] @ vector
        vectors.append(vector / vector.norm())
    return torch.stack(vectors).numpy()


@functools.cache
def their_scores(folder):
    """Of TEXTS for QUERY."""
    tokenizer = tokenizer_of(folder)
    if read_json(folder / "config.json")["model_type"] == "qwen3":
        model = load(transformers.AutoModelForCausalLM, folder)
        answers = [tokenizer.token_to_id(answer) for answer in ("yes", "no")]
        prompts = [torch.tensor([tokenizer.encode(RERANK_PROMPT.format(QUERY, text)).ids]) for text in TEXTS]
        return np.array([model(ids).logits[0, -1, answers].softmax(0)[0] for ids in prompts])
    model = load(transformers.AutoModelForSequenceClassification, folder)
    pairs = [tokenizer.encode(QUERY, text) for text in TEXTS]
    return np.array(
        [model(torch.tensor([p.ids]), token_type_ids=torch.tensor([p.type_ids])).logits.item() for p in pairs]
    )


SIZES = {"hidden_size": 96, "num_hidden_layers": 2, "num_attention_heads": 3, "intermediate_size": 160}
DECODER = SIZES | {
    "vocab_size": 49152,
    "head_dim": 32,
    "num_key_value_heads": 1,
    "max_position_embeddings": 512,
}
ROBERTA = SIZES | {"vocab_size": 250002, "hidden_size": 32, "num_attention_heads": 1, "type_vocab_size": 1}
# What Nomic's own code reads, and llama.cpp's converter.
NOMIC_KEYS = {
    "n_embd": 96,
    "n_layer": 2,
    "n_head": 3,
    "n_inner": 160,
    "n_positions": 8192,
    "layer_norm_epsilon": 1e-12,
    "activation_function": "swiglu",
    "rotary_emb_base": 1000,
    "rotary_emb_fraction": 1.0,
    "rotary_emb_scale_base": None,
    **dict.fromkeys(
        ["causal", "prenorm", "qkv_proj_bias", "mlp_fc1_bias", "mlp_fc2_bias", "rotary_emb_interleaved"],
        False,
    ),
}
# Each has its class, its settings, the model whose tokenizer it takes, and its pooling.
RANDOM_MODELS = {
    "xlm-roberta": ("XLMRobertaModel", ROBERTA, XLM_ROBERTA, {"pooling_mode": "cls"}),
    "nomic-bert": ("NomicBertModel", SIZES, E5, {"pooling_mode_mean_tokens": True}),
    "embedding-gemma": (
        "Gemma3TextModel",
        DECODER
        | {
            "num_hidden_layers": 6,
            "use_bidirectional_attention": True,
            "sliding_window": 24,
            "query_pre_attn_scalar": 32,
        },
        SMOLLM,
        {"pooling_mode_mean_tokens": True},
    ),
    "qwen3-embedding": ("Qwen3Model", DECODER, SMOLLM, {"pooling_mode_lasttoken": True}),
    "xlm-roberta-reranker": (
        "XLMRobertaForSequenceClassification",
        ROBERTA | {"num_labels": 1},
        XLM_ROBERTA,
        None,
    ),
    "qwen3-reranker": ("Qwen3ForCausalLM", DECODER, SMOLLM, None),
}


def add_modules(folder, pooling, dense_sizes=()):
    modules = [("Transformer", ""), ("Pooling", "1_Pooling")]
    put_json(folder / "1_Pooling/config.json", pooling)
    for number, (inputs, outputs) in enumerate(dense_sizes, 2):
        modules.append(("Dense", f"{number}_Dense"))
        identity = "torch.nn.modules.linear.Identity"
        settings = {"in_features": inputs, "out_features": outputs, "activation_function": identity}
        put_json(folder / f"{number}_Dense/config.json", settings)
        save_file(
            {"linear.weight": torch.randn(outputs, inputs)}, folder / f"{number}_Dense/model.safetensors"
        )
    put_json(
        folder / "modules.json",
        [{"type": f"sentence_transformers.models.{kind}", "path": path} for kind, path in modules],
    )


def frame_texts(folder, frame):
    """As in Qwen3-Embedding, the token after a text is not the tokenizer's EOS."""
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    marks = [(mark, tokenizer.token_to_id(mark)) for mark in ("<|im_start|>", "<|endoftext|>")]
    tokenizer.post_processor = processors.TemplateProcessing(single=frame, special_tokens=marks)
    tokenizer.save(str(folder / "tokenizer.json"))


def save_random(name, folder):
    class_name, settings, tokenizer, pooling = RANDOM_MODELS[name]
    torch.manual_seed(0)
    kind = getattr(transformers, class_name)
    model = kind(kind.config_class(**settings)).requires_grad_(False)
    for weight in model.parameters():
        weight += torch.randn_like(weight) * (weight.shape[-1] ** -0.5 if weight.ndim > 1 else 0.1)
    model.save_pretrained(folder)
    for pattern in ("tokenizer*", "special_tokens_map.json", "*.model"):
        for file in published(tokenizer, weights=False).glob(pattern):
            shutil.copy(file, folder)
    if pooling:
        add_modules(folder, pooling, [(96, 200), (200, 70)] if name == "embedding-gemma" else [])
    changes = NOMIC_KEYS if name == "nomic-bert" else {}
    if name == "embedding-gemma":
        frame_texts(folder, "<|im_start|> $A <|endoftext|>")
    if name == "qwen3-embedding":
        frame_texts(folder, "$A <|endoftext|>")
        changes = {"architectures": ["Qwen3ForCausalLM"]}
    put_json(folder / "config.json", read_json(folder / "config.json") | changes)
    return folder


CONVERT = """
import json, logging, sys
sys.path[:0] = [sys.argv[1], sys.argv[1] + "/gguf-py"]
import convert_hf_to_gguf
from conversion import gemma, qwen
# The converter knows a tokenizer by its ids for a text, which frame_texts has changed.
gemma.EmbeddingGemma.get_vocab_base_pre = qwen.Qwen3Model.get_vocab_base_pre = lambda *_: "smollm"
logging.basicConfig(level=logging.WARNING)
for sys.argv[1:] in json.loads(sys.argv[2]):
    convert_hf_to_gguf.main()
"""


def convert_with_tokenizers(checkout, commands):
    """Runs llama.cpp's converter with each list of arguments, in one process, as its imports take seconds."""
    command = [sys.executable, "-c", CONVERT, checkout, json.dumps(commands, default=str)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-4000:]


def embed(trivet, model, *flags, texts=TEXTS, device="CPU", **options):
    """The results of `trivet embed`, or with check=False the finished process."""
    prompts = [part for text in texts for part in ("-p", text)]
    result = trivet("embed", "-m", model, "--device", device, "-t", 1, *prompts, *flags, **options)
    return np.array([json.loads(line) for line in result.stdout.splitlines()]) if not options else result
