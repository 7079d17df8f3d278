import { h, pageData } from "../shared/dom.js";
import { diffPage } from "./diff.js";
import { reportPage } from "./report.js";

/** @type {ReportData | DiffData} */
const data = pageData();
const page = "diff" in data ? diffPage(data) : reportPage(data);
const sections = page.sections.filter((section) => !!section);
const links = sections.map((section) => {
  const title = section.querySelector("h2")?.textContent?.split(":")[0] ?? "";
  section.id = title.toLowerCase().replaceAll(" ", "-");
  return h("a", { href: `#${section.id}` }, title);
});

document.title = `${page.title} · gpurec`;
document.body.append(
  h("header", {}, h("h1", {}, page.title), page.lead),
  h("nav", {}, links),
  h("main", {}, sections),
);
