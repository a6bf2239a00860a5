// Keep the state through a reload, for as long as the tab is open. The API key is no part of it.
import { settings, state, update, watch } from "./state.js";

const TYPED = ["draft", "earlier", "removed", "request", "earlierRequest", "onFlag"];
// These can be had again, so they give way when the browser's room runs out.
const FETCHED = ["check", "flag", "prompt", "log"];
const DELAY_MS = 400;

const slot = (name) => `citetrace ${settings.version} ${location.pathname} ${name}`;
const isKept = (name, value) => !FETCHED.includes(name) || name === "log" || value?.status === "done";
let saved = {};
let timer;

export function restored() {
  try {
    const stored = [...TYPED, ...FETCHED].map((name) => [name, JSON.parse(sessionStorage.getItem(slot(name)))]);
    return Object.fromEntries(stored.filter(([, value]) => value !== null));
  } catch {
    return {}; // the browser allows no storage
  }
}

function write(name, value) {
  try {
    sessionStorage.removeItem(slot(name));
    if (isKept(name, value)) sessionStorage.setItem(slot(name), JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}

function save() {
  const changed = (name) => state.unsaved || state[name] !== saved[name];
  const writeTyped = () => TYPED.filter(changed).map((name) => write(name, state[name])).every(Boolean);
  let fits = writeTyped();
  if (!fits) {
    FETCHED.forEach((name) => write(name, null));
    fits = writeTyped();
  }
  if (fits) FETCHED.filter(changed).forEach((name) => write(name, state[name]));
  saved = state;
  update({ unsaved: !fits });
}

watch([...TYPED, ...FETCHED], () => {
  clearTimeout(timer);
  timer = setTimeout(save, DELAY_MS);
});
watch(["unsaved"], ({ unsaved }) => (document.getElementById("unsaved").hidden = !unsaved));
document.addEventListener("visibilitychange", save);
addEventListener("beforeunload", (event) => {
  save();
  if (state.unsaved && state.draft.edited) event.preventDefault();
});
