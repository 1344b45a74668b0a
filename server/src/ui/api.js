// Calls the daemon's public HTTP API, with the key if one was given.

const KEY = "nostos-key";

export const hasKey = () => sessionStorage.getItem(KEY) !== null;
export const setKey = (key) => sessionStorage.setItem(KEY, key);
export const forgetKey = () => sessionStorage.removeItem(KEY);

/** Numbers keep the digits that they were sent with, where a double would lose some. */
function keepDigits(_name, value, context) {
  const isTooLong = Number.isInteger(value) && !Number.isSafeInteger(value);
  return isTooLong && context ? context.source : value;
}

/** The text of the reply to `path`, a list of its parts. An error has the reply's `status`. */
export async function fetchText(path, { query, body, signal } = {}) {
  const url = `/${path.map(encodeURIComponent).join("/")}?${new URLSearchParams(query)}`;
  const headers = { "content-type": "application/json" };
  if (hasKey()) headers.authorization = `ApiKey ${sessionStorage.getItem(KEY)}`;
  const request = { method: body ? "POST" : "GET", headers, body: JSON.stringify(body), signal };
  // With credentials, the browser would answer a 401 with a dialog of its own.
  const reply = await fetch(url, { ...request, credentials: "omit" }).catch((cause) => {
    throw signal?.aborted ? cause : new Error("The server does not answer.");
  });
  const text = await reply.text();
  if (reply.ok) return text;
  const isJson = reply.headers.get("content-type")?.includes("json");
  const reason =
    (isJson && JSON.parse(text).error?.reason) || `The server answered ${reply.status}.`;
  throw Object.assign(new Error(reason), { status: reply.status });
}

export const call = async (path, options) => JSON.parse(await fetchText(path, options), keepDigits);

/** The rows of a `_cat` table. */
export const table = (name, signal) =>
  call(["_cat", name], { query: { format: "json", bytes: "b" }, signal });
