import { counted } from "../counted.js";
import { element, icon } from "./dom.js";

/** A browser takes seconds to lay out megabytes of text. */
const PREVIEW_LENGTH = 100_000;

/**
 * A file's name, which opens to show the text that the model gets; or an image.
 * @param {import("../chats/chat.js").Attachment} attachment
 */
export function attachmentView({ name, text = "", image }) {
  if (image) return element("img", { className: "attachment", src: image, alt: name, title: name });
  const size = element("small", {}, counted(text.length, "character"));
  const preview = element("pre", { tabIndex: 0 });
  const ontoggle = () => {
    const rest = text.length - PREVIEW_LENGTH;
    preview.textContent =
      text.slice(0, PREVIEW_LENGTH) + (rest > 0 ? `\n\n[and ${counted(rest, "more character")}]` : "");
  };
  return element(
    "details",
    { className: "attachment", ontoggle },
    element("summary", {}, icon("file"), element("span", {}, name), size),
    preview,
  );
}
