// Builds elements, and writes numbers and times. Strings only ever become text nodes.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} attributes
 * @param {...(Node | string)} children
 */
export function make(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 */
export function find(id, type) {
  const element = document.getElementById(id);
  if (!(element instanceof type)) throw new Error(`the page has no ${type.name} #${id}`);
  return element;
}

/**
 * Fills an element, and hides it if there is nothing to show.
 * @param {HTMLElement} element
 * @param {...(Node | string)} children
 */
export function show(element, ...children) {
  element.replaceChildren(...children);
  element.hidden = children.length === 0;
}

/**
 * A word with a dot in the colour of its tone.
 * @param {"good" | "warn" | "bad"} tone
 * @param {string} text
 */
export const badge = (tone, text) => make("span", { class: `state ${tone}` }, text);

/** @param {number | bigint} value */
export const grouped = (value) => value.toLocaleString("en");

/**
 * @param {number | bigint} value
 * @param {string} noun
 */
export const counted = (value, noun) => `${grouped(value)} ${noun}${value === 1 ? "" : "s"}`;

/** @param {number} bytes */
export function size(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), units.length - 1);
  return `${(bytes / 1024 ** power).toFixed(power ? 1 : 0)} ${units[power]}`;
}

/** @param {number} seconds */
export function duration(seconds) {
  /** @type {[number, string][]} */
  const units = [
    [86400, "day"],
    [3600, "hour"],
    [60, "minute"],
    [1, "second"],
  ];
  const [length, noun] = units.find(([length]) => seconds >= length) ?? [0.001, "millisecond"];
  return counted(Number((seconds / length).toPrecision(3)), noun);
}

/**
 * As `2027-01-02 10:00:00.000`, in UTC.
 * @param {number} millis
 */
export const moment = (millis) => new Date(millis).toISOString().replace("T", " ").slice(0, -1);

/** @param {unknown} error */
export function sentence(error) {
  const text = error instanceof Error ? error.message : String(error);
  return `${text.charAt(0).toUpperCase()}${text.slice(1)}.`;
}

/**
 * Resolves after a while, or at once when the view is left.
 * @param {number} millis
 * @param {AbortSignal} signal
 */
export function pause(millis, signal) {
  return new Promise((resolve) => {
    const end = () => {
      signal.removeEventListener("abort", end);
      resolve(undefined);
    };
    signal.addEventListener("abort", end);
    setTimeout(end, millis);
  });
}
