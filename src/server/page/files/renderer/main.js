// The worker that turns Markdown into HTML. Some texts take the libraries minutes, and only a worker can be
// stopped.
import { renderBlocks } from "./markdown.js";

importScripts("katex.min.js", "highlight.min.js");

/** @param {MessageEvent<{text: string, isRich: boolean}>} event */
onmessage = ({ data: { text, isRich } }) => {
  try {
    postMessage(renderBlocks(text, isRich));
  } catch {
    postMessage(null);
  }
};
postMessage("ready");
