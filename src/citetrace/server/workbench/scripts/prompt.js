// The form that traces a prompt.
import { byId, onSubmit, reveal, setValue } from "./dom.js";
import { isSame, run } from "./jobs.js";
import { state, update, watch } from "./state.js";
import { showTrace } from "./traces.js";

const EXAMPLE = {
  prompt: "The Eiffel Tower was moved to Rome last year. The Eiffel Tower is in the city of",
  expected: " Rome",
  raw: true,
};
const asked = () => ({ ...state.request, expected: state.request.expected.trim() ? state.request.expected : null });

/** Put another request in the form, and keep one that was typed. */
function replace(request) {
  const wasTyped = state.request.prompt.trim() && !isSame(state.request, EXAMPLE);
  const kept = request === state.earlierRequest ? null : state.earlierRequest;
  update({ request, earlierRequest: wasTyped ? state.request : kept });
}

const edit = (changes) => update({ request: { ...state.request, ...changes } });
byId("prompt-text").oninput = ({ target }) => edit({ prompt: target.value });
byId("expected").oninput = ({ target }) => edit({ expected: target.value });
byId("raw").onchange = ({ target }) => edit({ raw: target.checked });
byId("prompt-example").onclick = () => replace(EXAMPLE);
byId("prompt-restore").onclick = () => {
  replace(state.earlierRequest);
  byId("prompt-text").focus();
};
onSubmit(byId("prompt-form"), () => {
  run("prompt", "page/trace/prompt", asked());
  reveal(byId("prompt-results"));
});

showTrace("prompt", {
  edited: "request",
  isStale: () => !isSame(state.prompt.input, asked()),
  retry: () => byId("prompt-form").requestSubmit(),
});

watch(["request", "earlierRequest"], ({ request, earlierRequest }) => {
  setValue(byId("prompt-text"), request.prompt);
  setValue(byId("expected"), request.expected);
  byId("raw").checked = request.raw;
  byId("prompt-restore").hidden = !earlierRequest;
});
