"use strict";
// The pages are plain links and forms. This adds keys, uploads, progress and the map.

const $ = (selector) => document.querySelector(selector);
const openMenus = () => document.querySelectorAll(".menu[open], .actions details[open]");

async function getJson(address) {
  const response = await fetch(address);
  const body = await response.json();
  if (!response.ok) throw new Error(body.cause);
  return body;
}

function toast(text, seconds) {
  Object.assign($("#toast"), { textContent: text, hidden: false });
  if (seconds) setTimeout(() => ($("#toast").hidden = true), 1000 * seconds);
}

// A browser gives its name before its first change, which then goes ahead.
let heldForm = null;
function hasName(event) {
  const [menu, form] = [$("#person[data-guest]"), event.target];
  if (!menu || form.elements.checked?.value === "no") return true;
  if (!menu.contains(form)) {
    event.preventDefault();
    heldForm = form;
    setTimeout(() => ((menu.open = true), menu.querySelector("input").focus()));
  } else if (heldForm) {
    event.preventDefault();
    fetch(form.action, { method: "POST", body: new URLSearchParams(new FormData(form)), redirect: "manual" }).then(() => heldForm.submit());
  }
  return !event.defaultPrevented;
}

// A second press must not answer a question that has not been shown yet, or undo twice.
let isSending = false;
addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method === "get") {
    // A newly picked value takes the place of that field's earlier filter.
    for (const picked of [...form.querySelectorAll("[data-field]")].filter((select) => select.value || "active" in select.dataset)) {
      form.querySelectorAll("input[name=where]").forEach((old) => old.value.startsWith(`${picked.dataset.field}=`) && (old.disabled = true));
    }
    return;
  }
  if (isSending) return event.preventDefault();
  if (!hasName(event)) return;
  isSending = true;
  setTimeout(() => isSending && toast("Working…"), 500);
});
addEventListener("formdata", ({ target, formData }) => {
  if (target.method !== "get") return;
  for (const name of new Set(formData.keys())) {
    const given = formData.getAll(name).filter(Boolean);
    formData.delete(name);
    given.forEach((value) => formData.append(name, value));
  }
});
addEventListener("pageshow", (event) => event.persisted && location.reload());

addEventListener("keydown", (event) => {
  if (event.key === "Escape") openMenus().forEach((menu) => (menu.open = false));
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat || event.target.closest("input, select, textarea")) return;
  // With a Korean or Hindi layout, the key's place on the keyboard stands for its letter.
  const letter = /^[a-z]$/i.test(event.key) ? event.key : event.code.match(/^Key([A-Z])$/)?.[1];
  if (letter) $(`[data-key="${letter.toLowerCase()}"]`)?.click();
});

addEventListener("click", ({ target }) => {
  const slow = target.closest("[data-slow]");
  if (slow) toast(slow.dataset.slow, 4);
  openMenus().forEach((menu) => (slow || !menu.contains(target)) && (menu.open = false));
});

async function watch(box) {
  const [step, bar] = [box.querySelector("span"), box.querySelector("progress")];
  const job = await getJson(box.dataset.source).catch(() => null);
  if (job && !job.is_running) {
    const isInUse = isSending || $("details[open]") || document.activeElement.matches("input, select, textarea");
    if ("reload" in box.dataset && !isInUse) return location.reload();
    bar.remove();
    return step.replaceChildren("It has ended. ", element("a", { href: "" }, "Show the result"));
  }
  if (job) box.querySelector("bdi").textContent = job.title;
  step.textContent = !job ? "The server does not answer. Trying again…" : job.total ? `${job.step}: ${job.done.toLocaleString("en")} of ${job.total.toLocaleString("en")}` : `${job.step}…`;
  job?.total ? (bar.value = job.done / job.total) : bar.removeAttribute("value");
  setTimeout(watch, 400, box);
}

function acceptFiles(zone) {
  const [bar, problem] = [zone.querySelector("progress"), $("#upload-problem")];
  const fail = (text) => ((bar.hidden = true), Object.assign(problem, { textContent: text, hidden: false }));
  const upload = (files) => {
    if (files.length !== 1) return files.length && fail("Add one file at a time, or put them into one zip file.");
    if (files[0].size > 500e6) return fail("This file is over 500 MB. Ask whoever runs the store to load it with store ingest.");
    // Unlike fetch, this reports how far an upload is.
    const request = Object.assign(new XMLHttpRequest(), { responseType: "json" });
    request.open("POST", `${zone.dataset.target}&name=${encodeURIComponent(files[0].name)}`);
    request.upload.onprogress = (event) => (bar.value = event.loaded / (event.total || 1));
    request.onerror = () => fail("The file could not be sent. Check that it is a file rather than a folder, and that the server is running.");
    request.onload = () => (request.status === 200 ? location.assign(request.response.next) : fail(request.response?.cause ?? "The upload was refused."));
    [bar.hidden, problem.hidden] = [false, true];
    request.send(files[0]);
  };
  zone.querySelector("input").addEventListener("change", ({ target }) => upload(target.files));
  addEventListener("dragover", (event) => (event.preventDefault(), zone.classList.add("over")));
  addEventListener("dragleave", () => zone.classList.remove("over"));
  addEventListener("drop", (event) => (event.preventDefault(), zone.classList.remove("over"), upload(event.dataTransfer.files)));
}

async function showMap({ points: source, texts }) {
  const note = $("#map-note");
  try {
    const { points, topics } = await getJson(source);
    const read = (row) => getJson(`${texts}&id=${encodeURIComponent(points.ids[row])}`);
    const onMove = (view) => history.replaceState(null, "", `#${view}`);
    window.documentMap = new DocumentMap(points, topics, read, { view: location.hash.slice(1).split(",").map(Number), onMove });
    const [shown, total] = [points.ids.length, points.total].map((count) => count.toLocaleString("en"));
    note.textContent = !points.total
      ? "No document on the map matches these filters. Remove one of them."
      : `Each dot is a document${shown === total ? "" : `, from a sample of ${shown} of the ${total}`}. Similar ones lie together.`;
  } catch (error) {
    note.textContent = `The map could not be loaded: ${error.message} Remove the filters, or reload the page.`;
  }
}

// Another choice may do something else, so the file is checked again before it can be loaded.
$("#load")?.addEventListener("change", ({ target }) => {
  if (target.name === "prune") return;
  target.form.elements.checked.value = "no";
  $("#plan .notice").replaceWith(element("p", { className: "notice" }, "Your choices have changed."));
  $("#plan button").textContent = "Check again";
  if (["sheet", "source"].includes(target.name)) target.form.requestSubmit();
});
if ($("#job")) watch($("#job"));
if ($("#drop")) acceptFiles($("#drop"));
if ($("[data-points]")) showMap($("[data-points]").dataset);
