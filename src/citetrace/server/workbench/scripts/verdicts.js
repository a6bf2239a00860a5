// Check the draft, and show its verdicts as they come.
import { byId, onSubmit, reveal, setChildren, setText } from "./dom.js";
import { offerDownloads } from "./downloads.js";
import { recordOf } from "./draft.js";
import { isSame, run, showStatus } from "./jobs.js";
import { state, watch } from "./state.js";

export const isStale = () => Boolean(state.check) && !isSame(state.check.input, recordOf(state.draft));

// The page moves only now, when it is asked to. What arrives later takes neither the focus nor the view.
onSubmit(byId("check-form"), () => {
  const isTyping = document.activeElement.matches("textarea, input");
  run("check", "page/check", recordOf(state.draft));
  reveal(byId("results"));
  if (!isTyping) byId("results").focus({ preventScroll: true });
});

const retry = () => byId("check-form").requestSubmit();
showStatus("check", { doing: "Checking…", edited: "draft", isStale, retry });

// With its text, as `check --keep-text` writes it, a result can go to `report` and `review`.
offerDownloads("check", () => `${state.check.input.id ?? "answer"} result`, () => {
  const { input: { question, answer, sources }, output: { outcome } } = state.check;
  return { json: `${JSON.stringify({ ...outcome.result, question, answer, sources })}\n`, html: outcome.page };
});

watch(["check"], ({ check }) => {
  byId("welcome").hidden = Boolean(check);
  setChildren(byId("verdicts"), check?.output?.html ?? "");
  setText(byId("announced"), check?.output?.outcome ? byId("verdicts").querySelector(".overall").textContent : "");
});
watch(["check", "draft"], ({ check }) => {
  const stale = isStale();
  byId("verdicts").classList.toggle("stale", stale);
  byId("check-downloads").hidden = !check?.output?.outcome;
  for (const button of byId("results").querySelectorAll("[data-flag], [data-format]")) button.disabled = stale;
});
