// Making elements.

/** Strokes on a grid of 24 by 24. */
const ICONS = {
  attach: "M20 11.5l-8 8a5 5 0 0 1-7-7l8.5-8.5a3.3 3.3 0 0 1 4.7 4.7l-8.2 8.2a1.6 1.6 0 0 1-2.3-2.3l7.3-7.3",
  check: "M5 12.5l4.5 4.5L19 7",
  close: "M6 6l12 12M18 6L6 18",
  copy: "M9 9h11v11H9zM15 5V4H4v11h1",
  delete: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13M10 11v5M14 11v5",
  down: "M12 5v14M6 13l6 6 6-6",
  edit: "M4 20l1-5L16 4l4 4L9 19zM13.5 6.5l4 4",
  export: "M12 4v11M7.5 10.5L12 15l4.5-4.5M5 19.5h14",
  file: "M6 3h8l5 5v13H6zM14 3v5h5",
  import: "M12 15V4M7.5 8.5L12 4l4.5 4.5M5 19.5h14",
  menu: "M4 7h16M4 12h16M4 17h16",
  plus: "M12 5v14M5 12h14",
  retry: "M19.5 13a7.6 7.6 0 1 1-1.5-5.6L20 10M20 5v5h-5",
  search: "M10.5 4a6.5 6.5 0 1 0 0 13 6.5 6.5 0 0 0 0-13zM15.5 15.5L20 20",
  send: "M12 19V5M6 11l6-6 6 6",
  settings:
    "M4 8h9M17 8h3M4 16h3M11 16h9M15 6a2 2 0 1 0 0 4 2 2 0 0 0 0-4zM9 14a2 2 0 1 0 0 4 2 2 0 0 0 0-4z",
  stop: "M7.5 7.5h9v9h-9z",
  theme: "M10 4.2a8 8 0 1 0 9.8 9.8A8 8 0 0 1 10 4.2z",
};

/** @typedef {keyof typeof ICONS} IconName */

/**
 * An element of index.html.
 * @param {string} id
 * @returns {any}
 */
export const byId = (id) => document.getElementById(id);

/**
 * A child that is a string stays text, and one that is empty, false or undefined is left out.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {object} properties
 * @param {...(Node | string | false | undefined)} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  for (const child of children) if (child) node.append(child);
  return node;
}

/** @param {IconName} name */
export function icon(name) {
  const [svg, path] = ["svg", "path"].map((tag) =>
    document.createElementNS("http://www.w3.org/2000/svg", tag),
  );
  path.setAttribute("d", ICONS[name]);
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  svg.classList.add("icon");
  svg.append(path);
  return svg;
}

/** @param {IconName} name @param {string} label @param {() => void} onclick */
export function iconButton(name, label, onclick) {
  return element(
    "button",
    { type: "button", className: `icon-button ${name}`, ariaLabel: label, title: label, onclick },
    icon(name),
  );
}

/** @param {string} text */
async function copyText(text) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  // A page that comes over plain HTTP from another machine has only the older way.
  const focused = /** @type {HTMLElement} */ (document.activeElement);
  const field = document.body.appendChild(element("textarea", { className: "visually-hidden", value: text }));
  field.select();
  document.execCommand("copy");
  field.remove();
  focused.focus();
}

/** @param {string} label @param {() => string} text */
export function copyButton(label, text) {
  const button = iconButton("copy", label, async () => {
    await copyText(text());
    button.replaceChildren(icon("check"));
    setTimeout(() => button.replaceChildren(icon("copy")), 1500);
  });
  return button;
}

/**
 * Makes a text area grow with its text.
 * @param {HTMLTextAreaElement} field
 */
export function fitHeight(field) {
  field.style.height = "auto";
  field.style.height = `${field.scrollHeight}px`;
}

/**
 * Enter sends, except on a touch keyboard, which has no Shift+Enter for a new line.
 * @param {KeyboardEvent} event
 */
export function isSendKey({ key, shiftKey, ctrlKey, metaKey, isComposing }) {
  return (
    key === "Enter" &&
    !isComposing &&
    !shiftKey &&
    (ctrlKey || metaKey || !matchMedia("(pointer: coarse)").matches)
  );
}
