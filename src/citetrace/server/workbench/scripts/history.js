// Put another draft in the editor. What was typed is kept, and the results of the old draft go with it.
import { isEmpty } from "./draft.js";
import { abandon } from "./jobs.js";
import { state, update } from "./state.js";

const MOST_EARLIER = 20;
const worthKeeping = (draft) => (draft.edited && !isEmpty(draft) ? [draft] : []);

function show(draft, changes) {
  ["check", "flag"].forEach(abandon);
  update({ draft, check: null, flag: null, removed: [], opening: null, ...changes });
}

export function replaceDraft(draft, changes) {
  // A place counts in the log that is open, so it is void once that is replaced.
  const kept = [...state.earlier, ...worthKeeping(state.draft)].slice(-MOST_EARLIER);
  const earlier = changes && "log" in changes ? kept.map((one) => ({ ...one, place: null })) : kept;
  show(draft, { earlier, ...changes });
}

/** Go back to the latest earlier draft. The present one goes to the far end, so none is lost. */
export function restoreDraft() {
  show(state.earlier.at(-1), { earlier: [...worthKeeping(state.draft), ...state.earlier.slice(0, -1)] });
}
