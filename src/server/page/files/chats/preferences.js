// What the page remembers besides chats.

/** @typedef {{theme?: string, newChat?: import("./chat.js").Settings}} Preferences */

const KEY = "trivet.preferences.v1";

/** @returns {Preferences} */
export function preferences() {
  try {
    return JSON.parse(localStorage[KEY]) ?? {};
  } catch {
    return {};
  }
}

/**
 * Throws if the browser has no room.
 * @param {Preferences} changes
 */
export function setPreferences(changes) {
  localStorage.setItem(KEY, JSON.stringify({ ...preferences(), ...changes }));
}
