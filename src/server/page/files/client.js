// The calls to the server.

const KEY = "trivet.key";

/** Keeps the API key for as long as the tab is open. @param {string} key */
export function useKey(key) {
  sessionStorage.setItem(KEY, key);
}

/** Throws an Error with the `status` if the server refuses. @param {string} path @param {RequestInit} options */
export async function call(path, options = {}) {
  const headers = { "Content-Type": "application/json", Authorization: `Bearer ${sessionStorage.getItem(KEY) ?? ""}` };
  const response = await fetch(path, { ...options, headers });
  if (response.ok) return response;
  throw Object.assign(new Error((await response.json()).error.message), { status: response.status });
}

/** The events of a streamed reply. @param {{role: string, content: string}[]} messages @param {AbortSignal} signal */
export async function* streamReply(messages, signal) {
  const body = JSON.stringify({ messages, stream: true, stream_options: { include_usage: true } });
  const response = await call("v1/chat/completions", { method: "POST", body, signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    const events = (unfinished + part.value).split("\n\n");
    unfinished = events.pop();
    for (const line of events) {
      // The server also sends pings, as comments.
      if (!line.startsWith("data: ")) continue;
      const data = line.slice("data: ".length);
      if (data === "[DONE]") return;
      const event = JSON.parse(data);
      if (event.error) throw new Error(event.error.message);
      yield event;
    }
  }
  throw new Error("The server ended the reply early.");
}
