// A reply's Markdown on the page. While the reply grows, the work stays in proportion to its length.
import { copyButton, element } from "./dom.js";
import { renderMarkdown } from "./render_queue.js";

/** @typedef {import("../renderer/markdown.js").Block} Block */

/**
 * New text can change only the last blocks: "2" starts a paragraph, and "2." then joins the list before it.
 */
const OPEN_BLOCKS = 2;
/** Open blocks longer than this are rendered again only once they have grown by a share of their length. */
const SHORT_LENGTH = 2000;
const GROWTH_SHARE = 1 / 16;
const PAUSE_MS = 40;
/** The elements whose end is where the text goes on. */
const CONTINUED = "blockquote, ul, ol, li, p, figure, pre, pre > code";

/**
 * The only place where the page parses HTML. The libraries have escaped all of the reply's own.
 * @param {string} html
 */
function elementsOf(html) {
  const { content } = element("template", { innerHTML: html });
  for (const node of content.querySelectorAll("[data-style]")) {
    if (node instanceof HTMLElement || node instanceof SVGElement)
      node.style.cssText = node.dataset.style ?? "";
  }
  for (const figure of content.querySelectorAll("figure")) {
    const copy = copyButton("Copy code", () => figure.querySelector("code")?.textContent ?? "");
    figure.prepend(element("figcaption", {}, element("span", {}, figure.dataset.language), copy));
  }
  return [...content.childNodes].filter((node) => node instanceof Element || node.textContent?.trim());
}

export class AnswerView {
  node = element("div", { className: "answer" });

  /** @type {{html: string, nodes: ChildNode[]}[]} */
  #blocks = [];
  /** How many of them are final. */
  #settled = 0;
  /** The text from the first block that is not, and how much of it has been rendered. */
  #tail = "";
  #renderedLength = 0;
  /** Text that waits for its rendering is shown here as it is. */
  #raw = element("span", { className: "raw" });
  #unshown = "";
  /**
   * The whole reply, once it is known and until it is rendered.
   * @type {string | null}
   */
  #whole = null;
  /**
   * It falls when the text passes a limit.
   * @type {"rich" | "markdown" | "plain"}
   */
  #detail = "rich";
  #isUpdating = false;
  #closed = new AbortController();

  /** @param {string} text */
  append(text) {
    this.#tail += text;
    this.#unshown += text;
    this.#update();
  }

  /**
   * Renders the reply as a whole, which also resolves links whose targets come later.
   * @param {string} text
   */
  finish(text) {
    if (!this.#tail && this.#settled === 0) this.#showRaw(text);
    this.#whole = text;
    this.#update();
  }

  close() {
    this.#closed.abort();
  }

  #isDue() {
    const growth = this.#tail.length - this.#renderedLength;
    return (
      this.#detail !== "plain" && growth > Math.max(0, GROWTH_SHARE * (this.#tail.length - SHORT_LENGTH))
    );
  }

  async #update() {
    if (this.#isUpdating) return;
    this.#isUpdating = true;
    while (!this.#closed.signal.aborted && (this.#whole !== null || this.#isDue())) {
      await this.#render();
      await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
    }
    this.#showRaw(this.#unshown);
    this.#unshown = "";
    this.#isUpdating = false;
  }

  async #render() {
    if (this.#whole !== null) [this.#tail, this.#settled, this.#whole] = [this.#whole, 0, null];
    const text = this.#tail;
    this.#unshown = "";
    const blocks = await this.#blocksOf(text);
    if (this.#closed.signal.aborted) return;
    this.#raw.remove();
    this.#raw.replaceChildren();
    this.#replaceOpenBlocks(blocks ?? []);
    if (!blocks) this.#showRaw(text);

    const settled = Math.max(0, (blocks?.length ?? 0) - OPEN_BLOCKS);
    const settledLength = blocks && settled > 0 ? blocks[settled].start : 0;
    this.#settled += settled;
    this.#tail = this.#tail.slice(settledLength);
    this.#renderedLength = text.length - settledLength;
  }

  /** @param {string} text @returns {Promise<Block[] | null>} */
  async #blocksOf(text) {
    while (this.#detail !== "plain") {
      const blocks = await renderMarkdown(text, this.#detail === "rich", this.#closed.signal);
      if (blocks) return blocks;
      this.#detail = this.#detail === "rich" ? "markdown" : "plain";
    }
    return null;
  }

  /**
   * Blocks that have not changed stay, and so does a selection in them.
   * @param {Block[]} blocks
   */
  #replaceOpenBlocks(blocks) {
    let same = 0;
    while (same < blocks.length && blocks[same].html === this.#blocks[this.#settled + same]?.html) same++;
    for (const { nodes } of this.#blocks.splice(this.#settled + same))
      for (const node of nodes) node.remove();
    for (const { html } of blocks.slice(same)) {
      const nodes = elementsOf(html);
      this.#blocks.push({ html, nodes });
      this.node.append(...nodes);
    }
  }

  /** @param {string} text */
  #showRaw(text) {
    if (!text) return;
    if (!this.#raw.parentNode) {
      let end = /** @type {Element} */ (this.node);
      while (this.#detail !== "plain" && end.lastElementChild?.matches(CONTINUED)) end = end.lastElementChild;
      end.append(this.#raw);
    }
    this.#raw.append(text);
  }
}
