// Shows the view that the address asks for. All of the page's state is in the address.

import { get } from "./api.js";
import { find, make, pause, sentence, show } from "./dom.js";
import { healthBadge, showNode } from "./node.js";
import { showSearch } from "./search.js";
import { showTail } from "./tail.js";

/** @import { Topic } from "./api.js" */

const VIEWS = ["search", "tail", "node"];
const RETRY_MILLIS = 2000;
const HEALTH_EVERY_MILLIS = 15_000;

const trouble = find("trouble", HTMLElement);
let visit = new AbortController();

/** @param {Record<string, string>} changes An empty value removes a parameter. */
function link(changes) {
  const state = { ...Object.fromEntries(new URLSearchParams(location.search)), ...changes };
  return `?${new URLSearchParams(Object.entries(state).filter(([, value]) => value))}`;
}

/** @param {string} search */
function navigate(search) {
  if (search !== (location.search || "?")) history.pushState(null, "", search);
  scrollTo(0, 0);
  render();
}

/** @param {string | null} shown */
function reveal(shown) {
  for (const id of [...VIEWS, "welcome"]) find(id, HTMLElement).hidden = id !== shown;
}

/**
 * Waits until there is a topic to show.
 * @param {AbortSignal} signal
 * @returns {Promise<Topic[]>} None if the address has changed meanwhile.
 */
async function readableTopics(signal) {
  while (!signal.aborted) {
    try {
      /** @type {Topic[]} */
      const topics = await get("api/topics", {}, signal);
      show(trouble);
      if (topics.some((topic) => topic.readable)) return topics.filter((topic) => topic.readable);
      reveal("welcome");
    } catch (error) {
      if (!signal.aborted) show(trouble, sentence(error));
    }
    await pause(RETRY_MILLIS, signal);
  }
  return [];
}

/** @param {AbortSignal} signal */
async function watchHealth(signal) {
  while (!signal.aborted) {
    // Not every user may see it.
    const shown = await get("api/status", {}, signal).then(
      (status) => [healthBadge(status)],
      () => [],
    );
    if (!signal.aborted) show(find("health", HTMLElement), ...shown);
    await pause(HEALTH_EVERY_MILLIS, signal);
  }
}

async function render() {
  visit.abort();
  visit = new AbortController();
  const { signal } = visit;
  const state = new URLSearchParams(location.search);
  const view = VIEWS.find((name) => name === state.get("view")) ?? "search";
  for (const name of VIEWS) {
    const tab = find(`to-${name}`, HTMLAnchorElement);
    tab.href = link({ view: name === "search" ? "" : name });
    tab.ariaCurrent = name === view ? "page" : null;
  }
  watchHealth(signal);
  if (view === "node") {
    document.title = "Node · Stripelog";
    show(trouble);
    reveal(view);
    return showNode(signal);
  }

  const topics = await readableTopics(signal);
  if (signal.aborted) return;
  const name = state.get("topic") ?? topics[0].name;
  const topic = topics.find((topic) => topic.name === name);
  if (!topic) {
    const links = topics.flatMap(({ name }) => [
      " ",
      make("a", { href: link({ topic: name, page: "" }) }, name),
    ]);
    show(trouble, `There is no topic named “${name}” that you may read. There are:`, ...links.slice(0, 100));
    return reveal(null);
  }
  const choice = find(`${view}-topic`, HTMLSelectElement);
  choice.replaceChildren(...topics.map((topic) => make("option", {}, topic.name)));
  choice.value = name;
  document.title = [view === "tail" ? "Live tail" : state.get("q"), name, "Stripelog"]
    .filter(Boolean)
    .join(" · ");
  reveal(view);
  /** @type {(changes: Record<string, string>) => string} */
  const linkHere = (changes) => link({ topic: name, ...changes });
  const showView = view === "tail" ? showTail : showSearch;
  return showView({ state, topic, signal, link: linkHere, go: (changes) => navigate(linkHere(changes)) });
}

document.addEventListener("click", (event) => {
  const anchor = event.target instanceof Element ? event.target.closest("a") : null;
  if (!anchor || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  navigate(anchor.search || "?");
});
addEventListener("popstate", render);

const base = new URL(".", location.origin + location.pathname);
find("welcome-command", HTMLElement).textContent =
  `curl --data-binary @app.log ${base}api/topics/app/records`;
render();
