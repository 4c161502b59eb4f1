// Talks to the node. Paths are relative, so that a proxy can put the page under a prefix.

/**
 * @typedef {object} LogRecord
 * @property {number} partition
 * @property {number | bigint} offset
 * @property {string | null} time
 * @property {string} [key]
 * @property {string | null} value
 * @property {string} [value_base64]
 *
 * @typedef {object} Topic
 * @property {string} name
 * @property {boolean} readable
 * @property {boolean} indexed
 * @property {number | bigint} records
 * @property {number} bytes
 * @property {unknown[]} partitions
 *
 * @typedef {object} Visit What a view is shown with.
 * @property {URLSearchParams} state The parameters of the page's address.
 * @property {Topic} topic
 * @property {AbortSignal} signal Fires when the address changes.
 * @property {(changes: Record<string, string>) => string} link The address with these changes.
 * @property {(changes: Record<string, string>) => void} go
 */

export class Refusal extends Error {
  /** @param {{error: string, place?: {start: number, end: number}}} answer */
  constructor(answer) {
    super(answer.error);
    this.place = answer.place;
  }
}

/**
 * Parses JSON, and lets `convert` see each number as it was written, since a double may not hold it.
 * @param {string} text
 * @param {(source: string, value: number) => unknown} convert
 * @returns {any}
 */
export function parse(text, convert = exactInteger) {
  /** @type {(key: string, value: unknown, context?: {source: string}) => unknown} */
  const revive = (_, value, context) =>
    typeof value === "number" && context ? convert(context.source, value) : value;
  return JSON.parse(text, revive);
}

/** @type {(source: string, value: number) => number | bigint} */
const exactInteger = (source, value) =>
  Number.isSafeInteger(value) || !/^-?\d+$/.test(source) ? value : BigInt(source);

/**
 * @param {string} path
 * @param {Record<string, string>} parameters Empty ones are left out.
 * @param {AbortSignal} signal
 */
async function request(path, parameters, signal) {
  // Unlike the document's base, this has no password in it, which `fetch` would refuse.
  const url = new URL(path, location.origin + location.pathname);
  url.search = String(new URLSearchParams(Object.entries(parameters).filter(([, value]) => value)));
  const response = await fetch(url, { signal }).catch(() => {
    throw new Error("the node does not answer; check that it is running");
  });
  if (response.ok) return response;
  const fallback = { error: `the request failed with status ${response.status}` };
  throw new Refusal(await response.json().catch(() => fallback));
}

/** @type {(path: string, parameters: Record<string, string>, signal: AbortSignal) => Promise<any>} */
export const get = async (...asked) => parse(await (await request(...asked)).text());

/**
 * Yields the lines of an answer as they come, and first none, to say that it has begun.
 * @param {string} path
 * @param {Record<string, string>} parameters
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<string[]>}
 */
export async function* getLines(path, parameters, signal) {
  const { body } = await request(path, parameters, signal);
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  let partial = "";
  yield [];
  for (let chunk = await reader?.read(); chunk?.value; chunk = await reader?.read()) {
    const lines = chunk.value.split("\n");
    lines[0] = partial + lines[0];
    partial = lines.pop() ?? "";
    yield lines;
  }
}
