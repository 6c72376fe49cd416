"""Small random models with vision towers, and what transformers makes of a chat with two images."""

import functools
import json
from typing import NamedTuple

import torch
import transformers
from pictures import picture
from random_models import FULL, SLIDING, VOCABULARY, build, change_weights, config_of
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

# The package's own names for these ask for torchvision, which they do not use.
from transformers.models.gemma3.image_processing_pil_gemma3 import Gemma3ImageProcessorPil
from transformers.models.gemma4.image_processing_pil_gemma4 import Gemma4ImageProcessorPil
from transformers.models.idefics3.image_processing_pil_idefics3 import Idefics3ImageProcessorPil
from transformers.models.qwen2_vl.image_processing_pil_qwen2_vl import Qwen2VLImageProcessorPil

CONTROL_TOKENS = [
    *["<eos>", "<image>", "<fake_token_around_image>", "<global-img>"],
    *["<|image_pad|>", "<|vision_start|>", "<|vision_end|>"],
    *["<image_soft_token>", "<start_of_image>", "<end_of_image>", "<|image|>", "<|image>", "<image|>"],
    *[f"<row_{row}_col_{column}>" for row in (1, 2, 3) for column in (1, 2, 3)],
]
TEMPLATE = "{% for message in messages %}{{ message.role }}:{{ message.content }}\n{% endfor %}assistant:"
TEXTS = ["Compare", "with", "briefly."]
IMAGES = [picture(151, 67, seed=1), picture(43, 90, seed=2)]

LAYERS = {"hidden_size": 144, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 200}
NORMALIZATION = {"image_mean": [0.4, 0.5, 0.6], "image_std": [0.3, 0.5, 0.4]}
# An image's tokens must fit in the window, as they do in the published models.
GEMMA_TEXT = {"sliding_window": 80, "max_position_embeddings": 1024}


@functools.cache
def tokenizer():
    """Bytes, the control tokens of all towers, and enough words to fill the vocabulary."""
    letters = sorted(pre_tokenizers.ByteLevel.alphabet())
    pairs = [(first, second) for first in "QXZ" for second in "abcdefghijklmnopqrstuvwxyz"]
    pairs = pairs[: VOCABULARY - len(letters) - len(CONTROL_TOKENS)]
    words = [*letters, *map("".join, pairs)]
    made = Tokenizer(models.BPE({word: index for index, word in enumerate(words)}, pairs))
    made.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    made.decoder = decoders.ByteLevel()
    made.add_special_tokens(CONTROL_TOKENS)
    return made


def multimodal(model_type, text, vision, placeholder, **settings):
    return transformers.AutoConfig.for_model(
        model_type,
        text_config=text.to_dict(),
        vision_config=vision,
        image_token_id=tokenizer().token_to_id(placeholder),
        tie_word_embeddings=text.tie_word_embeddings,
        **settings,
    )


def smolvlm():
    vision = LAYERS | {"image_size": 32, "patch_size": 4}
    text = config_of("llama", rms_norm_eps=1e-5, max_position_embeddings=1024)
    config = multimodal("idefics3", text, vision, "<image>", scale_factor=2, pad_token_id=0)
    processor = Idefics3ImageProcessorPil(
        size={"longest_edge": 90}, max_image_size={"longest_edge": 32}, **NORMALIZATION
    )
    inputs = processor([IMAGES], return_row_col_info=True)
    tile = "<fake_token_around_image>{}" + "<image>" * 16
    spellings = [
        "".join(
            "".join(tile.format(f"<row_{row + 1}_col_{column + 1}>") for column in range(columns)) + "\n"
            for row in range(rows)
        )
        + f"\n{tile.format('<global-img>')}<fake_token_around_image>"
        for rows, columns in zip(inputs["rows"][0], inputs["cols"][0], strict=True)
    ]
    return config, processor, spellings, {"pixel_values": torch.tensor(inputs["pixel_values"])}


def qwen35():
    vision = {"hidden_size": 144, "depth": 2, "num_heads": 2, "intermediate_size": 200, "patch_size": 4}
    vision |= {"out_hidden_size": 96, "num_position_embeddings": 64}
    text = config_of("qwen35", max_position_embeddings=1024)
    config = multimodal("qwen3_5", text, vision, "<|image_pad|>")
    # The first image is scaled down, and the second up.
    size = {"shortest_edge": 64 * 64, "longest_edge": 80 * 64}
    processor = Qwen2VLImageProcessorPil(patch_size=4, size=size, **NORMALIZATION)
    inputs = processor(IMAGES, return_tensors="pt")
    counts = (inputs["image_grid_thw"].prod(1) // 4).tolist()
    return config, processor, [f"<|vision_start|>{'<|image_pad|>' * n}<|vision_end|>" for n in counts], inputs


def gemma3():
    vision = LAYERS | {"image_size": 112, "patch_size": 14, "vision_use_head": False}
    text = config_of("gemma3-tuned", final_logit_softcapping=None, **GEMMA_TEXT)
    config = multimodal("gemma3", text, vision, "<image_soft_token>", mm_tokens_per_image=16)
    processor = Gemma3ImageProcessorPil(
        size={"height": 112, "width": 112}, image_seq_length=16, **NORMALIZATION
    )
    spelling = f"\n\n<start_of_image>{'<image_soft_token>' * 16}<end_of_image>\n\n"
    pixels = processor(IMAGES, return_tensors="pt")["pixel_values"]
    return config, processor, [spelling] * 2, {"pixel_values": pixels}


def gemma4_inputs():
    processor = Gemma4ImageProcessorPil(patch_size=2, max_soft_tokens=70)
    inputs = dict(processor(IMAGES, return_tensors="pt"))
    counts = inputs.pop("num_soft_tokens_per_image")
    return processor, [f"<|image>{'<|image|>' * int(n)}<image|>" for n in counts], inputs


def gemma4(text, **tower):
    vision = LAYERS | {
        "num_key_value_heads": 2,
        "head_dim": 72,
        "patch_size": 2,
        "position_embedding_size": 900,
    }
    return multimodal("gemma4", text, vision | tower, "<|image|>", audio_config=None), *gemma4_inputs()


def gemma4_small():
    """As the E2B: its tower clamps, and its text model is causal and has inputs for each layer."""
    text = config_of(
        "gemma4", num_hidden_layers=2, layer_types=[SLIDING, FULL], num_kv_shared_layers=0, **GEMMA_TEXT
    )
    return gemma4(text, use_clipped_linears=True)


def gemma4_large():
    """As the 31B: its tower standardizes, and an image's tokens see each other."""
    text = config_of(
        "gemma4",
        num_hidden_layers=2,
        layer_types=[SLIDING, FULL],
        num_kv_shared_layers=0,
        hidden_size_per_layer_input=0,
        use_bidirectional_attention="vision",
        **GEMMA_TEXT,
    )
    return gemma4(text, standardize=True)


def gemma4_unified():
    """Its own processor needs torchvision. It gives the same pixels as Gemma 4's, in larger patches."""
    text = config_of("gemma4-unified", use_bidirectional_attention="vision", **GEMMA_TEXT)
    vision = {"patch_size": 2, "mm_embed_dim": 96, "output_proj_dims": 96, "mm_posemb_size": 300}
    config = multimodal("gemma4_unified", text, vision, "<|image|>", audio_config=None)
    processor, spellings, _ = gemma4_inputs()
    large = Gemma4ImageProcessorPil(patch_size=6, pooling_kernel_size=1, max_soft_tokens=70)
    inputs = dict(large(IMAGES, return_tensors="pt"))
    del inputs["num_soft_tokens_per_image"]
    return config, processor, spellings, inputs


TOWERS = {
    make.__name__: make for make in (smolvlm, qwen35, gemma3, gemma4_small, gemma4_large, gemma4_unified)
}


def randomize_tower(model):
    generator = torch.Generator().manual_seed(2)
    for name, values in model.state_dict().items():
        if name.endswith(("put_min", "put_max")):
            values.uniform_(0.8, 2, generator=generator).mul_(-1 if name.endswith("min") else 1)
        elif name.endswith(("std_scale", "patch_ln1.weight", "patch_ln2.weight")):
            values.uniform_(0.5, 1.5, generator=generator)
        elif name.endswith("std_bias"):
            values.normal_(0, 5, generator=generator)
        elif values.ndim > 1 and any(word in name for word in ("patch_embed", "embed_vision", "patch_dense")):
            if "pos" not in name:
                values.normal_(0, values[0].numel() ** -0.5, generator=generator)
        elif "mm_input_projection" in name:
            # llama.cpp's converter stores it in F16.
            values.copy_(values.half())


def with_published_names(weights):
    """Gemma 3's checkpoints have one more level than transformers now saves, and the converter needs it."""
    return {name.replace("vision_tower.", "vision_tower.vision_model."): w for name, w in weights.items()}


class VisionOracle(NamedTuple):
    folder: object
    model: object
    tokens: list
    inputs: dict

    @classmethod
    def save(cls, name, folder):
        config, processor, spellings, inputs = TOWERS[name]()
        model = build(config, transformers.AutoModelForImageTextToText)
        randomize_tower(model)
        model.save_pretrained(folder)
        if name == "gemma3":
            change_weights(folder, with_published_names)
        processor.save_pretrained(folder)
        tokenizer().save(str(folder / "tokenizer.json"))
        (folder / "tokenizer_config.json").write_text(
            json.dumps({"chat_template": TEMPLATE, "eos_token": "<eos>"})
        )
        (folder / "generation_config.json").unlink()
        for index, image in enumerate(IMAGES):
            image.save(folder / f"{index}.png")
        prompt = f"user:{TEXTS[0]}{spellings[0]}{TEXTS[1]}{spellings[1]}{TEXTS[2]}\nassistant:"
        start = [config.text_config.bos_token_id] if name.startswith("gemma4") else []
        return cls(folder, model, start + tokenizer().encode(prompt).ids, dict(inputs))

    @property
    def placeholder(self):
        return self.model.config.image_token_id

    def logits(self, reply=()):
        tokens = torch.tensor([[*self.tokens, *reply]])
        is_image = (tokens == self.placeholder).long()
        kinds = {"idefics3": {}, "gemma3": {"token_type_ids": is_image}}
        marks = kinds.get(self.model.config.model_type, {"mm_token_type_ids": is_image})
        if self.model.config.model_type == "gemma4_unified":
            # Only its `generate` keeps the layers without a window causal, as Gemma 4 does.
            marks["attention_mask"] = self.model.create_masks_for_generate(
                config=self.model.config,
                inputs_embeds=self.model.get_input_embeddings()(tokens),
                attention_mask=None,
                past_key_values=None,
                position_ids=torch.arange(tokens.shape[1])[None],
                **marks,
            )
        return self.model(input_ids=tokens, use_cache=False, **self.inputs, **marks).logits[0].numpy()
