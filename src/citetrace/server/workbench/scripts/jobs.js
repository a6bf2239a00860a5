// Run a check or a trace. Its part of the state is { input, status, output, error, began }.
import { byId, setText } from "./dom.js";
import { ask } from "./server.js";
import { state, update, watch } from "./state.js";

const running = {};

/** Drop a job's work, on the server too. Whatever it still sends is ignored. */
export const abandon = (name) => running[name]?.abort();

export async function run(name, route, input, details = {}) {
  abandon(name);
  const { signal } = (running[name] = new AbortController());
  const note = (changes) => signal.aborted || update({ [name]: { ...state[name], ...changes } });
  update({ [name]: { ...details, input, status: "running", output: null, began: Date.now() } });
  try {
    for await (const output of ask(route, input, signal)) note({ output });
    note({ status: "done" });
  } catch (error) {
    note({ status: "failed", error: error.message });
  }
}

/** Compare two inputs. A null field is the same as none. */
export function isSame(one, other) {
  if ((one ?? null) === (other ?? null)) return true;
  if (typeof one !== "object" || typeof other !== "object" || !one || !other) return false;
  return Object.keys({ ...one, ...other }).every((field) => isSame(one[field], other[field]));
}

/** Show a job's progress, its error, and whether it is out of date, which depends on the `edited` part of the state. */
export function showStatus(name, { doing, edited, isStale, retry, refresh = retry }) {
  const [busy, error, stale] = ["busy", "error", "stale"].map((part) => byId(`${name}-${part}`));
  let clock;

  function tick() {
    const { began, output } = state[name];
    const seconds = Math.floor((Date.now() - began) / 1000);
    const words = state.server.status === "loading" ? "Waiting for the model to load…" : doing;
    setText(busy.querySelector("span"), seconds < 2 ? words : `${words} ${seconds} s`);
    if (output?.share) busy.querySelector("progress").value = output.share;
    else busy.querySelector("progress").removeAttribute("value");
  }

  busy.querySelector("button").onclick = () => {
    abandon(name);
    const rest = state[name].output ? " The rest of the answer was not checked." : "";
    update({ [name]: { ...state[name], status: "failed", error: `Stopped.${rest}` } });
    error.querySelector("button").focus();
  };
  error.querySelector("button").onclick = retry;
  stale.querySelector("button").onclick = refresh;

  watch([name, edited], () => {
    const job = state[name];
    busy.hidden = job?.status !== "running";
    error.hidden = job?.status !== "failed";
    stale.hidden = !job || !isStale() || (job.status === "failed" && !job.output);
    setText(error.querySelector("span"), job?.error ?? "");
    clearInterval(clock);
    if (busy.hidden) return;
    clock = setInterval(tick, 500);
    tick();
  });
}
