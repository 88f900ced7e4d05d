"use strict";

const ROWS_AT_A_TIME = 200, MOST_PRINTED = 2000;
const CONFIG = { responsive: true, displayModeBar: false };

const counted = (count) => count.toLocaleString("en");

function drawCharts(root, traces = (data) => data) {
  root.querySelectorAll(".chart").forEach((holder, index) => {
    const { data, layout } = JSON.parse(holder.nextElementSibling.textContent);
    // On a touch screen, a drag across a chart should scroll the page.
    if (matchMedia("(pointer: coarse)").matches) layout.dragmode = false;
    Plotly.newPlot(holder, traces(data, index), layout, CONFIG);
  });
}

function unpacked(text) {
  const bytes = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")));
}

function addCells(line, texts, numeric) {
  texts.forEach((text, column) => {
    Object.assign(line.insertCell(), { textContent: text, className: numeric[column] ? "number" : "" });
  });
}

// A pack has `times` for the axis, their `labels`, and `series`. Each of those has `effects` in words, a `history` as
// [start, values] and, for each chart, `stretches` as [start, forecast, low, high]. A start is a place in `times`, and
// values are whole numbers of 10 ** `power`.
function drawSeries(detail, name, { times, labels }, { power, history, stretches, effects }) {
  const scaled = (values) => values.map((value) => (value === null ? null : Number(`${value}e${power}`)));
  const points = (start, values) => ({ x: times.slice(start, start + values.length), y: scaled(values) });
  detail.querySelectorAll(".chart").forEach((holder, index) => {
    if (stretches[index].length) holder.previousElementSibling.prepend(`${name}: `);
    else holder.parentElement.remove();
  });
  drawCharts(detail, ([past, band, line], index) => [
    { ...past, ...points(...history) },
    ...stretches[index].flatMap(([start, mean, low, high]) => {
      const { x, y } = points(start, high);
      const outline = { x: [...x, ...[...x].reverse()], y: [...y, ...scaled(low).reverse()] };
      return [{ ...band, ...outline }, { ...line, ...points(start, mean) }];
    }),
  ]);
  const [start, ...columns] = stretches[0][0].map((part, index) => (index ? scaled(part) : part));
  const digits = Math.min(Math.max(-power - 2, 0), 20);
  const format = new Intl.NumberFormat("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });
  columns[0].forEach((_, step) => {
    const cells = [labels[start + step], ...columns.map((column) => format.format(column[step]))];
    addCells(detail.querySelector("tbody").insertRow(), cells, [false, true, true, true]);
  });
  detail.querySelector("ul").append(...effects.map((text) => Object.assign(document.createElement("li"), { textContent: text })));
}

function setUpListing(listing) {
  const { rows, numeric, noun } = JSON.parse(listing.querySelector(".rows").textContent);
  const [input, count, body, detail, scroller, printed] = ["input", "output", "tbody", ".detail", ".scroll", ".printed"]
    .map((name) => listing.querySelector(name));
  const templates = new Map([...listing.querySelectorAll("template[data-row]")].map((one) => [Number(one.dataset.row), one]));
  const packs = new Map(JSON.parse(listing.querySelector(".packs")?.textContent ?? "[]")
    .flatMap(([numbers, packed]) => numbers.map((row, place) => [row, { packed, place }])));
  const searched = rows.map((row) => row.filter((_, column) => column === 0 || !numeric[column]).join(" ").toLowerCase());
  const isDrawn = (index) => templates.has(index) || packs.has(index);
  const order = [...rows.keys()];
  let found, chosen;

  async function choose(index) {
    for (const line of body.rows) line.classList.toggle("stressed", Number(line.dataset.row) === index);
    if (index === chosen) return;
    chosen = index;
    const pack = packs.has(index) && (await unpacked(packs.get(index).packed).json());
    if (index !== chosen) return;
    detail.querySelectorAll(".chart").forEach((holder) => Plotly.purge(holder));
    detail.replaceChildren((pack ? listing.querySelector(".drawing") : templates.get(index))?.content.cloneNode(true) ?? "");
    if (pack) drawSeries(detail, rows[index][0], pack, pack.series[packs.get(index).place]);
    else drawCharts(detail);
  }

  function addRow(index) {
    const line = body.insertRow();
    line.dataset.row = index;
    addCells(line, rows[index], numeric);
    if (!isDrawn(index)) return;
    Object.assign(line, { className: "drawn", tabIndex: 0, onclick: () => choose(index) });
    line.onkeydown = (event) => { if (event.key === "Enter") choose(index); };
  }

  function showRows(most) {
    found.slice(body.rows.length, most).forEach(addRow);
    const cut = body.rows.length < found.length ? `, of which the first ${counted(body.rows.length)} are printed` : "";
    printed.textContent = `${count.textContent}${input.value.trim() && ` match “${input.value}”`}${cut}.`;
  }

  function search() {
    const wordsOf = (text) => text.toLowerCase().split(/[\s·]+/).filter(Boolean);
    const words = wordsOf(input.value);
    found = order.filter((index) => words.every((word) => searched[index].includes(word)));
    // The very name comes first, then names that have each word whole.
    const closeness = new Map(found.map((index) => {
      const own = wordsOf(rows[index][0]);
      return [index, (own.join(" ") === words.join(" ")) + words.every((word) => own.includes(word))];
    }));
    found.sort((one, other) => closeness.get(other) - closeness.get(one));
    body.replaceChildren();
    scroller.scrollTop = 0;
    count.textContent = `${counted(found.length)} of ${counted(rows.length)} ${noun}`;
    showRows(ROWS_AT_A_TIME);
    choose(closeness.get(found[0]) === 2 ? found[0] : found.slice(0, ROWS_AT_A_TIME).find(isDrawn));
  }

  function sortBy(heading, column, headings) {
    // Numbers start with the largest, and blanks always come last.
    const descending = heading.ariaSort ? heading.ariaSort === "ascending" : numeric[column];
    headings.forEach((other) => { other.ariaSort = null; });
    heading.ariaSort = descending ? "descending" : "ascending";
    const keys = rows.map((row) => (numeric[column] ? parseFloat(row[column].replaceAll(",", "")) : row[column]));
    const compare = numeric[column] ? (one, other) => one - other : new Intl.Collator("en", { numeric: true }).compare;
    const blank = (index) => rows[index][column] === "–";
    order.sort((one, other) => blank(one) - blank(other) || (descending ? -1 : 1) * compare(keys[one], keys[other]) || 0);
    search();
  }

  scroller.querySelectorAll("th").forEach((heading, column, headings) => {
    Object.assign(heading, { tabIndex: 0, onclick: () => sortBy(heading, column, headings) });
    heading.onkeydown = (event) => { if (event.key === "Enter") heading.click(); };
  });
  input.addEventListener("input", search);
  scroller.addEventListener("scroll", () => {
    if (scroller.scrollTop + 2 * scroller.clientHeight > scroller.scrollHeight) showRows(body.rows.length + ROWS_AT_A_TIME);
  });
  addEventListener("beforeprint", () => showRows(MOST_PRINTED));
  search();
}

drawCharts(document);
document.querySelectorAll(".listing").forEach(setUpListing);
for (const button of document.querySelectorAll(".download")) {
  button.onclick = async () => {
    const href = URL.createObjectURL(new Blob([await unpacked(button.dataset.packed).blob()], { type: "text/csv" }));
    Object.assign(document.createElement("a"), { href, download: button.name }).click();
  };
}
// A chart has the screen's width. With a viewBox it shrinks to the paper's, where it would lose its right side.
addEventListener("beforeprint", () => document.querySelectorAll(".main-svg").forEach((svg) => {
  svg.setAttribute("viewBox", `0 0 ${svg.getAttribute("width")} ${svg.getAttribute("height")}`);
}));
addEventListener("afterprint", () => document.querySelectorAll(".main-svg").forEach((svg) => svg.removeAttribute("viewBox")));
