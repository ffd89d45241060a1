"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const topics = new Map(data.topics.map((topic) => [topic.id, topic]));
const $ = (selector) => document.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const FONT = { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#1c2433" };
const FIRST_TOPICS = 20;

const entries = all("#topic-list details");
const searchable = new Map(
  entries.map((entry) => [entry, all(".searched", entry).map((part) => part.textContent).join(" ").toLowerCase()])
);
let showsAll = false;

function filterTopics() {
  const words = $("#search").value.toLowerCase().split(/\s+/);
  const theme = $("#theme").value;
  let matches = 0;
  for (const entry of all("#topic-list details")) {
    const isMatch = (!theme || entry.dataset.themeId === theme) && words.every((word) => searchable.get(entry).includes(word));
    matches += isMatch;
    entry.hidden = !isMatch || (!showsAll && matches > FIRST_TOPICS);
  }
  $("#no-topic").hidden = matches > 0;
  $("#more").hidden = showsAll || matches <= FIRST_TOPICS;
  $("#more").textContent = `Show all ${matches} topics`;
}

function sortTopics(button) {
  const key = button.dataset.sort;
  const isAgain = button.getAttribute("aria-pressed") === "true";
  const direction = (isAgain ? -1 : 1) * (Number(button.dataset.direction) || (key === "size" ? -1 : 1));
  button.dataset.direction = direction;
  all("[data-sort]").forEach((other) => other.setAttribute("aria-pressed", other === button));
  const order = new Intl.Collator(undefined, { numeric: true });
  $("#topic-list").append(...[...entries].sort((a, b) => direction * order.compare(a.dataset[key], b.dataset[key])));
  filterTopics();
}

function showTopic(id) {
  const entry = document.getElementById(`topic-${id}`);
  if (!entry) return;
  if (entry.hidden) {
    $("#search").value = $("#theme").value = "";
    showsAll = true;
    filterTopics();
  }
  entry.open = true;
  $("#tooltip").hidden = true;
  entry.scrollIntoView();
}

function showTheme(id) {
  $("#search").value = "";
  $("#theme").value = id;
  filterTopics();
  $("#topics").scrollIntoView();
}

function drawTrend(entry) {
  const box = entry.querySelector(".trend");
  if (!box || !entry.open) return;
  const id = Number(entry.dataset.id);
  const counts = data.timeline.counts[id] || [];
  const bars = { type: "bar", x: data.timeline.starts, y: counts, marker: { color: topics.get(id).colour }, hovertemplate: "%{x}: %{y}<extra></extra>" };
  const layout = {
    font: FONT,
    margin: { l: 36, r: 8, t: 6, b: 38 },
    xaxis: { fixedrange: true },
    yaxis: { fixedrange: true, rangemode: "tozero", dtick: Math.max(...counts) < 5 ? 1 : undefined },
  };
  Plotly.react(box, [bars], layout, { displayModeBar: false, responsive: true });
}

// Plotly reads a few HTML tags in annotations.
const asPlainText = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const median = (values) => [...values].sort((a, b) => a - b)[values.length >> 1];

// The names that fit in the current view without overlapping, the largest topics first.
function mapNames(box, places) {
  const { xaxis, yaxis } = box.layout;
  const ruler = document.createElement("canvas").getContext("2d");
  ruler.font = `${FONT.size}px ${FONT.family}`;
  const taken = [];
  const names = [];
  for (const { topic, x, y } of places) {
    const text = topic.label.length > 40 ? `${[...topic.label].slice(0, 39).join("")}…` : topic.label;
    const half = ruler.measureText(text).width / 2 + 6;
    const centre = ((x - xaxis.range[0]) / (xaxis.range[1] - xaxis.range[0])) * box.clientWidth;
    const up = ((y - yaxis.range[0]) / (yaxis.range[1] - yaxis.range[0])) * box.clientHeight + 16;
    if (centre < 0 || centre > box.clientWidth || up < 10 || up > box.clientHeight - 10) continue;
    const left = Math.min(Math.max(centre, half), box.clientWidth - half);
    if (taken.some((other) => Math.abs(other.left - left) < other.half + half + 12 && Math.abs(other.up - up) < 42)) continue;
    taken.push({ left, up, half });
    names.push({
      x, y, xshift: left - centre, yshift: 16, text: asPlainText(text), name: String(topic.id), showarrow: false, captureevents: true,
      bgcolor: "rgba(255,255,255,.88)", bordercolor: topic.colour, borderpad: 2,
    });
  }
  return names;
}

async function drawMap(box, map) {
  const rowsOf = new Map(data.topics.map((topic) => [topic.id, []]));
  map.topics.forEach((id, row) => rowsOf.get(id)?.push(row));
  const places = [...rowsOf]
    .filter(([, rows]) => rows.length)
    .map(([id, rows]) => ({ topic: topics.get(id), x: median(rows.map((row) => map.x[row])), y: median(rows.map((row) => map.y[row])) }));
  const dots = {
    type: "scatter", mode: "markers", x: map.x, y: map.y, hoverinfo: "none",
    marker: { size: map.x.length > 1000 ? 5 : 10, opacity: 0.8, color: map.topics.map((id) => topics.get(id)?.colour ?? "#b8c0cc") },
  };
  const axis = (values) => {
    const [low, high] = [Math.min(...values), Math.max(...values)];
    const margin = 0.07 * (high - low) || 1;
    return { visible: false, range: [low - margin, high + margin] };
  };
  await Plotly.newPlot(
    box,
    [dots],
    { font: FONT, margin: { l: 0, r: 0, t: 0, b: 0 }, xaxis: axis(map.x), yaxis: axis(map.y), dragmode: "pan", hovermode: "closest" },
    { responsive: true, scrollZoom: true, displaylogo: false, displayModeBar: true, modeBarButtons: [["zoomIn2d", "zoomOut2d", "resetScale2d"]] }
  );
  const rename = () => Plotly.relayout(box, { annotations: mapNames(box, places) });
  await rename();
  box.on("plotly_relayout", (change) => "annotations" in change || rename());
  box.on("plotly_click", ({ points }) => showTopic(map.topics[points[0].pointIndex]));
  box.on("plotly_clickannotation", ({ annotation }) => showTopic(annotation.name));
  box.on("plotly_unhover", () => ($("#tooltip").hidden = true));
  box.on("plotly_hover", ({ points, event }) => {
    const tip = $("#tooltip");
    const row = points[0].pointIndex;
    tip.firstChild.textContent = topics.get(map.topics[row])?.label ?? "No topic";
    tip.lastChild.textContent = map.texts[row];
    tip.hidden = false;
    tip.style.left = `${Math.max(4, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 8))}px`;
    tip.style.top = `${Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 8)}px`;
  });
}

if (entries.length) {
  $("#search").addEventListener("input", filterTopics);
  $("#theme").addEventListener("change", filterTopics);
  $("#more").addEventListener("click", () => {
    showsAll = true;
    filterTopics();
  });
  all("[data-sort]").forEach((button) => button.addEventListener("click", () => sortTopics(button)));
  all("[data-topic]").forEach((button) => button.addEventListener("click", () => showTopic(button.dataset.topic)));
  all("[data-theme]").forEach((button) => button.addEventListener("click", () => showTheme(button.dataset.theme)));
  entries.forEach((entry) => entry.addEventListener("toggle", () => drawTrend(entry)));
  filterTopics();
}
if (data.map) drawMap($("#map"), data.map);
