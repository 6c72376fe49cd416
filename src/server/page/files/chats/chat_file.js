// The file that chats are exported to and imported from, which `trivet run` reads and writes too.
import { newChat, SAMPLING } from "./chat.js";

/** @typedef {import("./chat.js").Chat} Chat */

/**
 * Returns the value as a chat keeps it, or throws an Error that names its place in the file.
 * @typedef {(value: any, place: string) => any} Reader
 */

const FORMAT = "trivet.chat";
const VERSION = 2;
/** A file with images has this version, so that an earlier release refuses it and loses none. */
const VERSION_WITH_IMAGES = 3;

/** @param {string} expected @param {(value: any) => boolean} passes @returns {Reader} */
const checked = (expected, passes) => (value, place) => {
  if (!passes(value)) throw new Error(`${place} must be ${expected}.`);
  return value;
};

const text = checked("text", (value) => typeof value === "string");

/** Ten digits are a time in seconds. */
const time = checked(
  "in milliseconds since 1970",
  (value) => typeof value === "number" && !(value >= 1e9 && value < 1e10),
);

/** @param {number} min @param {number} max */
const number = (min, max) =>
  checked(
    `a number from ${min} to ${max}`,
    (value) => typeof value === "number" && value >= min && value <= max,
  );

/** @param {Reader} readItem @returns {Reader} */
const listOf = (readItem) => (value, place) =>
  checked("a list", Array.isArray)(value, place).map((/** @type {any} */ item, /** @type {number} */ index) =>
    readItem(item, `${place}[${index}]`),
  );

/**
 * An unknown field is refused, as it would be lost. A null counts as none.
 * @param {Record<string, Reader>} readers
 * @param {string[]} required
 * @returns {Reader}
 */
const objectOf = (readers, required) => (value, place) => {
  checked("an object", (candidate) => candidate?.constructor === Object)(value, place);
  const fields = Object.entries(value).filter(([, member]) => member !== null);
  const unknown = fields.find(([key]) => !Object.hasOwn(readers, key));
  if (unknown) throw new Error(`${place} has the unknown field "${unknown[0].slice(0, 60)}".`);
  const missing = required.find((key) => (value[key] ?? null) === null);
  if (missing) throw new Error(`${place} has no "${missing}".`);
  return Object.fromEntries(fields.map(([key, member]) => [key, readers[key](member, `${place}.${key}`)]));
};

/** A link would make the browser or the server fetch it. */
const image = checked(
  "a data URL of a PNG, JPEG or WebP image",
  (value) => typeof value === "string" && /^data:image\/(png|jpeg|webp);base64,/.test(value),
);

/** @type {Reader} */
const attachment = (value, place) =>
  (value?.image ?? null) === null
    ? objectOf({ name: text, text }, ["name", "text"])(value, place)
    : objectOf({ name: text, image }, ["name"])(value, place);

/** @type {Reader} Reads a list of messages. */
export const readMessages = listOf(
  objectOf(
    {
      role: checked('"user" or "assistant"', (role) => role === "user" || role === "assistant"),
      content: text,
      attachments: listOf(attachment),
      reasoning: text,
      model: text,
      note: text,
      error: text,
      tokens: number(0, 2 ** 32),
      left_out: number(0, 2 ** 32),
    },
    ["role", "content"],
  ),
);

const readChats = listOf(
  objectOf(
    {
      title: text,
      updated: time,
      model: text,
      system: text,
      thinking: checked("true or false", (value) => typeof value === "boolean"),
      sampling: objectOf(
        Object.fromEntries(Object.entries(SAMPLING).map(([key, { min, max }]) => [key, number(min, max)])),
        [],
      ),
      messages: readMessages,
    },
    ["messages"],
  ),
);

/** @param {ArrayBuffer} bytes */
function parseJson(bytes) {
  try {
    return JSON.parse(new TextDecoder("utf-8", { fatal: true }).decode(bytes));
  } catch (error) {
    throw new Error(
      error instanceof SyntaxError
        ? `It is not JSON: ${error.message}.`
        : "It is not UTF-8 text; save it as UTF-8.",
    );
  }
}

/**
 * All of the file's chats, or an Error that says what is wrong with it.
 * @param {ArrayBuffer} bytes
 * @returns {Chat[]}
 */
export function readChatFile(bytes) {
  const file = parseJson(bytes);
  if (file?.format !== FORMAT)
    throw new Error(`It is not a file of Trivet's chats, which has "format": "${FORMAT}".`);
  const version = checked(
    `the number ${VERSION} or ${VERSION_WITH_IMAGES}; a later one needs a newer Trivet`,
    (value) => value === VERSION || value === VERSION_WITH_IMAGES,
  );
  version(file.version, "Its version");
  const readFile = objectOf({ format: text, version, chats: (list) => readChats(list, "chats") }, ["chats"]);
  return readFile(file, "It").chats.map(newChat);
}

/** @param {Chat[]} chats */
export function writeChatFile(chats) {
  const hasImages = chats.some(({ messages }) =>
    messages.some(({ attachments }) => attachments?.some((file) => file.image)),
  );
  const version = hasImages ? VERSION_WITH_IMAGES : VERSION;
  const file = { format: FORMAT, version, chats: chats.map(({ id, ...fields }) => fields) };
  return new Blob([JSON.stringify(file, null, 2), "\n"], { type: "application/json" });
}
