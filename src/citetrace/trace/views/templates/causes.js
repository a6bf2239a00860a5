const STEP = 50;
const dialog = document.querySelector("dialog"), holder = dialog.querySelector("div");
const [choice, search] = document.querySelectorAll("#filters :is(select, input)");
const more = document.getElementById("more");
const rows = [...document.querySelectorAll("#errors li")];
let most = STEP;

function list() {
  const wanted = search.value.trim().toLowerCase();
  const matching = rows.filter((row) => [row.dataset.cause, ""].includes(choice.value) && row.firstChild.textContent.toLowerCase().includes(wanted));
  const shown = new Set(matching.slice(0, most));
  for (const row of rows) row.hidden = !shown.has(row);
  more.hidden = matching.length <= most;
  document.querySelector("[role=status]").textContent = `${shown.size} shown of ${matching.length} that match`;
  return matching;
}

async function openTrace(index) {
  const bytes = Uint8Array.from(atob(document.getElementById(`trace-${index}`).textContent), (letter) => letter.charCodeAt(0));
  // The article was escaped when the page was made.
  holder.innerHTML = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
  dialog.showModal();
  dialog.scrollTop = 0;
  startTraces(holder);
}

function listAfresh() {
  most = STEP;
  list();
}

document.addEventListener("click", ({ target }) => {
  if (target.dataset.open) openTrace(target.dataset.open);
  if (target.dataset.show) {
    [choice.value, search.value] = [target.dataset.show, ""];
    listAfresh();
    document.getElementById("listed").focus();
    document.getElementById("listed").scrollIntoView();
  }
});
more.addEventListener("click", () => {
  most += STEP;
  list()[most - STEP].querySelector("button")?.focus();
});
choice.addEventListener("input", listAfresh);
search.addEventListener("input", listAfresh);
dialog.querySelector("button").addEventListener("click", () => dialog.close());
dialog.addEventListener("close", () => dialog.open || holder.replaceChildren());
list();
