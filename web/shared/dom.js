/** @typedef {Node | string | null | undefined | false} Child */

/**
 * Makes an element. Strings become text, and nothing in these pages parses markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {...(Child | Child[])} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, properties);
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}

/**
 * @template {HTMLElement} Styled
 * @param {Styled} element
 * @param {Partial<CSSStyleDeclaration>} style
 */
export function styled(element, style) {
  Object.assign(element.style, style);
  return element;
}

/**
 * Clears a canvas and fits it to its box and the screen. Drawing is then in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 */
export function prepare(canvas) {
  const { clientWidth, clientHeight } = canvas;
  const width = Math.round(clientWidth * devicePixelRatio);
  const height = Math.round(clientHeight * devicePixelRatio);
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  pen.clearRect(0, 0, clientWidth, clientHeight);
  pen.font = `11px ${getComputedStyle(canvas).fontFamily}`;
  pen.letterSpacing = "0.01px"; // Turns ligatures off, which would make "128x64" another name.
  pen.textBaseline = "middle";
  return pen;
}

/** The JSON that the page was written with. */
export function pageData() {
  return JSON.parse(document.getElementById("data")?.textContent ?? "null");
}
