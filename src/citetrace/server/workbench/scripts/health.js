// Follow whether the server is loading, ready or gone, and say so.
import { byId, setText } from "./dom.js";
import { state, update, watch } from "./state.js";

const EVERY_MS = 2000;
const PATIENCE_MS = 15000;
const WORDS = { unknown: "", loading: "Loading the model…", ready: "Ready", down: "Not connected" };
let timer;
const waiting = [];

export async function checkHealth() {
  const { status, model } = await fetch("live", { cache: "no-store", signal: AbortSignal.timeout(PATIENCE_MS) })
    .then((response) => (response.ok ? response.json() : Promise.reject()))
    .catch(() => ({ status: "down" }));
  if (status !== state.server.status || model !== state.server.model) update({ server: { status, model } });
  if (status !== "loading") waiting.splice(0).forEach((resume) => resume());
  clearTimeout(timer);
  timer = setTimeout(checkHealth, EVERY_MS);
}

export async function untilLoaded() {
  if (state.server.status !== "ready") await checkHealth();
  if (state.server.status === "loading") await new Promise((resume) => waiting.push(resume));
}

// The banner covers the top of the window, and what must stay in view keeps clear of it.
const noteHeight = () => document.documentElement.style.setProperty("--banner", `${byId("down").offsetHeight}px`);
addEventListener("resize", noteHeight);

watch(["server"], ({ server }) => {
  setText(byId("health"), WORDS[server.status]);
  Object.assign(byId("health"), { title: server.model ?? "" }).dataset.state = server.status;
  byId("down").hidden = server.status !== "down";
  noteHeight();
});
checkHealth();
