import { h } from "../shared/dom.js";
import { findingRow, notes } from "../shared/findings.js";
import { bytes, count, counted, duration, instant, share } from "../shared/format.js";
import { named, table } from "../shared/table.js";

const MOST_LINKS = 3;
const KEYS = [
  ["Wheel, W, S", "zoom"],
  ["Drag, A, D", "pan"],
  ["Shift-drag", "select a range"],
  ["F", "frame the selection"],
  ["0", "show all"],
];

/** What is under the timeline: the selection if there is one, and otherwise the findings. */
export class Panel {
  #findings = h("div", { className: "findings" });
  #selection = h("div", { className: "selection" });
  #tabs = ["Findings", "Selection"].map((title, index) =>
    h("button", { role: "tab", onclick: () => this.#open(index) }, title),
  );
  #shownFindings = "";
  element = h("section", { className: "panel" }, [
    h("nav", { role: "tablist" }, this.#tabs, keys()),
    this.#findings,
    this.#selection,
  ]);

  constructor() {
    this.clear();
  }

  clear() {
    const hint = "Click a slice for its details, or drag along the ruler for a range's statistics.";
    this.#selection.replaceChildren(h("p", { className: "muted" }, hint));
    this.#open(0);
  }

  /** @param {Overview} overview @param {(evidence: LaneRange) => void} onEvidence */
  showFindings({ state, findings, notes: texts }, onEvidence) {
    const shown = JSON.stringify([state, findings, texts]);
    if (shown === this.#shownFindings) return;
    this.#shownFindings = shown;
    const rows = findings.map(({ evidence, ...finding }) => {
      if (!evidence) return findingRow(finding);
      const onclick = () => onEvidence(evidence);
      return findingRow(finding, h("button", { className: "link", onclick }, "Show"));
    });
    const none = state === "done" ? "Nothing stands out." : "Findings come when the trace ends.";
    if (rows.length === 0) rows.push(h("p", { className: "muted" }, none));
    this.#findings.replaceChildren(...rows, ...notes(texts));
  }

  /** @param {Details} details @param {(slice: Slice) => void} onLink */
  showDetails(details, onLink) {
    const { slice, name, stack, zones } = details;
    const frames = (/** @type {string} */ title, /** @type {Details["stack"]} */ path) =>
      path.length > 0 &&
      h("div", { className: "frames" }, [
        h("h3", {}, title),
        ...path.map(({ text, own }) => h("code", { className: own ? "" : "muted" }, text)),
      ]);
    const nest = zones
      .map(({ text }) => text)
      .reverse()
      .join(" > ");
    const whole = name !== slice.look.name && [{ text: name, own: false }];
    this.#select(
      h("h2", {}, named(slice.look.kind, slice.look.name)),
      h("div", { className: "columns" }, [
        factList(details, onLink),
        h("div", {}, [
          zones.length > 0 && frames("Zones", [{ text: nest, own: true }]),
          frames("Stack", stack),
          whole && frames("Whole name", whole),
        ]),
      ]),
    );
  }

  /** @param {LaneRange} range @param {Totals} totals */
  showTotals({ from, to, lanes }, { names, rows }) {
    const cut = names > rows.length ? `; the first ${rows.length} of ${count(names)} names` : "";
    /** @type {import("../shared/table.js").Column<Totals["rows"][0]>[]} */
    const columns = [
      {
        title: "Name",
        value: ({ look }) => look.name,
        show: (_, { look: { kind, name, state } }) =>
          named(kind, state === "done" ? name : `${state}: ${name}`),
      },
      { title: "Count", value: (row) => row.count, show: count },
      { title: "Time in range", value: (row) => row.total, show: duration },
      { title: "Of range", value: (row) => row.total, show: (ns) => share(ns, to - from) },
      { title: "Longest", value: (row) => row.longest, show: duration },
    ];
    this.#select(
      h("h2", {}, `${duration(to - from)} of ${counted(lanes.length, "lane")}${cut}`),
      table(columns, rows, 50),
    );
  }

  /** @param {...Node} children */
  #select(...children) {
    this.#selection.replaceChildren(...children);
    this.#open(1);
    this.#selection.scrollTop = 0;
  }

  /** @param {number} wanted */
  #open(wanted) {
    [this.#findings, this.#selection].forEach((page, index) => {
      page.hidden = index !== wanted;
      this.#tabs[index].ariaSelected = String(index === wanted);
    });
  }
}

function keys() {
  const entries = KEYS.map(([key, action]) => h("span", {}, h("kbd", {}, key), action));
  return h("div", { className: "keys muted" }, entries);
}

/** @param {Details} details @param {(slice: Slice) => void} onLink */
function factList({ slice, facts, linked, stack, ...all }, onLink) {
  const { start, end, launched, look } = slice;
  /** @type {[string, Node | string][]} */
  const rows = [["Start", instant(start)]];
  if (look.state === "done" && end > start) {
    rows.unshift(["Duration", duration(end - start)]);
    rows.push(["In the trace", `${counted(all.count, "time")}, ${duration(all.total)} in all`]);
  }
  if (launched !== null && look.state === "done") {
    rows.push(["Since launch", duration(start - launched)]);
  }
  for (const other of linked.slice(0, MOST_LINKS)) {
    const link = h("button", { className: "link", onclick: () => onLink(other) }, other.look.name);
    rows.push([launched === null ? "Launched" : "Launched by", link]);
  }
  if (all.linked_count > MOST_LINKS) {
    const drawn = all.linked_count > linked.length ? `; ${linked.length} have arrows` : "";
    rows.push(["Launched in all", `${count(all.linked_count)}${drawn}`]);
  }
  for (const [key, value] of facts) {
    if (key === "line" && stack.length > 0) continue;
    const title = key[0].toUpperCase() + key.slice(1).replace("_bytes", " memory");
    if (typeof value === "string") rows.push([title, value]);
    else rows.push([title, key.endsWith("bytes") ? bytes(value) : count(value)]);
  }
  return h(
    "dl",
    {},
    rows.map(([key, value]) => h("div", {}, h("dt", {}, key), h("dd", {}, value))),
  );
}
