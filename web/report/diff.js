import { h } from "../shared/dom.js";
import { notes } from "../shared/findings.js";
import { bytes, count, duration } from "../shared/format.js";
import { table } from "../shared/table.js";
import { caption, leftOut, metered, section, shortName } from "./parts.js";
import { findings, warnings } from "./report.js";
import { breakdown, stepChart, stepScale } from "./time.js";

/** @param {Change[]} rows @param {string} title @param {boolean} perStep */
function changeTable(rows, title, perStep) {
  const timeOf = (/** @type {Amount} */ side) =>
    (perStep ? side.step_total_ns : side.total_ns) ?? 0;
  const largest = Math.max(...rows.map(({ change_ns }) => Math.abs(change_ns)));
  /** @type {import("../shared/table.js").Column<Change>[]} */
  const columns = [
    {
      title,
      value: shortName,
      show: (_, row) => h("span", { title: row.name ?? "" }, shortName(row)),
    },
    { title: "Before", value: (row) => timeOf(row.before), show: duration },
    { title: "After", value: (row) => timeOf(row.after), show: duration },
    {
      title: "Change",
      value: (row) => row.change_ns,
      show: (ns) =>
        metered(`${ns > 0 ? "+" : ""}${duration(ns)}`, ns, largest, ns > 0 ? "rise" : "fall"),
    },
  ];
  if (rows[0].before.count !== undefined) {
    columns.splice(1, 0, {
      title: "Count in all",
      value: ({ before, after }) => (after.count ?? 0) - (before.count ?? 0),
      show: (_, { before, after }) => `${count(before.count ?? 0)} → ${count(after.count ?? 0)}`,
    });
  }
  return table(columns, rows);
}

/** @param {DiffData["diff"]["peaks"]} peaks */
function peakTable(peaks) {
  const show = (/** @type {number} */ value) => (value < 0 ? "none" : bytes(value));
  /** @type {import("../shared/table.js").Column<(typeof peaks)[0]>[]} */
  const columns = [
    { title: "Peak of", value: (row) => row.pool ?? "(unnamed)" },
    { title: "Before", value: (row) => row.before_bytes ?? -1, show },
    { title: "After", value: (row) => row.after_bytes ?? -1, show },
  ];
  return table(columns, peaks);
}

/** @param {DiffData} data */
export function diffPage({ diff, before, after }) {
  /** @param {(run: Run) => import("../shared/dom.js").Child | import("../shared/dom.js").Child[]} show */
  const sideBySide = (show) =>
    h("div", { className: "sides" }, [
      h("div", {}, h("h3", {}, "Before"), show(before)),
      h("div", {}, h("h3", {}, "After"), show(after)),
    ]);
  /** @param {string} title @param {string} heading @param {Change[]} rows @param {number} [cut] */
  const changes = (title, heading, rows, cut) =>
    rows.length > 0 &&
    section(title, [
      changeTable(rows, heading, diff.per_step),
      caption(diff.per_step ? "Times are for the mean step." : "Times are for the whole run."),
      leftOut(cut, "rows", "diff"),
    ]);
  const overview = diff.overview.map((row) => ({
    ...row,
    name: row.name?.replaceAll("_", " ") ?? null,
  }));
  const scale = Math.max(stepScale(before), stepScale(after));
  const className = `lead ${{ faster: "good", slower: "bad" }[diff.verdict] ?? ""}`;
  return {
    title: "Before and after",
    lead: [
      h("p", { className }, diff.text[0].toUpperCase() + diff.text.slice(1)),
      ...notes(diff.notes),
      leftOut(diff.notes_cut, "notes", "diff"),
      sideBySide((run) => [h("code", {}, run.title), caption(run.headline), ...warnings(run)]),
    ],
    sections: [
      section("Findings", sideBySide(findings)),
      section("Time", sideBySide(breakdown)),
      [before, after].some((run) => run.step_bars.length > 1) &&
        section(
          "Steps",
          sideBySide((run) => stepChart(run, scale)),
        ),
      changes("Overview", "Time", overview),
      changes("Kernels", "Kernel", diff.kernels, diff.kernels_cut),
      changes("Lines", "Line", diff.lines, diff.lines_cut),
      changes("Zones", "Zone", diff.zones, diff.zones_cut),
      diff.peaks.length > 0 &&
        section("Memory", peakTable(diff.peaks), leftOut(diff.peaks_cut, "pools", "diff")),
    ],
  };
}
