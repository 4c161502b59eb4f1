// One record as a row, which opens to show all of it.

import { parse } from "./api.js";
import { grouped, make } from "./dom.js";

/** @import { LogRecord } from "./api.js" */

const CLOSED_CHARS = 1000;
const OPEN_CHARS = 200_000;
const MAX_FIELDS = 500;
const MAX_TERM_CHARS = 200;

/**
 * Shows control characters, and those that would reorder the text around them.
 * @param {string} text
 */
function visible(text) {
  const hidden = /[^\P{Cc}\t\n]|[\u202a-\u202e\u2066-\u2069]/gu;
  return text.replace(/\r(?=\n|$)/g, "").replace(hidden, (char) => `\\u{${char.charCodeAt(0).toString(16)}}`);
}

/**
 * @param {string} text
 * @param {number} limit
 * @param {RegExp | null} pattern Has one group, around what is to be marked.
 */
function marked(text, limit, pattern) {
  const shown = visible(text.slice(0, limit));
  const parts = pattern ? shown.split(pattern) : [shown];
  const fragment = document.createDocumentFragment();
  parts.forEach((part, at) => fragment.append(at % 2 ? make("mark", {}, part) : part));
  if (text.length > limit) fragment.append(` … ${grouped(text.length - limit)} more characters`);
  return fragment;
}

/**
 * The paths and values in a JSON object, with numbers as they were written.
 * @param {string} text
 * @returns {[string, string][]}
 */
function fieldsOf(text) {
  /** @type {(path: string, value: unknown) => [string, string][]} */
  const walk = (path, value) => {
    if (Array.isArray(value)) return value.flatMap((item) => walk(path, item));
    if (typeof value !== "object" || value === null) return [[path, String(value)]];
    return Object.entries(value).flatMap(([name, item]) => walk(path ? `${path}.${name}` : name, item));
  };
  try {
    const isObject = text.length <= OPEN_CHARS && text.trimStart().startsWith("{");
    return isObject
      ? walk(
          "",
          parse(text, (source) => source),
        )
      : [];
  } catch {
    return [];
  }
}

/**
 * @param {LogRecord} record
 * @param {RegExp | null} pattern
 * @param {((field: string, value: string) => void) | undefined} narrow
 */
function details(record, pattern, narrow) {
  const fields = fieldsOf(record.value ?? "");
  const rows = fields.slice(0, MAX_FIELDS).map(([field, value]) => {
    const row = make("tr", {}, make("th", { scope: "row" }, visible(field)), make("td", {}, visible(value)));
    if (narrow) {
      const label = `Search for this ${field}`;
      const button = make("button", { title: label, "aria-label": label }, "+");
      button.onclick = () => narrow(field, value);
      const canBeFound = value !== "null" && value.length <= MAX_TERM_CHARS && /[\p{L}\p{N}]/u.test(value);
      row.prepend(make("td", {}, canBeFound ? button : ""));
    }
    return row;
  });
  const facts = [`Partition ${record.partition}`, `offset ${record.offset}`, record.time ?? "no valid time"];
  if (record.key !== undefined) facts.push(`key ${visible(record.key.slice(0, CLOSED_CHARS))}`);
  if (fields.length > MAX_FIELDS) facts.push(`the first ${MAX_FIELDS} of ${grouped(fields.length)} fields`);
  const whole = make("div", { class: "whole" }, make("p", {}, facts.join(" · ")));
  if (rows.length > 0) whole.append(make("table", {}, ...rows));
  whole.append(make("pre", {}, marked(record.value ?? "", OPEN_CHARS, pattern)));
  if (record.value_base64) {
    const exact = make("pre", {}, marked(record.value_base64, OPEN_CHARS, null));
    whole.append(make("p", {}, "It is not UTF-8. Its bytes in Base64:"), exact);
  }
  return whole;
}

/**
 * @param {LogRecord} record
 * @param {RegExp | null} pattern
 * @param {(field: string, value: string) => void} [narrow] Adds a field to the query.
 */
export function recordRow(record, pattern, narrow) {
  const { time, value } = record;
  const absent = make("span", { class: "soft" }, value === null ? "(no value)" : "(empty)");
  const text = make("span", { class: "text" }, value ? marked(value, CLOSED_CHARS, pattern) : absent);
  const stamp = make("time", {}, time?.replace("T", " ").slice(0, -4) ?? "-");
  const row = make("details", {}, make("summary", {}, stamp, text));
  row.addEventListener("toggle", () => row.append(details(record, pattern, narrow)), { once: true });
  return make("li", {}, row);
}

/** @param {string} text */
export const literal = (text) => text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
