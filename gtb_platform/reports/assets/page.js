"use strict";

const AXIS = { gridcolor: "#e9edf2", zerolinecolor: "#b9c3ce", automargin: true, title: { standoff: 8 } };
const TEMPLATE = {
  layout: {
    font: { family: "system-ui, sans-serif", size: 12, color: "#1c2733" },
    colorway: ["#1f66b3", "#e07b00", "#2a9471", "#b8457e", "#7a5cc2", "#56b4e9", "#8c6d31", "#c9b400", "#9aa5b1"],
    margin: { l: 8, r: 12, t: 8, b: 8 },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    separators: ".,",
    xaxis: { ...AXIS, exponentformat: "none", separatethousands: true },
    yaxis: { ...AXIS, exponentformat: "none", separatethousands: true },
  },
};
const CONFIG = { responsive: true, displaylogo: false, modeBarButtons: [["zoom2d", "pan2d", "autoScale2d", "toImage"]], doubleClick: "autosize" };

function unpack(packed) {
  const bytes = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).text();
}

// The inverse of `charts.compact`. Stamps are wall-clock times, which the browser's own zone must not shift.
function expand(_, item) {
  if (!item?.deltas) return item;
  let level = 0;
  const levels = item.deltas.map((delta) => (delta === null ? null : (level += delta)));
  if (item.stamps) return levels.map((seconds) => new Date(1000 * seconds).toISOString().slice(0, 19));
  return levels.map((value) => (value === null ? null : Number(`${value}e${item.exponent}`)));
}

const ready = unpack(document.getElementById("plotly").textContent).then(async (source) => {
  document.head.append(Object.assign(document.createElement("script"), { textContent: source }));
  return JSON.parse(await unpack(document.getElementById("outline").textContent));
});

async function draw(element) {
  const outline = await ready;
  const { data, layout, onOutline } = JSON.parse(await unpack(element.dataset.packed), expand);
  if (onOutline && outline) {
    const line = { color: "#c3ccd6", width: 1 };
    data.unshift({ x: outline[0], y: outline[1], mode: "lines", line, hoverinfo: "skip", showlegend: false });
  }
  await Plotly.newPlot(element, data, { ...layout, template: TEMPLATE }, CONFIG);
  if (layout.xaxis?.rangeslider) {
    await fitHeight(element);
    element.on("plotly_relayout", (change) => Object.keys(change).some((key) => key.startsWith("xaxis")) && fitHeight(element));
  }
  element.dataset.drawn = "";
}

// Zooming in time should fill the chart's height too.
function fitHeight(element) {
  const [from, to] = element.layout.xaxis.range.map((stamp) => String(stamp).replace(" ", "T"));
  let [low, high] = [Infinity, -Infinity];
  for (const trace of element.data) {
    trace.y.forEach((value, index) => {
      if (value === null || trace.x[index] < from || trace.x[index] > to) return;
      [low, high] = [Math.min(low, value), Math.max(high, value)];
    });
  }
  const room = 0.05 * (high - low);
  return room > 0 ? Plotly.relayout(element, { "yaxis.range": [low - room, high + room] }) : undefined;
}

// A chart is drawn when it first comes into view, so that a page with hundreds opens at once.
const watcher = new IntersectionObserver(
  (entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      watcher.unobserve(target);
      draw(target);
    }
  },
  { rootMargin: "400px" },
);
document.querySelectorAll(".chart").forEach((element) => watcher.observe(element));

document.getElementById("target").addEventListener("change", ({ target: select }) => {
  for (const part of document.querySelectorAll("[data-target]")) {
    part.hidden = Number(part.dataset.target) !== select.selectedIndex;
  }
});

for (const choice of document.querySelectorAll(".choice")) {
  choice.querySelector("select").addEventListener("change", ({ target: select }) => {
    choice.querySelectorAll(":scope > .grid").forEach((part, index) => (part.hidden = index !== select.selectedIndex));
  });
}

for (const heading of document.querySelectorAll("th")) {
  heading.addEventListener("click", () => {
    const body = heading.closest("table").tBodies[0];
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    for (const other of heading.parentElement.cells) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    const cell = (row) => row.cells[heading.cellIndex];
    const order = (a, b) => a.dataset.value - b.dataset.value || a.textContent.localeCompare(b.textContent);
    const blank = (row) => cell(row).textContent === "";
    body.append(...[...body.rows].sort((a, b) => blank(a) - blank(b) || sign * order(cell(a), cell(b))));
  });
}
