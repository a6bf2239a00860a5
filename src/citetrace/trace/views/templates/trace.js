function startTraces(holder) {
  // In a frame, this may run before the page has a size.
  const sized = new ResizeObserver((prompts) => prompts.forEach(({ target }) => (target.scrollTop = target.scrollHeight)));
  for (const prompt of holder.querySelectorAll(".prompt")) sized.observe(prompt);
  for (const slider of holder.querySelectorAll(".slider input")) {
    const show = () => {
      slider.nextElementSibling.value = slider.value;
      for (const part of slider.closest("article").querySelectorAll("[data-layer]")) {
        part.removeAttribute("display");
        part.toggleAttribute("hidden", part.dataset.layer !== slider.value);
      }
    };
    slider.addEventListener("input", show);
    show();
  }
}
