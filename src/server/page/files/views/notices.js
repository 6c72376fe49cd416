// The messages above the composer, each of which stays until it is closed or the user moves on.
import { byId, element, iconButton } from "./dom.js";

const list = byId("notices");

/** @param {string} text @param {string} className @param {{label: string, run: () => void}} [action] */
function show(text, className, action) {
  const act = () => {
    notice.remove();
    action?.run();
  };
  /** @type {HTMLElement} */
  const notice = element(
    "div",
    { className: `notice ${className}` },
    element("p", {}, text),
    action && element("button", { type: "button", onclick: act }, action.label),
    iconButton("close", "Dismiss", () => notice.remove()),
  );
  list.append(notice);
}

/** @param {string} text */
export const showNotice = (text) => show(text, "");

/** @param {string} text */
export const showError = (text) => show(text, "bad");

/** @param {string} text @param {() => void} undo */
export const offerUndo = (text, undo) => show(text, "", { label: "Undo", run: undo });

export const clearNotices = () => list.replaceChildren();

/**
 * For screen readers alone.
 * @param {string} text
 */
export function announce(text) {
  byId("announcement").replaceChildren(element("p", {}, text));
}
