const root = document.documentElement;
const theme = document.getElementById("theme");
theme.hidden = false;
theme.onclick = () => {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
};

// A header sorts up, then down, then back. Cells without a number stay last.
for (const table of document.querySelectorAll("table")) {
  const body = table.tBodies[0], asWritten = [...body.rows], headers = [...table.tHead.rows[0].cells];
  for (const header of headers) {
    header.onclick = () => {
      const order = { none: "ascending", ascending: "descending", descending: "none" }[header.ariaSort ?? "none"];
      for (const other of headers) other.ariaSort = other === header ? order : null;
      const sign = { ascending: 1, descending: -1, none: 0 }[order];
      const cell = (row) => row.cells[header.cellIndex];
      const numeric = asWritten.some((row) => "value" in cell(row).dataset);
      const ranked = asWritten.filter((row) => !sign || !numeric || "value" in cell(row).dataset);
      const compare = numeric
        ? (a, b) => cell(a).dataset.value - cell(b).dataset.value
        : (a, b) => cell(a).textContent.localeCompare(cell(b).textContent, "en", { numeric: true });
      if (sign) ranked.sort((a, b) => sign * compare(a, b));
      // A heading says nothing of the rows that sorting puts below it.
      for (const row of body.querySelectorAll(".group")) row.hidden = sign && !row.cells[1].textContent && !row.querySelector("[data-value]");
      body.append(...ranked, ...asWritten.filter((row) => !ranked.includes(row)));
    };
  }
}

addEventListener("beforeprint", () => document.querySelectorAll("details").forEach((x) => (x.open = true)));
