// Makes one direction of a good connection behave like a bad one, for the panel's sliders.

export class DelayLine {
  /** @type {{ due: number, deliver: () => void }[]} */
  queue = [];
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  timer;

  /** @param {{ delay: number, jitter: number }} settings For a round trip, in milliseconds. */
  constructor(settings) {
    this.settings = settings;
  }

  /** @param {() => void} deliver */
  push(deliver) {
    const { delay, jitter } = this.settings;
    this.queue.push({ due: performance.now() + (delay + jitter * Math.random()) / 2, deliver });
    this.flush();
  }

  /** As in TCP, nothing overtakes: a late message holds up those behind it. */
  flush() {
    // A hidden tab's timers may fire only once a minute, so nothing is delayed there.
    const now = document.hidden ? Infinity : performance.now();
    while (this.queue.length > 0 && this.queue[0].due <= now) this.queue.shift()?.deliver();
    clearTimeout(this.timer);
    if (this.queue.length > 0) this.timer = setTimeout(() => this.flush(), this.queue[0].due - now);
  }
}
