"""Images for the tests, and requests that carry them."""

import base64
import io

import numpy as np
from PIL import Image


def picture(width, height, seed=0):
    """Blotches of colour with some grain, so that both the layout and the resampling matter."""
    random = np.random.default_rng(seed)
    blotches = Image.fromarray(random.integers(256, size=(5, 7, 3), dtype=np.uint8))
    smooth = np.asarray(blotches.resize((width, height), Image.Resampling.BICUBIC))
    return Image.fromarray((smooth + random.normal(0, 20, smooth.shape)).clip(0, 255).astype(np.uint8))


def file_of(image, kind="PNG", **options):
    stream = io.BytesIO()
    image.save(stream, kind, **options)
    return stream.getvalue()


def in_base64(file):
    return base64.b64encode(file).decode()


def data_url(file):
    return f"data:image/png;base64,{in_base64(file)}"


def parts(*pieces):
    """OpenAI's content for texts and for files' bytes."""
    return [
        {"type": "text", "text": piece} if isinstance(piece, str) else linked(data_url(piece))
        for piece in pieces
    ]


def linked(url):
    return {"type": "image_url", "image_url": {"url": url}}
