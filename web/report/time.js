// Where the devices' time went: by cause, by step, by rank and by kernel.

import { h, styled } from "../shared/dom.js";
import { bytes, count, counted, duration, share } from "../shared/format.js";
import { named, table } from "../shared/table.js";
import { caption, deviceName, leftOut, metered, percent, shortName } from "./parts.js";

const MOST_BARS = 16;

/** These add up to a device's span. @type {[string, string, (device: Device) => number][]} */
const CAUSES = [
  ["compute", "Compute", (row) => (row.zones === null ? row.compute_ns : 0)],
  ["compute", "Inside a zone", (row) => (row.zones === null ? 0 : row.busy_ns)],
  ["comm", "Exposed communication", (row) => row.exposed_comm_ns],
  ["copy", "Exposed copies", (row) => row.exposed_copy_ns],
  ["late", "Idle: host late", (row) => row.idle?.host_late_ns ?? 0],
  ["blocked", "Idle: host blocked", (row) => row.idle?.host_blocked_ns ?? 0],
  [
    "idle",
    "Idle: other",
    ({ span_ns, busy_ns, untimed_ns, idle }) =>
      span_ns - busy_ns - untimed_ns - (idle ? idle.host_late_ns + idle.host_blocked_ns : 0),
  ],
  ["untimed", "Not timed", (row) => row.untimed_ns],
];

/** @param {Device[]} devices @param {(device: Device) => number} timeOf */
const sum = (devices, timeOf) => devices.reduce((total, row) => total + timeOf(row), 0);

/** A device with the figures of its steady steps, if it has any. @param {Device} row */
function steadyPart(row) {
  const { steady, steps } = row;
  if (!steady || !steps?.steady_count) return row;
  return { ...row, ...steady, span_ns: steady.busy_ns + steady.idle_ns + steady.untimed_ns };
}

/** It covers the same time as the findings, or start-up would seem to contradict them. @param {Run} run */
export function breakdown({ devices: inWholeRun, devices_cut = 0 }) {
  const devices = inWholeRun.map(steadyPart);
  const isSteady = devices.some((row, at) => row !== inWholeRun[at]);
  const causes = CAUSES.filter(([, , timeOf]) => sum(devices, timeOf) > 0);
  const bars = devices.slice(0, MOST_BARS).map((row) => {
    const pieces = causes.map(([className, title, timeOf]) => {
      const piece = h("i", { className, title: `${title}: ${duration(timeOf(row))}` });
      return styled(piece, { width: percent(timeOf(row), row.span_ns) });
    });
    return h("div", { className: "device" }, [
      h("span", { title: row.name ?? "" }, deviceName(row)),
      h("span", { className: "stack" }, pieces),
      h("span", { className: "muted" }, duration(row.span_ns)),
    ]);
  });
  const whole = sum(devices, (row) => row.span_ns);
  const legend = causes.map(([className, title, timeOf]) =>
    h("span", {}, [
      h("i", { className: `swatch ${className}` }),
      `${title} `,
      h("b", {}, share(sum(devices, timeOf), whole)),
    ]),
  );
  const cut = devices.length + devices_cut - bars.length;
  return h(
    "div",
    {},
    bars,
    h("div", { className: "legend" }, legend),
    caption(
      isSteady
        ? "This is the steady state, as in the findings. The busy share at the top is of the whole run, with its start-up."
        : "This is the whole run.",
    ),
    devices_cut > 0 && caption(`The shares are of the first ${counted(devices.length, "device")}.`),
    leftOut(cut, "devices", "summary"),
  );
}

/** How tall a chart of these steps should be; the warm-up may go past it. @param {Run} run */
export const stepScale = ({ step_bars, steps }) =>
  1.08 * Math.max(steps?.median_ns ?? 0, ...step_bars.map(([, ns, , steady]) => (steady ? ns : 0)));

/** @param {Run} run @param {number} scale */
export function stepChart({ steps, step_bars, step_bars_cut }, scale) {
  if (!steps) return caption("No steps were found.");
  const bars = step_bars.map(([number, length, busy, steady]) => {
    const title = `Step ${count(number)}: ${duration(length)}, GPU busy ${share(busy, length)}`;
    const work = styled(h("i", { className: "compute" }), { height: percent(busy, length) });
    const bar = h("span", { className: steady ? "idle" : "idle unsteady", title }, work);
    return styled(bar, { height: percent(Math.min(length, scale), scale) });
  });
  const median = h("div", { className: "median" }, h("span", {}, duration(steps.median_ns)));
  styled(median, { bottom: percent(steps.median_ns, scale) });
  const differences = steps.slowest.differences
    .slice(0, 3)
    .map(({ text, excess_ns }) => `${text} took ${duration(excess_ns)} longer`);
  return h("div", {}, [
    h("div", { className: "steps" }, bars, median),
    caption(
      [
        `${counted(steps.count, "step")}: median ${duration(steps.median_ns)}, p99 ${duration(steps.p99_ns)}.`,
        steps.sampled && "These figures and the bars are of a random sample.",
        "Blue is the GPU's busy time.",
        step_bars.some(([, , , steady]) => !steady) && "Pale steps are left out of the figures.",
        bars.length < steps.count && "A bar is the slowest of several.",
        differences.length > 0 &&
          `In the slowest, step ${steps.slowest.step}, ${differences.join(", ")}.`,
      ]
        .filter(Boolean)
        .join(" "),
    ),
    leftOut(step_bars_cut, "bars", "summary"),
  ]);
}

/** Each figure of each rank, coloured by how far it is from the median rank's. @param {Run} run */
export function heatMap({ devices, devices_cut, ranks, ranks_cut, straggler }) {
  const same = (/** @type {OfDevice} */ a, /** @type {OfDevice | null} */ b) =>
    a.rank === b?.rank && a.device === b.device;
  const shareOf = (/** @type {Device} */ row) => ranks.find((each) => same(row, each));
  /** @type {[string, (row: Device) => number][]} */
  const figures = [
    ["Median step", (row) => row.steps?.median_ns ?? 0],
    ["Compute", (row) => row.compute_ns],
    ["Exposed communication", (row) => row.exposed_comm_ns],
    ["Exposed copies", (row) => row.exposed_copy_ns],
    ["Idle", (row) => row.span_ns - row.busy_ns - row.untimed_ns],
  ];
  // A rank that was cut from its list would seem never to wait.
  if (!ranks_cut || devices.every(shareOf)) {
    figures.push(["Waiting for other ranks", (row) => shareOf(row)?.waiting_ns ?? 0]);
  }
  const medianOf = (/** @type {(row: Device) => number} */ timeOf) => {
    const sorted = devices.map(timeOf).sort((a, b) => a - b);
    return (sorted[sorted.length >> 1] + sorted[(sorted.length - 1) >> 1]) / 2;
  };
  // One scale for all the columns, so that a small difference looks small.
  const scale = 0.15 * medianOf((row) => row.span_ns) || 1;
  const columns = figures
    .filter(([, timeOf]) => sum(devices, timeOf) > 0)
    .map(([title, value]) => {
      const median = medianOf(value);
      const show = (/** @type {number} */ ns) => {
        const strength = 0.6 * Math.min(1, Math.abs(ns - median) / scale);
        const background = `hsl(${ns > median ? 18 : 214} 88% 56% / ${strength})`;
        return styled(h("span", { className: "heat" }, duration(ns)), { background });
      };
      return { title, value, show };
    });
  const first = {
    title: "Device",
    value: (/** @type {Device} */ row) => row.rank ?? row.device ?? 0,
    show: (/** @type {number} */ _, /** @type {Device} */ row) =>
      h(
        "span",
        {},
        deviceName(row),
        same(row, straggler) && h("b", { className: "bad" }, " straggler"),
      ),
  };
  return h("div", { className: "heat-map" }, [
    table([first, ...columns], devices, 32),
    caption(
      "Orange is above the median rank and blue is below. The rank that waits least arrives last.",
    ),
    leftOut(devices_cut, "devices", "summary"),
  ]);
}

/** @param {Work[]} rows @param {string} title @param {number} whole @param {number} largest */
export function workTable(rows, title, whole, largest) {
  const unclassed = title === "Zone" ? "zone" : "copy";
  /** @type {import("../shared/table.js").Column<Work>[]} */
  const columns = [
    {
      title,
      value: shortName,
      show: (_, row) => {
        const kind = row.class === "compute" ? "kernel" : (row.class ?? unclassed);
        return named(kind, shortName(row), row.name ?? "");
      },
    },
    { title: "Count", value: (row) => row.count, show: count },
    { title: "Mean", value: (row) => row.total_ns / row.count, show: duration },
    { title: "Longest", value: (row) => row.max_ns, show: duration },
    { title: "Total", value: (row) => row.total_ns, show: duration },
    {
      title: "Share",
      value: (row) => row.total_ns,
      show: (ns) => metered(share(ns, whole), ns, largest),
    },
  ];
  if (rows.some((row) => row.bytes)) {
    columns.splice(1, 0, { title: "Bytes", value: (row) => row.bytes ?? 0, show: bytes });
  }
  return table(columns, rows);
}
