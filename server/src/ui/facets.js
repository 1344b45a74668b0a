// Shows the facets, and the values that are chosen in them.

import { byId, element, fill, label, number } from "./dom.js";
import { go, link, toggling } from "./state.js";

const [FEW_VALUES, MANY_VALUES] = [6, 100];

/** The facets that show many values. */
const unfolded = new Set();

export const facetSize = (field) => (unfolded.has(field) ? MANY_VALUES : FEW_VALUES);

function choice(field, value, count, checked) {
  const id = encodeURIComponent(JSON.stringify([field, value]));
  const onchange = () => go(link(toggling(field, value)));
  return element(
    "label",
    {},
    element("input", { id, type: "checkbox", checked, onchange }),
    element("span", { dir: "auto" }, value || "(empty)"),
    count && element("small", {}, number(count)),
  );
}

function facet(field, { buckets, sum_other_doc_count: others }, chosen = []) {
  const counts = new Map(
    buckets.map((bucket) => [bucket.key_as_string ?? bucket.key, bucket.doc_count]),
  );
  const values = [...new Set([...counts.keys(), ...chosen])];
  const onclick = () => {
    if (!unfolded.delete(field)) unfolded.add(field);
    go(link({}), { replaces: true });
  };
  const fold = {
    id: encodeURIComponent(`more:${field}`),
    type: "button",
    className: "plain",
    onclick,
  };
  return (
    values.length &&
    element(
      "fieldset",
      {},
      element("legend", {}, label(field)),
      values.map((value) => choice(field, value, counts.get(value), chosen.includes(value))),
      (others > 0 || buckets.length > FEW_VALUES) &&
        element("button", fold, unfolded.has(field) ? "Fewer" : "More"),
    )
  );
}

export function showFacets({ facets }, { filters }, { aggregations }) {
  fill(
    byId("facets"),
    facets.map((field, at) => facet(field, aggregations[at].values, filters.get(field))),
  );
  byId("filters").hidden = !facets.length;
  byId("search").classList.toggle("faceted", facets.length > 0);
}

/** This needs no reply, so a filter that makes the search fail can still be removed. */
export function showChosen({ filters }) {
  const chip = (field, value) => {
    const text = `${label(field)}: ${value}`;
    return element(
      "a",
      { className: "chip", href: link(toggling(field, value)), ariaLabel: `Remove ${text}` },
      text,
    );
  };
  const chips = [...filters].flatMap(([field, values]) =>
    values.map((value) => chip(field, value)),
  );
  const clear = element("a", { href: link({ filters: new Map(), page: 1 }) }, "Clear all");
  fill(byId("chosen"), chips, chips.length > 1 && clear);
}
