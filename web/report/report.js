import { h } from "../shared/dom.js";
import { findingRow, notes } from "../shared/findings.js";
import { count, counted } from "../shared/format.js";
import { flameGraph } from "./flame.js";
import { hardwareLimits } from "./hardware.js";
import { memoryByOwner } from "./memory.js";
import { caption, leftOut, section } from "./parts.js";
import { passageSection } from "./passage.js";
import { breakdown, heatMap, stepChart, stepScale, workTable } from "./time.js";

/** What the reader must know before trusting the figures. @param {Run} run */
export function warnings(run) {
  const { why_empty, estimated, kept_from_ns, losses, untimed, notes: texts } = run;
  /** @type {Map<string, number>} */
  const states = new Map();
  for (const row of untimed) states.set(row.state, (states.get(row.state) ?? 0) + row.count);
  const shown = notes([
    ...(why_empty ? [`No GPU work: ${why_empty}`] : []),
    ...(run.gpu_zones.length > 0
      ? ["Where no backend recorded a GPU's work, busy means inside a zone on a stream."]
      : []),
    ...(estimated ? ["Launches were sampled: the times of GPU work are estimates."] : []),
    ...(kept_from_ns !== null
      ? ["The trace has dropped its past: this is only the end of the run."]
      : []),
    ...losses.map((loss) => `Lost ${count(loss.count)} of ${loss.what}: ${loss.text}`),
    ...[...states].map(
      ([state, total]) =>
        `${run.untimed_cut ? "At least " : ""}${counted(total, "operation")} without times: ${state}`,
    ),
    ...texts.filter((text) => text !== why_empty),
  ]);
  return [
    ...shown,
    leftOut(run.losses_cut, "losses", "summary"),
    leftOut(run.notes_cut, "notes", "summary"),
  ];
}

/** @param {Run} run */
export const findings = (run) =>
  run.findings.length > 0
    ? [
        ...run.findings.map((finding) => findingRow(finding)),
        leftOut(run.findings_cut, "findings", "summary"),
      ]
    : [caption("Nothing stands out.")];

/** @param {Postmortem} postmortem */
function ending({ verdict, verdict_cut, whole, whole_cut }) {
  return [
    verdict.length > 0 && h("pre", { className: "note verdict" }, verdict.join("\n")),
    leftOut(verdict_cut, "lines", "postmortem"),
    h("details", { open: verdict.length === 0 }, [
      h("summary", { className: "link" }, "Every process and stream"),
      h("pre", {}, whole.join("\n")),
      leftOut(whole_cut, "lines", "postmortem"),
    ]),
  ];
}

/** @param {ReportData} data */
export function reportPage({ run, postmortem, hardware, memory, flame, idle_flame, timelines }) {
  const { devices, kernels, transfers, gpu_zones } = run;
  const names = [...new Set(devices.map(({ name }) => name).filter(Boolean))];
  const hasWork = flame.total_ns > 0;
  const endedBadly = postmortem.verdict.length > 0 || !run.complete;
  const largest = Math.max(kernels[0]?.total_ns ?? 0, transfers[0]?.total_ns ?? 0);
  return {
    title: run.title,
    lead: [
      h("p", { className: "lead" }, run.why_empty ? "" : run.headline),
      caption([...names, `gpurec ${run.version}`].join(" · ")),
      ...warnings(run),
    ],
    sections: [
      endedBadly && section("Post-mortem", ending(postmortem)),
      hasWork && section("Findings", findings(run)),
      hasWork && section("Time", breakdown(run)),
      run.step_bars.length > 1 && section("Steps", stepChart(run, stepScale(run))),
      hasWork && devices.length > 1 && section("Ranks", heatMap(run)),
      kernels.length > 0 &&
        section("Kernels", [
          workTable(kernels, "Kernel", flame.total_ns, largest),
          leftOut(run.kernels_cut, "kernels", "summary"),
        ]),
      gpu_zones.length > 0 &&
        section("Zones on streams", [
          workTable(gpu_zones, "Zone", flame.total_ns, gpu_zones[0].total_ns),
          caption("A zone's time includes that of the zones inside it."),
          leftOut(run.gpu_zones_cut, "zones", "summary"),
        ]),
      hardware && section("Hardware", hardwareLimits(hardware)),
      transfers.length > 0 &&
        section("Copies", [
          workTable(transfers, "Copy or fill", flame.total_ns, largest),
          leftOut(run.transfers_cut, "copies and fills", "summary"),
        ]),
      hasWork && section("Flame graph", flameGraph(flame, "work")),
      idle_flame.total_ns > 0 && section("Idle time", flameGraph(idle_flame, "idle")),
      memory && section("Memory", memoryByOwner(memory)),
      ...timelines.map(passageSection),
    ],
  };
}
