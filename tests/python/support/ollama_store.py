"""Writes models into a folder as Ollama stores them."""

import json

from mock_hub import sha256


def add_to_ollama(store, name, host="registry.ollama.ai", **layers):
    """`name` is OWNER/NAME/TAG, and `layers` has each layer's bytes by kind. Gives the manifest's path."""
    (store / "blobs").mkdir(parents=True, exist_ok=True)
    entries = []
    for kind, content in layers.items():
        (store / "blobs" / f"sha256-{sha256(content)}").write_bytes(content)
        media_type = f"application/vnd.ollama.image.{kind}"
        entries.append({"mediaType": media_type, "digest": f"sha256:{sha256(content)}", "size": len(content)})
    manifest = store / "manifests" / host / name
    manifest.parent.mkdir(parents=True, exist_ok=True)
    manifest.write_text(json.dumps({"schemaVersion": 2, "layers": entries}))
    return manifest
