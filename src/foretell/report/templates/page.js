"use strict";

const ROWS_AT_A_TIME = 200;
const CONFIG = { responsive: true, displayModeBar: false };

function drawCharts(root) {
  for (const holder of root.querySelectorAll(".chart")) {
    const { data, layout } = JSON.parse(holder.nextElementSibling.textContent);
    // On a touch screen, a drag across a chart should scroll the page.
    if (matchMedia("(pointer: coarse)").matches) layout.dragmode = false;
    Plotly.newPlot(holder, data, layout, CONFIG);
  }
}

function setUpListing(listing) {
  const { rows, numeric, noun } = JSON.parse(listing.querySelector(".rows").textContent);
  const [input, count, body, detail] = ["input", "output", "tbody", ".detail"].map((name) => listing.querySelector(name));
  const templates = new Map([...listing.querySelectorAll("template")].map((one) => [Number(one.dataset.row), one]));
  const searched = rows.map((row) => row.filter((_, column) => column === 0 || !numeric[column]).join(" ").toLowerCase());
  const scroller = listing.querySelector(".scroll");
  let found, chosen;

  function choose(index) {
    for (const line of body.rows) line.classList.toggle("stressed", Number(line.dataset.row) === index);
    if (index === chosen) return;
    chosen = index;
    detail.querySelectorAll(".chart").forEach((holder) => Plotly.purge(holder));
    detail.replaceChildren(templates.get(index)?.content.cloneNode(true) ?? "");
    drawCharts(detail);
  }

  function addRow(index) {
    const line = body.insertRow();
    line.dataset.row = index;
    rows[index].forEach((text, column) => {
      Object.assign(line.insertCell(), { textContent: text, className: numeric[column] ? "number" : "" });
    });
    if (!templates.has(index)) return;
    Object.assign(line, { className: "drawn", tabIndex: 0, onclick: () => choose(index) });
    line.onkeydown = (event) => { if (event.key === "Enter") choose(index); };
  }

  function addMoreRows() {
    found.slice(body.rows.length, body.rows.length + ROWS_AT_A_TIME).forEach(addRow);
  }

  function search() {
    const words = input.value.toLowerCase().split(/\s+/);
    found = [...rows.keys()].filter((index) => words.every((word) => searched[index].includes(word)));
    body.replaceChildren();
    addMoreRows();
    count.textContent = `${found.length.toLocaleString("en")} of ${rows.length.toLocaleString("en")} ${noun}`;
    choose(found.slice(0, ROWS_AT_A_TIME).find((index) => templates.has(index)));
  }

  input.addEventListener("input", search);
  scroller.addEventListener("scroll", () => {
    if (scroller.scrollTop + 2 * scroller.clientHeight > scroller.scrollHeight) addMoreRows();
  });
  search();
}

drawCharts(document);
document.querySelectorAll(".listing").forEach(setUpListing);
