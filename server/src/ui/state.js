// The state of the page, which is all in its URL.

const FILTER = "f.";

export function readState() {
  const params = new URLSearchParams(location.search);
  const [view, index, text, sort] = ["view", "index", "q", "sort"].map(
    (name) => params.get(name) ?? "",
  );
  const names = [...params.keys()].filter((name) => name.startsWith(FILTER));
  const filters = new Map(names.map((name) => [name.slice(FILTER.length), params.getAll(name)]));
  const page = Math.max(1, Number.parseInt(params.get("page"), 10) || 1);
  return { view, index, text, sort, filters, page };
}

/** The URL of the present state with `changes`. */
export function link(changes) {
  const { view, index, text, sort, filters, page } = { ...readState(), ...changes };
  const single = Object.entries({ view, index, q: text, sort, page: page > 1 && page });
  const params = new URLSearchParams(single.filter(([, value]) => value));
  for (const [field, values] of filters) {
    for (const value of values) params.append(FILTER + field, value);
  }
  return `?${params}`;
}

/** The changes that lead to the start of another index. */
export const opening = (index) => ({ view: "", index, sort: "", filters: new Map(), page: 1 });

/** The changes that choose a facet's value, or let it go. */
export function toggling(field, value) {
  const { filters } = readState();
  const values = filters.get(field) ?? [];
  filters.set(
    field,
    values.includes(value) ? values.filter((own) => own !== value) : [...values, value],
  );
  return { filters, page: 1 };
}

/** Moves to `url`, and tells the page as the Back button does. */
export function go(url, { replaces = false } = {}) {
  history[replaces ? "replaceState" : "pushState"](null, "", url);
  dispatchEvent(new PopStateEvent("popstate"));
}
