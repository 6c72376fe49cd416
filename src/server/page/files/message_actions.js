// What the user does to a chat's messages. Each change that discards some can be undone.
import { ServerError } from "./api/client.js";
import { ask, isRunning, stop } from "./api/replies.js";
import { newChat } from "./chats/chat.js";
import * as library from "./chats/library.js";
import { counted } from "./counted.js";
import { focusComposer } from "./views/composer.js";
import { clearNotices, offerUndo, showError, showNotice } from "./views/notices.js";
import { modelFor } from "./views/server_panel.js";
import { scrollToEnd } from "./views/transcript.js";

/** @typedef {import("./chats/chat.js").Chat} Chat */
/** @typedef {import("./chats/chat.js").Message} Message */

/** @param {Chat} chat @param {Message[]} before Its messages before the change. @param {string} text */
function offerEarlierMessages(chat, before, text) {
  const after = chat.messages;
  offerUndo(text, () => {
    if (chat.messages === after && library.has(chat)) {
      stop(chat);
      library.save(Object.assign(chat, { messages: before }));
    } else {
      library.save(newChat({ ...chat, messages: before }));
      showNotice("The chat has changed since, so its earlier state is now a chat of its own.");
    }
  });
}

/** @param {Chat} chat @param {Message[]} messages @param {string} text */
function replaceMessages(chat, messages, text) {
  const before = chat.messages;
  library.save(Object.assign(chat, { messages }));
  clearNotices();
  offerEarlierMessages(chat, before, text);
  focusComposer();
}

/**
 * Asks for a reply to `history`, which replaces the chat's messages.
 * @param {Chat} chat
 * @param {Message[]} history
 * @returns {Promise<boolean>} Whether the server accepted it.
 */
export async function send(chat, history) {
  clearNotices();
  try {
    await ask(chat, history, modelFor(chat.model)?.id ?? chat.model);
    scrollToEnd();
    focusComposer();
    return true;
  } catch (error) {
    if (error instanceof ServerError) showError(`The message was not sent. ${error.message}`);
    else if (/** @type {Error} */ (error).name !== "AbortError") throw error;
    return false;
  }
}

/** @param {Chat} chat @param {Message[]} history */
async function sendAgain(chat, history) {
  const before = chat.messages;
  const kept = new Set(history);
  const discarded = before.filter((message) => !kept.has(message)).length;
  if ((await send(chat, history)) && discarded > 0)
    offerEarlierMessages(chat, before, `Replaced ${counted(discarded, "message")}.`);
}

/** @param {Chat} chat @returns {import("./views/message.js").MessageActions} */
export function messageActions(chat) {
  /** @param {Message} message */
  const historyBefore = (message) => chat.messages.slice(0, chat.messages.indexOf(message));
  return {
    edit(message, content) {
      const edited = { ...message, content };
      if (isRunning(chat)) showError("Wait for the reply, or stop it.");
      else if (message.role === "user") sendAgain(chat, [...historyBefore(message), edited]);
      else
        replaceMessages(
          chat,
          chat.messages.map((other) => (other === message ? edited : other)),
          "Edited the reply.",
        );
    },
    retry(reply) {
      sendAgain(chat, historyBefore(reply));
    },
    remove(message) {
      replaceMessages(
        chat,
        chat.messages.filter((other) => other !== message),
        "Deleted the message.",
      );
    },
  };
}
