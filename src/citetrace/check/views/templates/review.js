const step = document.getElementById("step");
let waiting = false;

function say(text, isProblem) {
  const said = document.getElementById("said");
  if (said && text) said.textContent = text;
  if (said && isProblem) said.className = "notice bad";
  document.getElementById("announced").textContent = said?.textContent ?? "";
}

async function act(action) {
  // A key that comes before the next claim is shown was not meant for it.
  if (waiting) return;
  waiting = true;
  const { pool, position } = step.querySelector("header").dataset;
  const idle = [...step.querySelectorAll("input:checked")].map((box) => JSON.parse(box.dataset.source));
  try {
    const response = await fetch("/step", {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ action, pool, position: Number(position), idle }),
    });
    const reply = await response.json();
    if (reply.page) {
      step.innerHTML = reply.page;
      document.getElementById("claim").focus({ preventScroll: true });
      scrollTo(0, 0);
    }
    say(reply.detail ?? (action === "undo" && "Undone. Decide this claim again."), Boolean(reply.detail));
  } catch {
    say("Not saved: the review is not running. Start it again; earlier decisions are kept.", true);
  } finally {
    waiting = false;
  }
}

step.addEventListener("click", (event) => {
  const action = event.target.closest("[data-action]")?.dataset.action;
  // The second click of a double click would decide a claim that nobody has read.
  if (action && event.detail < 2) act(action);
});

document.addEventListener("keydown", (event) => {
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  const control = [...step.querySelectorAll("[aria-keyshortcuts]")].find(
    (one) => one.ariaKeyShortcuts === event.key.toUpperCase() || `Digit${one.ariaKeyShortcuts}` === event.code,
  );
  if (!control) return;
  event.preventDefault();
  control.click();
});
