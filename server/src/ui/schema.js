// Works out from an index's mapping and values what its titles, prose, facets and orders are.

import { call } from "./api.js";

const TITLES = ["title", "name", "headline", "subject", "label"];
const PROSE = ["body", "description", "text", "content", "summary", "abstract", "headings"];
const PLACES = ["url", "link", "path"];
const ORDERED = /^(long|integer|short|byte|double|date|(half_|scaled_)?float)$/;
const IDENTIFIER = /(^|[._])(id|sku|uuid)$/i;

const MAX_FIELDS = 24;
const MAX_FACETS = 8;
const PROBED_VALUES = 30;
const MAX_VALUE_LENGTH = 60;

/** Every field, with the name in the source that it takes its values from. */
function fieldsOf(properties = {}, prefix = "") {
  return Object.entries(properties).flatMap(([key, { type, index, properties, fields = {} }]) => {
    const name = prefix + key;
    if (properties) return fieldsOf(properties, `${name}.`);
    const inner = fieldsOf(fields, `${name}.`).map((field) => ({ ...field, source: name }));
    return [{ name, type, source: name }, ...inner].filter(() => index !== false);
  });
}

/** Whether a field's commonest values are short, and are shared by enough documents to narrow by. */
function isFacet(field, { buckets, sum_other_doc_count: others }) {
  if (!buckets.length || buckets.some(({ key }) => key.length > MAX_VALUE_LENGTH)) return false;
  const counted = buckets.reduce((sum, bucket) => sum + bucket.doc_count, 0);
  const isDeclared = field.name === field.source;
  if (isDeclared && others === 0) return true;
  return counted >= 1.2 * buckets.length && counted * 20 >= others;
}

async function chooseFacets(index, candidates, signal) {
  if (!candidates.length) return [];
  const probes = candidates.map(({ name }, at) => [
    at,
    { terms: { field: name, size: PROBED_VALUES } },
  ]);
  const body = { size: 0, track_total_hits: false, aggs: Object.fromEntries(probes) };
  const { aggregations } = await call([index, "_search"], { body, signal });
  return candidates.filter((field, at) => isFacet(field, aggregations[at])).slice(0, MAX_FACETS);
}

export async function readSchema(index, signal) {
  const [described] = Object.values(await call([index, "_mapping"], { signal }));
  const fields = fieldsOf(described?.mappings.properties);
  const named = (names) =>
    names.flatMap((name) => fields.find((field) => field.name.toLowerCase() === name)?.name ?? []);
  const [[title], prose, [place]] = [TITLES, PROSE, PLACES].map(named);
  const others = fields.filter(({ source }) => ![title, place, ...prose].includes(source));
  const ofType = (pattern) => others.filter(({ type }) => pattern.test(type)).slice(0, MAX_FIELDS);
  const isMeaningful = ({ source }) => !IDENTIFIER.test(source);
  const facets = await chooseFacets(
    index,
    ofType(/^(keyword|boolean)$/).filter(isMeaningful),
    signal,
  );
  const names = (list) => list.map(({ name }) => name);
  const orders = names(ofType(ORDERED).filter(isMeaningful));
  return {
    index,
    title,
    prose,
    place,
    texts: names(ofType(/^text$/)),
    facets: names(facets),
    orders,
  };
}
