// Two people play `strandline play` in Chromium: Ada at a desk, and Bob on a phone.
// The steps are one story, in order. Each waits for what it expects, and none measures a time.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { DESK, PHONE, enter, fingersOf, sees, unreliableLine } from "./game.js";
import { address, killServer, server, start, startServer, stop } from "./game.js";

const TILE = 256;
let ada, bob;

const scores = ({ page }) => page.locator("#scores tr").allTextContents();

async function say({ page }, text, toEveryone) {
  await page.click("#open-chat");
  if (toEveryone) await page.click("#channel");
  await page.fill("#say-text", text);
  await page.keyboard.press("Enter");
}

before(async () => {
  await start();
  ada = await enter("Ada", DESK);
  await sees(ada, "#scores", "Ada");
  bob = await enter("Bob", PHONE);
  await sees(ada, "#scores", "Bob");
});

after(stop);

test("the page moves a ship exactly as the server does", async () => {
  const sum = await ada.page.evaluate(async () => {
    const { step, ZERO } = await import("/movement.js");
    let [body, sum] = [
      { position: { x: 2048, y: 2816 }, velocity: ZERO, reload: 0, recharge: 0 },
      0,
    ];
    for (let tick = 0; tick < 5000; tick++) {
      const [x, y] = [73, 151].map((factor) => ((Math.floor(tick / 40) * factor) % 256) - 128);
      const input = { stick: { x, y }, fire: tick % 3 === 0, dash: tick % 7 === 0 };
      body = step(body, input, window.game.scene.client.field);
      sum += body.position.x + 3 * body.position.y + body.reload;
    }
    return sum;
  });
  assert.equal(sum, 55_285_138, "src/bin/strandline/servers/play/world_tests.rs has the server's sum");
});

test("on a virtual link of 150 ms with jitter, both ships glide and nothing is corrected", async () => {
  const { steps, corrections } = await ada.page.evaluate(async () => {
    const [{ Client }, { step, ZERO }] = [await import("/client.js"), await import("/movement.js")];
    const field = { size: { x: 60000, y: 1000 }, walls: [], pickups: [] };
    const [client, tick] = [new Client(0, field), 1000 / 60];
    const forward = () => ({ stick: { x: 127, y: 0 }, aim: 0, fire: false, dash: false });
    const ship = (position) => ({ position, aim: 0, health: 5, flags: 0 });
    const [up, down, steps] = [[], [], []];
    let server = {
      position: { x: 100, y: 500 },
      velocity: ZERO,
      reload: 0,
      recharge: 0,
      applied: 0,
    };
    let view = client.newest;
    for (let number = 1; number <= 600; number++) {
      const [now, arrival] = [number * tick, number * tick + 75 + ((number * 37) % 41)];
      if (up[0]?.arrival <= now)
        server = { ...step(server, up[0], field), applied: up.shift().sequence };
      const ships = new Map([
        [0, ship(server.position)],
        [1, ship({ x: 28 * number, y: 100 })],
      ]);
      down.push({
        arrival,
        own: { ...server, waiting: 1 },
        snapshot: { ...view, tick: number, ships },
      });
      while (down[0].arrival <= now)
        client.receiveSnapshot(down[0].own, down.shift().snapshot, now);

      up.push(
        ...(client.makeInputs(tick, forward, view) ?? []).map((input) => ({ ...input, arrival })),
      );
      const before = view;
      view = client.view(now, { predicts: true, interpolates: true });
      const moved = (slot) => view.ships.get(slot).position.x - before.ships.get(slot).position.x;
      if (number > 120) steps.push(moved(0), moved(1));
    }
    return { steps, corrections: client.prediction.corrections };
  });
  assert.equal(corrections, 0);
  assert.deepEqual(
    steps.filter((units) => Math.abs(units - 28) > 6),
    [],
  );
});

test("chat stays text, and reaches the room or everyone", async () => {
  const markup = "<img src=x onerror=alert(1)> &amp;";
  await say(ada, markup, false);
  await sees(bob, "#lines li", markup);
  await say(bob, "ahoy", true);
  await sees(ada, "#lines li", "to everyone, from cove Bob ahoy");
});

test("a thumb steers Bob into the corner, and Ada sees it", async () => {
  const touch = await fingersOf(bob);
  await touch("touchStart", { x: 100, y: 500 });
  await touch("touchMove", { x: 50, y: 450 });
  await ada.page.waitForFunction(
    () => window.ship(1)?.position.x === 96 && window.ship(1).position.y === 96,
  );
  await touch("touchEnd");
});

test("with 150 ms of delay, Ada sails round the coast and sinks Bob", async () => {
  const { page } = ada;
  await page.click("#open-panel");
  await page.fill("#delay", "150");
  await page.waitForFunction(
    () => parseInt(document.getElementById("round-trip").textContent) >= 150,
  );
  await page.click("#open-panel");

  await page.keyboard.down("KeyW");
  await page.waitForFunction(() => window.ship(0).position.y < 100);
  await page.keyboard.down("KeyA");
  // The page lets go of the key itself, so that a slow test cannot make her overshoot.
  await page.waitForFunction((near) => {
    return (
      window.ship(0).position.x < near &&
      dispatchEvent(new KeyboardEvent("keyup", { code: "KeyA" }))
    );
  }, 8 * TILE);
  const { y } = await page.evaluate(() => window.game.scene.shipOnScreen);
  await page.mouse.move(1, y);
  await page.mouse.down();
  await sees(bob, "#feed", "Ada sank Bob");
  await page.mouse.up();
  await page.keyboard.up("KeyW");
  await sees(ada, "#feed", "Ada sank Bob");
  assert.deepEqual(await scores(ada), ["1Ada10", "2Bob01"]);
  assert.deepEqual([ada.errors, bob.errors], [[], []]);
});

test("a link that is stalled and then cut loses and doubles no line, and the boat sails on", async () => {
  const line = await unreliableLine();
  const cy = await enter("Cy", DESK, "Cove", line.address);
  await sees(cy, "#scores", "Cy");
  const said = [];
  // The first time the link is cut at once, and the second time the page has to notice the silence.
  for (const isNoticed of [false, true]) {
    line.stall();
    for (const person of [cy, ada]) {
      said.push(`line ${said.length}`);
      await say(person, said.at(-1), false);
    }
    await sees(ada, "#lines li", said.at(-1));
    if (isNoticed) await sees(cy, "#status", "The connection is lost");
    line.cut();
    for (const person of [cy, ada]) await sees(person, "#lines li", said.at(-2));
  }
  for (const { page } of [cy, ada]) {
    const lines = await page.locator("#lines li").allTextContents();
    assert.deepEqual(lines.flatMap((text) => text.match(/line \d/) ?? []).sort(), said);
    assert.equal(lines.filter((text) => text.includes("Cy has left")).length, 0);
  }
  const before = await cy.page.evaluate(() => window.game.scene.client.newest.ships.get(2).position);
  await cy.page.keyboard.down("KeyS");
  await cy.page.keyboard.down("KeyD");
  await cy.page.waitForFunction(({ x, y }) => {
    const { position } = window.game.scene.client.newest.ships.get(2);
    return position.x !== x || position.y !== y;
  }, before);
  await cy.page.goto("about:blank");
  await sees(ada, "#lines li", "Cy has left");
  line.cut();
});

test("after kill -9 both pages say so, rejoin by themselves and have their scores", async () => {
  await killServer();
  for (const person of [ada, bob]) await sees(person, "#status", "The connection is lost");
  await startServer(address);
  for (const person of [ada, bob]) {
    await person.page.waitForFunction(
      () => window.game.scene?.client.players.size === 2 && !document.getElementById("status").textContent,
    );
    assert.deepEqual(await scores(person), ["1Ada10", "2Bob01"]);
    assert.deepEqual(
      person.errors.filter((error) => !error.startsWith("WebSocket connection")),
      [],
    );
  }
});

test("a line that is on its way or waiting when the session is lost is given back", async () => {
  server.kill("SIGSTOP");
  await say(ada, "on the way", false);
  await killServer();
  for (const person of [ada, bob]) await sees(person, "#status", "The connection is lost");
  await say(bob, "too late", false);
  await startServer(address);
  await sees(ada, "#lines li", "kept in the chat box: on the way");
  await sees(bob, "#lines li", "kept in the chat box: too late");
  assert.equal(await ada.page.inputValue("#say-text"), "on the way");
  assert.equal(await bob.page.inputValue("#say-text"), "too late");
});
