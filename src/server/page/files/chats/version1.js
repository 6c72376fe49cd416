// The first stored format: a list of messages in localStorage, under a key that ends in the chat's start
// time.
import { readMessages } from "./chat_file.js";

/** @typedef {import("./chat.js").Chat} Chat */

const PREFIX = "trivet.chat.v1.";

/** @param {string} key @returns {Chat | null} */
function readVersion1(key) {
  try {
    const messages = readMessages(JSON.parse(localStorage[key]), key);
    return { id: key, updated: Number(key.slice(PREFIX.length)) || Date.now(), messages };
  } catch {
    return null;
  }
}

/**
 * Moves each chat to the present format. One that cannot be read or saved stays where it is.
 * @param {(chat: Chat) => Promise<boolean>} save
 */
export async function migrateVersion1(save) {
  const keys = Object.keys(localStorage).filter((key) => key.startsWith(PREFIX));
  await Promise.all(
    keys.map(async (key) => {
      const before = localStorage[key];
      const chat = readVersion1(key);
      // A tab that still runs the first page may write meanwhile.
      if (chat && (await save(chat)) && localStorage[key] === before) localStorage.removeItem(key);
    }),
  );
}

/**
 * Deletes the original of a chat that could not be moved.
 * @param {Chat} chat
 */
export function eraseVersion1({ id }) {
  if (id.startsWith(PREFIX)) localStorage.removeItem(id);
}
