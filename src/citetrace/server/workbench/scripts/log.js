// Choose among the records of the log that is open.
import { byId, setText } from "./dom.js";
import { draftOf } from "./draft.js";
import { replaceDraft } from "./history.js";
import { state, watch } from "./state.js";

const select = byId("records");
const steppers = byId("log").querySelectorAll("[data-step]");
const pick = (place) => replaceDraft(draftOf(state.log.records[place], place));

/** Find the nearest record in one direction that could be read. */
function beside(step) {
  let place = (state.draft.place ?? -1) + step;
  while (state.log.records[place]?.error) place += step;
  return state.log.records[place] ? place : null;
}

function option({ id, question, answer, error }, index) {
  const words = error ? `not read: ${error}` : question || answer;
  return Object.assign(new Option(`${id ?? index + 1} · ${words}`.slice(0, 120)), { disabled: Boolean(error) });
}

select.onchange = () => pick(select.selectedIndex);
for (const button of steppers) {
  button.onclick = () => {
    const place = beside(Number(button.dataset.step));
    if (place !== null) pick(place);
  };
}

watch(["log"], ({ log }) => {
  byId("log").hidden = !(log?.records.length > 1);
  select.replaceChildren(...(log?.records.map(option) ?? []));
});
watch(["log", "draft"], ({ log, draft: { place } }) => {
  if (!log) return;
  select.selectedIndex = place ?? -1;
  const which = place === null ? "A record" : `Record ${place + 1} of ${log.records.length}`;
  setText(byId("log-name"), `${which} in ${log.name}`);
  for (const button of steppers) button.ariaDisabled = beside(Number(button.dataset.step)) === null;
});
