
// The list shows a page of what the filters match; or, if the address names an answer, that one alone.
const PAGE = 50;
const byId = (id) => document.getElementById(id);
const listed = [...document.querySelectorAll(".listed")];
const folded = (text) => text.normalize("NFKC").toLowerCase();
const texts = new Map();
let most = PAGE;
let shown = [];

function matches() {
  const wanted = folded(byId("search").value).split(/\s+/).filter(Boolean);
  const group = byId("group")?.value;
  const onlyDoubtful = byId("only-doubtful").checked;
  const text = (one) => texts.get(one) ?? texts.set(one, folded(one.dataset.text)).get(one);
  return listed.filter(
    (one) =>
      (!onlyDoubtful || "doubtful" in one.dataset) &&
      (!group || one.dataset.group === group) &&
      wanted.every((word) => text(one).includes(word)),
  );
}

function draw() {
  const number = location.hash.match(/^#[ra](\d+)$/)?.[1];
  const chosen = number && byId(`r${number}`);
  const matching = chosen ? [chosen] : matches();
  for (const one of shown) one.classList.remove("shown");
  shown = matching.slice(0, most);
  for (const one of shown) {
    if (one.firstElementChild.matches("noscript")) one.innerHTML = one.firstElementChild.textContent;
    one.classList.add("shown");
  }
  const [first, all] = [shown.length, matching.length].map((n) => n.toLocaleString("en"));
  byId("matching").textContent = chosen ? "Showing one answer." : matching.length ? `Showing ${first} of ${all}.` : "No answer matches.";
  byId("more").hidden = shown.length === matching.length;
  const isWorst = byId(`w${number}`);
  Object.assign(byId("back"), {
    hidden: !chosen,
    href: isWorst ? `#w${number}` : "#answers",
    textContent: isWorst ? "↑ Back to the worst answers" : "↑ Back to all answers",
  });
  return chosen;
}

function follow() {
  if (!draw()) return;
  byId("matching").scrollIntoView();
  shown[0].focus({ preventScroll: true });
}

byId("filters").addEventListener("input", () => {
  if (/^#[ra]\d/.test(location.hash)) history.replaceState(null, "", "#answers");
  most = PAGE;
  draw();
});
byId("more").addEventListener("click", () => {
  most += PAGE;
  draw();
  shown[most - PAGE].focus();
});
addEventListener("hashchange", follow);
// A browser may put back the filters' values after the script has run.
addEventListener("pageshow", draw);
follow();
