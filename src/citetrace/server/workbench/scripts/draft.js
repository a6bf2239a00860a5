// A draft is a record that is being edited. These functions give new drafts, and touch neither the state nor the page.
import { follow } from "./offsets.js";

// `key` tells a source's card from the others, whatever its id becomes.
const keyed = (source) => ({ title: "", text: "", ...source, key: Math.random().toString(36).slice(2) });
const isBlank = (source) => !source.text.trim() && !source.title.trim() && !source.file;

/** Make a draft of a record. `place` is its index in the open log. */
export const draftOf = (record, place = null) => ({
  question: "",
  attributions: [],
  ...record,
  sources: record.sources.map(keyed),
  place,
  edited: false,
});

export const blankDraft = () => draftOf({ answer: "", sources: [{ id: "1" }, { id: "2" }] });

export const isEmpty = (draft) => !draft.question.trim() && !draft.answer.trim() && draft.sources.every(isBlank);

export function recordOf({ place, edited, sources, ...fields }) {
  return { ...fields, sources: sources.map(({ key, ...source }) => ({ ...source, id: source.id.trim() })) };
}

// The writer's exact prompt holds the question and the sources, so it is untrue once they change.
export const withQuestion = (draft, question) => ({ ...draft, question, prompt: null, edited: true });

export const withSources = (draft, sources) => ({ ...draft, sources, prompt: null, edited: true });

/** Change the answer. Citations that came beside it follow their words, and go when those do. */
export function withAnswer(draft, answer) {
  const moved = draft.attributions.length ? follow(draft.answer, answer) : null;
  const attributions = draft.attributions.flatMap((one) => {
    const [span, marker] = [moved.span(one), one.marker && moved.span(one.marker)];
    return span && !marker === !one.marker ? [{ ...one, ...span, marker }] : [];
  });
  return { ...draft, answer, attributions, generator: null, edited: true };
}

export function withSourceField(draft, key, field, value) {
  const source = draft.sources.find((one) => one.key === key);
  const changed = { ...source, [field]: value };
  if (field === "text") {
    delete changed.unreadable;
    if (source.page_starts) changed.page_starts = source.page_starts.map(follow(source.text, value).place);
  }
  return withSources(draft, draft.sources.map((one) => (one === source ? changed : one)));
}

/** Add sources after the others. One whose id is taken, or that has none, gets the next number. */
export function withAdded(draft, added) {
  const sources = [...draft.sources];
  const taken = new Set(sources.map((one) => one.id));
  let next = Math.max(0, ...[...taken].filter((id) => /^\d{1,9}$/.test(id))) + 1;
  for (const source of added) {
    while (taken.has(String(next))) next++;
    const id = source.id === undefined || taken.has(source.id) ? String(next) : source.id;
    taken.add(id);
    sources.push(keyed({ ...source, id }));
  }
  return withSources(draft, sources);
}

export const withoutExtras = (draft) => ({ ...draft, attributions: [], reference: null, candidates: null });

export const withoutBlanks = (draft) => withSources(draft, draft.sources.filter((one) => !isBlank(one)));
