// Shows the hits of a search, their pages and what they cost.

import { fetchText } from "./api.js";
import { byId, counted, element, fill, label, number, size } from "./dom.js";
import { MARKS, MAX_PAGES, PAGE_SIZE } from "./search.js";
import { link } from "./state.js";

/** A longer value is prose, and no attribute. */
const MAX_ATTRIBUTE_LENGTH = 80;
const MAX_ATTRIBUTES = 8;
const MAX_TEXT_LENGTH = 400;

const piecesOf = (text) => text.split(new RegExp(MARKS.join("|")));
const isMarked = (text) => text.includes(MARKS[0]);

function marked(text) {
  const shown = text.length > MAX_TEXT_LENGTH ? `${text.slice(0, MAX_TEXT_LENGTH)}…` : text;
  const pieces = piecesOf(shown);
  return pieces.map((piece, at) => (at % 2 ? element("mark", {}, piece) : piece));
}

/** Each field of a source, with its values as texts. */
function flatten(value, name = "", fields = new Map()) {
  if (value !== null && typeof value === "object") {
    for (const [key, inner] of Object.entries(value)) {
      flatten(inner, Array.isArray(value) ? name : name ? `${name}.${key}` : key, fields);
    }
  } else if (value !== null && value !== "") {
    if (!fields.has(name)) fields.set(name, []);
    fields.get(name).push(String(value));
  }
  return fields;
}

/** Unfolds to the whole document, which is fetched only then. */
function source(hit, heading) {
  const text = element("pre", { tabIndex: 0 });
  const load = async () => {
    const fetched = fetchText([hit._index, "_source", hit._id], { query: { pretty: true } });
    text.textContent = await fetched.catch((error) => error.message);
  };
  const ontoggle = ({ target }) => target.open && load();
  return element("details", { ontoggle }, element("summary", {}, heading), text);
}

function hitItem({ title, prose, place }, hit) {
  const [values, marks] = [
    flatten(hit._source ?? {}),
    new Map(Object.entries(hit.highlight ?? {})),
  ];
  const whole = (field) => values.get(field)?.join(", ") ?? "";
  const rest = [...values.keys()].filter((field) => field !== title && field !== place);
  const isLong = (field) => values.get(field).some((value) => value.length > MAX_ATTRIBUTE_LENGTH);
  const passages = [...prose, ...rest.filter(isLong)].map(
    (field) => marks.get(field)?.join(" … ") ?? whole(field),
  );
  const snippet = passages.find(isMarked) ?? passages.find(Boolean);
  const attribute = (field) => {
    const withMarks = (value) => marks.get(field)?.find((own) => piecesOf(own).join("") === value);
    const shown = values
      .get(field)
      .slice(0, MAX_ATTRIBUTES)
      .map((value) => withMarks(value) ?? value);
    return element(
      "div",
      {},
      element("dt", {}, label(field)),
      element("dd", {}, marked(shown.join(", "))),
    );
  };
  const isAttribute = (field) => !isLong(field) && !(field === "id" && whole(field) === hit._id);
  const attributes = rest.filter(isAttribute).slice(0, MAX_ATTRIBUTES).map(attribute);
  const heading = marked(marks.get(title)?.join(", ") || whole(title) || hit._id);
  const address = whole(place);
  const isLink = /^https?:\/\//i.test(address);
  return element(
    "li",
    {},
    source(hit, element("h2", { dir: "auto" }, heading)),
    address &&
      element(
        isLink ? "a" : "p",
        { className: "place", ...(isLink && { href: address }) },
        address,
      ),
    snippet && element("p", { className: "snippet", dir: "auto" }, marked(snippet)),
    attributes.length && element("dl", {}, attributes),
  );
}

function pageLinks(page, total) {
  const last = Math.min(MAX_PAGES, Math.ceil(total / PAGE_SIZE));
  const to = (target, text, ariaCurrent = null) =>
    element("a", { href: link({ page: target }), ariaCurrent }, text);
  const first = Math.max(1, Math.min(page - 2, last - 4));
  const near = Array.from({ length: Math.min(5, last) }, (_, at) => first + at);
  if (last === 0 || (last === 1 && page === 1)) return [];
  return [
    page > 1 && to(Math.min(page - 1, last), "Previous"),
    ...near.map((own) => to(own, number(own), own === page ? "page" : null)),
    page < last && to(page + 1, "Next"),
  ];
}

function cost({ took, elapsed, profile: { threads, io, network } = {} }) {
  const parts = [
    `${took || "under 1"} ms on the server`,
    `${Math.ceil(elapsed)} ms in all`,
    threads && counted(threads, "thread"),
    io?.reads && `${counted(io.reads, "read")} of ${size(io.bytes)}`,
    network?.rounds &&
      `${counted(network.rounds, "round")} of ${size(network.bytes)} between nodes`,
  ];
  return parts.filter(Boolean).join(" · ");
}

export function showHits(schema, { page, filters }, reply) {
  const { total, hits } = reply.hits;
  fill(
    byId("count"),
    element("strong", {}, counted(total.value, "result")),
    reply.note && ` ${reply.note}`,
  );
  fill(byId("cost"), cost(reply));
  const advice = total.value
    ? "The results end before this page."
    : `Nothing matches. Try ${filters.size ? "fewer filters" : "other words"}.`;
  fill(
    byId("hits"),
    hits.length
      ? hits.map((hit) => hitItem(schema, hit))
      : element("li", { className: "empty" }, advice),
  );
  fill(byId("pages"), pageLinks(page, total.value));
}
