// What surrounds the chat: the buttons' icons, the theme, and the sidebar, which on a phone is a drawer.
import { preferences, setPreferences } from "../chats/preferences.js";
import { byId, icon } from "./dom.js";

const THEMES = ["system", "light", "dark"];

const isNarrow = matchMedia("(max-width: 760px)");
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
let theme = preferences().theme ?? "system";

function showTheme() {
  document.documentElement.dataset.theme =
    theme === "system" ? (prefersDark.matches ? "dark" : "light") : theme;
  byId("theme").ariaLabel = byId("theme").title = `Theme: ${theme}`;
}

/** @param {boolean} isOpen */
export function showSidebar(isOpen) {
  document.body.classList.toggle("has-sidebar", isOpen);
  byId("sidebar").inert = !isOpen;
  byId("main").inert = isOpen && isNarrow.matches;
  byId("menu").ariaExpanded = String(isOpen);
}

/** Closes the sidebar if it covers the chat. */
export function closeDrawer() {
  if (!byId("main").inert) return;
  showSidebar(false);
  byId("menu").focus();
}

export function startFrame() {
  for (const node of /** @type {NodeListOf<any>} */ (document.querySelectorAll("[data-icon]"))) {
    node.prepend(icon(node.dataset.icon));
    node.title ||= node.ariaLabel ?? "";
  }
  byId("theme").onclick = () => {
    theme = THEMES[(THEMES.indexOf(theme) + 1) % THEMES.length];
    showTheme();
    setPreferences({ theme });
  };
  prefersDark.onchange = showTheme;
  showTheme();

  byId("menu").onclick = () => {
    showSidebar(byId("sidebar").inert);
    if (byId("main").inert) byId("new-chat").focus();
  };
  byId("scrim").onclick = byId("close-drawer").onclick = closeDrawer;
  isNarrow.onchange = () => showSidebar(!isNarrow.matches);
  showSidebar(!isNarrow.matches);
}
