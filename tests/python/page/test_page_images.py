"""Images in the chat page. The page's server has no vision tower, so a note stands for earlier ones."""

import base64
import io

from chat_page import chat_file
from pictures import data_url, file_of, picture
from PIL import Image
from serving import serve
from vision_models import VisionOracle

PHOTO = file_of(picture(60, 36))


def test_an_image_is_sent_shown_stored_and_exported(trivet, page, tmp_path):
    model = VisionOracle.save("gemma3", tmp_path / "model").folder
    with serve(trivet, model, "-c", 512, "-n", 2) as server:
        page.visit(server.url)
        page.attach("photo.png", PHOTO)
        page.attach("wide.bmp", file_of(Image.new("RGB", (5120, 40), "red"), "BMP"))
        page.say("What?")
        [parts] = page.last_prompt()
        assert parts[0] == {"type": "image_url", "image_url": {"url": data_url(PHOTO)}}
        assert parts[2] == {"type": "text", "text": "What?"}
        redrawn = Image.open(io.BytesIO(base64.b64decode(parts[1]["image_url"]["url"].split(",")[1])))
        assert (redrawn.format, redrawn.size) == ("JPEG", (2560, 20))

        page.visit()
        page.wait_for(".user img")
        widths = "return Promise.all([...document.querySelectorAll('.user img')].map(WIDTH))"
        assert page.run(widths.replace("WIDTH", "(i) => i.decode().then(() => i.naturalWidth)")) == [60, 2560]
        file = page.download("#export-all")
        assert file["version"] == 3
        assert file["chats"][0]["messages"][0]["attachments"][0] == {
            "name": "photo.png",
            "image": data_url(PHOTO),
        }


def test_a_model_without_a_tower_refuses_a_new_image_and_the_message_stays(page):
    page.attach("photo.png", PHOTO)
    page.click("#send")
    assert "no vision tower is loaded" in page.wait_for("#notices .bad p")[0]
    assert len(page.texts("#attachments img")) == 1


def test_an_imported_image_must_be_in_the_file(page, server):
    def with_image(url):
        message = {"role": "user", "content": "", "attachments": [{"name": "a.png", "image": url}]}
        return chat_file({"messages": [message]}) | {"version": 3}

    assert "must be a data URL" in page.import_file(with_image(f"{server.url}/icon.svg"))
    page.visit()
    page.import_file(with_image(data_url(PHOTO)))
    assert page.stored_chats()[0]["messages"][0]["attachments"] == [
        {"name": "a.png", "image": data_url(PHOTO)}
    ]
