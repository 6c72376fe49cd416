// Every chat, kept in step with the database and with other tabs. A chat that cannot be stored stays in
// memory.
import { Signal } from "../signal.js";
import { contentOf, randomId, titleOf } from "./chat.js";
import * as database from "./database.js";
import { eraseVersion1, migrateVersion1 } from "./version1.js";

/** @typedef {import("./chat.js").Chat} Chat */

/**
 * A chat was added, changed or removed, or became or ceased to be unsaved.
 * @type {Signal<Chat>}
 */
export const changed = new Signal();
/**
 * Two tabs changed a chat at once, so this tab's became a chat of its own.
 * @type {Signal<Chat>}
 */
export const forked = new Signal();

/** @type {Map<string, Chat>} */
const chats = new Map();
/** @type {WeakMap<Chat, string>} */
const revisions = new WeakMap();
/** @type {WeakSet<Chat>} */
const removed = new WeakSet();
/**
 * Those whose last write failed.
 * @type {Set<Chat>}
 */
const unsaved = new Set();
/**
 * Each entry keeps other tabs' changes out of a chat.
 * @type {Set<{chat: Chat}>}
 */
const holds = new Set();
/**
 * The ids of held chats that other tabs have changed.
 * @type {Set<string>}
 */
const stale = new Set();

/** Tells the other tabs the id of each chat that was written or erased. */
const otherTabs = new BroadcastChannel("trivet.chat.v2");
otherTabs.onmessage = (/** @type {MessageEvent<string>} */ { data: id }) => refresh(id);

/** @type {Promise<unknown>} */
let queue = Promise.resolve();

/**
 * Runs the database's operations one at a time.
 * @template Result
 * @param {() => Promise<Result>} operation
 */
function enqueue(operation) {
  const result = queue.then(operation);
  queue = result.catch(() => {});
  return result;
}

/** @param {string} id */
function refresh(id) {
  return enqueue(async () => {
    const stored = await database.read(id);
    const chat = chats.get(id) ?? stored?.chat;
    if (!chat) return;
    if (unsaved.has(chat) || [...holds].some((held) => held.chat === chat)) return void stale.add(id);
    if (stored) {
      // Equal messages stay the same objects, so that their views and an open editor stay too.
      const isSame = (/** @type {object} */ message, /** @type {number} */ index) =>
        JSON.stringify(message) === JSON.stringify(chat.messages[index]);
      const messages = stored.chat.messages.map((message, index) =>
        isSame(message, index) ? chat.messages[index] : message,
      );
      chats.set(id, Object.assign(chat, stored.chat, { messages }));
      revisions.set(chat, stored.revision);
    } else {
      chats.delete(id);
    }
    changed.emit(chat);
  });
}

/** @param {Chat} chat */
async function write(chat) {
  let revision = await database.write(chat, revisions.get(chat));
  while (revision === null) {
    chats.delete(chat.id);
    refresh(chat.id);
    Object.assign(chat, { id: randomId(), title: `Copy of ${titleOf(chat)}` });
    if (!removed.has(chat)) chats.set(chat.id, chat);
    changed.emit(chat);
    forked.emit(chat);
    revision = await database.write(chat, undefined);
  }
  revisions.set(chat, revision);
  otherTabs.postMessage(chat.id);
}

/**
 * Keeps other tabs' changes out of a chat while this one works on it.
 * @param {Chat} chat
 * @returns {() => void} Ends the hold.
 */
export function hold(chat) {
  const entry = { chat };
  holds.add(entry);
  return () => {
    holds.delete(entry);
    if (stale.delete(chat.id)) refresh(chat.id);
  };
}

/**
 * Adds a chat, or stores its changes.
 * @param {Chat} chat
 * @returns {Promise<boolean>} Whether the browser stored it.
 */
export async function save(chat) {
  if (removed.has(chat)) return false;
  chats.set(chat.id, chat);
  const release = hold(chat);
  changed.emit(chat);
  try {
    await enqueue(() => write(chat));
    if (unsaved.delete(chat)) changed.emit(chat);
    return true;
  } catch {
    if (!removed.has(chat)) unsaved.add(chat);
    changed.emit(chat);
    return false;
  } finally {
    release();
  }
}

/** @param {Chat} chat */
export async function remove(chat) {
  chats.delete(chat.id);
  removed.add(chat);
  unsaved.delete(chat);
  eraseVersion1(chat);
  changed.emit(chat);
  await enqueue(() => database.erase(chat.id));
  otherTabs.postMessage(chat.id);
  // There may be room for them now.
  await Promise.all([...unsaved].map(save));
}

/**
 * Undoes `remove`.
 * @param {Chat} chat
 */
export function restore(chat) {
  removed.delete(chat);
  return save(chat);
}

/**
 * Adds those that are not here yet, and replaces none.
 * @param {Chat[]} imported
 * @returns {Promise<number>} How many.
 */
export async function add(imported) {
  const known = new Set([...chats.values()].map(contentOf));
  const added = imported.filter((chat) => !known.has(contentOf(chat)));
  await Promise.all(added.map(save));
  return added.length;
}

/** The latest first. */
export const all = () => [...chats.values()].sort((a, b) => b.updated - a.updated);

/** @param {Chat} chat */
export const has = (chat) => chats.get(chat.id) === chat;

/** The chats that closing this tab would lose. */
export const unsavedChats = () => [...unsaved];

/**
 * Reads the stored chats. If the database cannot be read, it still gets those of version 1 before it throws.
 */
export async function load() {
  try {
    for (const { chat, revision } of await enqueue(database.readAll)) {
      chats.set(chat.id, chat);
      revisions.set(chat, revision);
    }
  } finally {
    await migrateVersion1(save);
  }
}
