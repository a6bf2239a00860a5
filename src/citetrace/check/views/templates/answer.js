document.addEventListener("click", ({ target }) => {
  if (!target.matches("button.verdict")) return;
  const opening = target.getAttribute("aria-expanded") === "false";
  for (const button of target.closest("article").querySelectorAll("button.verdict")) {
    const open = opening && button === target;
    const detail = document.getElementById(button.getAttribute("aria-controls"));
    button.setAttribute("aria-expanded", open);
    detail.hidden = !open;
    const evidence = open && detail.querySelector("mark");
    if (evidence) evidence.parentElement.scrollTop = evidence.offsetTop - 46;
  }
});
