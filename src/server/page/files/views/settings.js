// The dialog with a chat's title, system prompt and sampling.
import { getJson } from "../api/client.js";
import { SAMPLING } from "../chats/chat.js";
import { byId, element } from "./dom.js";

/** @typedef {import("../chats/chat.js").Chat} Chat */
/** @typedef {Pick<Chat, "title" | "system" | "thinking" | "sampling">} Choices */

const dialog = byId("settings");
const form = dialog.querySelector("form");
const fields = form.elements;

for (const [name, { label, ...range }] of Object.entries(SAMPLING))
  byId("sampling").append(element("label", {}, label, element("input", { type: "number", name, ...range })));
byId("cancel-settings").onclick = () => dialog.close();

/**
 * Shows what an empty field stands for.
 * @param {Record<string, unknown>} defaults
 */
function showDefaults(defaults) {
  for (const name of Object.keys(SAMPLING)) {
    const value = defaults[name];
    const isShown = typeof value === "number" && value >= 0 && name !== "seed";
    fields[name].placeholder = isShown ? String(Number(value.toPrecision(6))) : "Default";
  }
}

/** @returns {Choices} */
function readChoices() {
  const given = Object.keys(SAMPLING).filter((name) => fields[name].value !== "");
  return {
    title: fields.chatTitle.value.trim() || undefined,
    system: fields.system.value.trim() ? fields.system.value : undefined,
    thinking: fields.thinking.value ? fields.thinking.value === "true" : undefined,
    sampling:
      given.length > 0
        ? Object.fromEntries(given.map((name) => [name, fields[name].valueAsNumber]))
        : undefined,
  };
}

/**
 * @param {Chat} chat
 * @param {string | undefined} loadedModel The server would load any other to give its defaults.
 * @param {(choices: Choices, isForNewChats: boolean) => void} apply
 */
export function openSettings(chat, loadedModel, apply) {
  form.reset();
  fields.chatTitle.value = chat.title ?? "";
  fields.system.value = chat.system ?? "";
  fields.thinking.value = String(chat.thinking ?? "");
  for (const name of Object.keys(SAMPLING)) fields[name].value = chat.sampling?.[name] ?? "";
  form.onsubmit = () => apply(readChoices(), fields.forNewChats.checked);
  showDefaults({});
  dialog.showModal();
  if (loadedModel)
    getJson("props", loadedModel).then(
      ({ default_generation_settings: { params } }) => showDefaults(params),
      () => {},
    );
}
