import { control, isShortcut } from "../shared/controls.js";
import { h } from "../shared/dom.js";
import { counted } from "../shared/format.js";
import { Timeline } from "../shared/timeline.js";
import { readAddress, writeAddress } from "./address.js";
import { ask, coalesced } from "./api.js";
import { Panel } from "./panel.js";
import { Search } from "./search.js";

const POLL_MS = 300;
const MOST_COLUMNS = 8192;

const timeline = new Timeline();
const panel = new Panel();
const search = new Search((looks) => {
  timeline.marks.matches = looks;
  changed();
}, goToMatch);
const title = h("h1");
const headline = h("span", { className: "headline muted" });
const status = h("span", { className: "status", role: "status" });
const empty = h("div", { className: "empty", hidden: true });

/** The address, until the trace has been read far enough to go there. */
let wanted = readAddress();
let edition = "";

const refreshScene = coalesced(async () => {
  const shown = timeline.lanes.between();
  // What a process lost is drawn over its streams, even if its own lane is out of sight.
  const missing = timeline.lanes
    .strips()
    .filter(
      ({ lane, process }) =>
        lane.kind === "missing" && shown.some((each) => each.process === process),
    );
  const lanes = [...new Set([...shown, ...missing].map(({ lane }) => lane.id))];
  const columns = Math.min(timeline.width, MOST_COLUMNS);
  if (lanes.length > 0) timeline.show(await ask("scene", { ...timeline.view, columns, lanes }));
});

const showsAll = () =>
  timeline.view.from <= timeline.extent.from && timeline.view.to >= timeline.extent.to;

function changed() {
  const { selected, range } = timeline.marks;
  const slice = selected && { ...queryFor(selected.slice) };
  writeAddress({
    view: wanted.view ?? (showsAll() ? undefined : timeline.view),
    slice: wanted.slice ?? slice,
    range: wanted.range ?? range,
    search: search.input.value,
  });
  timeline.redraw();
}

/** @param {Slice} slice */
const queryFor = ({ lane, look, start, end }) => ({ lane, look: look.id, from: start, to: end });

/** @param {Span & { lane: number, look: number }} [query] Nothing clears the selection. */
async function selectSlice(query) {
  const details = query && (await ask("details", { ...query }));
  Object.assign(timeline.marks, { selected: details ?? undefined, range: undefined });
  if (details) panel.showDetails(details, goTo);
  else panel.clear();
  changed();
}

/** @param {LaneRange} range */
async function selectRange(range) {
  Object.assign(timeline.marks, { selected: undefined, range });
  changed();
  panel.showTotals(range, await ask("totals", { ...range }));
}

/** Selects a slice, and moves only if it cannot be seen. @param {Slice} slice */
function goTo(slice) {
  const { from, to } = timeline.view;
  const { start, end } = slice;
  const tooNarrow = end > start && ((end - start) / (to - from)) * timeline.width < 4;
  if (tooNarrow) timeline.frame({ from: start, to: end }, 10);
  else if (start < from || start > to)
    timeline.pan(((start - from) / (to - from) - 0.3) * timeline.width);
  timeline.lanes.reveal(slice.lane);
  return selectSlice(queryFor(slice));
}

/** @param {"forward" | "back"} direction */
async function goToMatch(direction) {
  const next = (/** @type {number} */ time, lane = 0) =>
    ask("next", { text: search.input.value, time, lane, direction });
  const before = (/** @type {Span} */ span) => (direction === "back" ? span.to + 1 : span.from - 1);
  const current = timeline.marks.selected?.slice;
  const found =
    (await (current ? next(current.start, current.lane) : next(before(timeline.view)))) ??
    (await next(before(timeline.extent)));
  if (found) await goTo(found);
}

/** @param {LaneRange} evidence */
function showEvidence(evidence) {
  Object.assign(timeline.marks, { selected: undefined, range: evidence });
  if (evidence.lanes.length > 0) timeline.lanes.reveal(evidence.lanes[0]);
  timeline.frame(evidence, 0.5);
}

/** A view of everything stays one as the trace grows, and a view of its end follows that. @param {Span} extent */
function extend(extent) {
  const { view } = timeline;
  const growth = view.to >= timeline.extent.to ? extent.to - view.to : 0;
  const next = showsAll() ? extent : { from: view.from + growth, to: view.to + growth };
  timeline.extent = extent;
  timeline.moveTo(next);
}

/** @param {boolean} isWhole The trace will grow no more. */
function goToAddress(isWhole) {
  const { view, slice, range } = wanted;
  if (!isWhole && [view, slice, range].some((span) => span && span.to >= timeline.extent.to))
    return;
  wanted = { search: "" };
  if (view) timeline.moveTo(view);
  if (slice) selectSlice(slice);
  else if (range) selectRange(range);
}

/** @param {Overview} overview */
function showOverview(overview) {
  const { state, extent, losses } = overview;
  if (edition && edition !== overview.edition) selectSlice();
  edition = overview.edition;
  document.title = `${overview.title} · gpurec`;
  title.textContent = overview.title;
  headline.textContent = overview.headline || counted(overview.events, "event");
  const texts = { reading: `Reading, ${Math.floor(overview.progress * 100)}%`, following: "Live" };
  status.textContent = state === "done" ? losses : texts[state];
  status.dataset.state = state;

  empty.hidden = extent !== null || state === "reading";
  empty.replaceChildren(
    h("h2", {}, state === "done" ? "There is nothing to show" : "Nothing has happened yet"),
    h("p", { className: "muted" }, overview.why_empty),
  );
  panel.showFindings(overview, showEvidence);
  timeline.lanes.show(overview.sections);
  if (extent) extend({ from: extent.from, to: Math.max(extent.to, extent.from + 100) });
  goToAddress(state === "done");
  search.refresh();
}

async function poll() {
  const overview = await ask("overview");
  showOverview(overview);
  if (overview.state !== "done") setTimeout(poll, overview.extent ? POLL_MS : POLL_MS / 4);
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  if (!isShortcut(event)) return;
  const { selected, range } = timeline.marks;
  const span = selected ? queryFor(selected.slice) : range;
  if (event.key === "f" && span) timeline.frame(span);
  if (event.key === "Escape") selectSlice();
  if (event.key === "/") {
    event.preventDefault();
    search.input.select();
  }
}

timeline.onMove = () => {
  refreshScene();
  changed();
};
control(timeline, {
  onClick: (hit) =>
    selectSlice(hit && { lane: hit.lane, look: hit.look.id, from: hit.from, to: hit.to }),
  onRange: selectRange,
});
addEventListener("keydown", onKey);
addEventListener("hashchange", () => location.reload());
addEventListener("unhandledrejection", ({ reason }) => {
  status.textContent = reason.message;
  status.dataset.state = "failed";
});

search.input.value = wanted.search;
document.body.append(
  h("header", {}, title, headline, status, search.element),
  h("main", {}, timeline.element, empty),
  panel.element,
);
poll();
