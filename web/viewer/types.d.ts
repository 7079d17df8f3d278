// What src/show/view/viewer.cpp answers.

interface Overview {
  title: string;
  state: "reading" | "following" | "done";
  /** Changes when the trace is read anew, and with it the ids of lanes and looks. */
  edition: string;
  progress: number;
  events: number;
  extent: Span | null;
  sections: Section[];
  headline: string;
  why_empty: string;
  lost: number;
  losses: string;
  notes: string[];
  findings: (import("../shared/findings.js").Finding & { evidence: LaneRange | null })[];
}

interface Details {
  slice: Slice;
  name: string;
  count: number;
  total: number;
  facts: [string, number | string][];
  zones: { text: string; own: boolean }[];
  stack: { text: string; own: boolean }[];
  /** The first few of `linked_count`. */
  linked: Slice[];
  linked_count: number;
}

interface Totals {
  names: number;
  rows: { look: Look; count: number; total: number; longest: number }[];
}

interface Routes {
  overview: Overview;
  scene: Scene;
  details: Details | null;
  totals: Totals;
  matches: { looks: number[]; count: number };
  next: Slice | null;
}
