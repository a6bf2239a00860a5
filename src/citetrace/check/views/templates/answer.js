// A citation leads to its claim.
document.addEventListener("click", ({ target }) => {
  const claim = target.matches("button.cite") && document.getElementById(target.getAttribute("aria-controls"));
  if (!claim) return;
  claim.closest("details")?.setAttribute("open", "");
  claim.focus({ preventScroll: true });
  claim.scrollIntoView({ block: "nearest" });
});
