// The sidebar's list of chats, and the search in them.
import { isRunning } from "../api/replies.js";
import { textsOf, titleOf } from "../chats/chat.js";
import * as library from "../chats/library.js";
import { byId, element, iconButton } from "./dom.js";

/** @typedef {import("../chats/chat.js").Chat} Chat */
/** @typedef {{open: (chat: Chat) => void, remove: (chat: Chat) => void}} ChatActions */

const DAY_MS = 24 * 60 * 60 * 1000;
const list = byId("history");
/**
 * The chats that the list's buttons act on.
 * @type {Chat[]}
 */
let listed = [];

/** @param {number} time */
function periodOf(time) {
  const daysAgo = Math.ceil((new Date().setHours(0, 0, 0, 0) - time) / DAY_MS);
  if (daysAgo <= 0) return "Today";
  if (daysAgo === 1) return "Yesterday";
  return daysAgo <= 7
    ? "Last 7 days"
    : new Date(time).toLocaleDateString("en", { month: "long", year: "numeric" });
}

/**
 * The place of the first word, if the chat has all of them.
 * @param {Chat} chat
 * @param {RegExp[]} words
 */
function excerpt(chat, words) {
  const texts = textsOf(chat);
  const hits = words.map((word) => texts.find((text) => word.test(text)));
  const match = hits.every(Boolean) && words[0].exec(hits[0] ?? "");
  if (!match) return undefined;
  const { input, index, 0: found } = match;
  const before = index > 12 ? `…${input.slice(index - 12, index)}` : input.slice(0, index);
  return element(
    "small",
    {},
    before,
    element("mark", {}, found),
    input.slice(index + found.length, index + 80),
  );
}

/**
 * Leaves an unchanged list alone, since a click is lost if its button is replaced while it is held down.
 * @param {HTMLElement[]} rows
 * @param {Chat[]} chats
 */
function showRows(rows, chats) {
  const isUnchanged =
    rows.length === list.children.length &&
    rows.every((row, i) => row.isEqualNode(list.children[i])) &&
    chats.every((chat, i) => chat === listed[i]);
  if (isUnchanged) return;
  const focusedName = list.contains(document.activeElement) && document.activeElement?.getAttribute("name");
  list.replaceChildren(...rows);
  listed = chats;
  [...list.querySelectorAll("button")].find(({ name }) => name === focusedName)?.focus();
}

/** @param {Chat} current @param {ChatActions} actions */
export function showChatList(current, actions) {
  /** @type {string[]} */
  const query = byId("search").value.split(/\s+/).filter(Boolean);
  const words = query.map((word) => new RegExp(word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "iu"));
  const chats = library.all();
  const rows = [];
  let period = "";
  for (const chat of chats) {
    const found = words.length > 0 && excerpt(chat, words);
    if (words.length > 0 && !found) continue;
    if (period !== periodOf(chat.updated)) rows.push(element("h2", {}, (period = periodOf(chat.updated))));
    const title = element("span", { className: isRunning(chat) ? "title active" : "title" }, titleOf(chat));
    const open = element(
      "button",
      { type: "button", className: "open", name: chat.id, ariaCurrent: chat === current ? "true" : null },
      title,
      found,
    );
    open.onclick = () => actions.open(chat);
    const remove = iconButton("delete", `Delete the chat ${titleOf(chat)}`, () => actions.remove(chat));
    remove.name = `delete ${chat.id}`;
    rows.push(element("div", {}, open, remove));
  }
  if (!period)
    rows.push(
      element("p", {}, words.length > 0 ? "No chat has these words." : "Your chats will be listed here."),
    );
  showRows(rows, chats);
}
