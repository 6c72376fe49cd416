// TeX in Markdown: finds the formulas, and has KaTeX typeset them.

/** The rule for single dollars leaves "$5 or $10" and "$HOME/$USER" alone. */
const INLINE_FORMULAS = [
  { markup: "$$", pattern: /\$\$([^$`]+)\$\$/y },
  { markup: "$", pattern: /\$(?!\s)((?:\\.|[^\\$`\n])+)(?<!\s)\$(?!\w)/y },
  { markup: "\\(", pattern: /\\\(((?:[^\\]|\\[^()])+)\\\)/y },
  { markup: "\\[", pattern: /\\\[((?:[^\\]|\\[^[\]])+)\\\]/y },
];

/** Only a formula with macros of its own expands further. */
const MAX_HTML_PER_CHARACTER = 600;

const BLOCK_CLOSERS = new Map([
  ["$$", "$$"],
  ["\\[", "\\]"],
]);

/** @param {any} state markdown-it's @param {boolean} isSilent Only says whether there is one. */
function inlineFormula(state, isSilent) {
  for (const { markup, pattern } of INLINE_FORMULAS) {
    pattern.lastIndex = state.pos;
    const match = pattern.exec(state.src);
    if (!match || pattern.lastIndex > state.posMax) continue;
    if (!isSilent) Object.assign(state.push("math", "", 0), { content: match[1], markup });
    state.pos = pattern.lastIndex;
    return true;
  }
  return false;
}

/**
 * A formula on lines of its own. As a block, it keeps a line such as "- x" from being read as Markdown.
 * @param {any} state @param {number} firstLine @param {number} endLine @param {boolean} isSilent
 */
function blockFormula(state, firstLine, endLine, isSilent) {
  /** @param {number} line @returns {string} */
  const textOf = (line) =>
    state.src.slice(state.bMarks[line] + state.tShift[line], state.eMarks[line]).trimEnd();
  const markup = textOf(firstLine).slice(0, 2);
  const closer = BLOCK_CLOSERS.get(markup);
  if (!closer) return false;
  const lines = [];
  for (let line = firstLine; line < endLine && !state.isEmpty(line); line++) {
    const text = textOf(line).slice(line === firstLine ? markup.length : 0);
    lines.push(text);
    if (!text.includes(closer)) continue;
    if (text.indexOf(closer) !== text.length - closer.length) return false;
    if (isSilent) return true;
    const content = lines.join("\n").slice(0, -closer.length).trim();
    state.line = line + 1;
    Object.assign(state.push("math", "", 0), { content, markup, map: [firstLine, state.line] });
    return true;
  }
  return false;
}

/**
 * A plugin that gives tokens of the type "math".
 * @param {any} markdown
 */
export function mathRules(markdown) {
  markdown.inline.ruler.before("escape", "math", inlineFormula);
  markdown.block.ruler.after("fence", "math", blockFormula, {
    alt: ["paragraph", "reference", "blockquote", "list"],
  });
}

/**
 * @param {string} tex
 * @param {boolean} displayMode
 * @returns {string | null} HTML, unless the formula is faulty or expands too far.
 */
export function typeset(tex, displayMode) {
  try {
    const html = katex.renderToString(tex, { displayMode, trust: false, strict: "ignore", maxSize: 20 });
    if (html.length > MAX_HTML_PER_CHARACTER * (tex.length + 10)) return null;
    // KaTeX escapes quotes in text, so these are all attributes.
    return html.replace(/ style=(?=["'])/g, " data-style=");
  } catch {
    return null;
  }
}
