"""A home with some local models, and a server that serves them by name."""

import contextlib
import os

from hub_fixtures import VARIABLES
from ollama_store import add_to_ollama
from serving import running
from tiny_gguf import write_tiny_gguf

# Each of these models says only its own letters, so a reply tells which one gave it.
ALPHABETS = {"first": "abcdefgh", "second": "ijklmnop", "third": "qrstuvwx"}


def add_model(home, name, path):
    add_to_ollama(home / "ollama", f"library/{name}/latest", model=path.read_bytes())


def add_babblers(home, **writers):
    for name, letters in ALPHABETS.items():
        add_model(home, name, writers.get(name, write_tiny_gguf)(home / "model.gguf", letters.encode()))
    return home


@contextlib.contextmanager
def serve_local(trivet, home, *flags, hub=None, device="CPU"):
    """Without a mock hub, the server is offline."""
    unset = [f"--unset={name}" for name in os.environ if name.startswith(VARIABLES)]
    reach = [f"HF_ENDPOINT={hub.url}", "no_proxy=*"] if hub else ["HF_HUB_OFFLINE=1"]
    environment = ["env", *unset, f"HF_HOME={home}", f"OLLAMA_MODELS={home / 'ollama'}", *reach]
    with running(
        [*environment, trivet.path, "serve", "--port", 0, "--device", device, "-t", 1, *flags]
    ) as server:
        yield server
    assert server.process.returncode == 0


def states(server):
    return {
        model["id"].split(":")[0]: model["status"]["value"]
        for model in server.ask("/v1/models").json()["data"]
    }


def loaded(server):
    return {name for name, state in states(server).items() if state == "loaded"}
