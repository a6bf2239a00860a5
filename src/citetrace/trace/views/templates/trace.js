function startTraces(holder) {
  for (const prompt of holder.querySelectorAll(".prompt")) prompt.scrollTop = prompt.scrollHeight;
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
