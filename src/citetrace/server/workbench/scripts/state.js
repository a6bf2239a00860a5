// The page's one state. Nothing is changed in place, so `===` tells what is new.
import { blankDraft } from "./draft.js";

export const settings = JSON.parse(document.getElementById("settings").textContent);

export let state = {
  view: "check", // or "flag", or "prompt"
  server: { status: "unknown" }, // or "loading", "ready" or "down"
  key: settings.needsKey ? "untried" : "needless", // or "missing", "wrong" or "right"; the key stays in its field
  draft: blankDraft(),
  earlier: [], // edited drafts that others have replaced, the latest last
  removed: [], // sources of this draft, as { source, index }
  log: null, // { name, records }
  opening: null, // { tone, lines }, about the files that were last opened
  onFlag: "mark",
  request: { prompt: "", expected: "", raw: false },
  earlierRequest: null,
  // Jobs. Each holds the input that it was begun on, so its output is never taken for that of other text.
  check: null,
  flag: null,
  prompt: null,
  unsaved: false,
};

const watchers = [];

/** Call `draw` with the state whenever one of the named parts has changed. */
export function watch(names, draw) {
  watchers.push({ names, draw, seen: {} });
}

export function update(changes) {
  state = { ...state, ...changes };
  for (const watcher of watchers) {
    if (watcher.names.every((name) => watcher.seen[name] === state[name])) continue;
    watcher.seen = state;
    watcher.draw(state);
  }
}
