// Where the user writes a message and attaches files. It gives them up only once the server has accepted
// them.
import { extractText } from "../api/client.js";
import { attachmentView } from "./attachment.js";
import { byId, element, fitHeight, iconButton, isSendKey } from "./dom.js";
import { isImage, readImage } from "./image_file.js";
import { clearNotices, showError, showNotice } from "./notices.js";

/** @typedef {import("../chats/chat.js").Attachment} Attachment */

/**
 * The server's limit on a request's body. It may close the connection of a larger one before the browser
 * reads why.
 */
const MAX_FILE_MIB = 32;

const form = byId("composer");
const field = byId("prompt");

/**
 * In the order in which they were added. A file that is still being read has no attachment yet.
 * @type {Map<HTMLElement, Attachment | null>}
 */
const files = new Map();
let isRunning = false;

const isReading = () => [...files.values()].includes(null);
const isEmpty = () => !field.value.trim() && files.size === 0;

function updateButtons() {
  byId("send").hidden = isRunning;
  byId("send").disabled = isEmpty() || isReading();
  byId("stop").hidden = !isRunning;
}

/** @param {HTMLElement} item */
function detach(item) {
  files.delete(item);
  item.remove();
  updateButtons();
}

/**
 * @param {File} file
 * @returns {Promise<{text?: string, image?: string, warning?: string}>}
 */
async function readContent(file) {
  if (isImage(file)) return { image: await readImage(file) };
  if (file.size > MAX_FILE_MIB * 2 ** 20) throw new Error(`It is larger than ${MAX_FILE_MIB} MiB.`);
  const { text, warning } = await extractText(file);
  return { text, warning };
}

/** @param {File} file */
async function attach(file) {
  const placeholder = element("span", { className: "attachment active" }, `Reading ${file.name}`);
  /** @type {HTMLElement} */
  const item = element(
    "li",
    {},
    placeholder,
    iconButton("close", `Remove ${file.name}`, () => detach(item)),
  );
  byId("attachments").append(item);
  files.set(item, null);
  updateButtons();
  try {
    const { warning, ...content } = await readContent(file);
    if (!files.has(item)) return;
    if (warning) showNotice(`${file.name}: ${warning}`);
    const attachment = { name: file.name, ...content };
    files.set(item, attachment);
    placeholder.replaceWith(attachmentView(attachment));
    updateButtons();
  } catch (error) {
    detach(item);
    showError(`${file.name} was not attached. ${/** @type {Error} */ (error).message}`);
  }
}

/** @param {FileList} list */
function attachAll(list) {
  clearNotices();
  for (const file of list) attach(file);
}

/**
 * @param {(message: import("../chats/chat.js").Message) => Promise<boolean>} send Says whether it was
 * accepted.
 */
export function startComposer(send) {
  form.onsubmit = async (/** @type {Event} */ event) => {
    event.preventDefault();
    if (isRunning || field.readOnly || isEmpty() || isReading()) return;
    const items = [...files.keys()];
    const attachments = items.length > 0 ? /** @type {Attachment[]} */ ([...files.values()]) : undefined;
    field.readOnly = true;
    const isAccepted = await send({ role: "user", content: field.value, attachments });
    field.readOnly = false;
    if (!isAccepted) return;
    field.value = "";
    items.forEach(detach);
    field.oninput();
  };
  field.oninput = () => {
    fitHeight(field);
    updateButtons();
  };
  field.onkeydown = (/** @type {KeyboardEvent} */ event) => {
    if (!isSendKey(event)) return;
    event.preventDefault();
    form.requestSubmit();
  };

  byId("attach").onclick = () => byId("attach-input").click();
  byId("attach-input").onchange = (/** @type {any} */ { target }) => {
    attachAll(target.files);
    target.value = "";
  };
  field.onpaste = (/** @type {ClipboardEvent} */ event) => {
    // Text that is copied from an office program comes with a picture of itself.
    if (!event.clipboardData?.files.length || event.clipboardData.getData("text/plain")) return;
    event.preventDefault();
    attachAll(event.clipboardData.files);
  };
  document.ondragover = (event) => {
    if (event.dataTransfer?.types.includes("Files")) event.preventDefault();
  };
  document.ondrop = (event) => {
    if (!event.dataTransfer?.files.length) return;
    event.preventDefault();
    attachAll(event.dataTransfer.files);
  };
  field.oninput();
}

/** @param {boolean} isChatRunning */
export function showRunning(isChatRunning) {
  isRunning = isChatRunning;
  updateButtons();
}

/** @param {string} text What a request waits for, until the server accepts it. */
export function showWaiting(text) {
  if (byId("waiting").textContent !== text) byId("waiting").replaceChildren(element("span", {}, text));
}

/** @param {number | undefined} used @param {number | undefined} context */
export function showContextUsed(used, context) {
  byId("context").hidden = !used || !context;
  if (!used || !context) return;
  byId("context-text").textContent = `${used.toLocaleString("en")} of ${context.toLocaleString("en")} tokens`;
  Object.assign(byId("context-meter"), { max: context, high: 0.85 * context, value: used });
}

/** Not on a touch screen, where the keyboard would cover the chat. */
export function focusComposer() {
  if (!matchMedia("(pointer: coarse)").matches) field.focus();
}

export const hasDraft = () => !isEmpty();
