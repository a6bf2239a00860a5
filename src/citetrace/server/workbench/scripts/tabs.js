// Show one view at a time. Each is an entry in the browser's history, so Back leads from a trace to its verdicts.
import { byId } from "./dom.js";
import { state, update, watch } from "./state.js";

const VIEWS = ["check", "flag", "prompt"];
const tabOf = (view) => byId(`${view}-tab`);
const scrolls = {};

function switchTo(view) {
  scrolls[state.view] = scrollY;
  update({ view });
  scrollTo(0, scrolls[view] ?? 0);
}

export function showView(view) {
  if (view === state.view) return;
  history.pushState({ view }, "");
  switchTo(view);
}

export const lastView = () => history.state?.view ?? "check";

history.scrollRestoration = "manual";
addEventListener("popstate", () => switchTo(lastView()));
for (const view of VIEWS) {
  tabOf(view).onclick = () => showView(view);
  tabOf(view).onkeydown = ({ key }) => {
    const shown = VIEWS.filter((one) => !tabOf(one).hidden);
    const step = { ArrowLeft: shown.length - 1, ArrowRight: 1 }[key];
    if (!step) return;
    showView(shown[(shown.indexOf(view) + step) % shown.length]);
    tabOf(state.view).focus();
  };
}

watch(["view", "flag"], ({ view, flag }) => {
  if (view === "flag" && !flag) return update({ view: "check" });
  tabOf("flag").hidden = !flag;
  for (const one of VIEWS) {
    Object.assign(tabOf(one), { ariaSelected: one === view, tabIndex: one === view ? 0 : -1 });
    byId(one).hidden = one !== view;
  }
});
