// The field for the API key, which is never stored.
import { byId, onSubmit, setText } from "./dom.js";
import { tryKey } from "./server.js";
import { state, update, watch } from "./state.js";

const field = byId("key");
const WORDS = {
  untried: "This server needs its key. The page never stores it.",
  missing: "The API key is missing. Enter it here.",
  wrong: "The API key is wrong.",
  right: "The API key is right.",
};

// Enter goes on with what the key held up, or else with the form below it.
onSubmit(byId("key-form"), async () => {
  await tryKey().catch(() => {}); // the field, or the notice that the server is gone, says why
  if (state.key !== "right") return;
  const panel = byId(state.view);
  const retry = [...panel.querySelectorAll("[id$=-error]:not([hidden]) button")].at(-1);
  const form = panel.querySelector("#check-form, #prompt-form");
  if (retry) retry.click();
  else if (form?.checkValidity()) form.requestSubmit();
});
field.oninput = () => update({ key: "untried" });

watch(["key"], ({ key }) => {
  const isRefused = key === "missing" || key === "wrong";
  const isQuoted = key === "wrong" && /["'“”‘’„«»]/.test(field.value);
  const hint = isQuoted ? " It has quotation marks; try it without them." : "";
  byId("key-form").hidden = key === "needless";
  setText(byId("key-state"), (WORDS[key] ?? "") + hint);
  field.setAttribute("aria-invalid", isRefused);
  if (!isRefused) return;
  byId("key-form").scrollIntoView({ block: "nearest" });
  if (!document.activeElement.matches("textarea, input")) field.focus();
});
