// Trace a flag, in a view of its own.
import { byId, setText } from "./dom.js";
import { recordOf } from "./draft.js";
import { isSame, run } from "./jobs.js";
import { state, watch } from "./state.js";
import { showView } from "./tabs.js";
import { showTrace } from "./traces.js";

const trace = (input, claim, row) => run("flag", "page/trace/flag", input, { claim, row });

function goBack() {
  showView("check");
  byId(state.flag.row)?.querySelector("[data-flag]")?.focus({ preventScroll: true });
}

byId("verdicts").onclick = ({ target }) => {
  if (!target.dataset.flag) return;
  const row = target.closest(".claim");
  const input = { record: state.check.input, flag: JSON.parse(target.dataset.flag) };
  const claim = `${row.querySelector(".badge").textContent}: ${row.querySelector(".said").textContent}`;
  if (!isSame(state.flag?.input, input) || state.flag.status === "failed") trace(input, claim, row.id);
  showView("flag");
  scrollTo(0, 0);
  byId("flag").focus({ preventScroll: true });
};
byId("back").onclick = goBack;

showTrace("flag", {
  edited: "draft",
  isStale: () => !isSame(state.flag.input.record, recordOf(state.draft)),
  retry: () => trace(state.flag.input, state.flag.claim, state.flag.row),
  refresh: goBack,
});

watch(["flag"], ({ flag }) => setText(byId("flag-claim"), flag?.claim ?? ""));
