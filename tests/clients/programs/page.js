// Uses the web page in Chromium. Arguments: the browser, and the address of a node without topics.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

const [executablePath, url] = process.argv.slice(2);
const MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>';
const LARGE = "18446744073709551617";

/** @type {(topic: string, lines: string[]) => Promise<void>} */
async function post(topic, lines) {
  const response = await fetch(`${url}/api/topics/${topic}/records`, {
    method: "POST",
    body: Buffer.from(lines.join("\n")),
  });
  assert.equal(response.status, 200);
}

const flags = "gpu quic background-networking component-update sync".split(" ");
const browser = await chromium.launch({ executablePath, args: flags.map((flag) => `--disable-${flag}`) });
const page = await browser.newPage({ httpCredentials: { username: "ann", password: "secret" } });
page.setDefaultTimeout(60_000);
/** @type {string[]} */
const faults = [];
page.on("pageerror", (error) => faults.push(error.message));
page.on("request", (request) => request.url().startsWith(url) || faults.push(request.url()));
page.on(
  "console",
  (message) => /Security Policy|Trusted/.test(message.text()) && faults.push(message.text()),
);

const see = (/** @type {string | RegExp} */ text) =>
  page.getByText(text).filter({ visible: true }).first().waitFor();
const query = page.getByLabel("Query");
const hits = page.locator("#hits > li");
const parameter = (/** @type {string} */ name) => new URL(page.url()).searchParams.get(name);

/** @type {(text: string, outcome: string | RegExp) => Promise<void>} */
async function search(text, outcome) {
  await query.fill(text);
  await query.press("Enter");
  await see(outcome);
}

async function anEmptyNodeSaysHowToBegin() {
  await page.goto(url);
  await see(`curl --data-binary @app.log ${url}/api/topics/app/records`);
  const lines = Array.from({ length: 250 }, (_, n) => {
    const time = new Date(Date.UTC(2020, 0, 1, 0, n)).toISOString();
    return `{"time":"${time}","n":${n},"level":"${n % 5 ? "info" : "error"}","http":{"id":${LARGE}}}`;
  });
  await post("app", lines);
  await see("250 hits");
}

async function hitsComeInPagesThatTheAddressRemembers() {
  assert.equal(await hits.count(), 100);
  await see('"n":249,');
  await page.getByRole("link", { name: "Older" }).click();
  await see('"n":149,');
  await page.reload();
  await see('"n":149,');
  await page.goBack();
  await see('"n":249,');
}

async function aFieldIsShownExactlyAndNarrowsTheSearch() {
  await hits.nth(4).locator("summary").click();
  await page.getByRole("cell", { name: LARGE, exact: true }).waitFor();
  await page.getByRole("button", { name: "Search for this level" }).click();
  await see(/^50 hits/);
  assert.equal(parameter("q"), 'level:"error"');
  assert.equal(await hits.first().locator("mark").textContent(), "error");
}

async function theHistogramZoomsToWhatItCounts() {
  await search("", "250 hits");
  const bars = page.locator(".bars button");
  const labels = await bars.evaluateAll((all) => all.map((bar) => bar.ariaLabel ?? ""));
  const counts = labels.map((label) => Number(/(\d+) hits?$/.exec(label)?.[1]));
  assert.equal(
    counts.reduce((sum, count) => sum + count),
    250,
  );
  await bars.nth(2).dragTo(bars.nth(4));
  await see(new RegExp(`^${counts[2] + counts[3] + counts[4]} hits`));
  await page.goBack();
  await see("250 hits");
  await bars.first().press("ArrowRight");
  await page.keyboard.press("Enter");
  await see(new RegExp(`^${counts[1]} hits?`));

  await page.getByRole("combobox", { name: "Time" }).selectOption("Last hour");
  await see("Nothing matches in this time range");
  await page.getByRole("link", { name: "Search all time" }).click();
  await see("250 hits");
}

async function aBadQueryIsMarkedAtItsPlace() {
  await search("😀x ) b", "Bad query at character 4");
  assert.equal(await page.locator("#search-error mark").textContent(), ")");
  const selected = await query.evaluate((/** @type {HTMLInputElement} */ it) => [
    it.selectionStart,
    it.selectionEnd,
  ]);
  assert.deepEqual(selected, [4, 5]);
}

async function textStaysText() {
  await post("app", [MARKUP, JSON.stringify({ [MARKUP]: MARKUP })]);
  await search("bold", /^2 hits/);
  for (const hit of await hits.all()) await hit.locator("summary").click();
  await page.getByRole("rowheader", { name: MARKUP }).waitFor();
  assert.ok((await page.locator("#hits .text").allTextContents()).includes(MARKUP));
  await page.goto(`${url}/?topic=${encodeURIComponent(MARKUP)}`);
  await see(`There is no topic named “${MARKUP}”`);
  assert.equal(await page.locator("main :is(img, b)").count(), 0);
}

async function theTailFollowsFiltersAndPauses() {
  await page.goto(`${url}/?view=tail&topic=app`);
  await see(MARKUP);
  await post("app", ["first live line"]);
  await see("first live line");
  await page.getByLabel("Only lines containing").fill("LIVE (");
  await page.keyboard.press("Enter");
  await see("Waiting for records");
  await page.getByRole("button", { name: "Pause" }).click();
  await post("app", ["passed over", "second live (line)"]);
  await see("Paused");
  await page.getByRole("button", { name: "Resume" }).click();
  await see("second live (line)");
  assert.equal(await page.locator("#lines > li").count(), 1);
}

async function theNodeShowsItsDisks() {
  await page.getByRole("link", { name: "Node" }).click();
  await see("Survives the loss of 2 SSDs and 2 HDDs");
  await see(/^\d+\.\d\d×$/);
  assert.equal(await page.getByRole("table", { name: "Disks" }).getByRole("row").count(), 13);
}

async function anotherPageCannotUseTheNode() {
  const elsewhere = createServer((_, response) => response.end("elsewhere")).listen(0, "127.0.0.1");
  await once(elsewhere, "listening");
  const other = await browser.newPage();
  await other.goto(`http://127.0.0.1:${/** @type {{port: number}} */ (elsewhere.address()).port}`);
  await other.evaluate(async (url) => {
    await fetch(`${url}/api/topics/planted/records`, { method: "POST", mode: "no-cors", body: "x" }).catch(
      () => {},
    );
    const frame = Object.assign(document.createElement("iframe"), { src: url });
    await new Promise((resolve) => (document.body.appendChild(frame).onload = resolve));
  }, url);
  assert.equal(await other.frameLocator("iframe").locator("#query").count(), 0);
  assert.equal((await fetch(`${url}/api/topics/planted/records`)).status, 404);
  const metrics = await (await fetch(`${url}/metrics`)).text();
  assert.ok(metrics.includes('route="append",code="403"} 1'), "the request did reach the node");
  await other.close();
  elsewhere.close();
}

/** Asks the test to change the node, and waits until it has. */
async function ask(/** @type {string} */ change) {
  console.log(change);
  const answers = createInterface(process.stdin);
  await once(answers, "line");
  answers.close();
}

async function theTailComesBackAfterARestartWithUsers() {
  await page.goto(`${url}/?view=tail&topic=app`);
  await see("passed over");
  await ask("stop");
  await see("Trying again");
  await ask("start with a user");
  await see("after the restart");
  await page.goto(`${url}/?view=node`);
  await see("Ann lacks the right `monitor`");
}

try {
  await anEmptyNodeSaysHowToBegin();
  await hitsComeInPagesThatTheAddressRemembers();
  await aFieldIsShownExactlyAndNarrowsTheSearch();
  await theHistogramZoomsToWhatItCounts();
  await aBadQueryIsMarkedAtItsPlace();
  await textStaysText();
  await theTailFollowsFiltersAndPauses();
  await theNodeShowsItsDisks();
  await anotherPageCannotUseTheNode();
  await theTailComesBackAfterARestartWithUsers();
  assert.deepEqual(faults, []);
} catch (error) {
  console.error(await page.locator("body").innerText(), faults);
  throw error;
} finally {
  await browser.close();
}
