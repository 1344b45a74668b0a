// Turns the page's state into searches.

import { call } from "./api.js";

export const PAGE_SIZE = 10;
/** The API pages through the first 10,000 hits. */
export const MAX_PAGES = 10_000 / PAGE_SIZE;
/** What surrounds a match. Unicode reserves these for a program's own use. */
export const MARKS = ["\ufdd0", "\ufdd1"];

/** Ways to read the text, strictest first. The first that finds something is shown. */
const READINGS = [
  { options: { operator: "and" } },
  { options: { operator: "and", fuzziness: "AUTO" }, note: "with similar spellings" },
  { options: { operator: "or", fuzziness: "AUTO" }, note: "with some of the words" },
];

/** Values of one facet widen the search, and different facets narrow it. */
function narrowing(filters, except) {
  const chosen = [...filters].filter(([field]) => field !== except);
  return { bool: { filter: chosen.map(([field, values]) => ({ terms: { [field]: values } })) } };
}

function highlight({ title, prose, texts }) {
  const fields = [
    ...texts.map((field) => [field, {}]),
    ...prose.map((field) => [field, { no_match_size: 220 }]),
    ...(title ? [[title, { number_of_fragments: 0 }]] : []),
  ];
  const [pre_tags, post_tags] = MARKS.map((mark) => [mark]);
  return {
    pre_tags,
    post_tags,
    fragment_size: 130,
    number_of_fragments: 2,
    fields: Object.fromEntries(fields),
  };
}

function request(schema, { filters, page, sort }, facetSize) {
  // A facet counts under the choices in all the others, so that its own values can be added to.
  const facet = (field) => ({
    filter: narrowing(filters, field),
    aggs: { values: { terms: { field, size: facetSize(field) } } },
  });
  const order = sort.match(/^(.+):(asc|desc)$/);
  return {
    from: (Math.min(page, MAX_PAGES) - 1) * PAGE_SIZE,
    size: PAGE_SIZE,
    track_total_hits: true,
    profile: true,
    _source: { excludes: schema.prose },
    highlight: highlight(schema),
    ...(schema.facets.length && { aggs: Object.fromEntries(schema.facets.map(facet).entries()) }),
    ...(filters.size && { post_filter: narrowing(filters) }),
    ...(order && { sort: [{ [order[1]]: order[2] }] }),
  };
}

/** The reply, with a `note` if the text was read loosely, and the time of all the tries. */
export async function search(schema, state, facetSize, signal) {
  const [started, text] = [performance.now(), state.text];
  const readings = READINGS.slice(0, text.trim() ? undefined : 1);
  let [took, strictest] = [0, undefined];
  const timed = (reply) => ({ ...reply, took, elapsed: performance.now() - started });
  for (const { options, note } of readings) {
    const query = text.trim()
      ? { search_box: { query: text, prefix: true, ...options } }
      : { match_all: {} };
    const body = { query, ...request(schema, state, facetSize) };
    const reply = await call([schema.index, "_search"], { body, signal });
    took += reply.took;
    if (reply.hits.total.value > 0) return timed({ ...reply, note });
    strictest ??= reply;
  }
  return timed(strictest);
}
