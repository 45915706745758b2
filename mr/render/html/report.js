// Tables that sort and filter, code that copies, and the box of details. The address keeps the tables' state for Back.
"use strict";

// "100000" finds 100,000, and "us" finds µs.
const plain = (text) => text.toLowerCase().replaceAll(",", "").replaceAll("µ", "u");

function enliven(section, id) {
  const body = section.querySelector("tbody");
  const rows = [...body.rows];
  const headers = [...section.querySelectorAll("th")];
  const search = section.querySelector("input");
  const selects = [...section.querySelectorAll("select")];
  const units = headers.map((header) => header.firstChild.textContent.match(/\((.*)\)$/)?.[1] ?? "");
  const byColumn = (column, sign) => (one, other) => {
    const [a, b] = [one.cells[column], other.cells[column]];
    if (a.dataset.value === undefined) return sign * a.textContent.localeCompare(b.textContent);
    // Rows without a figure go last, whichever way the column is sorted.
    return !a.dataset.value - !b.dataset.value || sign * (a.dataset.value - b.dataset.value);
  };
  // A number must match a whole figure, and a word any part of a cell or its unit.
  const has = (row, word) => [...row.cells].some((cell, column) => {
    const text = plain(cell.textContent);
    if (/^[\d.]+$/.test(word)) return text.split(/[^\d.]+/).includes(word);
    return text.includes(word) || (cell.dataset.value && plain(units[column]) === word);
  });

  function show() {
    const state = new URLSearchParams(location.hash.slice(1));
    const order = Number(state.get(`${id}.sort`));
    const sorted = Math.abs(order) - 1;
    headers.forEach((header, column) => (header.ariaSort = column !== sorted ? null : order > 0 ? "ascending" : "descending"));
    body.append(...(headers[sorted] ? rows.toSorted(byColumn(sorted, Math.sign(order))) : rows));
    if (!search) return;
    const find = state.get(`${id}.find`) ?? "";
    if (search.value !== find) search.value = find;
    selects.forEach((select, column) => (select.value = state.get(`${id}.${column}`) ?? ""));
    const words = plain(find).split(/\s+/).filter(Boolean);
    for (const row of rows) {
      const chosen = selects.every((select, column) => !select.value || select.value === row.cells[column].textContent);
      row.hidden = !(chosen && words.every((word) => has(row, word)));
    }
    section.querySelector("output").textContent = `${rows.filter((row) => !row.hidden).length} of ${rows.length} rows`;
  }

  function keep(name, value) {
    const state = new URLSearchParams(location.hash.slice(1));
    value ? state.set(`${id}.${name}`, value) : state.delete(`${id}.${name}`);
    history.replaceState(null, "", `#${state}`);
    show();
  }

  selects.forEach((select, column) => {
    const values = new Set(rows.toSorted(byColumn(column, 1)).map((row) => row.cells[column].textContent).filter(Boolean));
    select.append(new Option("all", ""), ...[...values].map((value) => new Option(value, value)));
    select.addEventListener("change", () => keep(column, select.value));
  });
  search?.addEventListener("input", () => keep("find", search.value));
  headers.forEach((header, column) => header.firstChild.addEventListener("click", () => {
    keep("sort", header.ariaSort === "ascending" ? -column - 1 : column + 1);
  }));
  for (const event of ["pageshow", "popstate"]) addEventListener(event, show);
  show();
}

function showDetails(text, pointerY) {
  const box = document.querySelector("#details");
  box.textContent = text ?? "";
  box.hidden = !text;
  // It keeps to the half of the window that the pointer is not in.
  [box.style.top, box.style.bottom] = pointerY > innerHeight / 2 ? ["0", ""] : ["", "0"];
}

document.querySelectorAll("section").forEach((section, number) => enliven(section, `t${number}`));
for (const button of document.querySelectorAll(".code button")) {
  button.addEventListener("click", async () => {
    const code = button.previousElementSibling;
    getSelection().selectAllChildren(code);
    const copied = await navigator.clipboard?.writeText(code.textContent).then(() => true, () => false);
    button.textContent = copied ? "Copied" : "Selected";
  });
}
document.querySelector("nav a")?.addEventListener("click", (click) => {
  click.preventDefault(); // following it would replace the tables' state
  document.querySelector("#explorer").scrollIntoView();
});
const map = document.querySelector("#map");
map?.addEventListener("mouseover", ({ target, clientY }) => showDetails(target.tagName === "rect" && target.textContent, clientY));
map?.addEventListener("mouseleave", () => showDetails(null));
