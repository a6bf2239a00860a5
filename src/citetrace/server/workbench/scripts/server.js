// Ask the server. A refusal becomes an error whose message can be shown.
import { byId } from "./dom.js";
import { checkHealth, untilLoaded } from "./health.js";
import { settings, state, update } from "./state.js";

const UNREACHED = "The server cannot be reached.";
const megabytes = (bytes) => `${(bytes / 2 ** 20).toLocaleString("en", { maximumSignificantDigits: 3 })} MB`;

/** Make a sentence of one of the server's messages. One that opens with a file's name keeps its case. */
export function sentence(message) {
  const text = /^[a-z]+ /.test(message) ? message[0].toUpperCase() + message.slice(1) : message;
  return /[.?!]$/.test(text) ? text : `${text}.`;
}

function unreached(error) {
  if (!(error instanceof TypeError)) throw error;
  checkHealth();
  throw new Error(UNREACHED);
}

async function send(route, options) {
  // A header holds bytes, so a key with other letters goes as its UTF-8.
  const key = String.fromCharCode(...new TextEncoder().encode(byId("key").value.trim()));
  const response = await fetch(route, { ...options, headers: { "X-API-Key": key } }).catch(unreached);
  if (response.ok) return response;
  if (response.status === 401) {
    update({ key: key ? "wrong" : "missing" });
    throw new Error(`The API key is ${state.key}.`);
  }
  const { detail } = await response.json().catch(() => ({ detail: `the server answered with ${response.status}` }));
  throw new Error(sentence(detail), { cause: response.status });
}

export async function tryKey(signal) {
  update({ key: "untried" });
  await send("page/key", { signal });
  update({ key: "right" });
}

/** Post a blob, once the key is known to be right and the model has loaded. */
export async function post(route, body, signal) {
  if (body.size > settings.bodyBytes) {
    const sizes = `That is ${megabytes(body.size)}, and this server takes ${megabytes(settings.bodyBytes)} at once.`;
    throw new Error(`${sizes} Send less, or start it with a larger --max-body-mb.`);
  }
  if (!["needless", "right"].includes(state.key)) await tryKey(signal);
  await untilLoaded();
  return send(route, { method: "POST", body, signal });
}

/** Post data, and yield each line of JSON as it comes. */
export async function* ask(route, data, signal) {
  const response = await post(route, new Blob([JSON.stringify(data)], { type: "application/json" }), signal);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", done = false; !done; ) {
    const chunk = await reader.read().catch(unreached);
    done = chunk.done;
    const lines = (rest + (chunk.value ?? "\n")).split("\n");
    rest = lines.pop();
    for (const line of lines.filter(Boolean)) {
      const message = JSON.parse(line);
      if (message.detail) throw new Error(sentence(message.detail));
      yield message;
    }
  }
}
