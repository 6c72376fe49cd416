// One message on the page: the user's, or a reply.
import { counted } from "../counted.js";
import { AnswerView } from "./answer.js";
import { attachmentView } from "./attachment.js";
import { copyButton, element, fitHeight, iconButton, isSendKey } from "./dom.js";

/** @typedef {import("../chats/chat.js").Message} Message */

/**
 * @typedef {object} MessageActions
 * @property {(message: Message, content: string) => void} edit
 * @property {(message: Message) => void} retry
 * @property {(message: Message) => void} remove
 */

/** A longer message of the user's is folded to this length. */
const FOLDED_LENGTH = 1200;

/** @param {Message} message @param {HTMLElement} article @param {MessageActions} actions */
function openEditor(message, article, actions) {
  const close = () => {
    form.remove();
    /** @type {HTMLElement} */ (article.querySelector(".edit")).focus();
  };
  const field = element("textarea", {
    value: message.content,
    rows: 1,
    dir: "auto",
    ariaLabel: "Edited message",
    oninput: () => fitHeight(field),
  });
  const form = element(
    "form",
    { className: "editor" },
    field,
    element("button", { type: "button", onclick: close }, "Cancel"),
    element("button", { className: "primary" }, message.role === "user" ? "Send" : "Save"),
  );
  form.onsubmit = (event) => {
    event.preventDefault();
    if (field.value.trim() || message.attachments?.length) actions.edit(message, field.value);
  };
  form.onkeydown = (event) => {
    if (event.key === "Escape") close();
    else if (event.target === field && isSendKey(event)) form.requestSubmit();
    else return;
    event.preventDefault();
    event.stopPropagation();
  };
  article.append(form);
  fitHeight(field);
  field.focus();
}

/** @param {Message} message @param {HTMLElement} article @param {MessageActions} actions */
function actionButtons(message, article, actions) {
  return element(
    "div",
    { className: "actions" },
    copyButton("Copy message", () => message.content),
    iconButton("edit", "Edit message", () => openEditor(message, article, actions)),
    message.role === "assistant" && iconButton("retry", "Retry", () => actions.retry(message)),
    iconButton("delete", "Delete message", () => actions.remove(message)),
  );
}

export class QuestionView {
  node = element("article", { className: "user", ariaLabel: "You" });

  /** @param {Message} message @param {MessageActions} actions */
  constructor(message, actions) {
    const { content, attachments = [] } = message;
    const isLong = content.length > 1.5 * FOLDED_LENGTH;
    const text = element(
      "p",
      { className: "text", dir: "auto" },
      isLong ? `${content.slice(0, FOLDED_LENGTH)}…` : content,
    );
    const unfold = () => {
      text.textContent = content;
      more.remove();
    };
    const more = element(
      "button",
      { type: "button", className: "more", onclick: unfold },
      `Show all ${counted(content.length, "character")}`,
    );
    for (const attachment of attachments) this.node.append(attachmentView(attachment));
    if (content) this.node.append(element("div", { className: "bubble" }, text, isLong && more));
    this.node.append(element("footer", {}, actionButtons(message, this.node, actions)));
  }

  close() {}
}

export class ReplyView {
  node = element("article", { className: "assistant", ariaLabel: "Reply" });

  #reply;
  #actions;
  #answer = new AnswerView();
  #thoughts = element("div", { dir: "auto" });
  #summary = element("summary", {}, "Reasoning");
  #reasoning = element("details", { className: "reasoning", hidden: true }, this.#summary, this.#thoughts);
  #progressText = element("span", {}, "Waiting for the model");
  #progressBar = element("progress", { ariaLabel: "Prompt read", hidden: true });
  #progress = element("p", { className: "progress" }, this.#progressText, this.#progressBar);

  /** @param {Message} reply @param {MessageActions} actions @param {boolean} isGrowing */
  constructor(reply, actions, isGrowing) {
    this.#reply = reply;
    this.#actions = actions;
    this.node.ariaBusy = "true";
    this.#answer.node.dir = "auto";
    const leftOut =
      reply.left_out &&
      `To fit the context, the model did not see ${counted(reply.left_out, "earlier message")}.`;
    if (leftOut) this.node.append(element("p", { className: "left-out" }, leftOut));
    this.node.append(this.#progress, this.#reasoning, this.#answer.node);
    this.grow({ content: isGrowing ? reply.content : "", reasoning: reply.reasoning ?? "" });
    if (!isGrowing) this.finish();
  }

  /** @param {Omit<import("../api/replies.js").Update, "reply">} update */
  grow({ content, reasoning, progress }) {
    if (progress) {
      const read = progress.processed.toLocaleString("en");
      this.#progressText.textContent = `Reading the prompt: ${read} of ${counted(progress.total, "token")}`;
      Object.assign(this.#progressBar, { hidden: false, max: progress.total, value: progress.processed });
    }
    if (!content && !reasoning) return;
    this.#progress.remove();
    this.#summary.classList.toggle("active", !content);
    if (content) this.#answer.append(content);
    if (!reasoning) return;
    this.#reasoning.hidden = false;
    this.#thoughts.append(reasoning);
  }

  /** Only the first call does anything. */
  finish() {
    if (!this.node.ariaBusy) return;
    this.node.ariaBusy = null;
    const { content, model, note, error } = this.#reply;
    this.#progress.remove();
    this.#summary.classList.remove("active");
    this.#answer.finish(content);
    if (error) this.node.append(element("p", { className: "bad" }, error));
    const facts = element("small", {}, [model, note].filter(Boolean).join(" · "));
    this.node.append(element("footer", {}, actionButtons(this.#reply, this.node, this.#actions), facts));
  }

  close() {
    this.#answer.close();
  }
}
