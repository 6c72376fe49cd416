"""Starts `trivet serve`, and talks to it with the standard library alone."""

import contextlib
import http.client
import json
import re
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

CHAT = "/v1/chat/completions"
TEXT = "/v1/completions"
# Only a broken server makes a test wait this long.
PATIENCE = 300


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return result


def user(text):
    return {"role": "user", "content": text}


class Answer(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @classmethod
    def read(cls, connection):
        response = http.client.HTTPResponse(connection)
        response.begin()
        return cls(response.status, response.headers, response.read())

    def json(self):
        assert self.status == 200, self.body
        return json.loads(self.body.decode())

    def events(self):
        assert (self.status, self.headers["Content-Type"]) == (200, "text/event-stream"), self.body
        *events, last, rest = self.body.decode().split("\n\n")
        assert (last, rest) == ("data: [DONE]", "")
        return [json.loads(event.removeprefix("data: ")) for event in events if event != ": ping"]

    def refusal(self, status):
        """The message of an error in OpenAI's shape."""
        assert self.status == status, self.body
        error = json.loads(self.body.decode())["error"]
        assert error.keys() == {"message", "type", "param", "code"}
        return error["message"]


class Server:
    def __init__(self, process, log):
        self.process = process
        self.log = log
        self.port = int(wait_until(self._announced_port)[1])
        self.url = f"http://127.0.0.1:{self.port}"

    def _announced_port(self):
        assert self.process.poll() is None, self.log.read_text()
        return re.search(r"Listening on http://127\.0\.0\.1:(\d+)\n", self.log.read_text())

    def connect(self, first_bytes=b""):
        connection = socket.create_connection(("127.0.0.1", self.port), PATIENCE)
        connection.sendall(first_bytes)
        return connection

    def send(self, path, body=None, headers=None, method=None):
        """The socket of a request whose answer is still to be read."""
        data = body if isinstance(body, bytes) else b"" if body is None else json.dumps(body).encode()
        fields = {"Host": f"127.0.0.1:{self.port}", "Content-Length": len(data), **(headers or {})}
        lines = [f"{method or ('POST' if data else 'GET')} {path} HTTP/1.1"]
        lines += [f"{name}: {value}" for name, value in fields.items()]
        return self.connect("\r\n".join([*lines, "", ""]).encode() + data)

    def ask(self, path, body=None, headers=None, method=None):
        with self.send(path, body, headers, method) as connection:
            return Answer.read(connection)

    def chat(self, messages, **fields):
        return self.ask(CHAT, {"messages": messages, **fields}).json()

    def metrics(self):
        lines = self.ask("/metrics").body.decode().splitlines()
        pairs = [line.removeprefix("trivet_").rsplit(" ", 1) for line in lines if not line.startswith("#")]
        return {name: int(value) for name, value in pairs}

    def wait_for_load(self, running, waiting):
        """Gives the metrics of the moment when so many requests run and wait."""

        def reached():
            now = self.metrics()
            return (now["requests_running"], now["requests_waiting"]) == (running, waiting) and now

        return wait_until(reached)


@contextlib.contextmanager
def running(command):
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder) / "log"
        with log.open("w") as sink:
            process = subprocess.Popen(list(map(str, command)), stdin=subprocess.DEVNULL, stderr=sink)
        try:
            yield Server(process, log)
        finally:
            process.terminate()
            try:
                process.wait(60)
            finally:
                process.kill()


def serve_command(trivet, model, *flags, device="CPU", threads=1):
    return [trivet.path, "serve", "-m", model, "--port", 0, "--device", device, "-t", threads, *flags]


@contextlib.contextmanager
def serve(trivet, model, *flags, **where):
    """A server that has to end cleanly."""
    with running(serve_command(trivet, model, *flags, **where)) as server:
        yield server
    assert server.process.returncode == 0


def message_of(reply):
    return reply["choices"][0]["message"]


def cached_tokens(reply):
    return reply["usage"]["prompt_tokens_details"]["cached_tokens"]
