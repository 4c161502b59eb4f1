// The node's health, disks, amplification and topics.

import { get } from "./api.js";
import { badge, counted, duration, find, grouped, make, pause, sentence, size } from "./dom.js";

/**
 * @import { Topic } from "./api.js"
 * @typedef {Record<typeof KINDS[number] | "written" | "read", number> & {amplification: number | null}} Traffic
 * @typedef {{id: number, tier: string, state: string, leaving: boolean, used_bytes: number,
 *   path: string | null, model: string | null, serial: string | null}} Disk
 *
 * @typedef {object} Status
 * @property {string} health
 * @property {boolean} full
 * @property {string[]} problems
 * @property {string | null} next_step
 * @property {number} ssd_losses
 * @property {number} hdd_losses
 * @property {string} wal_code
 * @property {string} data_code
 * @property {number} used_bytes
 * @property {number} free_bytes
 * @property {Disk[]} disks
 * @property {Traffic} ssd
 * @property {Traffic} hdd
 * @property {{done_bytes: number, left_bytes: number, starts_in_seconds: number | null,
 *   obstacle: string | null} | null} rebuild
 * @property {{done_bytes: number | null, total_bytes: number | null, finished_seconds_ago: number | null,
 *   repaired_blocks: number}} scrub
 */

const KINDS = /** @type {const} */ (["payload", "parity", "padding", "metadata", "upkeep"]);
const REFRESH_MILLIS = 3000;

/** @param {string} word A disk's state, or the store's health. */
const stateBadge = (word) =>
  badge(word === "ok" ? "good" : ["slow", "degraded"].includes(word) ? "warn" : "bad", word);

/** @param {Status} status */
export const healthBadge = ({ health, full }) =>
  health === "ok" && !full ? badge("good", "healthy") : stateBadge(full ? "full" : health);

/**
 * A bar of coloured parts. It only repeats figures that stand beside it.
 * @param {[string, number][]} parts
 * @param {number} whole
 */
function share(parts, whole) {
  const pieces = parts.map(([kind, amount]) => {
    const piece = make("span", { class: kind });
    piece.style.width = `${(100 * amount) / Math.max(whole, 1)}%`;
    return piece;
  });
  return make("div", { class: "share", "aria-hidden": "true" }, ...pieces);
}

/**
 * @param {string} title
 * @param {Node | string} value
 * @param {...(Node | string)} notes
 */
function figure(title, value, ...notes) {
  const lines = notes.map((note) => (typeof note === "string" ? make("p", {}, note) : note));
  return make("div", { class: "card" }, make("h2", {}, title), make("strong", {}, value), ...lines);
}

/**
 * @param {string} title
 * @param {string} alignment For each column, `<` or `>`.
 * @param {(Node | string)[]} heads
 * @param {(Node | string)[][]} rows
 */
function sheet(title, alignment, heads, rows) {
  /** @type {(tag: "th" | "td", cells: (Node | string)[]) => Node} */
  const row = (tag, cells) =>
    make(
      "tr",
      {},
      ...cells.map((cell, at) => make(tag, alignment[at] === ">" ? { class: "number" } : {}, cell)),
    );
  const body = make("tbody", {}, ...rows.map((cells) => row("td", cells)));
  const table = make("table", { "aria-label": title }, make("thead", {}, row("th", heads)), body);
  return make("div", { class: "card sheet" }, make("h2", {}, title), table);
}

/** @param {Status} status */
function notices({ health, problems, next_step, rebuild }) {
  const lines = problems.map((problem) => make("p", {}, sentence(problem)));
  if (rebuild) {
    const start = rebuild.starts_in_seconds
      ? `starts in ${duration(rebuild.starts_in_seconds)}`
      : "under way";
    const state = rebuild.obstacle ? `held up: ${rebuild.obstacle}` : start;
    lines.push(
      make("p", {}, `Rebuild: ${size(rebuild.done_bytes)} done, ${size(rebuild.left_bytes)} left; ${state}.`),
    );
  }
  if (next_step) {
    const parts = next_step.split("`").map((part, at) => (at % 2 ? make("code", {}, part) : part));
    lines.push(make("p", {}, make("strong", {}, "Next step: "), ...parts));
  }
  return lines.length
    ? [make("div", { class: `notice ${health === "damaged" ? "bad" : "warn"}` }, ...lines)]
    : [];
}

/** @param {Status} status */
function figures(status) {
  const { used_bytes, free_bytes, scrub, ssd, hdd } = status;
  const hasSsds = status.disks.some((disk) => disk.tier === "ssd");
  const losses = [...(hasSsds ? [counted(status.ssd_losses, "SSD")] : []), counted(status.hdd_losses, "HDD")];
  /** @type {(tier: string, traffic: Traffic, code: string) => Node} */
  const amplification = (tier, { amplification }, code) =>
    amplification === null
      ? figure(`${tier} amplification`, "–", "No records have reached these disks")
      : figure(
          `${tier} amplification`,
          `${amplification.toFixed(2)}×`,
          `Bytes written per byte, code ${code}`,
        );
  const finished = scrub.finished_seconds_ago;
  const scrubbed = scrub.total_bytes
    ? `${Math.floor((100 * (scrub.done_bytes ?? 0)) / scrub.total_bytes)}% done`
    : finished === null
      ? "None yet"
      : `${duration(Math.max(finished, 1))} ago`;
  const fill = share([["payload", used_bytes]], used_bytes + free_bytes);
  return make(
    "div",
    { class: "figures" },
    figure("Health", healthBadge(status), `Survives the loss of ${losses.join(" and ")}`),
    figure("Space used", size(used_bytes), fill, `${size(free_bytes)} free, parity included`),
    amplification("SSD", ssd, status.wal_code),
    amplification("HDD", hdd, status.data_code),
    figure("Scrub", scrubbed, `${counted(scrub.repaired_blocks, "block")} repaired`),
  );
}

/** @param {Status} status */
function describe(status) {
  const traffic = Object.entries({ SSD: status.ssd, HDD: status.hdd }).map(([tier, bytes]) => [
    tier,
    share(
      KINDS.map((kind) => [kind, bytes[kind]]),
      bytes.written,
    ),
    ...[bytes.written, ...KINDS.map((kind) => bytes[kind]), bytes.read].map(size),
  ]);
  const keys = KINDS.map((kind) => make("span", { class: `key ${kind}` }, sentence(kind).slice(0, -1)));
  const disks = status.disks.map((disk) => [
    String(disk.id),
    disk.tier.toUpperCase(),
    make("span", {}, stateBadge(disk.state), disk.leaving ? ", leaving" : ""),
    disk.tier === "hdd" ? size(disk.used_bytes) : "–",
    make("code", {}, disk.path ?? "–"),
    [disk.model, disk.serial].filter(Boolean).join(", ") || "–",
  ]);
  return [
    ...notices(status),
    figures(status),
    sheet("Traffic", "<<>>>>>>>", ["Tier", "Shares", "Written", ...keys, "Read"], traffic),
    sheet("Disks", "<<<><<", ["ID", "Tier", "State", "Used", "Path", "Drive"], disks),
  ];
}

/** @param {Topic[]} topics */
function listTopics(topics) {
  const rows = topics.map(({ name, readable, indexed, records, bytes, partitions }) => [
    readable ? make("a", { href: `?${new URLSearchParams({ topic: name })}` }, name) : name,
    indexed ? "yes" : "no",
    grouped(partitions.length),
    grouped(records),
    size(bytes),
  ]);
  return rows.length
    ? [sheet("Topics", "<<>>>", ["Name", "Indexed", "Partitions", "Records", "Stored"], rows)]
    : [];
}

/** @param {AbortSignal} signal */
export async function showNode(signal) {
  const view = find("node", HTMLElement);
  const complain = (/** @type {unknown} */ error) => [make("p", { class: "notice bad" }, sentence(error))];
  while (!signal.aborted) {
    const parts = await Promise.all([
      get("api/status", {}, signal).then(describe, complain),
      get("api/topics", {}, signal).then(listTopics, () => []),
    ]);
    // Only what has changed is replaced, so that a selection or the focus stays.
    parts.flat().forEach((part, at) => {
      const old = view.children[at];
      if (signal.aborted || old?.isEqualNode(part)) return;
      if (old) old.replaceWith(part);
      else view.append(part);
    });
    while (!signal.aborted && view.children.length > parts.flat().length) view.lastElementChild?.remove();
    await pause(REFRESH_MILLIS, signal);
  }
}
