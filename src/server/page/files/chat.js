import { streamReply, useKey } from "./client.js";
import { element } from "./dom.js";
import { deleteChat, newChat, saveChat, savedChats } from "./history.js";
import { markdown } from "./markdown.js";
import { showStatus } from "./status.js";

/** @typedef {import("./history.js").Message} Message */

/** @param {string} id */
const byId = (id) => document.getElementById(id);
const log = byId("messages");

let chat = savedChats()[0] ?? newChat();
/** Set while a reply comes. @type {AbortController | null} */
let running = null;

/** A reply's element, and a function that brings it up to date. @param {Message} reply */
function replyView(reply) {
  const thoughts = element("div", {});
  const fold = element("details", {}, element("summary", {}, "Reasoning"), thoughts);
  const answer = element("div", { className: "answer" });
  const problem = element("p", { className: "bad" });
  const footer = element("footer", {});
  const update = () => {
    const isAtEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 60;
    fold.hidden = !reply.reasoning;
    thoughts.textContent = reply.reasoning ?? "";
    answer.replaceChildren(...markdown(reply.content));
    problem.textContent = reply.error ?? "";
    footer.textContent = reply.note ?? "";
    if (isAtEnd) log.scrollTop = log.scrollHeight;
  };
  update();
  return { node: element("article", { className: "assistant" }, fold, answer, problem, footer), update };
}

function showHistory() {
  const entry = (saved) => {
    const title = saved.messages[0].content;
    const remove = () => {
      if (!confirm(`Delete the chat "${title.slice(0, 60)}"?`)) return;
      if (saved.id === chat.id) open(newChat());
      deleteChat(saved);
      showHistory();
    };
    return element(
      "div",
      { ariaCurrent: saved.id === chat.id ? "true" : null },
      element("button", { className: "title", onclick: () => saved.id === chat.id || open(saved) }, title),
      element("button", { ariaLabel: "Delete this chat", onclick: remove }, "×"),
    );
  };
  byId("history").replaceChildren(...savedChats().map(entry));
}

/** @param {import("./history.js").Chat} other */
function open(other) {
  running?.abort();
  chat = other;
  const view = (message) => (message.role === "user" ? element("article", { className: "user" }, message.content) : replyView(message).node);
  log.replaceChildren(...chat.messages.map(view));
  log.scrollTop = log.scrollHeight;
  showHistory();
}

/** @param {Message[]} messages @param {Message} reply @param {() => void} update */
async function receive(messages, reply, update) {
  let firstAt = 0;
  let tokens = 0;
  let frame = 0;
  const sent = messages.filter(({ content }) => content).map(({ role, content }) => ({ role, content }));
  for await (const { choices: [choice], usage } of streamReply(sent, running.signal)) {
    reply.content += choice?.delta.content ?? "";
    reply.reasoning += choice?.delta.reasoning_content ?? "";
    if (choice?.finish_reason === "length") reply.error = "The reply was cut off at its limit, or where the context ends.";
    firstAt ||= performance.now();
    tokens = usage?.completion_tokens ?? tokens + 1;
    const rate = (1000 * (tokens - 1)) / (performance.now() - firstAt);
    reply.note = `${tokens} tokens` + (tokens > 1 && isFinite(rate) ? `, ${rate.toFixed(1)} tokens/s` : "");
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(update);
  }
}

/** @param {AbortController | null} controller */
function setRunning(controller) {
  running = controller;
  byId("send").hidden = running !== null;
  byId("stop").hidden = running === null;
}

/** @param {string} text */
async function send(text) {
  const own = chat;
  own.messages.push({ role: "user", content: text });
  const wasSaved = saveChat(own);
  open(own);
  const reply = { role: "assistant", content: "", reasoning: "" };
  const { node, update } = replyView(reply);
  log.append(node);
  setRunning(new AbortController());
  try {
    await receive(own.messages, reply, update);
  } catch (error) {
    if (error.name === "AbortError") reply.note = [reply.note, "stopped"].filter(Boolean).join(", ");
    else reply.error = error.message;
  }
  own.messages.push(reply);
  const wasDeleted = wasSaved && !savedChats().some(({ id }) => id === own.id);
  if (!wasDeleted && !saveChat(own)) reply.error = "The browser has no room to keep this chat. Delete an earlier one.";
  update();
  showHistory();
  setRunning(null);
}

byId("composer").onsubmit = (event) => {
  event.preventDefault();
  const text = byId("prompt").value;
  if (running || !text.trim()) return;
  byId("prompt").value = "";
  send(text);
};
byId("prompt").onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  byId("composer").requestSubmit();
};
byId("key-form").onsubmit = (event) => {
  event.preventDefault();
  useKey(byId("key").value);
  showStatus();
};
byId("stop").onclick = () => running?.abort();
byId("new-chat").onclick = () => open(newChat());

open(chat);
showStatus();
setInterval(showStatus, 3000);
