// A card for each source, with its id, title and text.
import { byId, counted, setText, setValue } from "./dom.js";
import { withAdded, withSourceField, withSources } from "./draft.js";
import { state, update, watch } from "./state.js";

const LONG_TEXT = 2000;
const list = byId("sources");
const cards = new Map(); // by key, each with the source that it last showed

function origin({ file, url, author, year, page, page_starts: pages, unreadable }) {
  if (unreadable) return `${file} was not read: ${unreadable}.`;
  const extent = pages ? counted(pages.length, "page") : page && `p. ${page}`;
  return [file, extent, author, year, url].filter(Boolean).join(" · ");
}

function draw(card, source) {
  const [id, title, text] = card.querySelectorAll("[data-field]");
  text.classList.toggle("long", source.text.length > LONG_TEXT);
  for (const field of [id, title, text]) setValue(field, source[field.dataset.field]);
  id.style.setProperty("--letters", source.id.length);
  id.ariaLabel = id.title = "The id that citations use";
  title.ariaLabel = `Title of source ${source.id}`;
  text.ariaLabel = `Text of source ${source.id}`;
  card.querySelector("button").ariaLabel = card.querySelector("button").title = `Remove source ${source.id}`;
  const note = card.querySelector("p");
  setText(note, origin(source));
  note.hidden = !note.textContent;
  note.classList.toggle("warning", Boolean(source.unreadable));
}

watch(["draft"], ({ draft: { sources } }) => {
  const keys = new Set(sources.map((one) => one.key));
  for (const [key, { card }] of cards) {
    if (keys.has(key)) continue;
    card.remove();
    cards.delete(key);
  }
  const ids = new Set();
  let next = list.firstElementChild;
  for (const source of sources) {
    const { card = byId("source").content.firstElementChild.cloneNode(true), shown } = cards.get(source.key) ?? {};
    if (shown !== source) draw(card, source);
    card.dataset.key = source.key;
    cards.set(source.key, { card, shown: source });
    if (card === next) next = card.nextElementSibling;
    else list.insertBefore(card, next);
    card.querySelector("input").setCustomValidity(ids.has(source.id.trim()) ? "Another source has this id." : "");
    ids.add(source.id.trim());
  }
});
watch(["removed"], ({ removed }) => {
  byId("removed").hidden = !removed.length;
  setText(byId("removed").firstElementChild, removed.length ? `Source ${removed.at(-1).source.id} was removed.` : "");
});

const keyOf = (element) => element.closest(".source-card").dataset.key;
const focusSource = (index) => list.children[index].querySelector("textarea").focus();

list.oninput = ({ target }) => {
  update({ draft: withSourceField(state.draft, keyOf(target), target.dataset.field, target.value) });
};
// The others keep their ids, so the answer's citations still mean the same.
list.onclick = ({ target }) => {
  if (!target.matches("button")) return;
  const { sources } = state.draft;
  const index = sources.findIndex((one) => one.key === keyOf(target));
  const removed = [...state.removed, { source: sources[index], index }];
  update({ draft: withSources(state.draft, sources.toSpliced(index, 1)), removed });
  byId("removed").querySelector("button").focus();
};
byId("removed").querySelector("button").onclick = () => {
  const { source, index } = state.removed.at(-1);
  const sources = state.draft.sources.toSpliced(index, 0, source);
  update({ draft: withSources(state.draft, sources), removed: state.removed.slice(0, -1) });
  focusSource(sources.indexOf(source));
};
byId("add").onclick = () => {
  update({ draft: withAdded(state.draft, [{}]) });
  focusSource(state.draft.sources.length - 1);
};
