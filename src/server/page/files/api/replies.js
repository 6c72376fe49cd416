// The replies that are on their way, at most one for each chat. A reply goes on while another chat is shown.
import * as library from "../chats/library.js";
import { counted } from "../counted.js";
import { Signal } from "../signal.js";
import { ServerError } from "./client.js";
import { requestReply } from "./prompt.js";

/** @typedef {import("../chats/chat.js").Chat} Chat */
/** @typedef {import("../chats/chat.js").Message} Message */

/**
 * @typedef {object} Update
 * @property {Message} reply
 * @property {string} content What is new.
 * @property {string} reasoning
 * @property {{total: number, processed: number}} [progress] Tokens of the prompt.
 */

/**
 * A chat's request started or ended.
 * @type {Signal<Chat>}
 */
export const runningChanged = new Signal();
/**
 * A reply ended, for whatever reason.
 * @type {Signal<Chat>}
 */
export const ended = new Signal();
/** @type {Signal<Update>} */
export const grew = new Signal();

/**
 * The reply is missing until the server accepts the request.
 * @type {Map<Chat, {controller: AbortController, reply?: Message}>}
 */
const running = new Map();

/** @param {Chat} chat */
export const isRunning = (chat) => running.has(chat);
/** @param {Chat} chat */
export const growingReply = (chat) => running.get(chat)?.reply;
/** @param {Chat} chat */
export const stop = (chat) => running.get(chat)?.controller.abort();
export const runningChats = () => [...running.keys()];

/** @param {number} tokens @param {number} [perSecond] */
function speedNote(tokens, perSecond) {
  return counted(tokens, "token") + (perSecond ? `, ${perSecond.toFixed(1)} tokens/s` : "");
}

/** @param {Chat} chat @param {Message} reply @param {AsyncIterable<any>} events */
async function receive(chat, reply, events) {
  let savedLength = 0;
  let length = 0;
  for await (const { choices, usage, timings, prompt_progress: progress } of events) {
    const content = choices[0]?.delta.content ?? "";
    const reasoning = choices[0]?.delta.reasoning_content ?? "";
    reply.content += content;
    if (reasoning) reply.reasoning = (reply.reasoning ?? "") + reasoning;
    if (choices[0]?.finish_reason === "length")
      reply.error = "The reply was cut off at its limit, or where the context ends.";
    if (progress) reply.tokens = progress.total;
    if (usage)
      Object.assign(reply, {
        tokens: usage.total_tokens,
        note: speedNote(usage.completion_tokens, timings?.predicted_per_second),
      });
    grew.emit({ reply, content, reasoning, progress });

    // A crash then loses little, and all the saves together cost a few times the last.
    length += content.length + reasoning.length;
    if (length < 1.25 * savedLength + 500) continue;
    savedLength = length;
    library.save(chat);
  }
}

/**
 * Makes `history` the chat's messages, and adds a reply to it. Returns as soon as the server has accepted the
 * request. If it throws instead, the chat is as it was.
 * @param {Chat} chat One that is not running.
 * @param {Message[]} history It ends with a message of the user's.
 * @param {string | undefined} model
 */
export async function ask(chat, history, model) {
  const controller = new AbortController();
  const release = library.hold(chat);
  const end = () => {
    running.delete(chat);
    release();
    runningChanged.emit(chat);
  };
  running.set(chat, { controller });
  runningChanged.emit(chat);
  const { events, leftOut } = await requestReply({ ...chat, model }, history, controller.signal).catch(
    (error) => {
      end();
      throw error;
    },
  );

  // The note stays if the page closes first.
  /** @type {Message} */
  const reply = { role: "assistant", content: "", model, note: "Unfinished", left_out: leftOut || undefined };
  running.set(chat, { controller, reply });
  library.save(Object.assign(chat, { messages: [...history, reply], model, updated: Date.now() }));
  receive(chat, reply, events)
    .catch((error) => {
      if (controller.signal.aborted) reply.note = "Stopped";
      else reply.error = error instanceof ServerError ? error.message : "The connection to the server broke.";
    })
    .finally(() => {
      library.save(chat);
      end();
      ended.emit(chat);
    });
}
