// The text that a reader may be shown, and its copying.
import { byId, setText } from "./dom.js";
import { update, watch } from "./state.js";
import { isStale } from "./verdicts.js";

const NOTES = {
  mark: "Wrong citations point to the source that supports them. What is still in doubt says [unverified].",
  drop: "Wrong citations point to the source that supports them. What is still in doubt is left out.",
};
const choices = document.getElementsByName("on-flag");

for (const choice of choices) choice.onchange = () => update({ onFlag: choice.value });

byId("copy").onclick = async () => {
  try {
    await navigator.clipboard.writeText(byId("safe-text").textContent);
  } catch {
    // Over plain HTTP a browser offers only this way.
    getSelection().selectAllChildren(byId("safe-text"));
    if (!document.execCommand("copy")) return setText(byId("copy"), "Press Ctrl+C");
  }
  setText(byId("copy"), "Copied");
  setTimeout(() => setText(byId("copy"), "Copy"), 2000);
};

watch(["check", "draft", "onFlag"], ({ check, onFlag }) => {
  const text = check?.output?.outcome?.texts[onFlag];
  const stale = isStale();
  byId("safe").hidden = text === undefined;
  for (const choice of choices) choice.checked = choice.value === onFlag;
  setText(byId("safe-text"), stale ? "" : (text ?? ""));
  const isEmpty = !byId("safe-text").textContent;
  byId("safe-text").hidden = byId("copy").disabled = isEmpty;
  const whyEmpty = stale ? "Out of date. Check the answer again to get its text." : "Nothing is left of the answer.";
  setText(byId("safe-note"), isEmpty ? whyEmpty : NOTES[onFlag]);
  setText(byId("copy"), "Copy");
});
