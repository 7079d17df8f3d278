// What src/show/html/html.cpp writes: mostly the JSON of other verbs, cut to size.

interface Named {
  name: string | null;
  short?: string;
}

interface Work extends Named {
  count: number;
  total_ns: number;
  max_ns: number;
  class?: string;
  bytes?: number;
}

interface Steps {
  count: number;
  warm_up: number;
  steady_count: number;
  median_ns: number;
  p99_ns: number;
  sampled: boolean;
  slowest: { step: number; differences: { text: string; excess_ns: number }[] };
}

interface OfDevice {
  rank: number | null;
  device: number | null;
}

type SteadyKey =
  | "busy_ns"
  | "compute_ns"
  | "exposed_comm_ns"
  | "exposed_copy_ns"
  | "untimed_ns"
  | "idle";

interface Device extends OfDevice {
  name: string | null;
  span_ns: number;
  busy_ns: number;
  compute_ns: number;
  comm_ns: number;
  exposed_comm_ns: number;
  exposed_copy_ns: number;
  untimed_ns: number;
  zones: number | null;
  idle: Record<string, number> | null;
  steady: (Pick<Device, SteadyKey> & { idle_ns: number }) | null;
  steps: Steps | null;
}

type StepBar = [number: number, length: number, busy: number, steady: boolean];

interface Run {
  title: string;
  headline: string;
  version: string;
  complete: boolean;
  estimated: boolean;
  kept_from_ns: number | null;
  why_empty: string | null;
  notes: string[];
  losses: { count: number; what: string; text: string }[];
  findings: import("../shared/findings.js").Finding[];
  devices: Device[];
  devices_cut?: number;
  kernels: Work[];
  kernels_cut?: number;
  transfers: Work[];
  gpu_zones: Work[];
  untimed: (Named & { state: string; count: number })[];
  steps: Steps | null;
  step_bars: StepBar[];
  ranks: (OfDevice & { waiting_ns: number; transfer_ns: number; times_last: number })[];
  straggler: OfDevice | null;
  notes_cut?: number;
  losses_cut?: number;
  findings_cut?: number;
  transfers_cut?: number;
  gpu_zones_cut?: number;
  untimed_cut?: number;
  step_bars_cut?: number;
  ranks_cut?: number;
}

type Box = [depth: number, start: number, time: number, name: string, kind: string];

interface Flame {
  total_ns: number;
  least_ns: number;
  boxes: Box[];
}

interface Passage {
  title: string;
  excerpt: { sections: Section[]; scene: Scene; lanes_cut: number };
}

interface Origin {
  zone: string | null;
  function?: string | null;
  file?: string | null;
  line?: number | null;
}

interface Owner {
  bytes: number;
  count: number;
  origin: Origin | null;
}

interface OfPool extends OfDevice {
  pool: string | null;
  level: string;
  pid: number | null;
  cached?: boolean;
}

interface Memory {
  pools: (OfPool & {
    peak_bytes: number;
    end_bytes: number;
    bound: string;
    owners: Owner[];
    owners_cut?: number;
  })[];
  pools_cut?: number;
  growth_cut?: number;
  scratch_cut?: number;
  growth: (OfPool & Owner & { grown_bytes: number; steps: number | null; over_ns: number })[];
  scratch: { kernel: string | null; allocs: number; largest_bytes: number; stall_ns: number }[];
}

/** Lines of text. */
interface Postmortem {
  verdict: string[];
  whole: string[];
  verdict_cut?: number;
  whole_cut?: number;
}

interface Reach {
  flops_per_s: number | null;
  share_of_peak: number | null;
  operand_bytes_per_s: number | null;
  dram_bytes_per_s: number | null;
  tensor_active: number | null;
  occupancy: number | null;
  waves: number | null;
}

interface KernelReach extends Named, Reach {
  total_ns: number;
}

interface Hardware {
  lines: string[];
  total_ns: number;
  memory_bytes_per_s: number;
  peaks: Record<string, number>;
  kernels: KernelReach[];
}

interface ReportData {
  hardware: Hardware | null;
  postmortem: Postmortem;
  memory: Memory | null;
  run: Run;
  flame: Flame;
  idle_flame: Flame;
  timelines: Passage[];
}

interface Amount {
  total_ns: number;
  step_total_ns: number | null;
  count?: number;
}

interface Change extends Named {
  change_ns: number;
  before: Amount;
  after: Amount;
}

interface DiffData {
  before: Run;
  after: Run;
  diff: {
    verdict: string;
    text: string;
    per_step: boolean;
    notes: string[];
    overview: Change[];
    kernels: Change[];
    kernels_cut?: number;
    lines: Change[];
    lines_cut?: number;
    zones: Change[];
    zones_cut?: number;
    notes_cut?: number;
    peaks_cut?: number;
    peaks: { pool: string | null; before_bytes: number | null; after_bytes: number | null }[];
  };
}
