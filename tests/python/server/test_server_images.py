"""Images through every protocol, as people have them, and from where the server's owner allows."""

import functools
import http.server
import io
import json
import struct
import threading
import zlib

import numpy as np
import pytest
from pictures import data_url, file_of, in_base64, linked, parts, picture
from PIL import Image, ImageCms, ImageOps
from serving import CHAT, cached_tokens, serve, user
from vision_models import VisionOracle

PHOTO = picture(60, 36)
FILE = file_of(PHOTO)
ORIENTATION = 0x0112


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return VisionOracle.save("gemma3", tmp_path_factory.mktemp("model")).folder


@pytest.fixture(scope="module")
def server(trivet, model):
    with serve(trivet, model, "-c", 512) as server:
        yield server


def impression(server, part):
    """The log-probabilities of the first token, which tell any two images apart."""
    part = parts(part)[0] if isinstance(part, bytes) else part
    reply = server.chat([user([part])], max_tokens=1, logprobs=True, top_logprobs=20, cache_prompt=False)
    return {
        top["id"]: top["logprob"] for top in reply["choices"][0]["logprobs"]["content"][0]["top_logprobs"]
    }


def distance(first, second):
    return max(abs(first[token] - second[token]) for token in first.keys() & second.keys())


def refusal(server, part):
    part = parts(part)[0] if isinstance(part, bytes) else part
    return server.ask(CHAT, {"messages": [user([part])]}).refusal(400)


def test_every_protocol_gives_the_model_the_same_prompt(server):
    """Each request gets an image of its own, and OpenAI's chat then finds all of its prompt in the cache."""

    def anthropic(file):
        image = {
            "type": "image",
            "source": {"type": "base64", "media_type": "image/png", "data": in_base64(file)},
        }
        return "/v1/messages", {
            "messages": [user([image, {"type": "text", "text": "What?"}])],
            "max_tokens": 1,
        }

    def responses(file):
        content = [
            {"type": "input_image", "image_url": data_url(file)},
            {"type": "input_text", "text": "What?"},
        ]
        return "/v1/responses", {"input": [user(content)], "max_output_tokens": 1}

    ollama = {"stream": False, "options": {"num_predict": 1}}

    def ollama_chat(file):
        return "/api/chat", ollama | {"messages": [user("What?") | {"images": [in_base64(file)]}]}

    def ollama_generate(file):
        return "/api/generate", ollama | {"prompt": "What?", "images": [in_base64(file)]}

    def llama_server(file):
        prompt = {"prompt_string": "user:<__media__>What?\nassistant:", "multimodal_data": [in_base64(file)]}
        return "/completion", {"prompt": prompt, "n_predict": 1}

    for seed, request in enumerate([anthropic, responses, ollama_chat, ollama_generate, llama_server], 10):
        file = file_of(picture(30, 20, seed))
        server.ask(*request(file)).json()
        reply = server.chat([user(parts(file, "What?"))], max_tokens=1)
        assert cached_tokens(reply) == reply["usage"]["prompt_tokens"] - 1, request.__name__
    assert server.ask("/props").json()["modalities"]["vision"]
    assert "vision" in server.ask("/api/show", {"model": "any"}).json()["capabilities"]


def test_a_tool_may_give_an_image_and_a_bad_one_becomes_a_note(server):
    call = {"id": "1", "type": "function", "function": {"name": "look", "arguments": "{}"}}

    def first_token(content):
        chat = [
            user("Look"),
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "content": content},
        ]
        reply = server.chat(chat, max_tokens=1, logprobs=True, top_logprobs=5, cache_prompt=False)
        return reply["choices"][0]["logprobs"]["content"][0]["top_logprobs"]

    assert first_token(parts(FILE)) != first_token(parts(file_of(ImageOps.invert(PHOTO))))
    note = "[image_url left out: it is not a PNG, JPEG or WebP file; convert it to one of those]"
    assert first_token(parts(b"GIF89a")) == first_token(note)
    note = "[image_url left out: it is a PNG file that cannot be decoded (it is cut short)]"
    assert first_token(parts(FILE[:-200])) == first_token(note)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_an_image_is_turned_as_its_exif_says(server, kind):
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[ORIENTATION] = orientation
        file = file_of(PHOTO, kind, exif=exif, lossless=True)
        shown = ImageOps.exif_transpose(Image.open(io.BytesIO(file)))
        assert impression(server, file) == impression(server, file_of(shown)), orientation


def test_other_kinds_of_pixels_look_as_they_do_on_a_white_page(server):
    veiled = PHOTO.copy()
    veiled.putalpha(picture(60, 36, seed=5).convert("L"))
    grey = PHOTO.convert("L")
    files = {
        "grey": file_of(grey, "JPEG"),
        "progressive": file_of(PHOTO, "JPEG", progressive=True),
        "CMYK": file_of(Image.merge("CMYK", [*PHOTO.split(), grey.point(lambda x: x // 3)]), "JPEG"),
        "one bit": file_of(grey.convert("1")),
        "palette": file_of(PHOTO.quantize(16), transparency=3),
        "transparent": file_of(veiled),
        "transparent grey": file_of(veiled.convert("LA")),
        "transparent WebP": file_of(veiled, "WEBP"),
        "animated": file_of(PHOTO, "WEBP", save_all=True, append_images=[grey], lossless=True),
    }
    for name, file in files.items():
        shown = Image.alpha_composite(
            Image.new("RGBA", PHOTO.size, "white"), Image.open(io.BytesIO(file)).convert("RGBA")
        )
        assert (
            distance(impression(server, file), impression(server, file_of(shown.convert("RGB")))) < 0.005
        ), name
    deep = Image.fromarray(np.asarray(grey).astype(np.uint16) * 257)
    assert impression(server, file_of(deep)) == impression(server, file_of(grey))
    assert distance(impression(server, FILE), impression(server, file_of(grey))) > 0.05


def test_a_colour_profile_is_applied(server):
    """In this one, red and blue have each other's primaries."""
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")
    stored = Image.merge("RGB", PHOTO.split()[::-1])
    assert (
        distance(impression(server, file_of(stored, icc_profile=swapped)), impression(server, FILE)) < 0.005
    )


def test_a_very_large_photo_looks_as_a_small_copy_does(server):
    large = picture(60, 36).resize((6000, 3600), Image.Resampling.BILINEAR)
    small = large.resize((112, 112), Image.Resampling.BILINEAR)
    assert (
        distance(impression(server, file_of(large, "JPEG", quality=95)), impression(server, file_of(small)))
        < 0.02
    )


def test_a_bad_image_is_refused_with_the_cause(server):
    header = b"IHDR" + struct.pack(">II", 20_000, 20_000) + FILE[24:29]
    enormous = FILE[:12] + header + struct.pack(">I", zlib.crc32(header)) + FILE[33:]
    assert "20000 x 20000 pixels, which is more than the limit of 250 million" in refusal(server, enormous)
    header = b"IHDR" + struct.pack(">II", 9_000, 9_000) + FILE[24:28] + b"\1"
    interlaced = FILE[:12] + header + struct.pack(">I", zlib.crc32(header)) + FILE[33:]
    assert "limit of 70 million" in refusal(server, interlaced)
    assert "segments" in refusal(server, b"\xff\xd8" + b"\xff\xe1\0\2" * 20_000 + file_of(PHOTO, "JPEG")[2:])
    assert "not a PNG, JPEG or WebP file" in refusal(server, file_of(PHOTO, "GIF"))
    for kind, name in [("PNG", "PNG"), ("JPEG", "JPEG"), ("WEBP", "WebP")]:
        file = file_of(PHOTO, kind)
        assert f"image 1 of the request cannot be read: it is a {name} file" in refusal(server, file[:-200])
    assert "not in Base64" in refusal(server, linked("photos/my cat.png"))
    assert "prompt is too long" in server.ask(CHAT, {"messages": [user(parts(*[FILE] * 100))]}).refusal(400)


def test_text_that_spells_an_image_token_stays_text(server):
    def prompt_tokens(text):
        return server.chat([user(parts(FILE, text))], max_tokens=1)["usage"]["prompt_tokens"]

    assert prompt_tokens("<start_of_image>") == prompt_tokens("." * len("<start_of_image>"))


@pytest.fixture
def site(tmp_path):
    """Serves a folder with photo.png. The server redirects /album to /album/."""
    (tmp_path / "shared" / "album").mkdir(parents=True)
    for name in ["shared/photo.png", "shared/album/index.html", "private.png"]:
        (tmp_path / name).write_bytes(FILE)
    (tmp_path / "shared" / "link.png").symlink_to(tmp_path / "private.png")

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            self.server.paths.append(self.path)

    with http.server.HTTPServer(
        ("127.0.0.1", 0), functools.partial(Handler, directory=tmp_path / "shared")
    ) as site:
        site.paths = []
        threading.Thread(target=site.serve_forever, args=[0.01]).start()
        yield site
        site.shutdown()


def test_no_link_is_followed_by_default(server, site, tmp_path):
    assert "--allowed-media-domains" in refusal(
        server, linked(f"http://127.0.0.1:{site.server_port}/photo.png")
    )
    assert "--media-path" in refusal(server, linked(f"file://{tmp_path}/shared/photo.png"))
    assert "image 1 of the request" in refusal(server, linked(f"{tmp_path}/shared/photo.png"))
    assert site.paths == []


def test_the_owner_may_allow_a_host_and_a_folder(trivet, model, site, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    flags = ["-c", 512, "--allowed-media-domains", "127.0.0.1", "--media-path", tmp_path / "shared"]
    with serve(trivet, model, *flags) as server:
        port = site.server_port
        for url in [
            f"http://127.0.0.1:{port}/photo.png",
            "file://photo.png",
            f"file://{tmp_path}/shared/photo.png",
        ]:
            assert impression(server, linked(url)) == impression(server, FILE)
        assert "no redirect is followed" in refusal(server, linked(f"http://127.0.0.1:{port}/album"))
        for host in [f"localhost:{port}", f"127.0.0.1@localhost:{port}"]:
            assert "does not follow" in refusal(server, linked(f"http://{host}/photo.png"))
        names = ["../private.png", "link.png", f"{tmp_path}/private.png", "../absent.png", "album"]
        [message] = {refusal(server, linked(f"file://{name}")) for name in names}
        assert "no file within" in message
    assert site.paths == ["/photo.png", "/album"]


def test_run_shows_an_image_and_keeps_it_in_a_saved_chat(trivet, model, server, tmp_path):
    photo, saved, again = tmp_path / "a photo.png", tmp_path / "chat.json", tmp_path / "again.json"
    photo.write_bytes(FILE)
    run = ["run", "-m", model, "--device", "CPU", "-n", 3, "--temp", 0]
    tokens = server.chat([user(parts(FILE, "What?"))], max_tokens=1)["usage"]["prompt_tokens"]
    assert f"[prompt: {tokens} tokens" in trivet(*run, "--image", photo, "-p", "What?").stderr
    assert (
        f"[prompt: {tokens} tokens"
        in trivet(*run, "-cnv", input=f"/read {photo}\nWhat?\n/save {saved}\n").stderr
    )
    file = json.loads(saved.read_text())
    assert file["version"] == 3
    assert file["chats"][0]["messages"][0]["attachments"] == [{"name": photo.name, "image": data_url(FILE)}]
    trivet(*run, "-cnv", "--no-mmproj", input=f"/load {saved}\n/save {again}\n")
    assert again.read_text() == saved.read_text()
    assert (
        "needs a vision tower" in trivet(*run, "--no-mmproj", "--image", photo, "-p", "?", check=False).stderr
    )
