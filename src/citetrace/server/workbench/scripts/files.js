// Have the server read files, and put what they hold in the editor.
import { byId, counted, make, onSubmit } from "./dom.js";
import { draftOf, withAdded, withAnswer, withoutBlanks } from "./draft.js";
import { replaceDraft } from "./history.js";
import { post, sentence } from "./server.js";
import { state, update, watch } from "./state.js";

const BAD_INPUT = 422;
let reading;
let last; // the files and their role, to open them again

/** Open files, each as { name, file }. `role` says where they were dropped: on the "answer", the "sources" or "any". */
export async function openFiles(files, role, hints = {}) {
  if (!files.length) return;
  reading?.abort();
  const { signal } = (reading = new AbortController());
  const name = files.length === 1 ? files[0].name : counted(files.length, "file");
  const listed = files.map(({ name, file }) => ({ name: name.toWellFormed(), size: file.size }));
  const body = new Blob([JSON.stringify({ files: listed, role, ...hints }), "\n", ...files.map(({ file }) => file)]);
  last = { files, role };
  update({ opening: { lines: [`Reading ${name}…`] } });
  byId("opening").scrollIntoView({ block: "nearest" });
  try {
    await Promise.all(files.map(requireReadable));
    take(await (await post("page/open", body, signal)).json(), name);
  } catch (error) {
    const advice = error.message.includes("--sources") ? ["Here, open the log together with its sources."] : [];
    const opening = { tone: "bad", lines: [error.message, ...advice], mayBeLog: error.cause === BAD_INPUT };
    if (!signal.aborted) update({ opening });
  }
}

// Else the request would fail as if the server were gone.
async function requireReadable({ name, file }) {
  await file.slice(0, 1).arrayBuffer().catch(() => {
    throw new Error(`${name} has changed or cannot be read. Open it again.`);
  });
}

function take({ records, sources, answer, warnings }, name) {
  const failures = records?.filter((one) => one.error) ?? [];
  const lines = warnings.map(sentence);
  if (failures.length) {
    lines.push(`${counted(failures.length, "record")} could not be read. ${sentence(failures[0].error)}`);
  }
  const said = (line) => ({ tone: lines.length ? "unsure" : "", lines: [line, ...lines], mayBeLog: Boolean(records) });
  if (records) {
    const place = records.findIndex((one) => !one.error);
    const opening = said(`Read ${counted(records.length - failures.length, "record")} from ${name}.`);
    replaceDraft(draftOf(records[place], place), { log: { name, records }, opening });
  } else if (sources) {
    const opening = said(`Added ${counted(sources.length, "source")} from ${name}.`);
    update({ draft: withAdded(withoutBlanks(state.draft), sources), opening });
  } else {
    const draft = withAnswer({ ...state.draft, attributions: [] }, answer);
    const opening = said(`Read the answer from ${name}.`);
    if (state.draft.answer.trim()) replaceDraft(draft, { opening });
    else update({ draft, opening });
  }
}

for (const button of document.querySelectorAll("[data-open]")) {
  button.onclick = () => {
    Object.assign(byId("file"), { multiple: button.dataset.open !== "answer" }).dataset.role = button.dataset.open;
    byId("file").click();
  };
}
byId("file").onchange = ({ target }) => {
  openFiles([...target.files].map((file) => ({ name: file.name, file })), target.dataset.role ?? "any");
  target.value = "";
};
onSubmit(byId("hints-form"), () => {
  const { first, ...fields } = Object.fromEntries(new FormData(byId("hints-form")));
  openFiles(last.files, last.role, { fields, first_id: Number(first) });
});
byId("opening-error").querySelector("button").onclick = () => openFiles(last.files, last.role);

watch(["opening"], ({ opening }) => {
  const failed = opening?.tone === "bad";
  const lines = opening?.lines.map((textContent) => make("p", { textContent })) ?? [];
  byId("opening").hidden = !opening || failed;
  byId("opening").className = opening?.tone ? "small notice unsure" : "small soft";
  byId("opening-error").hidden = !failed;
  (failed ? byId("opening-error").firstElementChild : byId("opening")).replaceChildren(...lines);
  byId("hints").hidden = !opening?.mayBeLog;
});
