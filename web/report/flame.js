import { h, styled } from "../shared/dom.js";
import { duration, share } from "../shared/format.js";
import { darkScheme, fillOf } from "../shared/palette.js";
import { caption, percent } from "./parts.js";

const ROW = 19;
const NARROWEST = 1 / 800;
const NARROWEST_NAMED = 1 / 36;

const KINDS = {
  work: { className: "flame", whole: "All GPU work", leaves: "the GPU's work" },
  idle: { className: "idle-flame", whole: "All idle time", leaves: "why the GPU waited there" },
};

// "/src/model/layers.py:42 in step" is told best by its end.
const withoutFolders = (/** @type {string} */ name) => name.replace(/^\S*\/(?=\S+ in )/, "");

/**
 * Frames that take all the time of the one outside them add nothing to the picture, and Python has
 * dozens. Each such chain becomes its innermost box.
 * @typedef {{ box: Box, outer: string[], children: Node[] }} Node
 * @param {Flame} flame
 * @param {string} whole
 */
function treeOf({ boxes, total_ns }, whole) {
  /** @type {Node} */
  const root = { box: [-1, 0, total_ns, whole, "frame"], outer: [], children: [] };
  const path = [root];
  for (const box of [...boxes].sort((a, b) => a[1] - b[1] || a[0] - b[0])) {
    const [depth, , time, , kind] = box;
    const parent = path[depth];
    if (parent !== root && kind === "frame" && parent.box[4] === kind && time === parent.box[2]) {
      parent.outer.push(parent.box[3]);
      parent.box = box;
      path[depth + 1] = parent;
    } else {
      path[depth + 1] = { box, outer: [], children: [] };
      parent.children.push(path[depth + 1]);
    }
  }
  return root;
}

/**
 * Time by origin, the outermost on top. A click zooms in.
 * @param {Flame} flame
 * @param {keyof typeof KINDS} kind
 */
export function flameGraph(flame, kind) {
  const { className, whole, leaves } = KINDS[kind];
  const graph = h("div", { className });
  const root = treeOf(flame, whole);
  let focus = root;

  function draw() {
    const [, from, span] = focus.box;
    const boxes = document.createDocumentFragment();
    let rows = 0;
    /** @param {Node} node @param {number} row */
    const add = (node, row) => {
      const [, start, time, name, sort] = node.box;
      const left = Math.max(start, from);
      const width = Math.min(start + time, from + span) - left;
      if (width < span * NARROWEST) return;
      const lines = [...node.outer, name, `${duration(time)}, ${share(time, flame.total_ns)}`];
      const box = h(
        "button",
        { title: lines.join("\n") },
        width > span * NARROWEST_NAMED && withoutFolders(name),
      );
      box.onclick = () => {
        focus = node;
        draw();
      };
      styled(box, { left: percent(left - from, span), width: percent(width, span) });
      styled(box, { top: `${row * ROW}px`, background: fillOf(sort, name) });
      boxes.append(box);
      rows = Math.max(rows, row + 1);
      for (const child of node.children) add(child, row + 1);
    };
    add(root, 0);
    styled(graph, { height: `${rows * ROW}px` }).replaceChildren(boxes);
  }

  draw();
  darkScheme.addEventListener("change", draw);
  return h("div", {}, [
    graph,
    caption(
      `Zones, stack and operators from the top, and then ${leaves}. Click a box to zoom in, and point at it for the frames folded into it. Anything under ${duration(flame.least_ns)} is left out.`,
    ),
  ]);
}
