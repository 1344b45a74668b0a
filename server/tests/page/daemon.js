// Starts a daemon on a port of its own, and a browser that reports whatever goes wrong on a page.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

export const ROOT = resolve(import.meta.dirname, "../../..");
const BINARIES = resolve(ROOT, process.env.CARGO_TARGET_DIR ?? "target", "debug");

/** `indexes` has for each name a list of documents, or the path of a folder of pages. */
export async function startDaemon(indexes, environment = {}) {
  const data = mkdtempSync(join(tmpdir(), "nostos-page-"));
  for (const [name, source] of Object.entries(indexes)) {
    const input = Array.isArray(source)
      ? source.map((one) => JSON.stringify(one)).join("\n")
      : undefined;
    execFileSync(join(BINARIES, "idxtool"), ["build", join(data, name), input ? "-" : source], {
      input,
    });
  }
  const flags = ["--data", data, "--listen", "127.0.0.1:0"];
  const child = spawn(join(BINARIES, "nostosd"), flags, { env: environment });
  const firstMatch = async (stream, pattern) => {
    for await (const line of createInterface(stream)) {
      if (pattern.test(line)) return line.match(pattern)[1];
    }
    assert.fail(`the daemon never printed ${pattern}`);
  };
  const url = await firstMatch(child.stderr, /listening on (http:\/\/[\d.:]+)/);
  child.stderr.resume();
  const stop = async () => {
    child.kill();
    await once(child, "exit");
    rmSync(data, { recursive: true });
  };
  return { url, stop, adminKey: () => firstMatch(child.stdout, /admin key: (\S+)/) };
}

export function startBrowser() {
  const onPath = () =>
    execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  return chromium.launch({
    executablePath: process.env.CHROMIUM ?? onPath(),
    args: ["--disable-quic"],
  });
}

/** Opens a page. The test fails on an exception, a breach of the policy or a request to elsewhere. */
export async function visit(test, browser, url, options = {}) {
  const [page, problems] = [await browser.newPage(options), []];
  page.on("pageerror", (error) => problems.push(error.message));
  page.on(
    "console",
    (line) => /Content Security|Trusted/.test(line.text()) && problems.push(line.text()),
  );
  page.on(
    "request",
    (sent) => new URL(sent.url()).origin === new URL(url).origin || problems.push(sent.url()),
  );
  test.after(async () => {
    await page.close();
    assert.deepEqual(problems, []);
  });
  await page.goto(url);
  await settled(page);
  return page;
}

export const settled = (page) => page.locator("body[aria-busy=false]").waitFor();
