for (const button of document.querySelectorAll("thead button")) button.addEventListener("click", () => {
  const heading = button.parentElement, table = heading.closest("table");
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of table.querySelectorAll("thead th")) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  for (const body of table.tBodies) body.append(...[...body.querySelectorAll("tr:not(.group)")].sort((one, other) => {
    const [a, b] = [one, other].map(row => row.cells[heading.cellIndex] ?? row);
    if (a.matches(".name") && b.matches(".name")) return sign * a.textContent.localeCompare(b.textContent);
    const [x, y] = [a, b].map(cell => Number(cell.dataset.value));
    return isNaN(x) - isNaN(y) || sign * (x - y) || 0;  // rows with no figure stay last
  }));
});
for (const section of document.querySelectorAll("section")) {
  const buttons = section.querySelectorAll(".legend button");
  const show = () => {
    for (const button of buttons) for (const line of section.querySelectorAll(`g[data-agent="${button.dataset.pick}"]`))
      line.classList.toggle("picked", button.getAttribute("aria-pressed") === "true");
    section.classList.toggle("picking", !!section.querySelector(".picked"));
  };
  for (const button of buttons) button.addEventListener("click", () => {
    button.setAttribute("aria-pressed", button.getAttribute("aria-pressed") !== "true");
    show();
  });
  show();
}
