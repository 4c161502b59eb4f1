// When the hits were. A click, a drag or the keyboard picks a span of time.

import { counted, duration, grouped, make, moment } from "./dom.js";

/** @typedef {{start: string, step_us: number, counts: number[]}} Histogram */

const LABEL_PIXELS = 170;

/**
 * @param {Histogram} histogram
 * @param {number} width In pixels.
 * @param {(since: string, until: string) => void} zoom
 */
export function drawHistogram({ start, step_us, counts }, width, zoom) {
  const step = step_us / 1000;
  const timeOf = (/** @type {number} */ at) => Date.parse(start) + at * step;
  const digits = step >= 86_400_000 ? 10 : step >= 60_000 ? 16 : step >= 1000 ? 19 : 23;
  const nameOf = (/** @type {number} */ at) => moment(timeOf(at)).slice(0, digits);
  const most = Math.max(...counts, 1);
  const hint = `Hits per ${duration(step / 1000).replace(/^1 /, "")}, UTC. Click or drag to zoom in.`;
  const readout = make("span", {}, hint);

  /** @type {(one: number, other: number) => void} */
  const pick = (one, other) => {
    // The end of a range is part of it, so it is the bucket's last microsecond.
    zoom(nameOf(Math.min(one, other)), `${moment(timeOf(Math.max(one, other) + 1) - 1)}999`);
  };
  /** @type {number | null} */
  let anchor = null;

  const bars = counts.map((count, at) => {
    const label = `${nameOf(at)}: ${counted(count, "hit")}`;
    const fill = make("span", {});
    fill.style.height = count ? `max(2px, ${(100 * count) / most}%)` : "0";
    const bar = make("button", { "aria-label": label, tabindex: at === 0 ? "0" : "-1" }, fill);
    bar.onclick = () => pick(at, at);
    bar.onfocus = () => (readout.textContent = label);
    bar.onpointerdown = () => (anchor = at);
    bar.onpointerup = () => anchor !== null && anchor !== at && pick(anchor, at);
    bar.onpointerenter = () => {
      readout.textContent = label;
      choose(at);
    };
    bar.onkeydown = (event) => {
      const next = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: counts.length - 1 }[event.key];
      if (next === undefined) return;
      event.preventDefault();
      bars[next]?.focus();
    };
    return bar;
  });

  /** @param {number} end Where the drag has got to. */
  function choose(end) {
    const isChosen = (/** @type {number} */ at) => anchor !== null && (at - anchor) * (at - end) <= 0;
    bars.forEach((bar, at) => bar.classList.toggle("chosen", isChosen(at)));
  }

  const chart = make("div", { class: "bars", role: "toolbar", "aria-label": "Hits over time" }, ...bars);
  chart.onpointerup = chart.onpointerleave = () => {
    anchor = null;
    choose(0);
    readout.textContent = hint;
  };

  const axis = make("div", { class: "axis", "aria-hidden": "true" });
  const every = Math.ceil(counts.length / Math.max(1, Math.floor(width / LABEL_PIXELS)));
  for (let at = 0; at < counts.length; at += every) {
    const span = Math.min(every, counts.length - at);
    const tick = make("span", {}, span * (width / counts.length) > digits * 7.5 ? nameOf(at) : "");
    tick.style.width = `${(100 * span) / counts.length}%`;
    axis.append(tick);
  }
  return [make("figcaption", {}, make("span", {}, grouped(most)), readout), chart, axis];
}
