// What the page shows of the server: the choice of model, each device's memory, each link's health, and the
// key.
import { getJson, ServerError, useKey } from "../api/client.js";
import { counted } from "../counted.js";
import { Signal } from "../signal.js";
import { byId, element } from "./dom.js";

const POLL_MS = 3000;

/**
 * The list of models was read.
 * @type {Signal<void>}
 */
export const modelsChanged = new Signal();

/** @type {{id: string, context_length?: number, status?: {value: string}}[]} */
let models = [];
let isHealthy = false;

/**
 * The wanted model if the server has it, or else one that is loaded, or else the first.
 * @param {string} [wanted]
 */
export function modelFor(wanted) {
  return (
    models.find(({ id }) => id === wanted) ??
    models.find(({ status }) => status?.value === "loaded") ??
    models.at(0)
  );
}

/** @param {string} [wanted] */
export function showModelPicker(wanted) {
  const picker = byId("model");
  const ids = models.map(({ id }) => id);
  if (ids.join("\n") !== Array.from(picker.options, ({ value }) => value).join("\n"))
    picker.replaceChildren(...ids.map((id) => element("option", { value: id }, id)));
  Object.assign(picker, {
    value: modelFor(wanted)?.id,
    hidden: ids.length === 0,
    disabled: ids.length === 1,
  });
}

/** @param {number} bytes */
const gibibytes = (bytes) => (bytes / 2 ** 30).toFixed(1);

/** @param {{name: string, layers: number, used: number, memory: number}} device */
function deviceLine({ name, layers, used, memory }) {
  const text = `${name}: ${counted(layers, "layer")}, ${gibibytes(used)} of ${gibibytes(memory)} GiB`;
  return element(
    "p",
    {},
    text,
    element("meter", { max: memory, value: used, ariaLabel: `Memory of ${name}` }),
  );
}

/** @param {{name: string, direct: boolean, damaged_transfers: number}} link */
function linkLine({ name, direct, damaged_transfers: damaged }) {
  const health = damaged > 0 ? `${counted(damaged, "damaged transfer")} retried` : "no errors";
  return element(
    "p",
    { className: damaged > 0 ? "bad" : "" },
    `Link ${name}: ${direct ? "direct" : "through the host"}, ${health}`,
  );
}

async function showStatus() {
  await getJson("health");
  models = (await getJson("v1/models")).data.filter(({ type }) => type !== "embedding" && type !== "rerank");
  modelsChanged.emit(undefined);
  if (models.length === 0)
    throw new ServerError(404, { message: "The server has no chat model. Download one with `trivet pull`" });
  const { context, running, waiting, devices, links } = await getJson("status", byId("model").value);
  const load =
    context > 0
      ? [
          `${counted(context, "token")} of context`,
          `${counted(running, "request")} running, ${waiting} waiting`,
        ]
      : ["The model loads with the next message."];
  byId("status").replaceChildren(
    ...load.map((line) => element("p", {}, line)),
    ...devices.map(deviceLine),
    ...links.map(linkLine),
  );
}

export async function refreshServerPanel() {
  /** @type {ServerError | undefined} */
  const error = await showStatus().catch((thrown) => thrown);
  isHealthy = !error;
  const needsKey = error?.status === 401;
  if (error) byId("status").replaceChildren();
  byId("server-problem").textContent = error && !needsKey ? error.message : "";
  byId("key-form").hidden = !needsKey;
}

export function startServerPanel() {
  byId("key-form").onsubmit = async (/** @type {Event} */ event) => {
    event.preventDefault();
    useKey(byId("key").value.trim());
    await refreshServerPanel();
    byId("key-label").textContent = "That key was refused. Try another:";
  };
  // A refused key would add a line to the server's log each time.
  setInterval(
    () =>
      !document.hidden &&
      byId("key-form").hidden &&
      (!isHealthy || byId("server").open) &&
      refreshServerPanel(),
    POLL_MS,
  );
  addEventListener("focus", refreshServerPanel);
  byId("server").ontoggle = refreshServerPanel;
  return refreshServerPanel();
}
