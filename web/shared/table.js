import { h, styled } from "./dom.js";
import { count } from "./format.js";
import { fillOf } from "./palette.js";

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => number | string} value What it is sorted by.
 * @property {(value: number, row: Row) => Node | string} [show] Without it, the value is shown.
 */

/**
 * A table that sorts by the heading that is clicked, and shows `limit` rows until asked for all.
 * @template Row
 * @param {Column<Row>[]} columns @param {Row[]} rows
 */
export function table(columns, rows, limit = 15) {
  const body = h("tbody");
  const sorted = [...rows];
  let shown = limit;
  const more = h("button", { className: "link more" }, `Show all ${count(rows.length)}`);
  more.onclick = () => {
    shown = rows.length;
    fill();
  };

  /** @param {Column<Row>} column @param {Row} row */
  const cell = ({ value, show }, row) =>
    h("td", {}, show ? show(Number(value(row)), row) : String(value(row)));

  function fill() {
    const cells = (/** @type {Row} */ row) => columns.map((column) => cell(column, row));
    body.replaceChildren(...sorted.slice(0, shown).map((row) => h("tr", {}, cells(row))));
    more.hidden = shown >= rows.length;
  }

  const headings = columns.map(({ title, value }) => {
    const button = h("button", {}, title);
    const heading = h("th", {}, button);
    button.onclick = () => {
      const isText = rows.length > 0 && typeof value(rows[0]) === "string";
      const rising = heading.ariaSort ? heading.ariaSort === "descending" : isText;
      for (const other of headings) other.ariaSort = null;
      heading.ariaSort = rising ? "ascending" : "descending";
      sorted.sort(
        (a, b) => (Number(value(a) > value(b)) - Number(value(a) < value(b))) * (rising ? 1 : -1),
      );
      fill();
    };
    return heading;
  });
  fill();
  return h("div", {}, h("table", {}, h("thead", {}, h("tr", {}, headings)), body), more);
}

/** A name with its colour in the timeline. @param {string} kind @param {string} name */
export function named(kind, name, whole = name) {
  const swatch = styled(h("span", { className: "swatch" }), { background: fillOf(kind, name) });
  return h("span", { title: whole }, swatch, name);
}
