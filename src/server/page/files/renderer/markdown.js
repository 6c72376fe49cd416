// markdown-it, set up for what models write.
import MarkdownIt from "markdown-it";
import { mathRules, typeset } from "./math.js";

/**
 * @typedef {object} Block A paragraph, list, table or the like, at the top level.
 * @property {string} html It has `data-style` for `style`, which the page's policy forbids in HTML.
 * @property {number} start Where it starts in the text.
 */

/** Macros, references and short table rows let a little text expand to more than a page can lay out. */
const MAX_HTML_LENGTH = 8_000_000;

const markdown = new MarkdownIt({ html: false, breaks: true, linkify: true }).use(mathRules);
// Or "main.py" would be a link.
markdown.linkify.set({ fuzzyLink: false, fuzzyEmail: false });
markdown.validateLink = (/** @type {string} */ url) => /^(https?:\/\/|mailto:)/i.test(url);

const { escapeHtml } = markdown.utils;

/** @param {string} url */
const openLink = (url) =>
  `<a href="${escapeHtml(url)}" title="${escapeHtml(url)}" target="_blank" rel="noreferrer">`;

/** @param {any} token @param {{isRich: boolean}} env */
function codeBlock({ info, content }, { isRich }) {
  const [language] = info.trim().split(/\s/, 1);
  const code = content.replace(/\n$/, "");
  const html =
    isRich && hljs.getLanguage(language) ? hljs.highlight(language, code, true).value : escapeHtml(code);
  const pre = `<pre><code>${html}</code></pre>`;
  return `<figure class="code" data-language="${escapeHtml(language)}">${pre}</figure>`;
}

/** @param {any} token @param {{isRich: boolean}} env */
function formula({ content, markup, block }, { isRich }) {
  const isDisplayed = markup === "$$" || markup === "\\[";
  const html = (isRich && typeset(content, isDisplayed)) || `<code>${escapeHtml(content)}</code>`;
  return block ? `<div class="math">${html}</div>` : html;
}

/** @param {any} token */
const openCell = (token) => `<${token.tag} data-style="${token.attrGet("style") ?? ""}">`;

/**
 * The page's own heading is the only h1.
 * @param {any} token
 */
const headingTag = ({ tag }) => `h${Math.min(Number(tag[1]) + 1, 6)}`;

/**
 * The HTML for each type of token that differs from markdown-it's.
 * @type {Record<string, (token: any, env: any) => string>}
 */
const RULES = {
  fence: codeBlock,
  code_block: codeBlock,
  math: formula,
  link_open: (token) => openLink(token.attrGet("href")),
  // A link, so that nothing is fetched.
  image: (token) =>
    `${openLink(token.attrGet("src"))}${escapeHtml(token.content || token.attrGet("src"))}</a>`,
  heading_open: (token) => `<${headingTag(token)}>`,
  heading_close: (token) => `</${headingTag(token)}>`,
  table_open: () => '<div class="table"><table>',
  table_close: () => "</table></div>",
  th_open: openCell,
  td_open: openCell,
};
for (const [type, rule] of Object.entries(RULES)) {
  markdown.renderer.rules[type] = (
    /** @type {any[]} */ tokens,
    /** @type {number} */ index,
    /** @type {any} */ _,
    /** @type {any} */ env,
  ) => {
    const html = rule(tokens[index], env);
    env.htmlLength += html.length;
    if (env.htmlLength > MAX_HTML_LENGTH) throw new RangeError("too much HTML");
    return html;
  };
}

/**
 * markdown-it drops a row's cells beyond the header's, as in a row with "|x|" in a formula.
 * @param {any} token
 * @param {string[]} lines
 */
function dropsCells({ type, map }, lines) {
  if (type !== "table_open") return false;
  const [, rule, ...rows] = lines.slice(...map);
  const columns = rule.split(/-+/).length - 1;
  const bars = (/** @type {string} */ row) =>
    row.replace(/\\.|`[^`]*`|^[\s>]*\||\|\s*$/g, "").split("|").length - 1;
  return rows.some((row) => bars(row) >= columns);
}

/**
 * @param {string} text
 * @param {boolean} isRich Whether to highlight code and typeset maths.
 * @returns {Block[]}
 */
export function renderBlocks(text, isRich) {
  const lines = text.split(/(?<=\n|\r(?!\n))/);
  const lineStarts = [0];
  for (const [index, line] of lines.entries()) lineStarts.push(lineStarts[index] + line.length);
  const env = { isRich, htmlLength: 0 };
  const tokens = markdown.parse(text, env);
  const blocks = [];
  let first = 0;
  for (const [index, { level, nesting, type }] of tokens.entries()) {
    // markdown-it drops what lies deeper than this.
    if (level + 1 >= markdown.options.maxNesting) throw new RangeError(`a ${type} is nested too deeply`);
    if (level > 0 || nesting > 0) continue;
    const block = tokens.slice(first, index + 1);
    const [firstLine, endLine] = block[0].map;
    const html = block.some((/** @type {any} */ token) => dropsCells(token, lines))
      ? `<p class="raw">${escapeHtml(lines.slice(firstLine, endLine).join("").trimEnd())}</p>`
      : markdown.renderer.render(block, markdown.options, env);
    blocks.push({ html, start: lineStarts[firstLine] });
    first = index + 1;
  }
  return blocks;
}
