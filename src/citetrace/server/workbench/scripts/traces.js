// Show a trace: its notes, and its own page in a frame that can reach nothing of this one.
import { byId, make } from "./dom.js";
import { offerDownloads } from "./downloads.js";
import { showStatus } from "./jobs.js";
import { state, watch } from "./state.js";

const TALLEST = 30000;
// The frame says how tall its page is, so that it needs no scroll bar of its own.
const MEASURE = `<script>
new ResizeObserver(() => parent.postMessage(document.documentElement.offsetHeight, "*")).observe(document.body);
</script>`;

addEventListener("message", ({ source, data }) => {
  const frame = [...document.querySelectorAll("iframe")].find((one) => one.contentWindow === source);
  if (frame && data > 0) frame.style.height = `${Math.min(data + 1, TALLEST)}px`;
});

/** Draw the trace of this job. `status` is as for `showStatus`. */
export function showTrace(name, status) {
  let drawn;
  showStatus(name, { doing: "Tracing…", ...status });
  const files = () => ({ json: `${state[name].output.stored}\n`, html: state[name].output.page });
  offerDownloads(name, () => "trace", files);
  watch([name, "view"], ({ view }) => {
    const output = state[name]?.output;
    byId(`${name}-downloads`).hidden = !output;
    // A page that is laid out while hidden would measure nothing.
    if (output === drawn || (output && view !== name)) return;
    drawn = output;
    if (!output) return byId(`${name}-trace`).replaceChildren();
    const notes = output.notes.map((textContent) => make("p", { className: "notice small", textContent }));
    // A new frame each time: a sandboxed one may stay blank when it is given a second page.
    const frame = make("iframe", { title: "Trace", sandbox: "allow-scripts", srcdoc: output.html + MEASURE });
    byId(`${name}-trace`).replaceChildren(...notes, frame);
  });
}
