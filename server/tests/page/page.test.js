// The page in headless Chromium, against a real daemon. Counts are checked against the documents.

import assert from "node:assert/strict";
import { join } from "node:path";
import { after, before, test } from "node:test";

import { markup, products } from "./catalogue.js";
import { ROOT, settled, startBrowser, startDaemon, visit } from "./daemon.js";

let browser, daemon;

before(async () => {
  daemon = await startDaemon({ products, markup, manual: join(ROOT, "docs") });
  browser = await startBrowser();
});
after(() => Promise.all([browser?.close(), daemon?.stop()]));

const open = (t, query, options) => visit(t, browser, `${daemon.url}/_ui?${query}`, options);
const texts = (page, selector) => page.locator(selector).allTextContents();
const results = (wanted) => `${products.filter(wanted).length} results`;
const mentions = (word) => (product) =>
  `${product.name} ${product.description}`.toLowerCase().includes(word);

/** The line above the results, once they answer `action`. */
async function countAfter(page, action) {
  await action;
  await settled(page);
  return page.locator("#count").textContent();
}

test("typing finds unfinished and misspelt words, and says what that cost", async (t) => {
  const page = await open(t, "index=products");
  const type = (text) => countAfter(page, page.getByRole("searchbox").fill(text));
  assert.equal(await countAfter(page, page.keyboard.type("sext")), results(mentions("sextant")));
  assert.deepEqual(new Set(await texts(page, "h2 mark")), new Set(["sextant"]));
  assert.match(await page.locator("#cost").textContent(), /ms on the server.* thread/);
  assert.equal(await type("ketlte"), `${results(mentions("kettle"))} with similar spellings`);
  assert.equal(
    await type("red kettle"),
    results((own) => own.colour === "red" && mentions("kettle")(own)),
  );
  assert.equal(await type("kettle qqqqq"), `${results(mentions("kettle"))} with some of the words`);
  assert.equal(
    await type('"night watch" -storm'),
    results((own) => mentions("sweater")(own) && !mentions("storm")(own)),
  );
  assert.equal(await type('qqqqq "( \\'), "0 results");
});

test("a facet's values widen, facets narrow, and the URL holds it all", async (t) => {
  const page = await open(t, "index=products");
  const choose = (name) => countAfter(page, page.getByRole("checkbox", { name }).check());
  assert.deepEqual(await texts(page, "legend"), ["Brand", "Category", "Colour", "In stock"]);
  const brands = await texts(page, "fieldset:first-child label");
  await choose("Ithaka");
  assert.deepEqual(await texts(page, "fieldset:first-child label"), brands);
  const isBranded = ({ brand }) => brand === "Ithaka" || brand === "Aeolus";
  assert.equal(await choose("Aeolus"), results(isBranded));
  const narrowed = results((own) => isBranded(own) && !own.in_stock);
  assert.equal(await choose("false"), narrowed);
  assert.equal(await countAfter(page, page.reload()), narrowed);
  assert.equal(await page.locator(":checked[type=checkbox]").count(), 3);
  assert.equal(await countAfter(page, page.goBack()), results(isBranded));
  assert.equal(
    await countAfter(page, page.getByText("Clear all").click()),
    results(() => true),
  );
});

test("pages hold every hit once, in the chosen order", async (t) => {
  const page = await open(t, "index=products&q=kettle");
  await countAfter(page, page.getByLabel("Order").selectOption("price:desc"));
  const [prices, next] = [[], page.getByRole("link", { name: "Next" })];
  do prices.push(...(await texts(page, "dt:text-is('Price') + dd")).map(Number));
  while ((await next.count()) && (await countAfter(page, next.click())));
  assert.deepEqual(
    prices,
    products
      .filter(mentions("kettle"))
      .map(({ price }) => price)
      .sort((a, b) => b - a),
  );
});

test("markup in documents and in the URL stays text", async (t) => {
  const page = await open(
    t,
    `index=markup&q=cat&f.tag.keyword=${encodeURIComponent("<i>new</i>")}`,
  );
  assert.deepEqual(await texts(page, "#hits h2"), ["<b>R&D</b> cat"]);
  assert.deepEqual(await texts(page, ".snippet"), [markup[0].body]);
  assert.deepEqual(await texts(page, "mark"), ["cat", "cat"]);
  await countAfter(page, page.getByRole("searchbox").fill(""));
  assert.equal(await page.locator("main :is(b, i, img), #hits a").count(), 0);
  await countAfter(page, page.goto(`${daemon.url}/_ui?index=<b>x`));
  assert.match(await page.getByRole("alert").textContent(), /<b>x/);
});

test("a documentation site gets titles, paths and snippets, and no facets", async (t) => {
  const page = await open(t, "index=manual&q=storage+flush");
  const hit = page.locator("#hits li", {
    has: page.getByRole("heading", { name: "Storage", exact: true }),
  });
  assert.deepEqual(await texts(hit, ".place"), ["storage.md"]);
  assert.ok((await texts(hit, ".snippet mark")).length > 0);
  assert.deepEqual(await texts(page, "legend"), []);
});

test("the keyboard reaches a document, the box and a facet", async (t) => {
  const page = await open(t, "index=markup&q=dog");
  for (const key of ["ArrowDown", "Enter"]) await page.keyboard.press(key);
  await page.locator("pre", { hasText: "No feline here." }).waitFor();
  await page.keyboard.press("/");
  assert.equal(await page.locator(":focus").inputValue(), "dog");
  await countAfter(page, page.getByRole("checkbox").press("Space"));
  assert.ok(await page.locator(":focus").isChecked());
});

test("on a phone nothing overflows, and the facets fold", async (t) => {
  const phone = { viewport: { width: 340, height: 700 }, hasTouch: true, colorScheme: "dark" };
  const page = await open(t, "index=products", phone);
  const width = () => page.evaluate(() => document.documentElement.scrollWidth);
  assert.ok(await page.locator("#facets").isHidden());
  await page.getByRole("button", { name: "Filters" }).tap();
  const found = await countAfter(page, page.getByRole("checkbox", { name: "Galley" }).tap());
  assert.equal(
    found,
    results(({ category }) => category === "Galley"),
  );
  assert.ok((await width()) <= 340);
  await countAfter(page, page.getByRole("link", { name: "Status" }).tap());
  assert.ok((await width()) <= 340);
});

test("the status lists indexes and nodes, and leads to a search", async (t) => {
  const page = await open(t, "view=status");
  assert.match(await page.getByRole("row", { name: "products" }).innerText(), /green\s+420\s/);
  assert.match(await page.getByRole("row", { name: "nostosd" }).innerText(), /leader/);
  assert.equal(
    await countAfter(page, page.getByRole("link", { name: "markup" }).click()),
    "2 results",
  );
});

test("a daemon that wants a key gets a prompt, and a search key is enough", async (t) => {
  const locked = await startDaemon({ markup, products }, { NOSTOS_REQUIRE_KEYS: "true" });
  t.after(locked.stop);
  const headers = {
    authorization: `ApiKey ${await locked.adminKey()}`,
    "content-type": "application/json",
  };
  const body = JSON.stringify({ name: "page", role: "search", indexes: ["products"] });
  const { encoded } = await (
    await fetch(`${locked.url}/_security/api_key`, { method: "POST", headers, body })
  ).json();
  const page = await visit(t, browser, `${locked.url}/_ui`);
  const enter = (key) => countAfter(page, page.keyboard.type(`${key}\n`));
  await enter("wrong");
  assert.match(await page.getByRole("alert").textContent(), /not known/);
  assert.equal(await enter(encoded), "420 results");
  assert.deepEqual(await texts(page, "#index option"), ["products"]);
  assert.ok(!page.url().includes(encodeURIComponent(encoded)));
});

test("without an index it says how to make one", async (t) => {
  const empty = await startDaemon({});
  t.after(empty.stop);
  assert.ok(
    await (await visit(t, browser, `${empty.url}/_ui/`)).getByText("idxtool build").isVisible(),
  );
});
