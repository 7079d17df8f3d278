// The small pieces that every section is made of.

import { h, styled } from "../shared/dom.js";
import { count } from "../shared/format.js";

/** @import { Child } from "../shared/dom.js" */

/** @param {string} title @param {...(Child | Child[])} children */
export const section = (title, ...children) => h("section", {}, h("h2", {}, title), ...children);

/** @param {string} text */
export const caption = (text) => h("p", { className: "caption muted" }, text);

/** @param {number | undefined} cut @param {string} things @param {string} verb That has them all. */
export const leftOut = (cut, things, verb) =>
  cut ? caption(`${count(cut)} more ${things} are left out; gpurec ${verb} has them.`) : undefined;

/** @param {Named} row */
export const shortName = ({ name, short }) => short ?? name ?? "(not known)";

/** @param {OfDevice} row */
export const deviceName = ({ rank, device }) =>
  `${rank === null ? "" : `rank ${rank} · `}GPU ${device ?? ""}`;

/** @param {number} part @param {number} whole */
export const percent = (part, whole) => `${whole > 0 ? (100 * part) / whole : 0}%`;

/** A figure with a bar beside it. @param {string} text @param {number} part @param {number} whole */
export function metered(text, part, whole, className = "") {
  const bar = styled(h("i", { className }), { width: percent(Math.abs(part), whole) });
  return h("span", { className: "metered" }, h("span", {}, bar), text);
}
