// Shows the state of the cluster, its indexes and its nodes.

import { call, forgetKey, hasKey, table } from "./api.js";
import { byId, counted, element, fill, number, size } from "./dom.js";
import { link, opening } from "./state.js";

const health = (colour) => element("span", { className: `health ${colour}` }, colour);
const amount = (format, value) => (value == null ? "" : format(value));
const indexLink = (index) =>
  element("a", { id: encodeURIComponent(`index:${index}`), href: link(opening(index)) }, index);

/** Each column's heading, its cell, and whether it holds numbers. */
const INDEX_COLUMNS = [
  ["Index", (row) => indexLink(row.index)],
  ["Health", (row) => health(row.health)],
  ["Documents", (row) => amount(number, row["docs.count"]), true],
  ["Deleted", (row) => amount(number, row["docs.deleted"]), true],
  ["Size", (row) => amount(size, row["store.size"]), true],
];
const NODE_COLUMNS = [
  ["Node", (row) => row.name],
  ["Role", (row) => (row.master === "*" ? "leader" : "member")],
  ["Version", (row) => row.version],
];

function listing(heading, columns, rows) {
  const cell = (tag, content, isNumber) =>
    element(tag, { className: isNumber ? "number" : "" }, content);
  const head = element(
    "tr",
    {},
    columns.map(([name, , isNumber]) => cell("th", name, isNumber)),
  );
  const line = (row) =>
    element(
      "tr",
      {},
      columns.map(([, show, isNumber]) => cell("td", show(row), isNumber)),
    );
  const content = element(
    "table",
    {},
    element("thead", {}, head),
    element("tbody", {}, rows.map(line)),
  );
  return element("div", { className: "panel" }, element("h2", {}, heading), content);
}

export async function showStatus(signal) {
  const asked = [
    call(["_cluster", "health"], { signal }),
    table("indices", signal),
    table("nodes", signal),
  ];
  const [cluster, indexes, nodes] = await Promise.all(asked);
  const onclick = () => {
    forgetKey();
    location.reload();
  };
  fill(
    byId("status"),
    element(
      "p",
      {},
      element("strong", {}, cluster.cluster_name),
      health(cluster.status),
      counted(cluster.number_of_nodes, "node"),
    ),
    listing("Indexes", INDEX_COLUMNS, indexes),
    listing("Nodes", NODE_COLUMNS, nodes),
    hasKey() && element("button", { id: "forget", type: "button", onclick }, "Forget the key"),
  );
}
