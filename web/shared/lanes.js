import { h } from "./dom.js";

export const ROW = 19;
export const PADDING = 3;
const HEADING = 24;
const CURVE = 40;

/** The headings and labels of a timeline, and so where each lane is. A click folds either. */
export class Lanes {
  element = h("div", { className: "lanes" });

  /** @type {Section[]} */
  #sections = [];
  #described = "";
  /** Titles of sections, and ids of lanes. @type {Set<string | number>} */
  #folded = new Set();
  /** The most that each has needed, so that lanes keep still. @type {Map<number, number>} */
  #rows = new Map();
  /** With `top` from the first heading. @type {Strip[]} */
  #strips = [];
  #onChange;

  /** @param {() => void} onChange */
  constructor(onChange) {
    this.#onChange = onChange;
    this.element.onscroll = onChange;
  }

  /** @param {Section[]} sections */
  show(sections) {
    const described = JSON.stringify(sections);
    if (described === this.#described) return;
    this.#described = described;
    this.#sections = sections;
    this.#render();
  }

  /** Makes room for the rows of a scene. @param {Scene} scene */
  fit(scene) {
    let grown = false;
    for (const [id, picture] of Object.entries(scene.lanes)) {
      if ((picture?.rows ?? 1) <= (this.#rows.get(Number(id)) ?? 1)) continue;
      this.#rows.set(Number(id), picture?.rows ?? 1);
      grown = true;
    }
    if (grown) this.#render();
  }

  /** Every lane that is not in a folded section, as now scrolled. */
  strips() {
    const { scrollTop } = this.element;
    return this.#strips.map((strip) => ({ ...strip, top: strip.top - scrollTop }));
  }

  /** Those that touch a stretch of the canvas. */
  between(top = 0, bottom = this.element.clientHeight) {
    return this.strips().filter((strip) => strip.top <= bottom && strip.top + strip.height > top);
  }

  /** @param {number} id */
  reveal(id) {
    const section = this.#sections.find(({ lanes }) => lanes.some((lane) => lane.id === id));
    if (section && this.#folded.delete(section.title)) this.#render();
    const strip = this.strips().find(({ lane }) => lane.id === id);
    if (strip && (strip.top < 0 || strip.top + strip.height > this.element.clientHeight)) {
      this.element.scrollTop += strip.top - HEADING;
    }
  }

  #render() {
    const elements = document.createDocumentFragment();
    this.#strips = [];
    let top = 0;
    for (const { title, process, lanes } of this.#sections) {
      elements.append(this.#toggle("heading", title, title));
      top += HEADING;
      for (const lane of this.#folded.has(title) ? [] : lanes) {
        const rows = this.#folded.has(lane.id) ? 1 : (this.#rows.get(lane.id) ?? 1);
        const height = lane.kind === "curve" ? CURVE : rows * ROW + 2 * PADDING;
        const element = h("div", { className: "lane" }, this.#toggle("label", lane.title, lane.id));
        element.style.height = `${height}px`;
        elements.append(element);
        this.#strips.push({ lane, process, top, height, rows });
        top += height;
      }
    }
    this.element.replaceChildren(elements);
  }

  /** @param {string} className @param {string} title @param {string | number} key */
  #toggle(className, title, key) {
    const onclick = () => {
      if (!this.#folded.delete(key)) this.#folded.add(key);
      this.#render();
      this.#onChange();
    };
    const ariaExpanded = String(!this.#folded.has(key));
    return h("button", { className, title, ariaExpanded, onclick }, title);
  }
}
