// How near the kernels run to the limits of the GPU: a roofline, and a table.

import { h } from "../shared/dom.js";
import { bytes, share } from "../shared/format.js";
import { fillOf } from "../shared/palette.js";
import { named, table } from "../shared/table.js";
import { caption, shortName } from "./parts.js";

/** @import { Column } from "../shared/table.js" */

const WIDTH = 760;
const HEIGHT = 340;
const LEAST_SHARE = 0.002; // A tiny kernel would stretch the axes by many decades.
const MARGIN = { left: 56, right: 12, top: 20, bottom: 40 };

/**
 * @param {string} tag @param {Record<string, string | number>} attributes
 * @param {...(Element | string)} children
 */
function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, `${value}`);
  element.append(...children);
  return element;
}

/** Whole decades round the values. @param {number[]} values @param {number} from @param {number} to */
function logScale(values, from, to) {
  const low = Math.floor(Math.log10(Math.min(...values)));
  const high = Math.max(Math.ceil(Math.log10(Math.max(...values))), low + 1);
  return {
    ticks: Array.from({ length: high - low + 1 }, (_, index) => 10 ** (low + index)),
    at: (/** @type {number} */ value) =>
      from + ((Math.log10(value) - low) / (high - low)) * (to - from),
  };
}

/** @param {number} value */
const brief = (value) => value.toLocaleString("en-US", { maximumSignificantDigits: 3 });

/** @param {KernelReach} kernel */
const intensity = (kernel) => (kernel.flops_per_s ?? 0) / (kernel.operand_bytes_per_s || Infinity);

/** @param {Hardware} hardware @param {KernelReach[]} kernels */
function picture({ peaks, memory_bytes_per_s: bandwidth, total_ns }, kernels) {
  const roofs = Object.entries(peaks);
  const ridges = roofs.map(([, peak]) => peak / bandwidth);
  const x = logScale([...kernels.map(intensity), ...ridges], MARGIN.left, WIDTH - MARGIN.right);
  const rates = kernels.map((kernel) => kernel.flops_per_s ?? 0);
  const [left, right] = [x.ticks[0], x.ticks[x.ticks.length - 1]];
  const heights = [...rates, ...Object.values(peaks), left * bandwidth];
  const y = logScale(heights, HEIGHT - MARGIN.bottom, MARGIN.top);
  const point = (/** @type {number} */ a, /** @type {number} */ b) => `${x.at(a)},${y.at(b)}`;
  const label = (/** @type {number[]} */ [a, b], anchor = "middle", text = "") =>
    svg("text", { x: a, y: b, "text-anchor": anchor }, text);

  const axes = [
    ...x.ticks.flatMap((tick) => [
      svg("path", { class: "grid", d: `M${x.at(tick)},${MARGIN.top}V${HEIGHT - MARGIN.bottom}` }),
      label([x.at(tick), HEIGHT - 24], tick === right ? "end" : "middle", brief(tick)),
    ]),
    ...y.ticks.flatMap((tick) => [
      svg("path", { class: "grid", d: `M${MARGIN.left},${y.at(tick)}H${WIDTH - MARGIN.right}` }),
      label([MARGIN.left - 6, y.at(tick) + 4], "end", brief(tick / 1e12)),
    ]),
    label([WIDTH / 2, HEIGHT - 6], "middle", "FLOPs for each byte of operands"),
    label([0, 10], "start", "TFLOP/s"),
  ];
  const limits = roofs.flatMap(([type, peak]) => [
    svg("polyline", {
      class: "roof",
      points: [
        point(left, left * bandwidth),
        point(peak / bandwidth, peak),
        point(right, peak),
      ].join(" "),
    }),
    label([x.at(right) - 4, y.at(peak) - 5], "end", `${type}: ${brief(peak / 1e12)} TFLOP/s`),
  ]);
  const dots = kernels.map((kernel, index) =>
    svg(
      "circle",
      {
        cx: x.at(intensity(kernel)),
        cy: y.at(rates[index]),
        r: 3 + 18 * Math.sqrt(kernel.total_ns / total_ns),
        fill: fillOf("kernel", kernel.name ?? ""),
      },
      svg("title", {}, `${shortName(kernel)}: ${share(kernel.total_ns, total_ns)} of the time`),
    ),
  );
  const frame = { class: "roofline", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img" };
  return h("div", {}, [
    svg("svg", { ...frame, "aria-label": "Roofline" }, ...axes, ...limits, ...dots),
    caption(
      `A circle grows with its kernel's time. The slope is the memory's ${bytes(bandwidth)}/s: ` +
        "a kernel near it needs fewer bytes, and one far below either line has room to gain.",
    ),
  ]);
}

/** @param {Hardware} hardware */
export function hardwareLimits(hardware) {
  const { kernels, peaks, memory_bytes_per_s, total_ns, lines } = hardware;
  /** @param {string} title @param {keyof Reach} key @param {(value: number) => string} write */
  const figure = (title, key, write) =>
    kernels.some((kernel) => kernel[key] !== null)
      ? [
          /** @type {Column<KernelReach>} */ ({
            title,
            value: (row) => row[key] ?? -1,
            show: (value) => (value < 0 ? "" : write(value)),
          }),
        ]
      : [];
  const percent = (/** @type {number} */ value) => share(value, 1);
  /** @type {Column<KernelReach>[]} */
  const columns = [
    {
      title: "Kernel",
      value: shortName,
      show: (_, row) => named("kernel", shortName(row), row.name ?? ""),
    },
    { title: "Share", value: (row) => row.total_ns, show: (ns) => share(ns, total_ns) },
    ...figure("TFLOP/s", "flops_per_s", (value) => brief(value / 1e12)),
    ...figure("Of peak", "share_of_peak", percent),
    ...figure("DRAM", "dram_bytes_per_s", (value) => `${bytes(value)}/s`),
    ...figure("Tensor", "tensor_active", percent),
    ...figure("Occupancy", "occupancy", percent),
    ...figure("Waves", "waves", brief),
  ];
  const placed = kernels.filter(
    (kernel) => intensity(kernel) > 0 && kernel.total_ns >= LEAST_SHARE * total_ns,
  );
  const hasRoofs = memory_bytes_per_s > 0 && Object.keys(peaks).length > 0;
  return [
    ...lines.map((line) => h("p", {}, line)),
    hasRoofs && placed.length > 0 && picture(hardware, placed),
    table(columns, kernels, 10),
  ];
}
