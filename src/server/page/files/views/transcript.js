// The messages of the open chat. The view follows the end unless the reader has scrolled away from it.
import { grew, growingReply, isRunning } from "../api/replies.js";
import { byId } from "./dom.js";
import { QuestionView, ReplyView } from "./message.js";

/** @typedef {import("../chats/chat.js").Chat} Chat */
/** @typedef {import("../chats/chat.js").Message} Message */

const NEAR_END_PIXELS = 24;

const scroller = byId("transcript");
const list = byId("messages");

/** @type {Map<Message, QuestionView | ReplyView>} */
const views = new Map();
let isFollowing = true;
let lastScrollTop = 0;

export function scrollToEnd() {
  isFollowing = true;
  scroller.scrollTop = scroller.scrollHeight;
  byId("to-end").hidden = true;
}

/**
 * Keeps the views of messages that were shown already.
 * @param {Chat} chat
 * @param {import("./message.js").MessageActions} actions
 */
export function showTranscript(chat, actions) {
  const wanted = new Set(chat.messages);
  for (const [message, view] of views) {
    if (wanted.has(message)) continue;
    view.close();
    view.node.remove();
    views.delete(message);
  }
  let next = list.firstChild;
  for (const message of chat.messages) {
    const isGrowing = message === growingReply(chat);
    const view =
      views.get(message) ??
      (message.role === "user"
        ? new QuestionView(message, actions)
        : new ReplyView(message, actions, isGrowing));
    views.set(message, view);
    if (view instanceof ReplyView && !isGrowing) view.finish();
    if (view.node === next) next = next.nextSibling;
    else list.insertBefore(view.node, next);
  }
  list.classList.toggle("running", isRunning(chat));
  byId("welcome").hidden = chat.messages.length > 0;
  byId("system-note").hidden = !chat.system;
  byId("system-text").textContent = chat.system?.slice(0, 300) ?? "";
}

grew.listen((update) => {
  const view = views.get(update.reply);
  if (view instanceof ReplyView) view.grow(update);
});

scroller.onscroll = () => {
  const isAtEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < NEAR_END_PIXELS;
  if (isAtEnd || scroller.scrollTop < lastScrollTop) isFollowing = isAtEnd;
  lastScrollTop = scroller.scrollTop;
  byId("to-end").hidden = isFollowing;
};
// What the reader unfolds is to stay where it is.
list.addEventListener("click", (/** @type {any} */ { target }) => {
  if (target.closest("summary, .more") && !target.closest("[aria-busy]")) isFollowing = false;
});
const resizes = new ResizeObserver(() => isFollowing && scrollToEnd());
resizes.observe(list);
resizes.observe(scroller);
byId("to-end").onclick = scrollToEnd;
