// Draws the page from its URL, and turns what the user does into new URLs.

import { hasKey, setKey, table } from "./api.js";
import { byId, element, fill, label } from "./dom.js";
import { facetSize, showChosen, showFacets } from "./facets.js";
import { showHits } from "./hits.js";
import { readSchema } from "./schema.js";
import { search } from "./search.js";
import { go, link, opening, readState } from "./state.js";
import { showStatus } from "./status.js";

const VIEWS = ["search", "status", "unlock", "welcome"];
const STATUS_INTERVAL_MS = 5000;
/** Typing is searched for this long after the first key that no search has seen. */
const TYPING_DELAY_MS = 40;

const box = byId("text");
/** Cancels the last drawing, so that a slow reply never replaces a later one. */
let drawing = new AbortController();
let [indexes, schema, typing] = [];

function reveal(view) {
  const isNew = byId(view).hidden;
  for (const own of VIEWS) byId(own).hidden = own !== view;
  if (isNew) byId(view).querySelector("input")?.focus();
}

function offer(id, options, chosen) {
  fill(
    byId(id),
    options.map(([value, text]) => element("option", { value, selected: value === chosen }, text)),
  );
}

async function drawSearch(state, signal) {
  if (!indexes?.length) indexes = (await table("indices", signal)).map((row) => row.index);
  if (!state.index) {
    return indexes.length ? go(link({ index: indexes[0] }), { replaces: true }) : reveal("welcome");
  }
  // The state may name an alias.
  offer(
    "index",
    [...new Set([...indexes, state.index])].map((name) => [name, name]),
    state.index,
  );
  byId("index").hidden = false;
  reveal("search");
  showChosen(state);
  if (schema?.index !== state.index) schema = await readSchema(state.index, signal);
  const ways = (field) => [
    [`${field}:asc`, `${label(field)} ↑`],
    [`${field}:desc`, `${label(field)} ↓`],
  ];
  offer("sort", [["", "Best match"], ...schema.orders.flatMap(ways)], state.sort);
  byId("sort").hidden = !schema.orders.length;
  const reply = await search(schema, state, facetSize, signal);
  showHits(schema, state, reply);
  showFacets(schema, state, reply);
}

async function drawStatus(signal) {
  setTimeout(() => signal.aborted || draw(), STATUS_INTERVAL_MS);
  [indexes, schema] = [];
  await showStatus(signal);
  byId("index").hidden = true;
  reveal("status");
}

function report(problem) {
  fill(byId("problem"), problem);
  byId("problem").hidden = !problem;
}

async function draw() {
  drawing.abort();
  const [state, { signal }] = [readState(), (drawing = new AbortController())];
  const isStatus = state.view === "status";
  document.title = [isStatus ? "Status" : state.text, !isStatus && state.index, "Nostos"]
    .filter(Boolean)
    .join(" · ");
  Object.assign(byId("to-search"), {
    href: link({ view: "" }),
    ariaCurrent: isStatus ? null : "page",
  });
  Object.assign(byId("to-status"), {
    href: link({ view: "status" }),
    ariaCurrent: isStatus ? "page" : null,
  });
  if (!typing && box.value !== state.text) box.value = state.text;
  document.body.ariaBusy = true;
  try {
    await (isStatus ? drawStatus(signal) : drawSearch(state, signal));
    report("");
  } catch (error) {
    if (signal.aborted) return;
    if (error.status === 401) reveal("unlock");
    report(error.status === 401 && !hasKey() ? "" : error.message);
    for (const id of ["count", "cost", "hits", "pages", "facets"]) fill(byId(id));
  }
  if (!signal.aborted) document.body.ariaBusy = false;
}

function searchTyped() {
  clearTimeout(typing);
  typing = undefined;
  // One entry of the history holds a text from its first letter to its last.
  go(link({ text: box.value, page: 1 }), { replaces: readState().text !== "" });
}

function moveFocus(event) {
  const stops = [box, ...byId("hits").querySelectorAll("summary")];
  const [at, step] = [stops.indexOf(event.target), { ArrowDown: 1, ArrowUp: -1 }[event.key]];
  const isShortcut =
    event.key === "/" && !event.target.matches("select, input:not([type=checkbox])");
  const next = isShortcut ? box : at >= 0 && stops[at + step];
  if (!next || event.isComposing || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  next.focus();
}

function followLink(event) {
  const anchor = event.target.closest("a[href^='?']");
  if (!anchor || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (anchor.closest("#found")) {
    // The link is about to be replaced, and the keyboard goes on from the top of the results.
    byId("hits").focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  go(anchor.href);
}

box.oninput = () => {
  document.body.ariaBusy = true;
  typing ??= setTimeout(searchTyped, TYPING_DELAY_MS);
};
byId("box").onsubmit = (event) => {
  event.preventDefault();
  searchTyped();
  if (matchMedia("(pointer: coarse)").matches) box.blur();
};
byId("unlock").onsubmit = (event) => {
  event.preventDefault();
  setKey(byId("key").value.trim());
  event.target.reset();
  [indexes, schema] = [];
  draw();
};
byId("index").onchange = ({ target }) => go(link(opening(target.value)));
byId("sort").onchange = ({ target }) => go(link({ sort: target.value, page: 1 }));
byId("filters").onclick = ({ target }) => {
  target.ariaExpanded = byId("facets").classList.toggle("open");
};
addEventListener("keydown", moveFocus);
addEventListener("click", followLink);
addEventListener("popstate", draw);
draw();
