"""Drives llama.cpp in a process of its own, since it brings its own `gguf` package and aborts on errors.

llama_cpp_oracle.py convert CHECKOUT '[["FOLDER", "--outfile", "OUT.gguf"], ...]' [none|real]
llama_cpp_oracle.py logits LIBLLAMA FILE.gguf 1,2,3 OUT.npy [TOKENS_A_STEP]
"""

import ctypes
import json
import logging
import sys

import numpy as np

# In a llama_batch, the word that points to a flag for each token that is to give logits.
LOGITS_FIELD = 6


class Opaque(ctypes.Structure):
    """Stands for any struct that is passed in memory, and that we only hand from one call to the next."""

    _fields_ = [("words", ctypes.c_uint64 * 128)]


def convert(checkout, commands, vocabulary="none"):
    sys.path[:0] = [checkout, f"{checkout}/gguf-py"]
    import convert_hf_to_gguf as converter
    import gguf
    from conversion import (
        base,
        deepseek,
        gemma,
        glm,
        gpt_oss,
        granite,
        llama,
        muse_glimmer,
        nemotron,
        phi,
        qwen,
    )

    assert gguf.__file__.startswith(checkout), "the converter needs the gguf package that came with it"
    logging.basicConfig(level=logging.WARNING)

    # The test models have no tokenizer.
    def no_vocabulary(model):
        model.gguf_writer.add_tokenizer_model("none")
        model.gguf_writer.add_vocab_size(model.hparams["vocab_size"])

    for model_class in (
        base.TextModel,
        gemma.Gemma3Model,
        gemma.Gemma4Model,
        glm.Glm4MoeLiteModel,
        granite.GraniteHybridModel,
        muse_glimmer.MuseGlimmerModel,
        nemotron.NemotronHModel,
        phi.Phi3MiniModel,
        gpt_oss.GptOssModel,
        llama.LlamaModel,
        qwen.Qwen2Model,
        qwen.Qwen3MoeModel,
    ):
        if vocabulary == "none":
            model_class.set_vocab = no_vocabulary
    for arguments in json.loads(commands):
        # The converter keeps --mtp and --no-mtp in the model's class.
        for model_class in (qwen.Qwen3_5TextModel, qwen.Qwen3_5MoeTextModel, deepseek.DeepseekV4Model):
            model_class.mtp_only = model_class.no_mtp = False
        print("converting", *arguments, file=sys.stderr)
        sys.argv[1:] = arguments
        converter.main()


def logits(library, file, tokens, output, step="1"):
    llama = ctypes.CDLL(library)

    def call(name, result, *arguments):
        function = getattr(llama, f"llama_{name}")
        function.restype = result
        value = function(*arguments)
        return ctypes.c_void_p(value) if result is ctypes.c_void_p else value

    call("backend_init", None)
    model = call("model_load_from_file", ctypes.c_void_p, file.encode(), call("model_default_params", Opaque))
    assert model, "llama.cpp refused the file"
    context = call("init_from_model", ctypes.c_void_p, model, call("context_default_params", Opaque))
    call("set_n_threads", None, context, 1, 1)
    vocabulary = call("vocab_n_tokens", ctypes.c_int32, call("model_get_vocab", ctypes.c_void_p, model))
    ids = [int(token) for token in tokens.split(",")]
    rows = []
    for first in range(0, len(ids), int(step)):
        part = np.array(ids[first : first + int(step)], np.int32)
        batch = call("batch_get_one", Opaque, ctypes.c_void_p(part.ctypes.data), len(part))
        wanted = np.ones(len(part), np.int8)
        batch.words[LOGITS_FIELD] = wanted.ctypes.data
        assert call("decode", ctypes.c_int32, context, batch) == 0
        values = call("get_logits", ctypes.POINTER(ctypes.c_float), context)
        rows.append(np.ctypeslib.as_array(values, (len(part), vocabulary)).copy())
    np.save(output, np.concatenate(rows))


if __name__ == "__main__":
    {"convert": convert, "logits": logits}[sys.argv[1]](*sys.argv[2:])
