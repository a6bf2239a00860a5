// The question and the answer, and the buttons that replace the draft.
import { byId, counted, setText, setValue } from "./dom.js";
import { blankDraft, draftOf, withAnswer, withoutExtras, withQuestion } from "./draft.js";
import { replaceDraft, restoreDraft } from "./history.js";
import { settings, state, update, watch } from "./state.js";

// Without its id, which would stay on when other text is pasted over it.
const loadExample = () => replaceDraft(draftOf({ ...settings.example, id: null }));

/** Name what a file gave that has no field here, so that nothing unseen changes a verdict. */
function extrasOf({ attributions, reference, candidates }) {
  return [
    attributions.length && `${counted(attributions.length, "citation")} beside this text`,
    reference && "a reference answer",
    candidates && `${counted(candidates.length, "passage")} that the writer was not shown`,
  ].filter(Boolean);
}

byId("extras").querySelector("button").onclick = () => replaceDraft(withoutExtras(state.draft));
byId("question").oninput = ({ target }) => update({ draft: withQuestion(state.draft, target.value) });
byId("answer").oninput = ({ target }) => update({ draft: withAnswer(state.draft, target.value) });
byId("example").onclick = loadExample;
byId("try").onclick = () => {
  loadExample();
  byId("check-form").requestSubmit();
};
byId("clear").onclick = () => replaceDraft(blankDraft(), { log: null });
byId("forget").onclick = () => update({ earlier: state.earlier.slice(0, -1) });
byId("restore").onclick = () => {
  restoreDraft();
  byId("answer").focus();
};

watch(["draft"], ({ draft }) => {
  setValue(byId("question"), draft.question);
  setValue(byId("answer"), draft.answer);
  const extras = extrasOf(draft);
  byId("extras").hidden = !extras.length;
  setText(byId("extras").firstElementChild, `The check also reads, from the file: ${extras.join(", ")}.`);
});
watch(["earlier"], ({ earlier }) => {
  byId("earlier").hidden = !earlier.length;
  const opening = earlier.at(-1)?.answer.trim().match(/^.{1,24}(?!\S)/u)?.[0];
  setText(byId("earlier").firstElementChild, `Your earlier text is kept${opening ? `: “${opening}…”` : "."}`);
});
