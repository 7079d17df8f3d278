// What src/show/view/describer.cpp writes. Times are nanoseconds since the first run started.

interface Span {
  from: number;
  to: number;
}

type Units = [name: string, size: number][];

/** From src/show/view/page.cpp. */
declare const UNITS: { time: Units; size: Units };

interface Lane {
  id: number;
  title: string;
  kind: "work" | "calls" | "missing" | "curve" | "other";
  unit: string;
}

interface Section {
  title: string;
  process: number;
  lanes: Lane[];
}

/** Slices that are drawn alike. */
interface Look {
  id: number;
  name: string;
  kind: string;
  state: string;
}

type Bar = [start: number, length: number, row: number, look: number, launched?: number];
type Blur = [column: number, columns: number, row: number, look: number, shade: number];
type CurveStep = [column: number, low: number, high: number, last: number];

interface Picture {
  rows?: number;
  bars?: Bar[];
  blurs?: Blur[];
  steps?: CurveStep[];
  lowest?: number;
  highest?: number;
  samples?: number;
}

interface Scene extends Span {
  columns: number;
  lanes: Record<number, Picture | undefined>;
  looks: Record<number, Look>;
}

interface Slice {
  lane: number;
  start: number;
  end: number;
  launched: number | null;
  look: Look;
}

// The page's own.

/** Where a lane is drawn, in CSS pixels from the top of the canvas. */
interface Strip {
  lane: Lane;
  process: number;
  top: number;
  height: number;
  rows: number;
}

/** What is under the pointer. */
interface Hit extends Span {
  lane: number;
  look: Look;
  exact: boolean;
}

interface LaneRange extends Span {
  lanes: number[];
}

/** What is drawn over a scene. */
interface Marks {
  selected?: { slice: Slice; linked: Slice[] };
  range?: LaneRange;
  matches?: Set<number>;
}
