// Take files and folders that are dropped anywhere on the page.
import { openFiles } from "./files.js";
import { showView } from "./tabs.js";

const holdsFiles = (event) => event.dataTransfer.types.includes("Files");
const zoneOf = (event) => event.target.closest?.("[data-drop]");

/** List the files of an entry, named by their paths from what was dropped. */
async function filesIn(entry) {
  if (entry.isFile) return [{ name: entry.fullPath.slice(1), file: await new Promise(entry.file.bind(entry)) }];
  const reader = entry.createReader();
  const entries = [];
  for (let more; (more = await new Promise(reader.readEntries.bind(reader))).length; ) entries.push(...more);
  // The reader skips hidden files, and a folder such as .git would fill the request.
  return (await Promise.all(entries.filter((one) => !one.name.startsWith(".")).map(filesIn))).flat();
}

function filesOf(item) {
  const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
  return entry?.isDirectory ? filesIn(entry) : [{ name: file.name, file }];
}

function highlight(event) {
  document.body.classList.toggle("dragging", Boolean(event));
  for (const zone of document.querySelectorAll("[data-drop]")) {
    zone.classList.toggle("over", Boolean(event) && zone === zoneOf(event));
  }
}

addEventListener("dragover", (event) => {
  if (!holdsFiles(event)) return;
  event.preventDefault();
  highlight(event);
});
addEventListener("dragleave", (event) => event.relatedTarget || highlight(null));
addEventListener("drop", async (event) => {
  if (!holdsFiles(event)) return;
  event.preventDefault();
  highlight(null);
  const found = [...event.dataTransfer.items].filter((item) => item.kind === "file").map(filesOf);
  showView("check");
  openFiles((await Promise.all(found)).flat(), zoneOf(event)?.dataset.drop ?? "any");
});
