// The calls to the server.

const KEY = "trivet.key";

/** The server's refusal, or with a status of 0 its silence. */
export class ServerError extends Error {
  /** @param {number} status @param {{message: string, code?: string}} error */
  constructor(status, { message, code }) {
    super(message[0].toUpperCase() + message.slice(1) + (message.endsWith(".") ? "" : "."));
    this.status = status;
    this.isTooLong = status === 413 || code === "context_length_exceeded";
  }
}

/**
 * Keeps the API key for as long as the tab is open.
 * @param {string} key
 */
export function useKey(key) {
  sessionStorage.setItem(KEY, key);
}

/** @param {string} path @param {RequestInit} options */
async function call(path, options = {}) {
  const headers = { Authorization: `Bearer ${sessionStorage.getItem(KEY) ?? ""}`, ...options.headers };
  const response = await fetch(path, { ...options, headers }).catch((error) => {
    throw options.signal?.aborted ? error : new ServerError(0, { message: "The server does not answer" });
  });
  if (response.ok) return response;
  // A proxy's refusal is not JSON.
  const body = await response.json().catch(() => null);
  throw new ServerError(
    response.status,
    body?.error?.message ? body.error : { message: `The server answered with status ${response.status}` },
  );
}

/** @param {string} path @param {string} [model] @returns {Promise<any>} */
export async function getJson(path, model) {
  return (await call(model ? `${path}?${new URLSearchParams({ model })}` : path)).json();
}

/**
 * The text of a text file or a PDF, read as `trivet run -f` reads it.
 * @param {Blob} file
 * @returns {Promise<{text: string, warning: string}>}
 */
export async function extractText(file) {
  const { text, warning } = await (await call("extract", { method: "POST", body: file })).json();
  return { text: text.replace(/\r\n?/g, "\n"), warning };
}

/** @param {ReadableStream<Uint8Array>} stream */
async function* readEvents(stream) {
  const reader = stream.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    const lines = (unfinished + part.value).split("\n");
    unfinished = lines.pop() ?? "";
    for (const line of lines) {
      // The server also sends pings, as comments.
      if (!line.startsWith("data: ")) continue;
      const data = line.slice("data: ".length);
      if (data === "[DONE]") return;
      const event = JSON.parse(data);
      if (event.error) throw new ServerError(500, event.error);
      yield event;
    }
  }
  throw new ServerError(0, { message: "The server ended the reply early" });
}

/**
 * Gives the events of the reply, once the server has accepted the request.
 * @param {object} request
 * @param {AbortSignal} signal
 */
export async function streamChat(request, signal) {
  const body = JSON.stringify({
    ...request,
    stream: true,
    stream_options: { include_usage: true },
    return_progress: true,
  });
  const response = await call("v1/chat/completions", {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body,
    signal,
  });
  return readEvents(/** @type {ReadableStream} */ (response.body));
}
