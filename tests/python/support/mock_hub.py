"""A Hugging Face hub on the loopback interface, with one repository and faults on request."""

import functools
import hashlib
import json
import socket
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, quote, unquote, urlsplit

REPOSITORY = "owner/model"
FOLDER = "models--owner--model"
MODEL = "model-Q4_K_M.gguf"
FILES_PER_PAGE = 3
TLS_HANDSHAKE = b"\x16"


def sha256(content):
    return hashlib.sha256(content).hexdigest()


@functools.lru_cache(maxsize=32)
def listing_entry(path, content):
    git_hash = hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()
    entry = {"type": "file", "path": path, "size": len(content), "oid": git_hash}
    if path.endswith((".gguf", ".safetensors")):
        entry["lfs"] = {"oid": sha256(content), "size": len(content), "pointerSize": 134}
    return entry


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, status, body=b"", headers=None, cut_at=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.server.sent.append(len(body[:cut_at]))
            self.wfile.write(body[:cut_at])
        if cut_at is not None and self.server.stalls:
            self.rfile.read(1)

    def do_GET(self):
        hub, url = self.server, urlsplit(self.path)
        hub.tokens.append(self.headers["Authorization"])
        if hub.refusal:
            self.answer(hub.refusal[0], b"refused", hub.refusal[1])
        elif url.path == f"/api/models/{REPOSITORY}/revision/{quote(hub.revision, safe='')}":
            self.answer(200, json.dumps({"id": REPOSITORY, "sha": hub.commit}).encode())
        elif url.path.startswith(f"/api/models/{REPOSITORY}/revision/"):
            self.answer(404, headers={"X-Error-Code": "RevisionNotFound"})
        elif url.path == f"/api/models/{REPOSITORY}/tree/{hub.commit}":
            self.list_files(int(parse_qs(url.query).get("cursor", ["0"])[0]))
        elif url.path.startswith(f"/{REPOSITORY}/resolve/"):
            self.send_file(unquote(url.path.split("/", 5)[5]))
        else:
            self.answer(404)

    do_HEAD = do_GET

    def list_files(self, first):
        hub, end = self.server, first + FILES_PER_PAGE
        entries = [listing_entry(*file) | hub.listing_changes for file in hub.files.items()]
        link = hub.link.format(f"{hub.url}{urlsplit(self.path).path}?recursive=true&cursor={end}")
        self.answer(
            200, json.dumps(entries[first:end]).encode(), {"Link": link} if end < len(entries) else {}
        )

    def send_file(self, path):
        hub = self.server
        if hub.storage is not None and not self.path.endswith("?stored"):
            location = f"{hub.storage}/{REPOSITORY}/resolve/main/{quote(path)}?stored"
            return self.answer(302, b"moved", {"Location": location})
        entry = listing_entry(path, hub.files[path])
        headers = {
            "ETag": f'"{entry.get("lfs", entry)["oid"]}"',
            "X-Repo-Commit": hub.commit,
        } | hub.file_headers
        content = hub.corrupt(hub.files[path])
        is_part = hub.honours_ranges and self.headers["Range"]
        first, last = map(int, self.headers["Range"][6:].split("-")) if is_part else (0, len(content))
        last = min(last, len(content) - 1)
        if self.command == "GET":
            hub.downloads.append((path, first))
            hub.ranges.append(self.headers["Range"])
        if is_part:
            headers["Content-Range"] = f"bytes {first}-{last}/{len(content)}"
        return self.answer(
            206 if is_part else 200, content[first : last + 1], headers, hub.cuts.pop(0) if hub.cuts else None
        )


class MockHub(ThreadingHTTPServer):
    request_queue_size = 32

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.revision = "main"  # the only one that it has
        self.commit = "a" * 40
        self.files = {}
        self.link = '<{}>; rel="next"'
        self.certificate = None  # with one, the port speaks TLS too

        # Faults.
        self.refusal = None  # a status and headers, for every request
        self.listing_changes = {}
        self.corrupt = lambda content: content
        self.cuts = []  # the next downloads break after this many bytes
        self.stalls = False  # a download that breaks stays open
        self.file_headers = {}
        self.honours_ranges = True
        self.storage = None  # the URL of a MockHub to which downloads are redirected

        # What was asked.
        self.tokens = []
        self.downloads = []
        self.ranges = []
        self.sent = []  # the bytes in each answer
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def get_request(self):
        connection, address = super().get_request()
        if self.certificate and connection.recv(1, socket.MSG_PEEK) == TLS_HANDSHAKE:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(self.certificate)
            connection = context.wrap_socket(connection, server_side=True)
        return connection, address

    def server_close(self):
        self.shutdown()
        super().server_close()
