// Three people play through HAProxy, over wss://. .ci/cluster/check.py starts the servers, and
// gives their address. The hash puts the two rooms on different servers.

import assert from "node:assert/strict";
import { launch, open } from "./chromium.js";

const browser = await launch();

/**
 * @param {string} name
 * @param {string} room
 */
async function enter(name, room) {
  const options = { viewport: { width: 480, height: 360 }, ignoreHTTPSErrors: true };
  const { page, errors } = await open(browser, `${process.argv[2]}/?room=${room}`, options);
  page.setDefaultTimeout(120_000);
  const socket = page.waitForEvent("websocket");
  await page.fill("#name", name);
  await page.click("#join button");
  assert.match((await socket).url(), /^wss:/);
  /** @type {(selector: string, hasText: string) => Promise<void>} */
  const sees = (selector, hasText) => page.locator(selector, { hasText }).first().waitFor();
  await sees("#scores", name);
  return { page, errors, sees };
}

try {
  const [ada, bob] = [await enter("Ada", "cove"), await enter("Bob", "Cove")];
  await ada.sees("#scores", "Bob");

  await bob.page.evaluate("import('/main.js').then((game) => { window.game = game; })");
  await ada.page.keyboard.down("KeyW");
  await bob.page.waitForFunction("window.game.scene?.view.ships.get(0)?.position.y < 100");
  await ada.page.keyboard.up("KeyW");
  await bob.page.close();

  const cy = await enter("Cy", "reef");
  await ada.page.click("#open-chat");
  await ada.page.click("#channel");
  await ada.page.fill("#say-text", "ahoy");
  await ada.page.keyboard.press("Enter");
  await cy.sees("#lines li", "Ada ahoy");
  assert.deepEqual([ada.errors, bob.errors, cy.errors], [[], [], []]);
} finally {
  await browser.close();
}
