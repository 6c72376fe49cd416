// Turns a chat into a request that fits the model's context.
import { ServerError, streamChat } from "./client.js";

/** @typedef {import("../chats/chat.js").Message} Message */
/** @typedef {import("../chats/chat.js").Settings} Settings */

/**
 * The share of a chat's text that stays when it has outgrown the context. The rest is room for the next
 * turns.
 */
const KEPT_SHARE = 0.75;

/** What the images of one request may take of the server's limit of 32 MiB on a body. */
const MAX_IMAGE_BYTES = 28 * 2 ** 20;

/** @param {Message} message */
const imagesOf = ({ attachments = [] }) => attachments.flatMap(({ image }) => image ?? []);

/** @param {Message} message */
function textOf({ content, attachments = [] }) {
  const files = attachments
    .filter(({ image }) => !image)
    .map(({ name, text }) => `<file name="${name}">\n${text}\n</file>`);
  return [...files, content].filter(Boolean).join("\n\n");
}

/** @param {Message} message */
function partsOf(message) {
  const text = textOf(message);
  const images = imagesOf(message).map((url) => ({ type: "image_url", image_url: { url } }));
  return images.length > 0 ? [...images, { type: "text", text }] : text;
}

/** @param {Settings} settings @param {Message[]} messages */
function requestFor({ model, system, thinking, sampling }, messages) {
  return {
    ...sampling,
    model,
    messages: [
      ...(system ? [{ role: "system", content: system }] : []),
      ...messages.map((message) => ({ role: message.role, content: partsOf(message) })),
    ],
    chat_template_kwargs: thinking === undefined ? undefined : { enable_thinking: thinking },
  };
}

/**
 * Drops the oldest exchanges, at least one.
 * @param {Message[]} messages Several, and the user's last.
 */
function withoutOldest(messages) {
  const lengths = messages.map((message) => textOf(message).length);
  let excess = (1 - KEPT_SHARE) * lengths.reduce((sum, length) => sum + length);
  let start = 0;
  do excess -= lengths[start++];
  while (start < messages.length - 1 && (excess > 0 || messages[start].role !== "user"));
  return messages.slice(start);
}

/**
 * What to try, in order: all of the messages, and then ever fewer, down to the last alone.
 * @param {Message[]} messages
 * @param {number} leftOutBefore
 */
function* candidates(messages, leftOutBefore) {
  yield messages;
  // A message that got no reply may be the one that was too long.
  let kept = messages.filter(({ role }, index) => role !== "user" || messages[index + 1]?.role !== "user");
  if (kept.length < messages.length) yield kept;
  // Starting where the last prompt did lets the server reuse its cache.
  const start = leftOutBefore - (messages.length - kept.length);
  if (start > 0 && kept[start]?.role === "user") yield (kept = kept.slice(start));
  while (kept.length > 1) yield (kept = withoutOldest(kept));
}

/**
 * Asks for a reply to the last message. Throws if the server refuses, as it does if that alone is too long.
 * @param {Settings} settings
 * @param {Message[]} history
 * @param {AbortSignal} signal
 */
export async function requestReply(settings, history, signal) {
  const messages = history.filter(({ content, attachments }) => content || attachments?.length);
  let refusal;
  for (const sent of candidates(messages, history.at(-2)?.left_out ?? 0)) {
    const imageBytes = sent.flatMap(imagesOf).reduce((sum, url) => sum + url.length, 0);
    if (imageBytes > MAX_IMAGE_BYTES) {
      refusal = new Error("The images are too large for one message; send fewer at a time.");
      continue;
    }
    try {
      return {
        events: await streamChat(requestFor(settings, sent), signal),
        leftOut: messages.length - sent.length,
      };
    } catch (error) {
      if (!(error instanceof ServerError && error.isTooLong)) throw error;
      refusal = error;
    }
  }
  throw refusal;
}
