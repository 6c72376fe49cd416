// What a chat is. docs/chat-page.md describes the fields, which are the same in the browser's storage and in
// a file.

/**
 * A file's text, or an image as a data URL.
 * @typedef {{name: string, text?: string, image?: string}} Attachment
 */

/**
 * @typedef {object} Message
 * @property {"user" | "assistant"} role
 * @property {string} content
 * @property {Attachment[]} [attachments]
 * @property {string} [reasoning]
 * @property {string} [model]
 * @property {string} [note] A reply's length and speed.
 * @property {string} [error]
 * @property {number} [tokens] Those of the prompt and the reply together.
 * @property {number} [left_out] How many earlier messages did not fit in the prompt.
 */

/**
 * @typedef {object} Settings
 * @property {string} [model]
 * @property {string} [system]
 * @property {boolean} [thinking]
 * @property {Record<string, number>} [sampling] Fields of the request, from those in SAMPLING.
 */

/**
 * A chat's list of messages is replaced, and never changed in place.
 * @typedef {Settings & {id: string, title?: string, updated: number, messages: Message[]}} Chat
 */

/** The request's fields that a chat may set, with the attributes of their inputs. */
export const SAMPLING = {
  temperature: { label: "Temperature", min: 0, max: 100, step: "any" },
  top_p: { label: "Top-p", min: 0, max: 1, step: "any" },
  top_k: { label: "Top-k", min: 0, max: 1e9, step: 1 },
  min_p: { label: "Min-p", min: 0, max: 1, step: "any" },
  repeat_penalty: { label: "Repeat penalty", min: 0.01, max: 100, step: "any" },
  presence_penalty: { label: "Presence penalty", min: -100, max: 100, step: "any" },
  max_tokens: { label: "Most tokens in a reply", min: 1, max: 1e9, step: 1 },
  seed: { label: "Seed", min: 0, max: 2 ** 32 - 1, step: 1 },
};

const TITLE_LENGTH = 120;

/** crypto.randomUUID is missing from a page that comes over plain HTTP. */
export const randomId = () => crypto.getRandomValues(new Uint32Array(3)).join("-");

/** @param {Partial<Chat>} fields @returns {Chat} */
export function newChat(fields) {
  return { updated: Date.now(), messages: [], ...fields, id: randomId() };
}

/** @param {Chat} chat */
export function titleOf({ title, messages: [first] }) {
  const start = first?.content.trimStart().slice(0, TITLE_LENGTH);
  return title || start || first?.attachments?.[0]?.name || "New chat";
}

/**
 * All that a search looks at.
 * @param {Chat} chat
 * @returns {string[]}
 */
export function textsOf({ title, system, messages }) {
  const texts = messages.flatMap(({ content, reasoning, attachments = [] }) => [
    content,
    reasoning,
    ...attachments.flatMap(({ name, text }) => [name, text]),
  ]);
  return [title, system, ...texts].map((text) => text ?? "");
}

/**
 * Equal for chats that differ only in their id and their time.
 * @param {Chat} chat
 */
export function contentOf({ id, updated, ...content }) {
  const sortKeys = (/** @type {string} */ _, /** @type {any} */ value) =>
    value?.constructor === Object
      ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
      : value;
  return JSON.stringify(content, sortKeys);
}
