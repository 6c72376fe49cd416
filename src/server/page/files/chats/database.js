// The chats in IndexedDB, which has far more room than localStorage, and transactions that hold across tabs.
import { contentOf, randomId } from "./chat.js";

/** @typedef {import("./chat.js").Chat} Chat */
/**
 * The revision changes with each write.
 * @typedef {{chat: Chat, revision: string}} StoredChat
 */

const DATABASE = "trivet.chat.v2";
const STORE = "chats";

/** @type {Promise<IDBDatabase>} */
const opened = new Promise((resolve, reject) => {
  const request = indexedDB.open(DATABASE, 1);
  request.onupgradeneeded = () => request.result.createObjectStore(STORE, { keyPath: "chat.id" });
  request.onsuccess = () => resolve(request.result);
  request.onerror = () => reject(request.error);
});

/**
 * Gives the result of the request that `work` returns, once the transaction is on disk.
 * @template Result
 * @param {IDBTransactionMode} mode
 * @param {(store: IDBObjectStore) => {result: Result}} work
 * @returns {Promise<Result>}
 */
async function transact(mode, work) {
  const transaction = (await opened).transaction(STORE, mode, { durability: "strict" });
  const request = work(transaction.objectStore(STORE));
  return new Promise((resolve, reject) => {
    transaction.oncomplete = () => resolve(request.result);
    transaction.onabort = () => reject(transaction.error);
  });
}

/** @returns {Promise<StoredChat[]>} */
export const readAll = () => transact("readonly", (store) => store.getAll());

/** @param {string} id @returns {Promise<StoredChat | undefined>} */
export const read = (id) => transact("readonly", (store) => store.get(id));

/** @param {string} id */
export const erase = (id) => transact("readwrite", (store) => store.delete(id));

/**
 * Writes the chat, unless that would replace changes that this tab has not seen.
 * @param {Chat} chat
 * @param {string | undefined} seenRevision
 * @returns {Promise<string | null>} The new revision, or null if nothing was written.
 */
export function write(chat, seenRevision) {
  return transact("readwrite", (store) => {
    const outcome = { result: /** @type {string | null} */ (null) };
    const request = store.get(chat.id);
    request.onsuccess = () => {
      const stored = /** @type {StoredChat | undefined} */ (request.result);
      if (stored && stored.revision !== seenRevision && contentOf(stored.chat) !== contentOf(chat)) return;
      outcome.result = randomId();
      store.put({ chat, revision: outcome.result });
    };
    return outcome;
  });
}
