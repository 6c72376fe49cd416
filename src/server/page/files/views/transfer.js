// Exporting chats to a file, and importing them.
import { readChatFile, writeChatFile } from "../chats/chat_file.js";
import * as library from "../chats/library.js";
import { counted } from "../counted.js";
import { element } from "./dom.js";
import { showError, showNotice } from "./notices.js";

/** @param {import("../chats/chat.js").Chat[]} chats */
export function exportChats(chats) {
  const href = URL.createObjectURL(writeChatFile(chats));
  element("a", {
    href,
    download: `trivet-chat${chats.length === 1 ? "" : "s"}-${new Date().toISOString().slice(0, 10)}.json`,
  }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/**
 * Imports all of the file's chats, or none.
 * @param {File} file
 */
export async function importChats(file) {
  try {
    const chats = readChatFile(await file.arrayBuffer());
    const added = await library.add(chats);
    const known = chats.length - added;
    const skipped = known > 0 ? ` ${known} ${known === 1 ? "was" : "were"} here already.` : "";
    showNotice(`Imported ${counted(added, "chat")} from ${file.name}.${skipped}`);
  } catch (error) {
    showError(`Nothing was imported from ${file.name}. ${/** @type {Error} */ (error).message}`);
  }
}
