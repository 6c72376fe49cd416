// Gives texts to the worker in renderer/, one at a time, and stops it when one takes too long.

/** @typedef {import("../renderer/markdown.js").Block} Block */
/**
 * @typedef {{text: string, isRich: boolean, signal: AbortSignal, resolve: (blocks: Block[] | null) => void}}
 * Job
 */

const TIME_LIMIT_MS = 4000;

/** @type {Job[]} */
const jobs = [];
let isWorking = false;
/**
 * Null in place of a worker that did not load.
 * @type {Promise<Worker | null> | null}
 */
let started = null;

/** @param {Worker} worker @returns {Promise<any>} Its next message, or undefined if it fails. */
function nextMessage(worker) {
  return new Promise((resolve) => {
    worker.onmessage = ({ data }) => resolve(data);
    worker.onerror = () => resolve(undefined);
  });
}

async function startWorker() {
  const worker = new Worker("renderer.js");
  return (await nextMessage(worker)) ? worker : null;
}

/** @param {Job} job @returns {Promise<Block[] | null>} */
async function run({ text, isRich }) {
  const worker = await (started ??= startWorker());
  worker?.postMessage({ text, isRich });
  const blocks = worker
    ? await Promise.race([nextMessage(worker), new Promise((resolve) => setTimeout(resolve, TIME_LIMIT_MS))])
    : undefined;
  if (blocks !== undefined) return blocks;
  worker?.terminate();
  started = null;
  return null;
}

/** The latest job goes first, as a chat is read from its end. */
async function work() {
  isWorking = true;
  await (started ??= startWorker());
  for (let job = jobs.pop(); job; job = jobs.pop()) job.resolve(job.signal.aborted ? null : await run(job));
  isWorking = false;
}

/**
 * @param {string} text
 * @param {boolean} isRich Whether to highlight code and typeset maths.
 * @param {AbortSignal} signal
 * @returns {Promise<Block[] | null>} Null if the text is past a limit, or no longer wanted.
 */
export function renderMarkdown(text, isRich, signal) {
  return new Promise((resolve) => {
    jobs.push({ text, isRich, signal, resolve });
    if (!isWorking) work();
  });
}
