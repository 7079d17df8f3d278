import { h } from "../shared/dom.js";
import { notes } from "../shared/findings.js";
import { bytes, count, counted, duration, share } from "../shared/format.js";
import { table } from "../shared/table.js";
import { caption, leftOut, metered } from "./parts.js";

/** @import { Column } from "../shared/table.js" */

const MOST_POOLS = 4;
const CACHED =
  "A caching allocator reuses these blocks, so they do not say who holds them. " +
  "Under PyTorch, --memory pools records that.";

/** @param {Origin | null} origin */
function placeOf(origin) {
  if (!origin?.function) return origin?.zone ?? "(not known)";
  return origin.file
    ? `${origin.file}:${origin.line ?? ""} in ${origin.function}`
    : origin.function;
}

/** @param {OfPool} row */
function poolName({ pool, rank, pid, device }) {
  const process = rank !== null ? `rank ${rank}` : pid !== null && `pid ${pid}`;
  return [pool ?? "(unnamed)", process, device !== null && `GPU ${device}`]
    .filter(Boolean)
    .join(" · ");
}

/** @param {Memory["pools"][0]} use */
function owners(use) {
  const { peak_bytes, end_bytes, bound, cached } = use;
  /** @type {Column<Owner>[]} */
  const columns = [
    { title: cached ? "First user" : "Owner at the peak", value: (row) => placeOf(row.origin) },
    { title: "Count", value: (row) => row.count, show: count },
    { title: "Bytes", value: (row) => row.bytes, show: bytes },
    {
      title: "Share",
      value: (row) => row.bytes,
      show: (held) => metered(share(held, peak_bytes), held, peak_bytes),
    },
  ];
  const figures = ` peak ${bytes(peak_bytes)}, ${bytes(end_bytes)} at the end`;
  return h("div", { className: "pool" }, [
    h("b", {}, poolName(use)),
    h(
      "span",
      { className: "muted" },
      figures,
      bound !== "exact" && "; not exact, as events were lost",
    ),
    table(columns, use.owners, 6),
    cached && caption(CACHED),
    leftOut(use.owners_cut, "owners", "memory"),
  ]);
}

/** @param {Memory["scratch"]} rows */
function scratchTable(rows) {
  /** @type {Column<Memory["scratch"][0]>[]} */
  const columns = [
    { title: "Scratch for", value: (row) => row.kernel ?? "(no kernel)" },
    { title: "Allocations", value: (row) => row.allocs, show: count },
    { title: "Largest", value: (row) => row.largest_bytes, show: bytes },
    { title: "Stall", value: (row) => row.stall_ns, show: duration },
  ];
  return h("div", { className: "pool" }, table(columns, rows, 6));
}

/** @param {Memory} memory */
export function memoryByOwner(memory) {
  const { pools, pools_cut = 0, growth, growth_cut = 0, scratch, scratch_cut } = memory;
  const shown = pools.slice(0, MOST_POOLS);
  const growing = growth.slice(0, MOST_POOLS).map((row) => {
    const over = row.steps ? counted(row.steps, "step") : duration(row.over_ns);
    const what = row.cached ? "What a caching allocator holds" : placeOf(row.origin);
    return `${what} grew by ${bytes(row.grown_bytes)} over ${over}, in ${poolName(row)}`;
  });
  const hasLevels = new Set(shown.map(({ level }) => level)).size > 1;
  return [
    ...notes(growing),
    leftOut(growth.length + growth_cut - growing.length, "growing owners", "memory"),
    ...shown.map(owners),
    hasLevels && caption("Some pools lie inside others, so their figures must not be added."),
    leftOut(pools.length + pools_cut - shown.length, "pools", "memory"),
    scratch.length > 0 && scratchTable(scratch),
    leftOut(scratch_cut, "kernels with scratch", "memory"),
  ];
}
