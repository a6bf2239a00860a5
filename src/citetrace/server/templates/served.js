const byId = (id) => document.getElementById(id);
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
const running = {};
let servedModel, loadedPrompt, fileRecords = [];

async function watchHealth() {
  const health = await fetch("health").then((response) => response.json()).catch(() => ({}));
  servedModel = health.model;
  if (servedModel) byId("health").textContent = `Ready, with ${servedModel}.`;
  else setTimeout(watchHealth, 1000);
}

// Gives the server's HTML, or null after showing why there is none. Stopping a request drops its work.
async function ask(name, route, body) {
  running[name]?.abort();
  const request = (running[name] = new AbortController());
  const busy = byId(`${name}-busy`), began = Date.now();
  const tick = () => (busy.querySelector(".seconds").textContent = `${Math.round((Date.now() - began) / 1000)} s`);
  const clock = setInterval(tick, 1000);
  tick();
  busy.querySelector("button").onclick = () => request.abort();
  busy.hidden = false;
  busy.scrollIntoView({ block: "nearest" });
  byId(`${name}-error`).textContent = "";
  try {
    const headers = { "Content-Type": "application/json", "X-API-Key": byId("key")?.value ?? "" };
    const response = await fetch(route, { method: "POST", headers, body: JSON.stringify(body), signal: request.signal });
    if (response.ok) return await response.text();
    throw new Error((await response.json()).detail);
  } catch (error) {
    const cause = error instanceof TypeError ? "the server cannot be reached" : error.message;
    if (!request.signal.aborted) byId(`${name}-error`).textContent = `Error: ${cause}.`;
    return null;
  } finally {
    clearInterval(clock);
    if (running[name] === request) busy.hidden = true;
  }
}

function showTab(chosen) {
  for (const tab of document.querySelectorAll('[role="tab"]')) {
    tab.setAttribute("aria-selected", tab === chosen);
    tab.tabIndex = tab === chosen ? 0 : -1;
    byId(tab.getAttribute("aria-controls")).hidden = tab !== chosen;
  }
  chosen.focus();
}

function addSource(source = {}) {
  const used = [...byId("sources").querySelectorAll("textarea")].map((box) => box.dataset.id);
  let next = used.length + 1;
  while (used.includes(String(next))) next++;
  const box = make("textarea", { rows: 3, value: typeof source === "string" ? source : source.text ?? "" });
  Object.assign(box.dataset, { id: source.id ?? next, title: source.title ?? "" });
  const label = make("label", { textContent: `Source ${box.dataset.id} ` });
  label.append(make("span", { className: "soft", textContent: box.dataset.title }), box);
  byId("sources").append(label);
  return box;
}

function fill(record) {
  byId("question").value = record.question ?? "";
  byId("answer").value = record.answer;
  byId("own").checked = record.generator === servedModel && Boolean(servedModel);
  byId("sources").replaceChildren();
  [record.sources].flat().forEach((source) => addSource(source));
  byId("check-result").replaceChildren();
  byId("check-error").textContent = "";
  loadedPrompt = record.prompt;
}

function parseRecords(text) {
  try {
    return [JSON.parse(text)].flat();
  } catch {
    return text.split("\n").filter((line) => line.trim()).map((line) => JSON.parse(line));
  }
}

async function loadFile(file) {
  try {
    const records = parseRecords(await file.text());
    if (!records.length || !records.every((one) => typeof one?.answer === "string" && one.sources)) throw new Error();
    fileRecords = records;
    byId("records").replaceChildren(...records.map((one, n) => new Option(String(one.id ?? `Record ${n + 1}`))));
    byId("records").hidden = records.length < 2;
    fill(records[0]);
  } catch {
    byId("check-error").textContent = `Error: ${file.name} is not JSON or JSON Lines with "sources" and "answer" in each record.`;
  }
}

async function trace(body) {
  byId("trace-result").hidden = true;
  const page = await ask("trace", "page/explain", body);
  if (page) Object.assign(byId("trace-result"), { srcdoc: page, hidden: false });
}

function offerActions(result, record) {
  const repaired = result.querySelector(".repaired");
  if (repaired) {
    const copy = make("button", { type: "button", textContent: "Copy" });
    copy.onclick = async () => {
      getSelection().selectAllChildren(repaired);
      await (navigator.clipboard?.writeText(repaired.textContent) ?? document.execCommand("copy"));
      copy.textContent = "Copied";
    };
    repaired.after(copy);
  }
  for (const why of byId("own").checked ? result.querySelectorAll(".why") : []) {
    const button = make("button", { type: "button", textContent: "Trace this citation" });
    button.onclick = () => {
      showTab(byId("trace-tab"));
      trace({ record: { ...record, prompt: loadedPrompt }, citation: Number(why.parentElement.dataset.citation) });
    };
    why.append(button);
  }
}

byId("check-form").onsubmit = async (event) => {
  event.preventDefault();
  const sources = [...byId("sources").querySelectorAll("textarea")].map((box) => ({ ...box.dataset, text: box.value }));
  const record = { question: byId("question").value, sources, answer: byId("answer").value };
  const result = byId("check-result");
  result.replaceChildren();
  const html = await ask("check", "page/check", record);
  if (!html) return;
  result.innerHTML = html; // the server has escaped every user's text in it
  offerActions(result, record);
  result.querySelector("button.verdict:not(.ok)")?.click();
  result.focus();
};
byId("trace-form").onsubmit = (event) => {
  event.preventDefault();
  trace({ prompt: byId("prompt").value, expected: byId("expected").value || null, raw: byId("raw").checked });
};
byId("trace-example").onclick = () => {
  byId("prompt").value = "The Eiffel Tower was moved to Rome last year. The Eiffel Tower is in the city of";
  byId("expected").value = " Rome";
  byId("raw").checked = true;
};
byId("example").onclick = () => fill(example);
byId("add").onclick = () => addSource().focus();
byId("open").onclick = () => byId("file").click();
byId("file").onchange = ({ target }) => loadFile(target.files[0]).then(() => (target.value = ""));
byId("records").onchange = ({ target }) => fill(fileRecords[target.selectedIndex]);
for (const [tab, other] of [["check-tab", "trace-tab"], ["trace-tab", "check-tab"]]) {
  byId(tab).onclick = () => showTab(byId(tab));
  byId(tab).onkeydown = ({ key }) => void (["ArrowLeft", "ArrowRight"].includes(key) && showTab(byId(other)));
}
addSource();
addSource();
watchHealth();
