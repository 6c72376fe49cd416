// Chats, kept in the browser. Each has a key of its own, so that two tabs do not overwrite each other's.

/** @typedef {{role: string, content: string, reasoning?: string, note?: string, error?: string}} Message */
/** @typedef {{id: string, messages: Message[]}} Chat */

const PREFIX = "trivet.chat.v1.";

/** @returns {Chat} */
export function newChat() {
  return { id: String(Date.now()), messages: [] };
}

/** The latest first. One that cannot be read is left where it is. @returns {Chat[]} */
export function savedChats() {
  const keys = Object.keys(localStorage).filter((key) => key.startsWith(PREFIX));
  return keys.sort().reverse().flatMap((key) => {
    try {
      const messages = JSON.parse(localStorage.getItem(key));
      return typeof messages[0].content === "string" ? [{ id: key.slice(PREFIX.length), messages }] : [];
    } catch {
      return [];
    }
  });
}

/** Returns false if the browser has no room. @param {Chat} chat */
export function saveChat({ id, messages }) {
  try {
    localStorage.setItem(PREFIX + id, JSON.stringify(messages));
    return true;
  } catch {
    return false;
  }
}

/** @param {Chat} chat */
export function deleteChat({ id }) {
  localStorage.removeItem(PREFIX + id);
}
