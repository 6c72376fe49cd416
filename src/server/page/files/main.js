// The chat page: keeps the open chat, and connects the views to the library and to the replies.
import { ended, growingReply, isRunning, runningChanged, runningChats, stop } from "./api/replies.js";
import { newChat, titleOf } from "./chats/chat.js";
import * as library from "./chats/library.js";
import { preferences, setPreferences } from "./chats/preferences.js";
import { counted } from "./counted.js";
import { messageActions, send } from "./message_actions.js";
import { showChatList } from "./views/chat_list.js";
import {
  focusComposer,
  hasDraft,
  showContextUsed,
  showRunning,
  showWaiting,
  startComposer,
} from "./views/composer.js";
import { byId } from "./views/dom.js";
import { closeDrawer, showSidebar, startFrame } from "./views/frame.js";
import { announce, clearNotices, offerUndo, showError, showNotice } from "./views/notices.js";
import {
  modelFor,
  modelsChanged,
  refreshServerPanel,
  showModelPicker,
  startServerPanel,
} from "./views/server_panel.js";
import { openSettings } from "./views/settings.js";
import { scrollToEnd, showTranscript } from "./views/transcript.js";
import { exportChats, importChats } from "./views/transfer.js";

/** @typedef {import("./chats/chat.js").Chat} Chat */

/** It joins the library with its first message. */
const emptyChat = () => newChat(preferences().newChat ?? {});

let chat = emptyChat();
let isListDue = false;

/** Once for many changes, as an import makes. */
function showListSoon() {
  if (isListDue) return;
  isListDue = true;
  requestAnimationFrame(() => {
    isListDue = false;
    showChatList(chat, { open, remove });
    const unsaved = library.unsavedChats().length;
    byId("unsaved").hidden = unsaved === 0;
    byId("unsaved-text").textContent =
      `The browser could not store ${counted(unsaved, "chat")}, which closing this tab would lose. ` +
      "Export your chats, and delete some to make room.";
  });
}

function showChat() {
  showTranscript(chat, messageActions(chat));
  showRunning(isRunning(chat));
  showModelPicker(chat.model);
  const context = modelFor(chat.model)?.context_length;
  showContextUsed(chat.messages.at(-1)?.tokens, context);
  if (!isRunning(chat) || growingReply(chat)) showWaiting("");
  else showWaiting(context ? "Waiting for the server" : "Loading the model");
  byId("chat-title").textContent = library.has(chat) ? titleOf(chat) : "";
  byId("export-chat").hidden = !library.has(chat);
}

/** @param {Chat} other */
function open(other) {
  chat = other;
  showChat();
  showListSoon();
  scrollToEnd();
  closeDrawer();
  focusComposer();
}

/** @param {Chat} deleted */
function remove(deleted) {
  stop(deleted);
  clearNotices();
  library
    .remove(deleted)
    .catch((error) => showError(`The browser could not delete the chat: ${error.message}`));
  closeDrawer();
  offerUndo(`Deleted the chat “${titleOf(deleted).slice(0, 60)}”.`, () => {
    library.restore(deleted);
    open(deleted);
  });
}

/** @param {Partial<Chat>} changes @param {import("./chats/chat.js").Settings} [forNewChats] */
function changeChat(changes, forNewChats) {
  Object.assign(chat, changes);
  if (library.has(chat)) library.save(chat);
  showChat();
  try {
    if (forNewChats) setPreferences({ newChat: { ...preferences().newChat, ...forNewChats } });
  } catch {
    showError("The browser has no room to keep this for new chats.");
  }
}

/** @param {KeyboardEvent} event */
function handleShortcut(event) {
  const key =
    event.ctrlKey || event.metaKey
      ? `Ctrl+${event.shiftKey ? "Shift+" : ""}${event.key.toUpperCase()}`
      : event.key;
  if (byId("settings").open || event.isComposing) return;
  if (key === "Ctrl+K") {
    showSidebar(true);
    byId("search").select();
  } else if (key === "Ctrl+Shift+O") {
    open(emptyChat());
  } else if (key === "ArrowUp" && event.target === byId("prompt") && !hasDraft() && !isRunning(chat)) {
    [...byId("messages").querySelectorAll(".user:not(:has(.editor)) .edit")].at(-1)?.click();
  } else {
    if (key === "Escape" && byId("main").inert) closeDrawer();
    else if (key === "Escape" && event.target !== byId("search")) stop(chat);
    return;
  }
  event.preventDefault();
}

function connectControls() {
  byId("new-chat").onclick = () => open(emptyChat());
  byId("search").oninput = showListSoon;
  byId("stop").onclick = () => stop(chat);
  byId("model").onchange = () => {
    const model = byId("model").value;
    changeChat({ model }, { model });
    refreshServerPanel();
  };
  byId("open-settings").onclick = byId("system-note").onclick = () => {
    const model = modelFor(chat.model);
    openSettings(
      chat,
      model?.context_length ? model.id : undefined,
      ({ title, ...settings }, isForNewChats) =>
        changeChat({ title, ...settings }, isForNewChats ? settings : undefined),
    );
  };
  byId("export-chat").onclick = () => exportChats([chat]);
  byId("export-all").onclick = byId("export-unsaved").onclick = () => exportChats(library.all());
  byId("import").onclick = () => byId("import-input").click();
  byId("import-input").onchange = async (/** @type {any} */ { target }) => {
    const files = [...target.files];
    target.value = "";
    clearNotices();
    closeDrawer();
    for (const file of files) await importChats(file);
  };
  document.onkeydown = handleShortcut;
  document.onvisibilitychange = () => runningChats().filter(growingReply).forEach(library.save);
  onbeforeunload = (event) => {
    if (library.unsavedChats().length > 0 || runningChats().length > 0 || hasDraft()) event.preventDefault();
  };
}

function connectSignals() {
  library.changed.listen((changed) => {
    showListSoon();
    if (changed !== chat) return;
    if (library.has(chat)) showChat();
    else open(emptyChat());
  });
  library.forked.listen((copy) =>
    showNotice(
      `Another tab changed the same chat. Both are kept, and this tab's is “${copy.title?.slice(0, 60)}”.`,
    ),
  );
  runningChanged.listen((changed) => {
    showListSoon();
    showChat();
    if (!isRunning(changed)) refreshServerPanel();
  });
  ended.listen((answered) => answered === chat && announce("The reply has ended."));
  modelsChanged.listen(showChat);
}

async function start() {
  startFrame();
  connectControls();
  connectSignals();
  const serverAnswered = startServerPanel();
  await library.load().catch((error) => showError(`The stored chats cannot be read: ${error.message}`));
  startComposer((message) => send(chat, [...chat.messages, message]));
  open(library.all()[0] ?? chat);
  await serverAnswered;
  document.body.ariaBusy = null;
}

start();
