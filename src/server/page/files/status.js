// The panel with the model, each device's memory and each link's health.
import { call } from "./client.js";
import { element } from "./dom.js";

const panel = document.getElementById("status");

/** @param {number} bytes */
const gibibytes = (bytes) => (bytes / 2 ** 30).toFixed(1);

/** @param {{name: string, layers: number, used: number, memory: number}} device */
function deviceLine({ name, layers, used, memory }) {
  const text = `${name}: ${layers} layers, ${gibibytes(used)} of ${gibibytes(memory)} GiB`;
  return element("p", {}, text, element("meter", { max: memory, value: used }));
}

/** @param {{name: string, direct: boolean, damaged_transfers: number}} link */
function linkLine({ name, direct, damaged_transfers: damaged }) {
  const health = damaged > 0 ? `${damaged} damaged transfers retried` : "no errors";
  return element("p", { className: damaged > 0 ? "bad" : "" }, `Link ${name}: ${direct ? "direct" : "through the host"}, ${health}`);
}

export async function showStatus() {
  try {
    await call("health");
    const { model, context, running, waiting, devices, links } = await (await call("status")).json();
    const load = element("p", {}, `${context} tokens of context; ${running} running, ${waiting} waiting`);
    panel.replaceChildren(element("strong", {}, model), load, ...devices.map(deviceLine), ...links.map(linkLine));
    document.getElementById("key-form").hidden = true;
  } catch (error) {
    const text = error.status === 401 ? "This server needs its API key." : error.status ? error.message : "The server does not answer.";
    panel.replaceChildren(element("p", { className: "bad" }, text));
    document.getElementById("key-form").hidden = error.status !== 401;
  }
}
