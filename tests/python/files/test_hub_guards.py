"""A hub can make `-hf` neither write outside the cache nor give the token away."""

import json
import subprocess

import pytest
from mock_hub import FOLDER, MODEL, REPOSITORY, MockHub

pytest_plugins = ["hub_fixtures"]


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    """A certificate, with its key."""
    path = tmp_path_factory.mktemp("tls") / "hub.pem"
    request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=hub -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", path, "-out", path], check=True, capture_output=True)
    return path


def test_the_token_does_not_follow_to_another_port(client, hub):
    with MockHub() as storage:
        storage.files, hub.storage = hub.files, storage.url
        storage.cuts = [1000]
        assert client.token_id(HF_TOKEN="secret") == 1
    assert set(hub.tokens) == {"Bearer secret"}
    assert storage.tokens == [None, None]


@pytest.mark.parametrize(
    ("origin", "token"),
    [("", "Bearer secret"), ("http://localhost:{}", None), ("https://127.0.0.1:{}", None)],
    ids=["same", "host", "scheme"],
)
def test_the_token_follows_only_within_the_endpoint(client, hub, certificate, origin, token):
    hub.storage, hub.certificate = origin.format(hub.server_port), certificate
    assert client.token_id(HF_TOKEN="secret", SSL_CERT_FILE=certificate) == 1
    assert hub.tokens == ["Bearer secret"] * 3 + [token]


@pytest.mark.parametrize(("scheme", "place"), [("http", "127.0.0.1:{port}"), ("file", "{folder}")])
def test_a_secure_endpoint_redirects_only_to_another(client, hub, certificate, tmp_path, scheme, place):
    hub.storage = f"{scheme}://" + place.format(port=hub.server_port, folder=tmp_path)
    hub.certificate = certificate
    secure = hub.url.replace("http", "https")
    assert f'"{scheme}"' in client.error(HF_TOKEN="secret", HF_ENDPOINT=secure, SSL_CERT_FILE=certificate)
    assert not hub.downloads


def test_an_unknown_certificate_gets_no_token(client, hub, certificate):
    hub.certificate = certificate
    assert "certificate" in client.error(HF_TOKEN="secret", HF_ENDPOINT=hub.url.replace("http", "https"))
    assert not hub.tokens


def test_a_refusal_by_the_storage_is_not_blamed_on_the_token(client, hub):
    with MockHub() as storage:
        storage.refusal, hub.storage = (403, {}), storage.url
        assert f"{storage.url} answers HTTP 403" in client.error(HF_TOKEN="secret")


def test_the_next_page_comes_from_the_endpoint_whatever_its_link_says(client, hub):
    hub.files = {f"{i}.txt": b"" for i in range(3)} | hub.files
    with MockHub() as other:
        hub.link = f'<{other.url}/page?cursor=3>; rel="next"'
        assert client.token_id(HF_TOKEN="secret") == 1
        hub.link = f'<{other.url}/page>; rel="next"'
        assert "no page of it" in client.error(f"{REPOSITORY}:Q8_0", HF_TOKEN="secret")
    assert not other.tokens


@pytest.mark.parametrize(
    ("env", "encoding", "sent"),
    [
        ({}, "utf-8", "Bearer saved"),
        ({}, "utf-16", "Bearer saved"),
        ({"HUGGING_FACE_HUB_TOKEN": "old"}, "utf-8", "Bearer old"),
        ({"HUGGING_FACE_HUB_TOKEN": "old", "HF_TOKEN": "new"}, "utf-8", "Bearer new"),
        ({"HF_TOKEN": "new", "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1"}, "utf-8", None),
    ],
)
def test_which_token_is_sent(client, hub, env, encoding, sent):
    client.cache.parent.mkdir()
    (client.cache.parent / "token").write_text("saved\r\n", encoding)
    client.token_id(**env)
    assert set(hub.tokens) == {sent}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"path": f"../../../../{MODEL}"}, "not a path inside"),
        ({"path": "../../../../model-00001-of-00002.gguf"}, "not a path inside"),
        ({"path": f"/{MODEL}"}, "not a path inside"),
        ({"path": f"..\0/{MODEL}"}, "not a path inside"),
        ({"lfs": None, "oid": "../" * 13 + "a"}, "hexadecimal"),
        ({"path": f"a//{MODEL}"}, "not a path inside"),
        ({"lfs": {"oid": "../" * 21 + "a"}}, "hexadecimal"),
        ({"lfs": {"oid": "*" * 64}}, "is gated"),
    ],
)
def test_a_strange_listing_writes_nothing(client, hub, tmp_path, change, message):
    hub.listing_changes = change
    assert message in client.error()
    assert not list(tmp_path.iterdir())


def test_a_strange_commit_writes_nothing(client, hub, tmp_path):
    hub.commit = "../" * 13 + "a"
    assert "hexadecimal" in client.error()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "name", ["model", "../model", "owner/..", "a/b/c", "a--b/c", "owner/model:", "a/b?c"]
)
def test_wrong_names_ask_nothing(client, hub, name):
    assert "OWNER/NAME" in client.error(name)
    assert not hub.tokens


def test_a_downloads_headers_name_no_file(client, hub, tmp_path):
    outside = "../../../../outside"
    hub.file_headers = dict.fromkeys(["ETag", "X-Linked-Etag", "X-Repo-Commit"], outside)
    hub.file_headers["Content-Disposition"] = f'attachment; filename="{outside}"'
    assert client.token_id() == 1
    assert not list(tmp_path.rglob("outside*"))


@pytest.mark.parametrize("folder", ["../../../..", "{tmp_path}"])
def test_an_index_names_no_shard_outside(client, hub, safetensors_files, tmp_path, folder):
    shard = folder.format(tmp_path=tmp_path) + "/outside.safetensors"
    index = json.dumps({"weight_map": {"lm_head.weight": shard}}).encode()
    hub.files = safetensors_files | {"model.safetensors.index.json": index}
    assert "in the same folder" in client.error()
    assert not [path for path, _ in hub.downloads if path.endswith(".safetensors")]


def test_a_link_in_the_cache_is_not_written_through(client, hub, tmp_path):
    (tmp_path / "precious").write_text("mine")
    client.token_id()
    (blob,) = (client.cache / FOLDER / "blobs").iterdir()
    blob.unlink()
    blob.with_suffix(".incomplete").symlink_to(tmp_path / "precious")
    assert "symbolic links" in client.error()
    assert (tmp_path / "precious").read_text() == "mine"
