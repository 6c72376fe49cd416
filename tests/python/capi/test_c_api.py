"""The engine's C API, in libtrivet.so."""

import contextlib
import ctypes
import threading
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_int32, c_size_t, c_void_p, pointer

import c_api as api
import pytest
from c_api import Model, call, library, sized
from server_models import write_scripted_gguf
from tiny_gguf import BOS, EOS, VOCABULARY, write_tiny_gguf

PROMPT = [BOS, *b"Hello"]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return write_tiny_gguf(tmp_path_factory.mktemp("c_api") / "tiny.gguf")


@pytest.fixture
def model(path):
    with Model(path) as loaded:
        yield loaded


@contextlib.contextmanager
def refused(status, message):
    with pytest.raises(api.ApiError, match=message) as failure:
        yield
    assert failure.value.status == status


def test_a_chat_gives_what_the_program_gives(trivet, path, model):
    prompt = model.chat_prompt([(b"system", b"Be brief"), (b"user", b"Hi")])
    settings = {"seed": 7, "temperature": 1.5, "top_k": 9, "top_p": 0.9, "min_p": 0.1, "repeat_last_n": 5}
    penalties = {"repeat_penalty": 1.5, "presence_penalty": 0.5, "frequency_penalty": 0.25}
    pieces, report = model.generate(
        prompt, chat=1, max_tokens=40, sampling=model.sampling(**settings, **penalties)
    )

    flags = [f"--{name.replace('_', '-')}={value}" for name, value in (settings | penalties).items()]
    flags = [flag.replace("temperature", "temp") for flag in flags]
    ran = trivet("run", "-m", path, "--device", "CPU", "-sys", "Be brief", "-p", "Hi", "-n", 40, *flags)
    assert "".join(pieces) + "\n" == ran.stdout
    assert (report.stop, report.prompt_tokens, report.reply_tokens) == (api.STOP_MAX_TOKENS, len(prompt), 40)
    assert trivet("--version").stdout.split()[1] == library().trivet_version().decode()


def test_tokens_and_text(model):
    text = "a\0中</s>"
    assert model.tokenize(text) == [BOS, *text.encode()]
    assert model.tokenize("a</s>", api.NO_BOS | api.PARSE_SPECIAL) == [ord("a"), EOS]
    assert model.tokenize("", api.NO_BOS) == []
    assert model.detokenize(model.tokenize(text)) == text
    assert model.detokenize(list("a中".encode()[:-1])) == "a\ufffd"
    assert model.chat_prompt([(b"user", b"</s>")]) == [BOS, *b"u:</s>\na:"]


def test_the_template_gets_variables(tmp_path):
    with Model(write_tiny_gguf(tmp_path / "a.gguf", template="{{ mood }}")) as model:
        assert model.chat_prompt([(b"user", b"Hi")], b'{"mood": "ok"}') == [BOS, *b"ok"]
    with (
        Model(write_tiny_gguf(tmp_path / "b.gguf", template=None)) as model,
        refused(api.BAD_VALUE, "no chat"),
    ):
        model.chat_prompt([(b"user", b"Hi")])


def test_pieces_are_whole_characters(tmp_path):
    words = [b"a\xe4", b"\xb8\xad\xf0", b"\x9f\x98", b"\x80!", b"\xffb\xc3"]
    with Model(write_scripted_gguf(tmp_path / "script.gguf", words)) as model:
        pieces, report = model.generate(PROMPT)
    assert pieces == ["a", "中", "😀!", "\ufffdb", "\ufffd"]
    assert (report.stop, report.reply_tokens) == (api.STOP_END, len(words) + 1)


def test_a_chats_reasoning_comes_apart_from_its_answer(tmp_path):
    kinds = []
    on_piece = api.OnPiece(
        lambda _, piece: kinds.append((piece.contents.kind, piece.contents.text.bytes)) or 0
    )
    with Model(write_scripted_gguf(tmp_path / "a.gguf", [b"<think>", b"Hm", b"</think>", b"Yes"])) as model:
        model.generate(model.chat_prompt([(b"user", b"Hi")]), chat=1, on_piece=on_piece)
    assert kinds == [(1, len("Hm")), (0, len("Yes"))]


def test_a_longer_prompt_reuses_the_last(model):
    pieces, _ = model.generate(PROMPT, max_tokens=10)
    rest, report = model.generate([*PROMPT, *"".join(pieces[:4]).encode()], max_tokens=6)
    assert (rest, report.reused_tokens, report.prompt_tokens) == (pieces[4:], len(PROMPT) + 3, 1)


def test_a_seed_repeats_and_the_default_is_random(model):
    def reply(sampling):
        return model.generate(PROMPT, max_tokens=60, sampling=sampling)[0]

    assert reply(model.sampling(seed=1)) == reply(model.sampling(seed=1)) != reply(model.sampling(seed=2))
    assert reply(None) != reply(None)


def test_the_context_has_an_end(path):
    with Model(path, context=64) as model:
        assert library().trivet_context_size(model.handle) == 64
        with refused(api.CONTEXT_FULL, "65 tokens.* 64"):
            model.generate([BOS] * 65)
        assert model.generate(PROMPT)[1].stop == api.STOP_CONTEXT_FULL


def test_another_thread_cancels(model):
    expected, _ = model.generate(PROMPT, max_tokens=5)
    cancellation, is_under_way, is_cancelled = c_int32(), threading.Event(), threading.Event()

    def after_piece(count):
        if count == 3:
            is_under_way.set()
            is_cancelled.wait(60)

    with ThreadPoolExecutor() as pool:
        reply = pool.submit(model.generate, PROMPT, after_piece, cancellation=pointer(cancellation))
        assert is_under_way.wait(60)
        assert model.tokenize("Hello") == PROMPT
        with refused(api.BAD_VALUE, "another reply"):
            model.generate(PROMPT)
        library().trivet_cancel(byref(cancellation))
        is_cancelled.set()
    pieces, report = reply.result()
    assert (pieces, report.stop) == (expected[:3], api.STOP_CANCELLED)

    pieces, report = model.generate(PROMPT, cancellation=pointer(cancellation))
    assert (pieces, report.stop, report.prompt_tokens) == ([], api.STOP_CANCELLED, 0)
    assert model.generate(PROMPT, max_tokens=5)[0] == expected


def test_the_callback_cancels(model):
    pieces, report = model.generate(PROMPT, lambda count: count == 2)
    assert (len(pieces), report.stop, report.reply_tokens) == (2, api.STOP_CANCELLED, 2)


def test_loading_reports_progress_and_can_be_cancelled(path):
    seen, cancellation = [], c_int32()
    with Model(path, on_progress=api.OnProgress(lambda _, done, total: seen.append(done / total))):
        assert seen == sorted(seen) and seen[-1] == 1

    cancel = api.OnProgress(lambda *_: library().trivet_cancel(byref(cancellation)))
    with refused(api.CANCELLED, "cancelled"):
        Model(path, on_progress=cancel, cancellation=pointer(cancellation))


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ({"devices": "CPU,TPU0"}, api.UNAVAILABLE, "no device 'TPU0'"),
        ({"context": -1}, api.BAD_VALUE, "context is -1"),
        ({"threads": 10**6}, api.BAD_VALUE, "threads is 1000000"),
        ({"split": 3}, api.BAD_VALUE, "split is 3"),
        ({"size": 0}, api.BAD_VALUE, "sizeof"),
        ({"no_cpu": 1}, api.FAILED, "no-cpu"),
    ],
)
def test_bad_load_options(path, options, status, message):
    with refused(status, f"^load: .*{message}"):
        Model(path, **options)


def test_bad_files(path, tmp_path, capfd):
    (tmp_path / "cut.gguf").write_bytes(path.read_bytes()[:5000])
    for name in ("cut.gguf", "absent.gguf"):
        with refused(api.BAD_VALUE, name):
            Model(tmp_path / name)
    with Model(write_tiny_gguf(tmp_path / "nan.gguf", poisoned=True)) as model, refused(api.FAILED, "NaN"):
        model.generate(PROMPT)
    assert capfd.readouterr() == ("", "")


def test_bad_arguments_leave_the_model_usable(model):
    expected, _ = model.generate(PROMPT, max_tokens=5)
    handle, tokens = c_void_p(1), api.Tokens(count=9)
    for message, attempt in [
        ("args is NULL", lambda: call("load", None, byref(handle))),
        ("path is NULL", lambda: call("load", byref(sized(api.LoadArgs)), byref(handle))),
        ("model is NULL", lambda: call("generate", None, byref(sized(api.GenerateArgs)), None)),
        ("text is NULL", lambda: call("tokenize", model.handle, None, c_size_t(1), 0, byref(tokens))),
        ("flags is 4", lambda: model.tokenize("a", 4)),
        ("token -1", lambda: model.detokenize([-1])),
        ("message 0 is NULL", lambda: model.chat_prompt([(b"user", None)])),
        ("role 'narrator'", lambda: model.chat_prompt([(b"narrator", b"Hi")])),
        ("JSON", lambda: model.chat_prompt([(b"user", b"Hi")], b"{")),
        ("no tokens", lambda: model.generate([])),
        (f"id {VOCABULARY}", lambda: model.generate([VOCABULARY])),
        ("on_piece is NULL", lambda: model.generate(PROMPT, on_piece=api.OnPiece())),
        ("max_tokens is -1", lambda: model.generate(PROMPT, max_tokens=-1)),
        ("top_p is nan", lambda: model.generate(PROMPT, sampling=model.sampling(top_p=float("nan")))),
    ]:
        with refused(api.BAD_VALUE, message):
            attempt()
    assert (handle.value, tokens.count) == (None, 0)
    assert model.generate(PROMPT, max_tokens=5)[0] == expected


def test_each_thread_has_its_own_error(model):
    with refused(api.BAD_VALUE, "flags"):
        model.tokenize("a", 4)
    with ThreadPoolExecutor() as pool:
        assert pool.submit(library().trivet_engine_last_error).result() == b""


def test_structs_of_other_releases(path, model):
    def load(size, addition):
        args = api.struct(known=api.LoadArgs, addition=c_size_t)(addition=addition)
        args.known = api.LoadArgs(size, bytes(path), b"CPU", context=64)
        handle = c_void_p()
        call("load", byref(args), byref(handle))
        context = library().trivet_context_size(handle)
        library().trivet_unload(handle)
        return context

    assert load(api.LoadArgs.context.offset, 1) > 64
    assert load(ctypes.sizeof(api.LoadArgs) + 8, 0) == 64
    with refused(api.BAD_VALUE, "upgrade"):
        load(ctypes.sizeof(api.LoadArgs) + 8, 1)

    older = api.Sampling(size=api.Sampling.top_p.offset, top_p=9)
    call("default_sampling", model.handle, byref(older))
    assert (older.top_k, older.top_p) == (40, 9)
    assert model.generate(PROMPT, max_tokens=1, sampling=pointer(older))[1].reply_tokens == 1


def test_warnings_go_to_the_log_callback_alone(path, tmp_path, capfd):
    odd = tmp_path / "odd.gguf"
    odd.write_bytes(path.read_bytes().replace(b"tokenizer.ggml.pre", b"tokenizer.gone.pre"))
    lines = []
    on_line = api.OnLine(lambda _, line: lines.append(line.decode()))
    for callback in (on_line, None):
        library().trivet_set_log(callback, None)
        with Model(odd):
            assert [line.split()[0] for line in lines] == ["warning:"]
    assert capfd.readouterr() == ("", "")
