// Lets the reader play the levels on a page. Every position and move was made beforehand, by the
// explorer or the simulator: see board.rs. This file only draws a position and follows a move.

/**
 * @typedef {[file: string, line: number]} Place
 * @typedef {{actor: number, text: string, fault: boolean}} Step
 * @typedef {{actor: number, label: string, steps: Step[], to: number}} Move
 * @typedef {{place: Place | null, status: string, holds: string[]}} Actor
 * @typedef {{actors: Actor[], values: [string, string][], moves: Move[], failure: string | null}} Position
 * @typedef {{actors: string[], positions: Position[]}} Board
 * @typedef {{version: number, files: [string, string][], boards: Board[]}} Data
 */

/** How long "Show me" rests on each position, in milliseconds. */
const SHOW_ME_PAUSE = 900;

/** A longer function is cut to this many lines around the one that matters. */
const MOST_LINES = 24;

/**
 * @param {string} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

/**
 * The fewest moves from position `from` to a failure, if there is one.
 * @param {Board} board
 * @param {number} from
 */
function shortestFailure(board, from) {
  /** @type {Map<number, Move[]>} */
  const paths = new Map([[from, []]]);
  for (const [at, path] of paths) {
    if (board.positions[at].failure !== null) return path;
    for (const move of board.positions[at].moves) {
      if (!paths.has(move.to)) paths.set(move.to, [...path, move]);
    }
  }
  return null;
}

/**
 * How many different games lead from position `at` to an end.
 * @param {Board} board
 * @param {number} at
 * @param {number[]} known
 * @returns {number}
 */
function countRuns(board, at = 0, known = []) {
  const { moves } = board.positions[at];
  known[at] ??= moves.reduce((sum, move) => sum + countRuns(board, move.to, known), 0) || 1;
  return known[at];
}

/**
 * The function around a line, with that line marked if it is the one to run next.
 * @param {string} source
 * @param {number} line
 * @param {boolean} isNext
 */
function listing(source, line, isNext) {
  const lines = source.split(/\r?\n/);
  const isHead = (/** @type {string} */ text) => /^\s*(pub\S* )?(\w+ )?fn /.test(text);
  const head = Math.max(0, lines.slice(0, line).findLastIndex(isHead));
  const indent = Math.max(0, lines[head].search(/\S/));
  const close = lines.indexOf(`${" ".repeat(indent)}}`, line - 1);
  const end = close < 0 ? lines.length : close + 1;
  const first = Math.max(head, Math.min(line - MOST_LINES / 2, end - MOST_LINES));
  const rows = lines.slice(first, Math.min(end, first + MOST_LINES)).map((text, index) => {
    const code = text.trimStart();
    const row = element("div", isNext && first + index + 1 === line ? "level-next" : "", code);
    row.style.setProperty("--depth", String(Math.max(0, text.length - code.length - indent)));
    row.dataset.line = String(first + index + 1);
    row.classList.toggle("level-comment", code.startsWith("//"));
    return row;
  });
  return element("div", "level-code", ...rows);
}

class Viewer {
  /**
   * @param {HTMLElement} section
   * @param {Data} data
   */
  constructor(section, data) {
    this.section = section;
    this.files = new Map(data.files);
    this.boards = data.boards;
    this.board = data.boards[0];
    /** A failed test's schedule has one board, and nothing to win. */
    this.isReplay = data.boards.length === 1;
    /** @type {Move[]} */
    this.played = [];
    this.timer = 0;

    this.stage = element("div", "level-stage");
    this.verdict = element("p", "level-verdict");
    this.verdict.setAttribute("role", "status");
    this.log = element("div", "level-log");
    section.append(element("div", "level-game", this.stage, this.verdict, this.log));
    section.classList.add("level-live");
    section.tabIndex = -1;
    section.addEventListener("keydown", (event) => this.onKey(event));
    this.draw();
  }

  /** @param {number} moves */
  positionAfter(moves) {
    return this.board.positions[this.played[moves - 1]?.to ?? 0];
  }

  get position() {
    return this.positionAfter(this.played.length);
  }

  /** @param {Move[]} played */
  go(played) {
    clearTimeout(this.timer);
    this.played = played;
    this.draw();
    // "Show me" may end after the reader has scrolled away, and must not pull them back.
    const { top, bottom } = this.section.getBoundingClientRect();
    if (this.position.moves.length === 0 && top < innerHeight && bottom > 0) {
      this.verdict.scrollIntoView({ block: "nearest" });
    }
  }

  /** @param {Board} board */
  open(board) {
    this.board = board;
    this.go([]);
  }

  /** Plays on towards a failure, from as far back as it takes. */
  showMe() {
    const rest = shortestFailure(this.board, this.played.at(-1)?.to ?? 0);
    if (rest?.length === 0) return;
    if (!rest && !shortestFailure(this.board, 0)) {
      const runs = countRuns(this.board).toLocaleString("en");
      this.verdict.textContent = `There is nothing to show. All ${runs} ways to play this end well.`;
      return;
    }
    this.go(rest ? [...this.played, rest[0]] : this.played.slice(0, -1));
    this.timer = window.setTimeout(() => this.showMe(), SHOW_ME_PAUSE / (rest ? 1 : 4));
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    // The book would turn the page, and the game would be lost.
    if (event.key.startsWith("Arrow")) event.stopPropagation();
    const buttons = [...this.section.querySelectorAll("button")];
    const button = buttons.find((it) => it.dataset.key === event.key.toLowerCase());
    if (!button) return;
    event.preventDefault();
    event.stopPropagation();
    button.click();
  }

  /**
   * @param {string} label
   * @param {string} key
   * @param {(() => void) | null} action Without one, the button is greyed out but keeps the focus.
   */
  button(label, key, action) {
    const button = element("button", "", label, key && element("kbd", "", key));
    button.dataset.key = key;
    button.setAttribute("aria-disabled", String(!action));
    if (action) button.addEventListener("click", action);
    return button;
  }

  draw() {
    const focused = document.activeElement;
    const hadFocus = focused instanceof HTMLElement && this.stage.contains(focused);
    this.section.classList.toggle("level-mended", this.board !== this.boards[0]);
    this.stage.replaceChildren(this.controls(), this.values(), this.actors());
    this.drawVerdict();
    this.drawLog();
    if (hadFocus) {
      const buttons = [...this.stage.querySelectorAll("button")];
      const same = buttons.find((it) => it.dataset.key && it.dataset.key === focused.dataset.key);
      (same ?? this.section).focus({ preventScroll: true });
    }
  }

  controls() {
    const tabs = ["Broken", "Mended"].map((label, index) => {
      const tab = this.button(label, label[0].toLowerCase(), () => this.open(this.boards[index]));
      tab.setAttribute("aria-pressed", String(this.board === this.boards[index]));
      return tab;
    });
    const [next] = this.position.moves;
    const step = this.button("Next step", "n", next ? () => this.go([...this.played, next]) : null);
    const hasBegun = this.played.length > 0;
    const showMe = () => {
      if (this.position.failure !== null) this.go([]);
      this.showMe();
    };
    return element(
      "div",
      "level-controls",
      element("div", "", ...(this.isReplay ? [step] : tabs)),
      element(
        "div",
        "",
        this.button("Undo", "u", hasBegun ? () => this.go(this.played.slice(0, -1)) : null),
        this.button("Reset", "r", hasBegun ? () => this.go([]) : null),
        this.button("Show me", "w", showMe),
      ),
    );
  }

  values() {
    const before = new Map(this.positionAfter(Math.max(0, this.played.length - 1)).values);
    const chips = this.position.values.map(([name, value]) => {
      const holder = this.position.actors.findIndex((actor) => actor.holds.includes(name));
      const chip = element("span", holder < 0 ? "" : `level-held level-actor-${holder % 4}`);
      // A mutex around nothing has only this to show.
      const shown = value !== "()" ? value : holder < 0 ? "free" : "locked";
      chip.append(`${name}: `, element("b", before.get(name) === value ? "" : "level-new", shown));
      return chip;
    });
    return element("div", "level-values", ...chips);
  }

  actors() {
    const { moves } = this.position;
    // A thread keeps its number for the whole game. Any further moves take the numbers after those.
    const shown = this.shownActors();
    let spare = shown.length;
    const columns = shown.map((index, number) => {
      const { status, holds } = this.position.actors[index];
      const own = moves.filter((move) => move.actor === index);
      const buttons = own.map((move, nth) => {
        const key = nth === 0 ? number + 1 : ++spare;
        const label = own.length > 1 ? move.label : "Step";
        const button = this.button(label, key < 10 ? String(key) : "", () => this.go([...this.played, move]));
        button.classList.toggle("level-fault", move.steps[0]?.fault === true);
        button.setAttribute("aria-label", `${this.board.actors[index]}: ${label}`);
        return button;
      });
      const state = [status, ...holds.map((lock) => `has locked ${lock}`)].filter(Boolean).join("; ");
      const name = element("b", "", this.board.actors[index]);
      const head = element("div", "level-head", name, element("span", "", state), ...buttons);
      return element("div", `level-actor level-actor-${index % 4}`, head, ...this.code(index));
    });
    return element("div", "level-actors", ...columns);
  }

  /** A host that never does anything, such as the test itself, gets no column. */
  shownActors() {
    const acts = (/** @type {number} */ index) =>
      this.board.positions.some(({ moves }) => moves.some(({ steps }) => steps.some((it) => it.actor === index)));
    return [...this.board.actors.keys()].filter(acts);
  }

  /**
   * The function that an actor is in, or else the last one that it was in.
   * @param {number} index
   */
  code(index) {
    for (let moves = this.played.length; moves >= 0; moves--) {
      const { place } = this.positionAfter(moves).actors[index];
      if (!place) continue;
      const code = listing(this.files.get(place[0]) ?? "", place[1], moves === this.played.length);
      code.dataset.actor = this.board.actors[index];
      return this.isReplay ? [element("div", "level-file", place[0].split("/").at(-1) ?? ""), code] : [code];
    }
    return [];
  }

  drawVerdict() {
    const { failure, moves } = this.position;
    this.verdict.classList.toggle("level-failed", failure !== null);
    if (failure !== null && this.isReplay) {
      this.verdict.replaceChildren(failure);
    } else if (failure !== null) {
      const onward = this.button("Try the mended program", "", () => {
        this.open(this.boards[1]);
        this.section.focus({ preventScroll: true });
      });
      const cause = failure.replace(/^panic at \S+ /, "");
      this.verdict.replaceChildren(element("b", "", "You broke it: "), `${cause}. `, onward);
    } else if (moves.length > 0) {
      const hint = this.isReplay ? "" : "You choose what happens next. ";
      const last = this.played.at(-1)?.steps.at(-1);
      const news = last && `${this.board.actors[last.actor]}: ${last.text}`;
      this.verdict.replaceChildren(news ?? `${hint}The marked lines have not run yet.`);
    } else if (shortestFailure(this.board, 0)) {
      this.verdict.replaceChildren("That run ended well. Undo or reset, and try another way.");
    } else {
      const runs = countRuns(this.board).toLocaleString("en");
      this.verdict.replaceChildren(`That run ended well, as do all ${runs} ways to play this.`);
    }
  }

  drawLog() {
    const rows = this.played.flatMap((move) => move.steps).map(({ actor, text, fault }) => {
      const who = element("b", "", this.board.actors[actor]);
      return element("li", `level-actor-${actor % 4}${fault ? " level-fault" : ""}`, who, ` ${text}`);
    });
    this.log.replaceChildren(element("ol", "", ...rows));
    this.log.scrollTop = this.log.scrollHeight;
  }
}

for (const section of document.querySelectorAll("section.level")) {
  /** @type {Data} */
  const data = JSON.parse(section.querySelector("script")?.textContent ?? "{}");
  if (data.version === 1 && section instanceof HTMLElement) new Viewer(section, data);
}
