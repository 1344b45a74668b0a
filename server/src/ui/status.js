// Shows the state of the cluster, its indexes and its nodes.

import { call, forgetKey, hasKey } from "./api.js";
import { byId, counted, element, fill, number, size } from "./dom.js";
import { link, opening } from "./state.js";

const health = (colour, label = colour) =>
  element("span", { className: `health ${colour}` }, label);
const amount = (format, value) => (value == null ? "" : format(value));
const indexLink = (index) =>
  element("a", { id: encodeURIComponent(`index:${index}`), href: link(opening(index)) }, index);

/** Each column's heading, its cell, and whether it holds numbers. */
const INDEX_COLUMNS = [
  ["Index", (row) => indexLink(row.name)],
  ["Health", (row) => health(row.health)],
  ["Documents", (row) => amount(number, row.documents), true],
  ["Deleted", (row) => amount(number, row.deleted), true],
  ["Size", (row) => amount(size, row.bytes), true],
  ["Shards", (row) => number(row.shards.length), true],
];
const NODE_COLUMNS = [
  ["Node", (row) => row.name],
  ["State", (row) => health(row.up ? "green" : "red", nodeState(row))],
  ["Version", (row) => row.version],
  ["Shards", (row) => (row.up ? number(row.shards) : ""), true],
];
const SHARD_COLUMNS = [
  ["Index", (row) => row.index],
  ["Shard", (row) => number(row.shard), true],
  ["Documents", (row) => amount(number, row.copies.find((copy) => copy.primary)?.documents), true],
  ["Copies", (row) => row.copies.map(showCopy)],
];
const COPY_COLOURS = { STARTED: "green", UNASSIGNED: "red" };

function nodeState({ up, master, standing }) {
  if (standing === "leaving") return standing;
  if (!up) return "down";
  return master ? "leader" : "member";
}

function showCopy({ node, primary, state }) {
  const notes = [primary && "leads", state !== "STARTED" && state.toLowerCase()];
  const label = [node, ...notes.filter(Boolean)].join(", ");
  return element("div", {}, health(COPY_COLOURS[state] ?? "yellow", label));
}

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
  const { status, nodes, indices } = await call(["_cluster", "status"], { signal });
  const shards = indices.flatMap(({ name, shards }) =>
    shards.map((copies, shard) => ({ index: name, shard, copies })),
  );
  const onclick = () => {
    forgetKey();
    location.reload();
  };
  fill(
    byId("status"),
    element(
      "p",
      {},
      element("strong", {}, "nostos"),
      health(status),
      counted(nodes.filter((node) => node.up).length, "node"),
    ),
    listing("Indexes", INDEX_COLUMNS, indices),
    listing("Nodes", NODE_COLUMNS, nodes),
    nodes.length > 1 && listing("Shards", SHARD_COLUMNS, shards),
    hasKey() && element("button", { id: "forget", type: "button", onclick }, "Forget the key"),
  );
}
