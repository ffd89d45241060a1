// Runs after map.js, whose helpers it uses. The address after # holds what the list of texts shows.

const data = JSON.parse(document.getElementById("data").textContent);
const topics = new Map(data.topics.map((topic) => [topic.id, topic]));
const $ = (id) => document.getElementById(id);
const PAGE = 20;
const EXCERPT = 400;

const folded = (text) => text.normalize("NFKC").toLowerCase();
const documents = data.documents.map(([id, text, day, topic, group, values, seq], number) => ({ number, id, text, day, topic, group, values, seq }));
const chosen = () => new URLSearchParams(location.hash.startsWith("#texts?") ? location.hash.slice(7) : "");
const number = (count) => count.toLocaleString("en");

function address(changes) {
  const query = chosen();
  for (const [name, value] of Object.entries({ page: "", document: "", ...changes })) value === "" ? query.delete(name) : query.set(name, value);
  return `#texts?${query}`;
}

function matching(query, words) {
  const tests = {
    document: (own, wanted) => own.number === Number(wanted),
    topic: (own, wanted) => own.topic === Number(wanted),
    group: (own, wanted) => (wanted === "all" ? own.group : own.group === Number(wanted)),
    field: (own, wanted) => own.values[wanted] === Number(query.get("value")),
    since: (own, wanted) => own.day && own.day >= wanted,
    until: (own, wanted) => own.day && own.day < wanted,
  };
  const given = Object.entries(tests).filter(([name]) => query.has(name)).map(([name, test]) => (own) => test(own, query.get(name)));
  const hasWords = (own) => words.every((word) => (own.folded ??= folded(`${own.text} ${own.id}`)).includes(word));
  const found = documents.filter((own) => given.every((test) => test(own)) && hasWords(own));
  const byDay = (a, b) => (a.day > b.day) - (a.day < b.day) || a.seq - b.seq;
  if (query.has("group")) return found.sort((a, b) => a.group - b.group || byDay(a, b));
  // They are stored with the most typical of their topics first.
  return query.has("topic") ? found : found.sort((a, b) => byDay(b, a));
}

// The part of a text around the first word that was searched for, with those words marked.
function excerpt(text, words, isWhole) {
  const pattern = words.length ? new RegExp(`(${words.map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|")})`, "i") : null;
  if (!isWhole && text.length > EXCERPT) {
    const start = Math.max(0, Math.min((pattern ? text.search(pattern) : 0) - 100, text.length - EXCERPT));
    text = `${start ? "…" : ""}${text.slice(start, start + EXCERPT)}${start + EXCERPT < text.length ? "…" : ""}`;
  }
  return (pattern ? text.split(pattern) : [text]).map((piece, at) => (at % 2 ? element("mark", {}, piece) : piece));
}

function row(own, words, isWhole) {
  const facts = [
    topics.has(own.topic) && topicLink(topics.get(own.topic)),
    own.day && element("span", {}, own.day),
    ...data.fields.slice(0, 3).map((field, at) => field.values[own.values[at]] && element("bdi", {}, `${field.name}: ${field.values[own.values[at]]}`)),
    own.group && element("a", { href: `#texts?group=${own.group}` }, "Its duplicates"),
    !isWhole && own.text.length > EXCERPT && element("a", { href: `#texts?document=${own.number}` }, "Read all of it"),
    element("bdi", {}, own.id),
  ];
  const text = element("span", { className: isWhole ? "text whole" : "text", dir: "auto" }, ...excerpt(own.text, words, isWhole));
  return element("li", {}, text, element("div", { className: "facts" }, ...facts.filter(Boolean)));
}

function showTexts() {
  const query = chosen();
  const words = folded(query.get("q") ?? "").split(/\s+/).filter(Boolean);
  const found = matching(query, words);
  const pages = Math.max(1, Math.ceil(found.length / PAGE));
  const page = Math.min(pages, Math.max(1, Number(query.get("page")) || 1));
  const field = data.fields[query.get("field")];
  const limits = [
    field && `${field.name}: ${field.values[query.get("value")] || "(none)"}`,
    query.has("since") && `from ${query.get("since")}`,
    query.has("until") && `before ${query.get("until")}`,
    query.has("group") && (query.get("group") === "all" ? "duplicates, group by group" : "one group of duplicates"),
  ].filter(Boolean);
  const count = `${number(found.length)} document${found.length === 1 ? "" : "s"}${data.isSample ? " in the sample" : ""}`;
  $("found").replaceChildren([count, ...limits].join(" · "), query.size ? element("a", { href: "#texts?" }, " · Show all") : "");
  $("about").textContent = found.length ? topics.get(Number(query.get("topic")))?.description ?? "" : "Try fewer or shorter words, or show all.";
  $("list").replaceChildren(...found.slice((page - 1) * PAGE, page * PAGE).map((own) => row(own, words, query.has("document"))));
  $("page").textContent = `Page ${number(page)} of ${number(pages)}`;
  Object.assign($("previous"), { hidden: page === 1, href: address({ page: page - 1 }) });
  Object.assign($("next"), { hidden: page === pages, href: address({ page: page + 1 }) });
  if (document.activeElement !== $("search")) $("search").value = query.get("q") ?? "";
  $("topic").value = query.get("topic") ?? "";
}

function follow() {
  showTexts();
  if (location.hash.startsWith("#texts?")) $("texts").scrollIntoView();
}

if ($("list")) {
  $("search").addEventListener("input", () => {
    history.replaceState(null, "", address({ q: $("search").value }));
    showTexts();
  });
  $("topic").addEventListener("change", () => (location.hash = address({ topic: $("topic").value })));
  addEventListener("hashchange", follow);
  // A link to the address that is shown already changes no hash.
  addEventListener("click", (event) => event.target.closest("a")?.getAttribute("href") === location.hash && follow());
  follow();
}

$("by")?.addEventListener("change", ({ target }) => {
  document.querySelectorAll("[data-comparison]").forEach((part, at) => (part.hidden = at !== target.selectedIndex));
});

if ($("map")) {
  const [numbers, x, y, ids] = [0, 1, 2, 3].map((column) => data.dots.map((dot) => dot[column]));
  const bounds = [Math.min(...x), Math.min(...y), Math.max(...x), Math.max(...y)];
  const read = async (at) => {
    const own = documents[numbers[at]];
    if (!own) return { text: "This document's text is not in the report." };
    return { text: excerpt(own.text, [], false)[0], href: data.hasAllTexts && `#texts?document=${own.number}` };
  };
  window.documentMap = new DocumentMap({ x, y, topics: ids, bounds }, data.topics, read);
  const isSample = x.length < data.total;
  $("map-note").textContent = `Each dot is a document${isSample ? `, from a sample of ${number(x.length)}` : ""}. Similar ones lie together.`;
}
