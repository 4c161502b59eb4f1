// The search view.

import { Refusal, get } from "./api.js";
import { counted, find, grouped, make, sentence, show } from "./dom.js";
import { drawHistogram } from "./histogram.js";
import { literal, recordRow } from "./record.js";

/**
 * @import { LogRecord, Visit } from "./api.js"
 * @import { Histogram } from "./histogram.js"
 * @typedef {{total: number, hits: LogRecord[], next: string | null, histogram?: Histogram,
 *   unindexed: number}} Found
 */

const BAR_PIXELS = 12;

const query = find("query", HTMLInputElement);
const range = find("range", HTMLSelectElement);
const since = find("since", HTMLInputElement);
const until = find("until", HTMLInputElement);
const [custom, failure, summary, results] = ["custom", "search-error", "summary", "results"].map((id) =>
  find(id, HTMLElement),
);

/**
 * The node would take a time without a zone as its own local time, but the page shows UTC.
 * @param {string} time
 */
function inUtc(time) {
  const [, date, clock] = /^(\d{4}-\d\d-\d\d)(?:[ T](\d\d:[\d:.]+))?$/.exec(time.trim()) ?? [];
  return date ? `${date}T${clock ?? "00:00"}Z` : time.trim();
}

/**
 * Roughly what the query looks for, to be marked in the hits. It decides nothing.
 * @param {string} text
 */
function patternOf(text) {
  const terms = text.matchAll(/(NOT\s+|-)?(?:[^\s:"()]+:)?(?:"((?:[^"\\]|\\.)*)"|[[{].*?[\]}]|([^\s()]+))/g);
  const words = [...terms].flatMap(([, not, phrase, word]) => {
    const term = (phrase ?? word ?? "").replace(/\\(.)/g, "$1");
    const stem = term.replace(/\*$/, "");
    if (not || !stem || /^(AND|OR|NOT|[<>].*)$/.test(word ?? "")) return [];
    const before = /^\w/.test(stem) ? "(?<![a-z0-9])" : "";
    return [before + literal(stem) + (/\w$/.test(term) ? "(?![a-z0-9])" : "")];
  });
  return words.length > 0 ? new RegExp(`(${words.join("|")})`, "i") : null;
}

/** @param {Visit} visit */
function prepareForm({ state, go }) {
  query.value = state.get("q") ?? "";
  since.value = state.get("since") ?? "";
  until.value = state.get("until") ?? "";
  const isListed = !until.value && [...range.options].some((option) => option.value === since.value);
  range.value = isListed ? since.value : "custom";
  custom.hidden = isListed;

  const form = find("search-form", HTMLFormElement);
  const topic = find("search-topic", HTMLSelectElement);
  form.onsubmit = (event) => {
    event.preventDefault();
    const [from, to] = custom.hidden ? [range.value, ""] : [since.value, until.value];
    go({ topic: topic.value, q: query.value, since: from, until: to, page: "" });
  };
  topic.onchange = () => form.requestSubmit();
  range.onchange = () => {
    custom.hidden = range.value !== "custom";
    if (custom.hidden) form.requestSubmit();
  };
}

/**
 * @param {unknown} error
 * @param {string} text The query.
 */
function showFailure(error, text) {
  const place = error instanceof Refusal ? error.place : undefined;
  show(failure, make("p", {}, sentence(error)));
  if (!place) return;
  // The node counts characters, and JavaScript the halves of some.
  const part = (/** @type {number[]} */ ...bounds) => [...text].slice(...bounds).join("");
  const end = Math.max(place.end, place.start + 1);
  const [before, fault] = [part(0, place.start), part(place.start, end)];
  failure.append(make("pre", {}, before, make("mark", {}, fault || "␣"), part(end)));
  query.setAttribute("aria-invalid", "true");
  query.focus();
  query.setSelectionRange(before.length, before.length + fault.length);
}

/** @param {Visit} visit */
function explainNoHits({ state, topic, link }) {
  if (topic.records === 0) return [make("h2", {}, "This topic has no records yet")];
  if (!state.has("since") && !state.has("until")) {
    const advice = "Words match whole; end one with * to match its beginning.";
    return [make("h2", {}, "Nothing matches"), make("p", {}, advice)];
  }
  const wider = make("a", { href: link({ since: "", until: "", page: "" }) }, "Search all time");
  const advice = "A record goes by its own time, which can be long before it arrived. ";
  return [make("h2", {}, "Nothing matches in this time range"), make("p", {}, advice, wider)];
}

/**
 * @param {Found} found
 * @param {Visit} visit
 */
function showFound({ total, hits, next, histogram, unindexed }, visit) {
  const { state, go, link } = visit;
  const text = state.get("q") ?? "";
  const missed = `Not searched in full: ${counted(unindexed, "record")}, not indexed yet, lost or too long.`;
  show(find("unindexed", HTMLElement), ...(unindexed ? [missed] : []));
  show(find("no-hits", HTMLElement), ...(hits.length === 0 ? explainNoHits(visit) : []));

  /** @type {(since: string, until: string) => void} */
  const zoom = (since, until) => go({ since, until, page: "" });
  const chart = histogram?.start && total > 0 ? drawHistogram(histogram, summary.clientWidth, zoom) : [];
  show(find("histogram", HTMLElement), ...chart);

  /** @type {(field: string, value: string) => void} */
  const narrow = (field, value) => {
    const term = `${field.replace(/[^\p{L}\p{N}_.@]/gu, "\\$&")}:"${value.replace(/["\\]/g, "\\$&")}"`;
    go({ q: `${/\bOR\b/.test(text) ? `(${text})` : text} ${term}`.trim(), page: "" });
  };
  const pattern = patternOf(text);
  show(find("hits", HTMLElement), ...hits.map((hit) => recordRow(hit, pattern, narrow)));

  const [newest, older] = ["newest", "older"].map((id) => find(id, HTMLAnchorElement));
  Object.assign(newest, { hidden: !state.has("page"), href: link({ page: "" }) });
  Object.assign(older, { hidden: !next, href: link({ page: next ?? "" }) });
}

/** @param {Visit} visit */
export async function showSearch(visit) {
  const { state, topic, signal } = visit;
  prepareForm(visit);
  show(failure);
  query.removeAttribute("aria-invalid");
  results.setAttribute("aria-busy", "true");
  summary.textContent = "Searching…";
  const asked = {
    q: query.value,
    since: inUtc(since.value),
    until: inUtc(until.value),
    page: state.get("page") ?? "",
    histogram: String(Math.max(20, Math.floor(summary.clientWidth / BAR_PIXELS))),
  };
  const began = performance.now();
  try {
    /** @type {Found} */
    const found = await get(`api/topics/${topic.name}/search`, asked, signal);
    const part = `, ${asked.page ? "an older" : "the newest"} ${grouped(found.hits.length)} shown`;
    const rest = `${found.hits.length < found.total ? part : ""} · ${Math.round(performance.now() - began)} ms`;
    show(summary, make("strong", {}, counted(found.total, "hit")), make("span", { class: "soft" }, rest));
    showFound(found, visit);
    results.hidden = false;
  } catch (error) {
    if (signal.aborted) return;
    summary.textContent = "";
    results.hidden = true;
    showFailure(error, asked.q);
  }
  results.removeAttribute("aria-busy");
}
