// The Markdown that models write, as DOM nodes. An image becomes a link, so that nothing is fetched.
import { element } from "./dom.js";

const INLINE =
  /`(?<code>[^`\n]+)`|\*\*(?<strong>[^\n]+?)\*\*|\*(?<em>[^\s*][^*\n]*)\*|!?\[(?<label>[^[\]\n]*)\]\((?<href>https?:\/\/[^\s)]+)\)/g;
const FENCE = /^(\s*)(`{3,}|~{3,})/;
const HEADING = /^(#{1,6})\s+(.*)/;
const ITEM = /^(\s*)(?:[-*+]|(\d+)[.)])\s+/;
const RULE = /^(-{3,}|\*{3,})\s*$/;
const TABLE_RULE = /^(?=.*\|)(?=.*-)[\s|:-]+$/;
const MAX_DEPTH = 8;

/** @param {string} text @returns {(Node | string)[]} */
function inline(text) {
  const nodes = [];
  let done = 0;
  for (const match of text.matchAll(INLINE)) {
    const { code, strong, em, label, href } = match.groups;
    nodes.push(text.slice(done, match.index));
    if (code) nodes.push(element("code", {}, code));
    else if (href) nodes.push(element("a", { href, target: "_blank", rel: "noreferrer" }, label || href));
    else nodes.push(element(strong ? "strong" : "em", {}, ...inline(strong ?? em)));
    done = match.index + match[0].length;
  }
  return [...nodes, text.slice(done)];
}

/** Removes lines from the front while they pass. @param {string[]} lines @param {(line: string) => boolean} passes */
function takeWhile(lines, passes) {
  const end = lines.findIndex((line) => !passes(line));
  return lines.splice(0, end < 0 ? lines.length : end);
}

/** @param {string} line @param {number} columns */
function outdented(line, columns) {
  return line.slice(Math.min(columns, line.length - line.trimStart().length));
}

/** @param {string[]} lines */
function codeBlock(lines) {
  const [, indent, fence] = lines.shift().match(FENCE);
  const code = takeWhile(lines, (line) => !line.trim().startsWith(fence));
  lines.shift();
  return element("pre", {}, element("code", {}, code.map((line) => outdented(line, indent.length)).join("\n")));
}

/** @param {string[]} lines @param {number} depth */
function list(lines, depth) {
  const [, indent, start] = lines[0].match(ITEM);
  const node = start ? element("ol", { start }) : element("ul", {});
  for (let item; (item = lines[0]?.match(ITEM)) && !item[2] === !start; ) {
    const first = lines.shift().slice(item[0].length);
    const rest = takeWhile(lines, (line) => !line.trim() || line.search(/\S/) > indent.length);
    node.append(element("li", {}, ...blocks([first, ...rest.map((line) => outdented(line, item[0].length))], depth + 1)));
  }
  return node;
}

/** @param {string[]} lines */
function table(lines) {
  const row = (line, tag) =>
    element("tr", {}, ...line.trim().replace(/^\||\|$/g, "").split("|").map((cell) => element(tag, {}, ...inline(cell.trim()))));
  const [head] = lines.splice(0, 2);
  return element("table", {}, row(head, "th"), ...takeWhile(lines, (line) => line.includes("|")).map((line) => row(line, "td")));
}

/** Takes one block from the front. @param {string[]} lines @param {number} depth */
function block(lines, depth) {
  const isQuoted = (line) => line.startsWith(">");
  if (FENCE.test(lines[0])) return codeBlock(lines);
  if (HEADING.test(lines[0])) {
    const [, marks, title] = lines.shift().match(HEADING);
    return element(`h${Math.min(marks.length + 1, 6)}`, {}, ...inline(title));
  }
  if (RULE.test(lines[0])) {
    lines.shift();
    return element("hr", {});
  }
  if (depth < MAX_DEPTH && ITEM.test(lines[0])) return list(lines, depth);
  if (depth < MAX_DEPTH && isQuoted(lines[0])) {
    return element("blockquote", {}, ...blocks(takeWhile(lines, isQuoted).map((line) => line.replace(/^> ?/, "")), depth + 1));
  }
  if (lines[0].includes("|") && TABLE_RULE.test(lines[1] ?? "")) return table(lines);
  const goesOn = (line) => line.trim() !== "" && !/^[>|]/.test(line) && ![FENCE, HEADING, ITEM, RULE].some((start) => start.test(line));
  return element("p", {}, ...inline([lines.shift(), ...takeWhile(lines, goesOn)].join("\n")));
}

/** @param {string[]} lines @param {number} depth @returns {Node[]} */
function blocks(lines, depth) {
  const nodes = [];
  while (takeWhile(lines, (line) => !line.trim()), lines.length > 0) nodes.push(block(lines, depth));
  return nodes;
}

/** @param {string} text @returns {Node[]} */
export function markdown(text) {
  return blocks(text.split("\n"), 0);
}
