import { prepare } from "./dom.js";
import { amount, counted, instant } from "./format.js";
import { PADDING, ROW } from "./lanes.js";
import { fillOf, theme } from "./palette.js";

const FULL_SHADE = 8;
const MOST_ARROWS = 60;
const TICK_SPACING = 110;
const EVENTS = new Set(["mark", "step", "failure", "loss"]);

/** When a column of a scene starts. @param {Scene} scene @param {number} column */
export const timeOf = (scene, column) =>
  scene.from + (column * (scene.to - scene.from)) / scene.columns;

/** @param {Strip} strip @param {number} row */
const topOf = (strip, row) => strip.top + PADDING + row * ROW;

/** Draws one frame. The scene may be of another window, while the right one is on its way. */
export class Painter {
  #pen;
  #view;
  #width;
  #height;
  #theme = theme();
  /** @type {Map<number, string>} */
  #fills = new Map();

  /** @param {HTMLCanvasElement} canvas @param {Span} view */
  constructor(canvas, view) {
    this.#pen = prepare(canvas);
    this.#view = view;
    this.#width = canvas.clientWidth;
    this.#height = canvas.clientHeight;
  }

  /** @param {LaneRange | undefined} range */
  ruler(range) {
    const pen = this.#pen;
    const { from, to } = this.#view;
    const least = Math.max(1, ((to - from) * TICK_SPACING) / Math.max(this.#width, 1));
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
    for (let tick = Math.ceil(from / step); tick * step <= to; tick++) {
      const x = Math.round(this.#x(tick * step));
      const text = instant(tick * step, step, Math.max(-from, to));
      pen.fillStyle = this.#theme.muted;
      pen.fillRect(x, this.#height - 6, 1, 6);
      if (x + 4 + pen.measureText(text).width < this.#width) pen.fillText(text, x + 4, 13);
    }
    if (range) this.#band(range, 0, this.#height, 0.25);
  }

  /** @param {Scene} scene @param {Strip[]} strips @param {Marks} marks */
  scene(scene, strips, { selected, range, matches }) {
    const visible = strips.filter(({ top, height }) => top < this.#height && top + height > 0);
    for (const strip of visible) {
      const picture = scene.lanes[strip.lane.id];
      if (picture?.steps) this.#curve(scene, strip, picture);
      if (picture?.bars) this.#slices(scene, strip, picture, matches);
      if (range?.lanes.includes(strip.lane.id)) this.#band(range, strip.top, strip.height, 0.16);
    }
    for (const strip of strips) {
      if (strip.lane.kind === "missing") this.#missing(scene, strip, visible);
    }
    if (selected) this.#selection(scene, strips, selected);
    else this.#launches(scene, visible);
  }

  /** @param {number} time */
  #x(time) {
    const { from, to } = this.#view;
    return ((time - from) / (to - from)) * this.#width;
  }

  /** Left and width, kept near the canvas. @param {number} from @param {number} to */
  #box(from, to) {
    const left = Math.max(this.#x(from), -4);
    return [left, Math.min(this.#x(to), this.#width + 4) - left];
  }

  /** @param {Scene} scene @param {Strip} strip @param {Picture} picture @param {Marks["matches"]} matches */
  #slices(scene, strip, { bars = [], blurs = [] }, matches) {
    const pen = this.#pen;
    let dipped = -1;
    const dip = (/** @type {number} */ id) => {
      const look = scene.looks[id];
      if (id === dipped) return look;
      dipped = id;
      const fill = this.#fills.get(id) ?? this.#fillOf(look);
      this.#fills.set(id, fill);
      pen.fillStyle = fill;
      pen.globalAlpha = matches && !matches.has(id) ? 0.18 : 1;
      return look;
    };
    const left = this.#x(scene.from);
    const scale = (this.#x(scene.to) - left) / scene.columns;
    for (const [column, columns, row, id, shade] of blurs) {
      const from = Math.round(left + column * scale);
      const to = Math.round(left + (column + columns) * scale);
      if (row >= strip.rows || to < 0 || from > this.#width) continue;
      const { kind, state } = dip(id);
      // Height shows how busy the lane was, which means nothing for what has no length.
      const isEvent = state !== "done" || EVENTS.has(kind);
      const height = Math.round((ROW - 1) * (isEvent ? 1 : 0.3 + (0.7 * shade) / FULL_SHADE));
      const width = Math.max(to - from, isEvent ? 2 : 1);
      pen.fillRect(from, topOf(strip, row + 1) - 1 - height, width, height);
    }
    for (const [start, length, row, id] of bars) {
      const [x, width] = this.#box(start, start + length);
      if (row >= strip.rows || width <= 0) continue;
      if (this.#bar(dip(id), x, topOf(strip, row), width)) dipped = -1;
    }
    pen.globalAlpha = 1;
  }

  /** @param {Look} look */
  #fillOf({ kind, name, state }) {
    if (state === "done") return fillOf(kind, name);
    return state === "unfinished" || state === "lost" ? this.#theme.bad : this.#theme.muted;
  }

  /**
   * Returns whether it wrote the name, and so changed the colour.
   * @param {Look} look @param {number} x @param {number} y @param {number} width
   */
  #bar({ kind, name, state }, x, y, width) {
    const pen = this.#pen;
    if (state !== "done" || kind === "gap" || kind === "loss") {
      this.#hatch(x, y, width, ROW - 1, kind === "gap" ? this.#theme.muted : this.#theme.bad, 0.5);
    } else {
      pen.fillRect(x, y, width > 4 ? width - 1 : Math.max(width, 0.7), ROW - 1);
    }
    const left = Math.max(x, 0) + 4;
    const room = x + width - left - 4;
    if (room < 26) return false;
    let text = state === "done" ? name : `${state}: ${name}`;
    if (pen.measureText(text).width > room) text = text.replace(/^\w+::/, "");
    for (let needed = pen.measureText(text).width; needed > room && text.length > 2; ) {
      const keep = Math.min(text.length - 2, Math.floor((text.length * room) / needed) - 1);
      text = `${text.slice(0, Math.max(keep, 1))}…`;
      needed = pen.measureText(text).width;
    }
    pen.fillStyle = this.#theme.text;
    pen.fillText(text, left, y + ROW / 2);
    return true;
  }

  /**
   * @param {number} x @param {number} y @param {number} width @param {number} height
   * @param {string} colour @param {number} strength
   */
  #hatch(x, y, width, height, colour, strength) {
    const pen = this.#pen;
    pen.save();
    pen.beginPath();
    pen.rect(x, y, width, height);
    pen.clip();
    pen.globalAlpha *= strength * 0.3;
    pen.fillStyle = colour;
    pen.fill();
    pen.beginPath();
    for (let at = x - height; at < x + width; at += 7) {
      pen.moveTo(at, y + height);
      pen.lineTo(at + height, y);
    }
    pen.globalAlpha *= 2.5;
    pen.strokeStyle = colour;
    pen.stroke();
    pen.restore();
  }

  /**
   * Hatches a process's streams where it was not recorded, so that they do not look idle.
   * @param {Scene} scene @param {Strip} missing @param {Strip[]} visible
   */
  #missing(scene, missing, visible) {
    for (const { lane, process, top, height } of visible) {
      if (lane.kind !== "work" || process !== missing.process) continue;
      for (const [start, length, , id] of scene.lanes[missing.lane.id]?.bars ?? []) {
        const [x, width] = this.#box(start, start + length);
        const colour = scene.looks[id].kind === "gap" ? this.#theme.muted : this.#theme.bad;
        if (width > 0) this.#hatch(x, top, width, height - 1, colour, 0.3);
      }
    }
  }

  /** @param {Scene} scene @param {Strip} strip @param {Picture} picture */
  #curve(scene, { lane, top, height }, { steps = [], lowest = 0, highest = 0, samples }) {
    const pen = this.#pen;
    const y = (/** @type {number} */ value) =>
      top + height - 2 - ((value - lowest) / (highest - lowest || 1)) * (height - 6);
    const x = (/** @type {number} */ column) => this.#x(timeOf(scene, column));
    if (steps.length > 0) {
      const line = new Path2D();
      steps.forEach(([column, low, high, last], index) => {
        for (const value of [low, high, last]) line.lineTo(x(column), y(value));
        line.lineTo(x(steps[index + 1]?.[0] ?? scene.columns), y(last));
      });
      pen.strokeStyle = pen.fillStyle = this.#theme.accent;
      pen.stroke(line);
      line.lineTo(x(scene.columns), y(0));
      line.lineTo(x(steps[0][0]), y(0));
      pen.globalAlpha = 0.14;
      pen.fill(line);
      pen.globalAlpha = 1;
    }
    const most = amount(highest, lane.unit);
    const text = samples ? `highest of ${counted(samples, "sample")}: ${most}` : `peak ${most}`;
    const width = pen.measureText(text).width + 8;
    pen.fillStyle = this.#theme.page;
    pen.fillRect(this.#width - width - 3, top + height - 19, width, 15);
    pen.fillStyle = this.#theme.muted;
    pen.fillText(text, this.#width - width + 1, top + height - 11);
  }

  /** @param {Span} span @param {number} top @param {number} height @param {number} strength */
  #band({ from, to }, top, height, strength) {
    const pen = this.#pen;
    const [x, width] = this.#box(from, to);
    if (width < 0) return;
    pen.fillStyle = this.#theme.accent;
    pen.fillRect(x, top, 1, height);
    pen.fillRect(x + width, top, 1, height);
    pen.globalAlpha = strength;
    pen.fillRect(x, top, width, height);
    pen.globalAlpha = 1;
  }

  /** Every launch that is in sight, if they are few. @param {Scene} scene @param {Strip[]} strips */
  #launches(scene, strips) {
    /** @type {Map<string, number>} */
    const calls = new Map();
    /** @type {[number, number, number, number][]} */
    const arrows = [];
    const barsOf = (/** @type {Strip} */ strip) => scene.lanes[strip.lane.id]?.bars ?? [];
    for (const strip of strips.filter(({ lane }) => lane.kind === "calls")) {
      for (const [start] of barsOf(strip)) calls.set(`${strip.process} ${start}`, topOf(strip, 0));
    }
    for (const strip of strips) {
      for (const [start, , row, , launched] of barsOf(strip)) {
        const from = calls.get(`${strip.process} ${launched}`);
        if (from === undefined || launched === undefined || row >= strip.rows) continue;
        arrows.push([launched, from, start, topOf(strip, row + 1)]);
      }
    }
    if (arrows.length > MOST_ARROWS) return;
    this.#pen.globalAlpha = 0.35;
    for (const arrow of arrows) this.#arrow(...arrow, this.#theme.muted);
    this.#pen.globalAlpha = 1;
  }

  /** @param {Scene} scene @param {Strip[]} strips @param {NonNullable<Marks["selected"]>} selected */
  #selection(scene, strips, { slice, linked }) {
    const pen = this.#pen;
    const outline = (/** @type {Slice} */ { lane, start, end, look }) => {
      const strip = strips.find((each) => each.lane.id === lane);
      if (!strip) return undefined;
      const bar = scene.lanes[lane]?.bars?.find(
        ([at, length, , id]) => at === start && length === end - start && id === look.id,
      );
      const y = topOf(strip, Math.min(bar?.[2] ?? 0, strip.rows - 1));
      const [x, width] = this.#box(start, end);
      pen.strokeStyle = this.#theme.text;
      if (width >= 0) pen.strokeRect(x, y - 0.5, Math.max(width - 1, 2), ROW);
      return y;
    };
    pen.lineWidth = 1.5;
    const own = outline(slice);
    for (const other of linked) {
      const y = outline(other);
      if (own === undefined || y === undefined) continue;
      if (slice.launched === null) this.#arrow(slice.start, own, other.start, y + ROW);
      else this.#arrow(other.start, y, slice.start, own + ROW);
    }
    pen.lineWidth = 1;
  }

  /** @param {number} from @param {number} fromY @param {number} to @param {number} toY */
  #arrow(from, fromY, to, toY, colour = this.#theme.text) {
    const pen = this.#pen;
    const near = (/** @type {number} */ time) =>
      Math.max(-this.#width, Math.min(this.#x(time), 2 * this.#width));
    const [x0, x1] = [near(from), near(to)];
    const middle = (fromY + toY) / 2;
    pen.strokeStyle = pen.fillStyle = colour;
    pen.beginPath();
    pen.moveTo(x0, fromY);
    pen.bezierCurveTo(x0, middle, x1, middle, x1, toY + 5);
    pen.stroke();
    pen.beginPath();
    pen.moveTo(x1, toY);
    pen.lineTo(x1 - 3, toY + 6);
    pen.lineTo(x1 + 3, toY + 6);
    pen.fill();
  }
}
