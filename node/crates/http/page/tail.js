// The live tail.

import { getLines, parse } from "./api.js";
import { badge, find, make, pause, sentence, show } from "./dom.js";
import { literal, recordRow } from "./record.js";

/** @import { LogRecord, Visit } from "./api.js" */

const FIRST_RECORDS = 100;
const MAX_ROWS = 500;
const DRAW_EVERY_MILLIS = 200;
const RETRY_MILLIS = 2000;

const filter = find("filter", HTMLInputElement);
const [status, scroller, rows, placeholder, pauser] = [
  "tail-state",
  "scroller",
  "lines",
  "no-lines",
  "pause",
].map((id) => find(id, HTMLElement));

/** Holds the latest lines, and draws them now and then, so that a busy topic cannot freeze the page. */
class Tail {
  /** @type {string[]} */
  #waiting = [];
  #isPaused = false;
  /** @type {string | null} Why it is not connected. */
  #trouble = "Connecting…";
  #pattern;
  #sieve;
  #hasPartitions;

  /**
   * @param {string} text What a line must contain.
   * @param {boolean} hasPartitions
   */
  constructor(text, hasPartitions) {
    this.#pattern = text ? new RegExp(`(${literal(text)})`, "i") : null;
    // Most lines can be passed over without being parsed.
    this.#sieve = new RegExp(literal(JSON.stringify(text).slice(1, -1)), "i");
    this.#hasPartitions = hasPartitions;
    this.clear();
    this.#showStatus();
  }

  /** @param {string[]} lines */
  take(lines) {
    if (this.#trouble) {
      this.clear();
      this.report(null);
    }
    const last = lines.at(-1);
    if (last?.startsWith('{"error"')) throw new Error(parse(last).error);
    const wanted = lines.filter((line) => !this.#pattern || (this.#sieve.test(line) && this.#matches(line)));
    this.#waiting = this.#waiting.concat(wanted).slice(-MAX_ROWS);
  }

  draw() {
    if (this.#isPaused || this.#waiting.length === 0) return;
    /** @type {LogRecord[]} */
    const records = this.#waiting.splice(0).map((line) => parse(line));
    // They come a partition at a time.
    if (this.#hasPartitions) records.sort((one, other) => (one.time ?? "").localeCompare(other.time ?? ""));
    const isAtEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 40;
    rows.append(...records.map((record) => recordRow(record, this.#pattern)));
    while (rows.childElementCount > MAX_ROWS) rows.firstElementChild?.remove();
    placeholder.hidden = true;
    if (isAtEnd) scroller.scrollTop = scroller.scrollHeight;
  }

  clear() {
    this.#waiting = [];
    rows.replaceChildren();
    placeholder.hidden = false;
  }

  togglePause() {
    this.#isPaused = !this.#isPaused;
    this.#showStatus();
  }

  /** @param {string | null} trouble */
  report(trouble) {
    this.#trouble = trouble;
    this.#showStatus();
  }

  /** @param {string} line */
  #matches(line) {
    return this.#pattern?.test(JSON.parse(line).value ?? "");
  }

  #showStatus() {
    pauser.textContent = this.#isPaused ? "Resume" : "Pause";
    const state = this.#isPaused ? badge("warn", "Paused") : badge("good", "Live");
    const note = make(
      "span",
      { class: "soft" },
      ` · the latest ${MAX_ROWS} records are kept · times are UTC`,
    );
    show(status, ...(this.#trouble ? [badge("warn", this.#trouble)] : [state, note]));
  }
}

/** @param {Visit} visit */
export async function showTail({ state, topic, signal, go }) {
  filter.value = state.get("contains") ?? "";
  const tail = new Tail(filter.value, topic.partitions.length > 1);
  const choice = find("tail-topic", HTMLSelectElement);
  choice.onchange = filter.onchange = () => go({ topic: choice.value, contains: filter.value });
  pauser.onclick = () => tail.togglePause();
  find("clear", HTMLElement).onclick = () => tail.clear();
  const drawing = setInterval(() => signal.aborted || tail.draw(), DRAW_EVERY_MILLIS);

  const last = Math.ceil((FIRST_RECORDS * (filter.value ? 100 : 1)) / topic.partitions.length);
  const asked = { follow: "true", last: String(last) };
  while (!signal.aborted) {
    try {
      for await (const lines of getLines(`api/topics/${topic.name}/records`, asked, signal)) tail.take(lines);
    } catch (error) {
      // What a browser throws when a body breaks off.
      const cause = error instanceof TypeError ? "the connection was lost" : error;
      if (!signal.aborted) tail.report(`${sentence(cause)} Trying again…`);
    }
    await pause(RETRY_MILLIS, signal);
  }
  clearInterval(drawing);
}
