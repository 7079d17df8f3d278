import { control } from "../shared/controls.js";
import { h } from "../shared/dom.js";
import { Timeline } from "../shared/timeline.js";
import { caption, leftOut, section } from "./parts.js";

/** A timeline with one scene, which zooming only magnifies. @param {Passage} passage */
export function passageSection({ title, excerpt: { sections, scene, lanes_cut } }) {
  const timeline = new Timeline();
  timeline.extent = timeline.view = { from: scene.from, to: scene.to };
  timeline.lanes.show(sections);
  timeline.show(scene);
  control(timeline, { inline: true });
  return section(title, [
    h("div", { className: "framed" }, timeline.element),
    caption("Ctrl with the wheel zooms and dragging pans; after a click, so do W, A, S and D."),
    leftOut(lanes_cut, "lanes", "view"),
  ]);
}
