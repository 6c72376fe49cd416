"""trivet/trivet.h, for ctypes."""

import ctypes
import functools
from ctypes import (
    CFUNCTYPE,
    POINTER,
    byref,
    c_char_p,
    c_float,
    c_int32,
    c_int64,
    c_size_t,
    c_uint64,
    c_void_p,
)

from locations import BINARY

LIBRARY = BINARY.parent / "libtrivet.so"
OK, BAD_VALUE, _, UNAVAILABLE, FAILED, CONTEXT_FULL, CANCELLED = range(7)
STOP_END, STOP_MAX_TOKENS, STOP_CONTEXT_FULL, STOP_CANCELLED = range(4)
NO_BOS, PARSE_SPECIAL = 1, 2


def struct(**members):
    return type("Struct", (ctypes.Structure,), {"_fields_": list(members.items())})


def sized(kind, **values):
    return kind(**{"size": ctypes.sizeof(kind), **values})


Tokens = struct(data=POINTER(c_int32), count=c_size_t)
Text = struct(data=c_void_p, bytes=c_size_t)
Message = struct(role=c_char_p, content=c_char_p)
Piece = struct(text=Text, recipient=c_char_p, kind=c_int32)
OnLine = CFUNCTYPE(None, c_void_p, c_char_p)
OnProgress = CFUNCTYPE(None, c_void_p, c_uint64, c_uint64)
OnPiece = CFUNCTYPE(c_int32, c_void_p, POINTER(Piece))
LoadArgs = struct(
    size=c_size_t,
    path=c_char_p,
    devices=c_char_p,
    **dict.fromkeys(["context", "micro_batch", "threads", "gpu_layers", "split", "no_cpu"], c_int32),
    cancellation=POINTER(c_int32),
    on_progress=OnProgress,
    user=c_void_p,
)
Sampling = struct(
    size=c_size_t,
    seed=c_int64,
    temperature=c_float,
    top_k=c_int32,
    **dict.fromkeys(["top_p", "min_p", "repeat_penalty", "presence_penalty", "frequency_penalty"], c_float),
    repeat_last_n=c_int32,
)
GenerateArgs = struct(
    size=c_size_t,
    prompt=Tokens,
    chat=c_int32,
    max_tokens=c_int32,
    sampling=POINTER(Sampling),
    cancellation=POINTER(c_int32),
    on_piece=OnPiece,
    user=c_void_p,
)
Report = struct(
    size=c_size_t, **dict.fromkeys(["stop", "reused_tokens", "prompt_tokens", "reply_tokens"], c_int32)
)


@functools.cache
def library():
    loaded = ctypes.CDLL(LIBRARY)
    loaded.trivet_engine_last_error.restype = c_char_p
    loaded.trivet_version.restype = c_char_p
    return loaded


class ApiError(Exception):
    def __init__(self, status):
        super().__init__(library().trivet_engine_last_error().decode())
        self.status = status


def call(name, *arguments):
    if status := getattr(library(), f"trivet_{name}")(*arguments):
        raise ApiError(status)


def as_tokens(ids):
    return Tokens((c_int32 * len(ids))(*ids), len(ids))


def take_tokens(tokens):
    ids = tokens.data[: tokens.count]
    library().trivet_free(tokens.data)
    return ids


def read_text(text):
    """Fails unless it is valid UTF-8 with a NUL behind it."""
    whole = ctypes.string_at(text.data, text.bytes + 1)
    assert whole[-1] == 0
    return whole[:-1].decode()


class Model:
    def __init__(self, path, devices="CPU", **options):
        self.handle = c_void_p()
        args = sized(LoadArgs, path=bytes(path), devices=devices.encode(), **{"threads": 1, **options})
        call("load", byref(args), byref(self.handle))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        library().trivet_unload(self.handle)

    def tokenize(self, text, flags=0):
        tokens, data = Tokens(), text.encode()
        call("tokenize", self.handle, data, c_size_t(len(data)), flags, byref(tokens))
        return take_tokens(tokens)

    def detokenize(self, ids):
        text = Text()
        call("detokenize", self.handle, as_tokens(ids).data, c_size_t(len(ids)), byref(text))
        result = read_text(text)
        library().trivet_free(c_void_p(text.data))
        return result

    def chat_prompt(self, messages, variables=None):
        tokens, array = Tokens(), (Message * len(messages))(*messages)
        call("chat_prompt", self.handle, array, c_size_t(len(messages)), variables, byref(tokens))
        return take_tokens(tokens)

    def sampling(self, **settings):
        sampling = sized(Sampling)
        call("default_sampling", self.handle, byref(sampling))
        for name, value in settings.items():
            setattr(sampling, name, value)
        return ctypes.pointer(sampling)

    def generate(self, prompt, after_piece=lambda count: 0, **options):
        """Gives the pieces and the report."""
        raw, report = [], sized(Report)

        def on_piece(_, piece):
            text = piece.contents.text
            raw.append(ctypes.string_at(text.data, text.bytes))
            return after_piece(len(raw)) or 0

        options = {"on_piece": OnPiece(on_piece), "sampling": self.sampling(temperature=0), **options}
        args = sized(GenerateArgs, prompt=as_tokens(prompt), **options)
        call("generate", self.handle, byref(args), byref(report))
        return [piece.decode() for piece in raw], report
