// The built book, as a reader's browser shows it. Run `mdbook build book` first.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { after, afterEach, test } from "node:test";
import { launch, open } from "./chromium.js";

const book = new URL("../../book/book/html/", import.meta.url);
const browser = await launch();
after(() => browser.close());
afterEach(() => Promise.all(browser.contexts().map((context) => context.close())));

const DESKTOP = { viewport: { width: 1280, height: 800 } };
const PHONE = { viewport: { width: 360, height: 740 }, hasTouch: true, isMobile: true };

async function visit(path, options = DESKTOP) {
  const visited = await open(browser, "about:blank", options);
  visited.page.setDefaultTimeout(180_000); // Nothing here is judged by its speed.
  // The page of the whole book asks to be printed as soon as it has loaded.
  await visited.page.addInitScript(() => (window.print = () => {}));
  await visited.page.goto(new URL(path, book).href);
  return visited;
}

/** The beginnings of those elements that are too narrow for what they hold. */
const scrolling = (page, selector) =>
  page.$$eval(selector, (all) =>
    all.filter((e) => e.scrollWidth > e.clientWidth + 1).map((e) => e.textContent.slice(0, 80)),
  );

test("the answer to a prediction is folded until it is asked for", async () => {
  const { page } = await visit("ch01_queue.html");
  const answer = page.getByText("the last message waits a whole second");
  assert.equal(await answer.isVisible(), false);
  await page.getByText("Decide, then read on").first().click();
  assert.equal(await answer.isVisible(), true);
});

test("every fold of every page opens to text", async () => {
  const { page } = await visit("index.html");
  const count = (kind, folds) => folds.filter(({ name }) => name.startsWith(kind)).length;
  const folds = [];
  for (const file of readdirSync(book).filter((name) => name.endsWith(".html") && name !== "print.html")) {
    if (!readFileSync(new URL(file, book), "utf8").includes("<details")) continue;
    await page.goto(new URL(file, book).href);
    const found = await page.$$eval("main details", (all) => {
      all.forEach((fold) => (fold.open = true));
      return all.map((fold) => {
        const name = fold.querySelector("summary").innerText;
        return { name, text: fold.innerText.replace(name, "").trim() };
      });
    });
    found.forEach(({ name, text }) => assert.match(text, /\w/, `${file}: ${name}`));
    folds.push(...found);
  }
  for (const kind of ["Solution", "Hint", "Walk-through", "Answer"]) assert.ok(count(kind, folds) > 0, kind);
});

test("a printout has the answers to questions, and no solution, hint or cure", async () => {
  for (const file of ["lab1.html", "ch01_queue.html"]) {
    const { page } = await visit(file);
    await page.$$eval("details", (all) => all.forEach((fold) => (fold.open = true)));
    const spoilers = page.locator("details", { hasText: /^\s*(Solution|Hint|Walk-through)/ });
    const shown = () => spoilers.locator("p:visible, pre:visible").count();
    assert.ok((await shown()) > 0, file);
    await page.emulateMedia({ media: "print" });
    assert.equal(await shown(), 0, file);
  }
  const { page } = await visit("ch01_queue.html");
  await page.evaluate(() => dispatchEvent(new Event("beforeprint")));
  assert.ok(await page.locator("details", { hasText: /^\s*Answer/ }).locator("p").first().isVisible());
});

test("a listing leads to its file, and a type to its documentation", async () => {
  const { page, errors } = await visit("ch01_queue.html");
  await page.locator(".listing-file a", { hasText: "hatch.rs" }).first().click();
  const line = Number(await page.locator(":target").textContent());
  const lines = (await page.locator(".source code").textContent()).split("\n");
  assert.equal(lines[line], "pub struct Hatch {");
  await page.goBack();
  await page.getByRole("link", { name: "Receiver", exact: true }).first().click();
  await page.waitForURL(/api\/strandline\/queue\/struct.Receiver.html/);
  assert.deepEqual(errors, []);
});

test("no listing scrolls sideways on a desktop, and no page on a phone", async () => {
  for (const [device, selector] of [[DESKTOP, "main pre > code"], [PHONE, ".content"]]) {
    const { page, errors } = await visit("print.html", device);
    await page.$$eval("details", (all) => all.forEach((fold) => (fold.open = true)));
    assert.deepEqual(await scrolling(page, selector), []);
    assert.deepEqual(errors, []);
  }
});

test("every column of the benchmarks is in sight on a phone, under whole words", async () => {
  const { page } = await visit("benchmarks.html", PHONE);
  assert.deepEqual(await scrolling(page, ".table-wrapper"), []);
  const broken = await page.$$eval("th, th *", (all) => {
    const texts = all.flatMap((it) => [...it.childNodes]).filter((node) => node instanceof Text);
    const lines = (text, word) => {
      const range = new Range();
      range.setStart(text, word.index);
      range.setEnd(text, word.index + word[0].length);
      return new Set([...range.getClientRects()].map(({ top }) => top)).size;
    };
    return texts.flatMap((text) => [...text.data.matchAll(/\w+/g)].filter((word) => lines(text, word) > 1).map(String));
  });
  assert.deepEqual(broken, []);
});

test("the dark theme prints dark on white, with the answers", async () => {
  const { page } = await visit("ch01_queue.html", { ...DESKTOP, colorScheme: "dark" });
  await page.emulateMedia({ media: "print" });
  const style = (selector, name) =>
    page.$eval(selector, (element, name) => getComputedStyle(element)[name], name);
  assert.equal(await style("html", "backgroundColor"), "rgb(255, 255, 255)");
  for (const text of ["main p", "pre > code", ".hljs-keyword"]) {
    assert.equal(await style(text, "color"), "rgb(0, 0, 0)", text);
  }
  for (const code of ["pre > code", "p > code"]) {
    assert.equal(await style(code, "backgroundColor"), "rgb(246, 247, 246)", code);
  }
  assert.ok(await page.$eval(".prediction > p", (answer) => answer.checkVisibility()));
});

test("the search finds an exercise, and not its solution", async () => {
  const { page } = await visit("index.html?search=pop_timeout");
  await page.locator("#mdbook-searchresults li").first().waitFor();
  const indexed = await page.evaluate(() => JSON.stringify(window.search.index));
  assert.match(indexed, /pop_timeout/);
  assert.doesNotMatch(indexed, /fn pop_until/);
  await page.goto(new URL("ch01_queue.html", book).href);
  assert.match(await page.locator("main").textContent(), /fn pop_until/);
});

test("a search for a flag or a message has the page that explains it near the top", async () => {
  const { page, errors } = await visit("index.html?search=--from");
  const results = page.locator("#mdbook-searchresults li");
  await results.first().waitFor();
  assert.match(await results.first().textContent(), /The strandline command.*--from/s);
  for (const [query, file] of [
    ["--at", "command.html"],
    ["--listen", "command.html"],
    ["the address is in use", "setup.html"],
    ["error: cannot listen on 127.0.0.1:9123: the address is in use", "setup.html"],
    ["backpressure", "ch01_queue.html"],
  ]) {
    await page.locator("#mdbook-searchbar").fill(query);
    await page.keyboard.press("End"); // The search starts when a key is let go.
    const top = (await results.locator("a").evaluateAll((all) => all.map((it) => it.href))).slice(0, 3);
    assert.ok(top.some((address) => address.includes(`/${file}?`)), `${query}: ${top}`);
  }
  assert.deepEqual(errors, []);
});

test("a search leaves predictions folded, and marks only the words that matter", async () => {
  const { page } = await visit("ch01_queue.html?highlight=the%20message");
  assert.ok((await page.locator(".prediction mark").count()) > 0);
  assert.equal(await page.locator(".prediction[open]").count(), 0);
  const marked = await page.locator("mark").allTextContents();
  assert.deepEqual([...new Set(marked.map((word) => word.toLowerCase()))], ["message"]);
});

test("a name does not lead to an unrelated type that is also called so", async () => {
  const { page } = await visit("index.html");
  for (const [file, name] of [["ch21_websocket", "Host"], ["ch19_stress", "Fault"], ["ch10_readiness", "Listener"]]) {
    await page.goto(new URL(`${file}.html`, book).href);
    assert.equal(await page.locator(`a[href$=".${name}.html"]`).count(), 0, name);
  }
});

test("the first use of a term on a page leads to its entry in the glossary", async () => {
  const { page } = await visit("ch04_dispatcher.html");
  const term = page.locator('a.glossary[href$="#invariant"]:visible');
  assert.equal(await term.count(), 1);
  await term.click();
  assert.match(await page.locator("p:has(> :target)").textContent(), /^Invariant\./);
});

test("a file's name in the prose warns of a solution, if the file holds one", async () => {
  const { page } = await visit("ch03_job_queue.html");
  const after = (path) =>
    page.$$eval(`a[href="source/${path}.html"]:has(code)`, (all) => all.map((it) => it.nextElementSibling?.textContent));
  assert.deepEqual([...new Set(await after("src/exec/job_queue.rs"))], ["(has the solution to exercise 3)"]);
  const harmless = await after("exercises/03_job_queue/job_queue.rs");
  assert.ok(harmless.length > 0);
  assert.doesNotMatch(harmless.join(), /has the solution/);
});

test("a figure takes the theme's colours, and as a file is dark on white in any scheme", async () => {
  const { page } = await visit("writing.html", { ...DESKTOP, colorScheme: "dark" });
  const fill = (selector) => page.$eval(selector, (element) => getComputedStyle(element).fill);
  assert.equal(await fill("figure text.blue"), "rgb(116, 178, 247)");
  await page.goto(new URL("figures/writing_classes.svg", book).href);
  assert.equal(await fill("text.blue"), "rgb(26, 98, 179)");
  assert.equal(await fill("svg > rect"), "rgb(255, 255, 255)");
});

test("the first screen says how to get the course and start it", async () => {
  const { page } = await visit("index.html");
  for (const text of ["strandline.zip", "cargo run -- watch 1"]) {
    const { y, height } = await page.getByText(text).first().boundingBox();
    assert.ok(y + height < DESKTOP.viewport.height, text);
  }
});

const level = (page, title) => page.locator(".level", { hasText: title });
const verdict = (level) => level.getByRole("status").textContent();

test("a level is won by taps on a phone, and the same moves leave the mended program whole", async () => {
  const { page, errors } = await visit("ch02_explorer.html", PHONE);
  const game = level(page, "One and one make one");
  const step = (thread) => game.getByRole("button", { name: `thread ${thread}: Step` }).tap();
  for (const thread of "ABAB") await step(thread);
  assert.match(await verdict(game), /You broke it: an update was lost/);
  assert.equal(await game.locator(".level-values").textContent(), "count: 1");

  await game.getByRole("button", { name: "Try the mended program" }).tap();
  for (const thread of "AB") await step(thread);
  assert.match(await verdict(game), /ended well, as do all 2 ways/);
  assert.equal(await game.locator(".level-values").textContent(), "count: 2");
  assert.deepEqual(errors, []);
});

test("a level is played from the keyboard, with undo and reset", async () => {
  const { page } = await visit("ch01_queue.html");
  const game = level(page, "The bell in the gap");
  await game.getByRole("button", { name: "waiter: Step" }).focus();
  await page.keyboard.type("11");
  assert.match(await game.locator(".level-head").first().textContent(), /has locked plates/);
  await page.keyboard.type("u2211");
  assert.match(await verdict(game), /You broke it: deadlock/);
  await page.keyboard.type("r");
  assert.equal(await game.locator(".level-log li").count(), 0);
});

test("a win on a phone is in view, even if the last button was at the foot of the screen", async () => {
  const { page } = await visit("ch01_queue.html", PHONE);
  const game = level(page, "The bell in the gap");
  for (const key of "12211") {
    const button = game.locator(`[data-key="${key}"]`);
    await button.evaluate((it) => it.scrollIntoView({ block: "end" }));
    await button.tap();
  }
  assert.match(await verdict(game), /You broke it/);
  const { y, height } = await game.getByRole("status").boundingBox();
  assert.ok(y >= 0 && y + height <= PHONE.viewport.height, `${y} + ${height}`);
});

test("an arrow key turns the page, but not from inside a level", async () => {
  const { page } = await visit("ch01_queue.html");
  await page.evaluate(() => {
    window.leaving = [];
    window.navigation.addEventListener("navigate", (event) => {
      window.leaving.push(event.destination.url.split("/").at(-1));
      event.preventDefault();
    });
  });
  await level(page, "The bell in the gap").getByRole("button", { name: "waiter: Step" }).click();
  for (const key of ["ArrowLeft", "ArrowRight"]) await page.keyboard.press(key);
  assert.deepEqual(await page.evaluate(() => window.leaving), []);
  await page.locator("main h1").first().evaluate((heading) => heading.querySelector("a").focus());
  await page.keyboard.press("ArrowRight");
  assert.deepEqual(await page.evaluate(() => window.leaving), ["ch02_explorer.html"]);
});

test('"Show me" wins every level, and finds nothing in any mended program', async () => {
  const { page, errors } = await visit("print.html");
  const press = (key) => page.$$eval(`.level [data-key=${key}]`, (all) => all.forEach((it) => it.click()));
  await press("w");
  await page.waitForFunction(() => !document.querySelector(".level-verdict:not(.level-failed)"));
  await press("m");
  await press("w");
  const verdicts = await page.locator(".level-verdict").allTextContents();
  assert.ok(verdicts.length >= 16);
  verdicts.forEach((text) => assert.match(text, /nothing to show/));
  assert.deepEqual(errors, []);
});

test("a level is a table in print and without scripts", async () => {
  for (const javaScriptEnabled of [true, false]) {
    const { page } = await visit("ch03_job_queue.html", { ...DESKTOP, javaScriptEnabled });
    assert.equal(await page.locator(".level table").isVisible(), !javaScriptEnabled);
    await page.emulateMedia({ media: "print" });
    assert.ok(await page.locator(".level td", { hasText: "store flushing = false" }).isVisible());
    assert.equal(await page.locator(".level-game").isVisible(), false);
  }
});
