"""`-hf`, against a mock hub: the choice of files, the cache, and downloads that break."""

import fcntl
import json
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import huggingface_hub
import pytest
from mock_hub import FOLDER, MODEL, REPOSITORY, sha256
from model_folders import Gguf
from processes import limit_file_size
from serving import wait_until

pytest_plugins = ["hub_fixtures"]


def test_the_quant_picks_the_file(client, hub, make_gguf):
    names = [
        "m-Q4_K_M.gguf",
        "m-UD-Q4_K_M.gguf",
        "m-Q6_K_L.gguf",
        "m long.q6_k.gguf",
        "BF16.gguf",
        "model-f16.gguf",
    ]
    hub.files = {name: make_gguf(i)[MODEL] for i, name in enumerate(names)} | {"mmproj-F16.gguf": b"no"}
    quants = ["", ":UD-Q4_K_M", ":q6_k_l", ":Q6_K", ":BF16.gguf", ":F16"]
    assert [client.token_id(quant) for quant in quants] == list(range(6))
    assert [path for path, _ in hub.downloads] == names
    assert "one of BF16, Q4_K_M, Q6_K_L, UD-Q4_K_M, f16, q6_k" in client.error(f"{REPOSITORY}:Q8_0")


def test_llama_cpps_flags_name_the_file_and_the_token(trivet, client, hub, make_gguf):
    hub.files = {name: make_gguf(i)[MODEL] for i, name in enumerate(["m-Q4_K_M.gguf", "other.gguf"])}
    command = ("tokenize", "-hfr", f"{REPOSITORY}:Q4_K_M", "-hff", "other.gguf", "-p", "x")
    assert "not in the cache" in trivet(*command, "--offline", env=client.env, check=False).stderr
    assert trivet(*command, "-hft", "hf_given", env=client.env).stdout == "[1]\n"
    assert hub.tokens[0] == "Bearer hf_given"


def test_a_lone_file_needs_no_quant(client, hub, make_gguf):
    hub.files = {"model-Q8_0.gguf": make_gguf(3)[MODEL]}
    assert client.token_id() == 3


def test_split_files_in_a_folder(client, hub, make_gguf):
    hub.files = {f"Q4_K_M/{name}": content for name, content in make_gguf(4, tensors_per_part=1).items()}
    assert client.token_id() == client.token_id(HF_HUB_OFFLINE=1) == 4
    assert len(hub.downloads) == 2


def test_a_new_commit_downloads_only_what_changed(client, hub, make_gguf):
    assert client.token_id() == client.token_id() == 1
    hub.commit = "b" * 40
    assert client.token_id() == 1
    assert len(hub.downloads) == 1
    hub.commit, hub.files = "c" * 40, make_gguf(2)
    assert client.token_id() == client.token_id(HF_HUB_OFFLINE="true") == 2


def test_huggingface_hub_reads_our_cache(client, hub):
    client.token_id()
    path = huggingface_hub.hf_hub_download(REPOSITORY, MODEL, cache_dir=client.cache, local_files_only=True)
    assert Path(path).readlink() == Path("../../blobs", sha256(hub.files[MODEL]))
    scan = huggingface_hub.scan_cache_dir(client.cache)
    assert not scan.warnings
    assert scan.size_on_disk == len(hub.files[MODEL])


def test_we_read_huggingface_hubs_cache(client, hub, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    huggingface_hub.hf_hub_download(REPOSITORY, MODEL, cache_dir=client.cache, endpoint=hub.url, token=False)
    assert client.token_id() == client.token_id(HF_HUB_OFFLINE=1) == 1
    assert len(hub.downloads) == 1


@pytest.mark.parametrize(
    ("variable", "cache"),
    [("HF_HUB_CACHE", "."), ("XDG_CACHE_HOME", "huggingface/hub"), ("HOME", ".cache/huggingface/hub")],
)
def test_where_the_cache_is(client, tmp_path, variable, cache):
    client.token_id(**{"HF_HOME": None, "HOME": tmp_path / "user"} | {variable: tmp_path / "there"})
    assert (tmp_path / "there" / cache / FOLDER / "refs" / "main").read_text() == "a" * 40
    assert [path.name for path in tmp_path.iterdir()] == ["there"]


@pytest.mark.parametrize("home", ["~/there", "$HOME/there", "${HOME}/th$REST"])
def test_a_path_is_expanded_as_huggingface_hub_does(client, tmp_path, home):
    client.token_id(HF_HOME=home, HOME=tmp_path, REST="ere")
    assert (tmp_path / "there" / "hub" / FOLDER).is_dir()


@pytest.mark.parametrize("variable", ["HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"])
def test_offline_asks_nothing(client, hub, variable):
    assert f"{variable} is set" in client.error(**{variable: 1})
    assert not hub.tokens


def test_another_branch_does_not_stand_in_for_main(client, hub):
    client.token_id()
    refs = client.cache / FOLDER / "refs"
    (refs / "refs" / "pr").mkdir(parents=True)
    (refs / "main").rename(refs / "refs" / "pr" / "1")
    assert "not in the cache" in client.error(HF_HUB_OFFLINE=1)


def test_a_blob_in_the_shared_store_is_used(client, hub):
    store, blob = client.cache / "blobs" / "ab", client.cache / FOLDER / "blobs" / sha256(hub.files[MODEL])
    for folder in (store, blob.parent):
        folder.mkdir(parents=True)
    (store / ("ab" * 32)).write_bytes(hub.files[MODEL])
    blob.symlink_to(store / ("ab" * 32))
    assert client.token_id() == 1
    assert not hub.downloads


@pytest.mark.parametrize(
    "link", ["<{}>; rel=next", '</first?a=b>; rel="prev", <{}>; title="x"; rel = "Next"']
)
def test_every_page_of_a_listing_is_read(client, hub, link):
    hub.files = {f"{i}.txt": b"" for i in range(7)} | hub.files
    hub.link = link
    assert client.token_id() == 1


def test_the_cache_serves_when_the_hub_does_not(client, hub):
    client.token_id()
    hub.refusal = (503, {})
    assert "using the cached copy" in client.run(REPOSITORY, {}, check=True).stderr
    hub.server_close()
    assert client.token_id() == 1
    assert "check the network" in client.error(f"{REPOSITORY}:Q8_0")


@pytest.mark.parametrize(("honours_ranges", "starts"), [(True, [0, 1000, 3000]), (False, [0, 0, 0])])
def test_a_broken_download_goes_on(client, hub, honours_ranges, starts):
    hub.cuts, hub.honours_ranges = [1000, 2000], honours_ranges
    assert client.token_id() == 1
    assert [first for _, first in hub.downloads] == starts


def test_a_later_run_resumes(client, hub):
    hub.cuts = [5000, 0, 0, 0]
    assert "try again" in client.error()
    assert "not in the cache" in client.error(HF_HUB_OFFLINE=1)
    assert client.token_id() == 1
    assert hub.downloads[-1] == (MODEL, 5000)
    assert client.blobs() == [sha256(hub.files[MODEL])]


def test_a_large_file_is_asked_for_in_parts(client, hub):
    hub.listing_changes = {"size": 2**30 + 1}
    hub.cuts = [0] * 3
    client.error()
    assert set(hub.ranges) == {f"bytes=0-{2**30 - 1}"}


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL, "full disk"])
def test_an_update_that_stops_midway_keeps_the_earlier_model(client, hub, make_gguf, how):
    client.token_id()
    hub.commit, hub.files = "b" * 40, make_gguf(2)
    draft = client.cache / FOLDER / "blobs" / f"{sha256(hub.files[MODEL])}.incomplete"
    if how == "full disk":
        with client.start(preexec_fn=limit_file_size(5000)) as process:
            assert f"cannot write {draft}" in process.stderr.read()
    else:
        hub.cuts, hub.stalls = [5000], True
        with client.start() as process:
            wait_until(lambda: draft.exists() and draft.stat().st_size == 5000)
            process.send_signal(how)
    assert process.returncode != 0
    assert not (client.cache / FOLDER / "snapshots" / hub.commit).exists()
    assert client.token_id(HF_HUB_OFFLINE=1) == 1
    hub.stalls = False
    assert client.token_id() == 2
    assert hub.downloads[-1] == (MODEL, 5000)


def test_a_split_model_that_lacks_a_part_is_not_begun(client, hub):
    hub.files = {"model-00001-of-00002.gguf": b"first"}
    assert "lacks the file model-00002-of-00002.gguf" in client.error()
    assert not hub.downloads


@pytest.mark.parametrize("size", [100, 1_000_000])
def test_a_bad_leftover_is_replaced(client, hub, size):
    blobs = client.cache / FOLDER / "blobs"
    blobs.mkdir(parents=True)
    (blobs / f"{sha256(hub.files[MODEL])}.incomplete").write_bytes(bytes(size))
    assert client.token_id() == 1


@pytest.mark.parametrize("is_large_file", [True, False])
def test_wrong_bytes_are_not_kept(client, hub, safetensors_files, is_large_file):
    if not is_large_file:
        hub.files = safetensors_files
    hub.corrupt = lambda content: content[:-1] + b"!"
    assert "arrived damaged" in client.error()
    assert client.blobs() == []


def test_a_download_stops_at_the_listed_size(client, hub):
    hub.corrupt = lambda content: content * 2
    assert "sends more" in client.error()


def test_a_download_that_cannot_fit_is_not_begun(client, hub):
    hub.listing_changes = {"size": 2**60}
    assert "free some space" in client.error()
    assert not hub.downloads


def test_a_download_waits_for_the_lock(client, hub):
    lock = client.cache / ".locks" / FOLDER / f"{sha256(hub.files[MODEL])}.lock"
    lock.parent.mkdir(parents=True)
    with lock.open("w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        process = client.start()
        assert "waiting for another process" in process.stderr.readline()
        assert not hub.downloads
    assert json.loads(process.communicate()[0]) == [1]
    assert lock.stat().st_mode & 0o777 == 0o664


def test_concurrent_runs_download_each_file_once(client, hub, safetensors_files):
    hub.files = safetensors_files
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(client.token_id, [":Q8_0"] * 4)) == [2] * 4
    assert sorted(path for path, _ in hub.downloads) == sorted(hub.files)


@pytest.mark.parametrize(
    ("refusal", "token", "message"),
    [
        ((401, {}), None, "check the name, or set HF_TOKEN"),
        ((401, {}), "secret", "token was not accepted"),
        ((403, {}), "secret", "access is denied"),
        ((403, {"X-Error-Code": "GatedRepo"}), "secret", "accept its terms at"),
        ((403, {"X-Error-Message": "It is disabled."}), None, "It is disabled."),
        ((404, {}), None, "no such model"),
        ((404, {"X-Error-Code": "RevisionNotFound"}), None, "no branch, tag or commit 'main'"),
        ((408, {}), None, "try again later"),
        ((429, {}), None, "try again later"),
        ((200, {}), None, "not valid JSON"),
    ],
)
def test_refusals_give_a_remedy(client, hub, refusal, token, message):
    hub.refusal = refusal
    error = client.error(HF_TOKEN=token)
    assert message in error
    assert "secret" not in error


def test_safetensors_are_quantized_once(client, hub, safetensors_files):
    hub.files = safetensors_files | {"consolidated.safetensors": b"no", "onnx/model.onnx": b"no"}
    assert client.token_id() == client.token_id(HF_HUB_OFFLINE=1) == 2
    assert sorted(path for path, _ in hub.downloads) == sorted(safetensors_files)
    assert "quantizing" in client.run(f"{REPOSITORY}:q4_0", {"HF_HUB_OFFLINE": 1}, check=True).stderr
    assert "quantizing" not in client.run(f"{REPOSITORY}:Q4_0", {}, check=True).stderr
    (result,) = client.cache.rglob("*.gguf")
    assert Gguf(result).types["blk.0.ffn_up.weight"] == "Q4_0"
    assert not huggingface_hub.scan_cache_dir(client.cache).warnings


def test_weights_that_are_of_no_use_are_not_downloaded(client, hub, safetensors_files):
    hub.files = {"README.md": b""}
    assert "neither GGUF files nor a safetensors model" in client.error()
    hub.files = safetensors_files | {"config.json": b'{"architectures": ["T5Model"]}'}
    assert "cannot make 'IQ2_XS'" in client.error(f"{REPOSITORY}:IQ2_XS")
    assert "T5Model" in client.error()
    assert hub.downloads == [("config.json", 0)]
