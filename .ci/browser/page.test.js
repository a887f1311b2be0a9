// The game's page as one person meets it: its form, its chat box, its controls and its layout.
// The tests stand alone. Each waits for what it expects, and none measures a time.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { DESK, PHONE, enter, fingersOf, sees, start, stop } from "./game.js";

async function middleOf({ page }, selector, id) {
  const { x, y, width, height } = await page.locator(selector).boundingBox();
  return { x: x + width / 2, y: y + height / 2, id };
}

/** Somebody alone in a room, for one test. `sent` has each input that their page has made. */
async function alone(context, name, options) {
  const person = await enter(name, options, name);
  context.after(() => person.page.close());
  await person.page.waitForFunction(() => window.ship(0));
  await person.page.evaluate(() => {
    const { prediction } = window.game.scene.client;
    const predict = prediction.predict.bind(prediction);
    window.sent = [];
    prediction.predict = (input, targets) => window.sent.push(input) && predict(input, targets);
  });
  return person;
}

/** The inputs that the page makes during `act`, and for some ticks after it. */
async function inputsOf({ page }, act) {
  await page.evaluate(() => (window.sent = []));
  await act();
  const count = await page.evaluate(() => window.sent.length);
  await page.waitForFunction((count) => window.sent.length >= count + 3, count);
  return page.evaluate(() => window.sent);
}

const focusOf = ({ page }) => page.evaluate(() => document.activeElement.id);

before(start);
after(stop);

test("a refusal is in words, and points at the field that is wrong", async (context) => {
  await alone(context, "Ada", PHONE);
  const other = await enter("ADA", PHONE, "Ada");
  const { page } = other;
  context.after(() => page.close());
  await sees(other, "#refusal", "That name is taken");
  assert.equal(await focusOf(other), "name");
  for (const [name, room, field] of [
    ["Cy", "no!", "room"],
    ["no!", "cove", "name"],
    ["Cy", "x".repeat(20_000), "room"],
  ]) {
    await page.fill("#name", name);
    await page.fill("#room", room);
    await page.click("#join button");
    await sees(other, "#refusal", `Choose another ${field}`);
    assert.equal(await focusOf(other), field);
    const marked = page.locator("[aria-invalid=true][aria-describedby=refusal]");
    assert.equal(await marked.getAttribute("id"), field);
  }
});

test("each line of a burst is either heard or given back, with its channel", async (context) => {
  const cy = await alone(context, "Cy", DESK);
  const { page } = cy;
  // All twelve are on their way before the first is answered.
  const entered = await page.evaluate(() => {
    const [box, channel] = ["say-text", "channel"].map((id) => document.getElementById(id));
    return Array.from({ length: 12 }, (_, number) => {
      channel.click();
      const text = (box.value = `${channel.textContent}-${number}`);
      box.form.requestSubmit();
      return text;
    });
  });
  await page.waitForFunction(() => document.querySelectorAll("#lines li").length === 12);
  await sees(cy, "#lines .notice", "wait a second");
  assert.equal(await focusOf(cy), "", "the keys still steer");
  const found = await page.locator("#lines li:not(.notice) > bdi:last-child").allTextContents();
  for (let text; (text = await page.inputValue("#say-text")); found.push(text)) {
    assert.equal(await page.textContent("#channel"), text.split("-")[0]);
    await page.keyboard.press("Enter");
    await page.fill("#say-text", "");
    await page.keyboard.press("Escape");
  }
  assert.deepEqual(found.sort(), entered.sort());
});

test("a phone's controls answer a tap and a hold, also while a thumb steers", async (context) => {
  const di = await alone(context, "Di", PHONE);
  const touch = await fingersOf(di);
  const [fire, move] = [await middleOf(di, "#aim-stick", 1), await middleOf(di, "#move-stick", 2)];
  const tap = async (finger, ...others) => {
    await touch("touchStart", ...others, finger);
    await touch("touchEnd", finger);
  };
  const lastOf = async (...event) => (await inputsOf(di, () => touch(...event))).at(-1);

  const tapped = await inputsOf(di, () => tap(fire));
  assert.deepEqual([tapped.some((input) => input.fire), tapped.at(-1).fire], [true, false]);
  const dashed = await inputsOf(di, async () => tap(await middleOf(di, "#dash", 3)));
  assert.ok(dashed.some(({ dash, stick }) => dash && stick.x > 0), "a boat at rest dashes ahead");

  const north = { ...move, y: move.y - 50 };
  await touch("touchStart", move);
  await touch("touchMove", north);
  const held = await lastOf("touchStart", north, fire);
  assert.deepEqual([held.fire, held.aim, held.stick.y < 0], [true, 192, true]);
  const dragged = await lastOf("touchMove", north, { ...fire, x: fire.x - 40 });
  assert.deepEqual([dragged.fire, dragged.aim], [true, 128]);
  const lifted = await lastOf("touchEnd", fire);
  assert.deepEqual([lifted.fire, lifted.stick.y < 0], [false, true]);

  const brushed = await inputsOf(di, () => tap({ x: 100, y: 300, id: 3 }, north));
  assert.ok(brushed.at(-1).stick.y < 0, "a stray finger does not take the stick");
  await tap(await middleOf(di, "#open-panel", 3), north);
  await di.page.locator("#panel").waitFor();
});

test("Tab reaches every control, and the keys steer from each of them", async (context) => {
  const ed = await alone(context, "Ed", DESK);
  const { keyboard } = ed.page;
  const answers = async (key, isAnswer) =>
    (await inputsOf(ed, () => keyboard.press(key))).some(isAnswer);
  await keyboard.press("KeyE");
  await ed.page.focus("#open-panel");
  const controls = "open-panel open-chat sound delay jitter predicts interpolates".split(" ");
  for (const id of controls) {
    if (id !== controls[0]) await keyboard.press("Tab");
    assert.equal(await focusOf(ed), id);
  }
  for (const id of controls) {
    await ed.page.focus(`#${id}`);
    assert.ok(await answers("KeyW", ({ stick }) => stick.y < 0), `W steers from ${id}`);
    assert.equal(await focusOf(ed), "", "and the game has Space and Enter again");
  }
  assert.ok(await answers("KeyF", ({ fire }) => fire));

  await ed.page.focus("#jitter");
  assert.ok(!(await answers("ArrowRight", ({ stick }) => stick.x > 0)));
  assert.equal(await ed.page.inputValue("#jitter"), "10");
  await keyboard.press("Escape");
  assert.ok(await answers("ArrowRight", ({ stick }) => stick.x > 0));

  await keyboard.press("Enter");
  assert.ok(!(await answers("KeyW", ({ stick }) => stick.y < 0)));
  await keyboard.press("Tab");
  assert.equal(await ed.page.textContent("#channel"), "Everyone");
  await keyboard.press("Shift+Tab");
  assert.equal(await focusOf(ed), "channel");
  await keyboard.press("Escape");
  assert.ok(await answers("Space", ({ dash }) => dash));
});

test("every control has a name, and is large enough for a finger", async (context) => {
  const { page } = await alone(context, "Flo", PHONE);
  await page.tap("#open-panel");
  for (const name of ["Add delay", "Add jitter"]) {
    assert.equal(await page.getByRole("slider", { name, exact: true }).count(), 1, name);
  }
  await page.tap("#jitter");
  assert.equal(await page.getAttribute("#jitter", "aria-valuetext"), "150 ms");
  await page.tap("#open-chat");
  const small = await page.locator("#hud :is(button, input)").evaluateAll((controls) =>
    controls.flatMap((control) => {
      const { width, height } = (control.closest("label") ?? control).getBoundingClientRect();
      return Math.min(width, height) < 44 ? [control.id] : [];
    }),
  );
  assert.deepEqual(small, []);
});

/** Runs in the page. Fills all that can grow, and lists what then covers the boat, and where. */
async function findCovers() {
  const [hud, chat] = [await import("/hud.js"), await import("/chat.js")];
  const { scene } = window.game;
  const players = Array.from({ length: 32 }, (_, slot) => {
    return { slot, name: "W".repeat(24), kills: 1000, deaths: 1000 };
  });
  hud.showScores({ ranking: () => players, slot: 31 });
  for (const player of players.slice(0, 6)) {
    hud.showKill(players[31], { ...player, name: "M".repeat(24) }, 31);
    chat.showNotice("ahoy ".repeat(40));
  }
  const { size } = scene.client.field;
  const stops = (length) => [96, length / 2, length - 96];
  const places = stops(size.x).flatMap((x) => stops(size.y).map((y) => ({ x, y })));
  const parts = "#hud > :not(#clearing), #tools button, #panel, #say, #standings table";
  const faults = [];
  scene.sea.draw = () => {};
  for (const toggle of ["open-panel", "open-chat", "open-panel", "open-chat"]) {
    document.getElementById(toggle).click();
    // After one frame the camera is on its way from the last place, and after a long one it is there.
    for (const [place, elapsed] of places.flatMap((place) => [16, 5000].map((ms) => [place, ms]))) {
      const radius = 160 * scene.pointCamera(place, elapsed);
      const { x, y } = scene.shipOnScreen;
      const where = `at ${place.x},${place.y} in ${innerWidth}x${innerHeight}`;
      if (Math.min(x, y, innerWidth - x, innerHeight - y) < radius) faults.push(`edge ${where}`);
      for (const part of document.querySelectorAll(parts)) {
        const { left, right, top, bottom } = part.getBoundingClientRect();
        const gap = Math.hypot(Math.max(left - x, x - right, 0), Math.max(top - y, y - bottom, 0));
        if (gap < radius) faults.push(`${part.id || part.tagName} ${where}`);
      }
    }
  }
  return faults;
}

test("nothing covers your boat, anywhere on the map and in any window", async (context) => {
  const { page } = await alone(context, "Gus", DESK);
  const sizes = "320x568 360x350 390x844 540x400 541x320 568x320 844x390 768x1024 800x500 1920x1080";
  for (const size of sizes.split(" ")) {
    const [width, height] = size.split("x").map(Number);
    await page.setViewportSize({ width, height });
    for (const isTouch of [false, true]) {
      await page.evaluate((isTouch) => document.body.classList.toggle("touch", isTouch), isTouch);
      assert.deepEqual(await page.evaluate(findCovers), [], isTouch ? "by touch" : "by mouse");
    }
  }
});
