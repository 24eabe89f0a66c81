// The WebAssembly module, and the JSON that passes through it. The C++ headers in ../lessons and
// ../stage explain the fields.

export interface Module {
  /** Takes the address of a `Request` as JSON, and returns that of a `Response`. */
  _respond(request: number): number;
  _free(address: number): void;
  stringToNewUTF8(text: string): number;
  UTF8ToString(address: number): string;
}

export default function createModule(): Promise<Module>;

export type Recipe =
  | "gather-each-step"
  | "gather-at-end"
  | "gather-and-cut"
  | "for-metrics"
  | "for-metrics-once"
  | "trainer-loss"
  | "rank-0"
  | "mean-of-means"
  | "sum-and-count"
  | "sync-dist"
  | "rankwise";

export interface Loading {
  sampler: "torch" | "accelerate" | "unpadded";
  batch: number;
  ranks: number;
  shuffle: boolean;
  "drop-last": boolean;
}

export interface Pass extends Loading {
  samples: number;
  scores: "index" | "loss";
  recipe: Recipe;
}

export type Fault = { fault: "none" } | { fault: "stall" | "kill"; victim: number; at: number };

/** What each lesson takes, and what it gives. */
export interface Lessons {
  evaluation: [Pass & Fault, EvaluationLesson];
  trial: [Pass, Trial];
  column: [Loading & { text: string; decimal: "detect" | "point" | "comma" }, ColumnLesson];
  means: [
    { recipe: "rank-0" | "mean-of-means" } & Record<`${"tokens" | "loss"}-${0 | 1}`, number>,
    MeansLesson,
  ];
  shapes: [
    { padding: "none" | "longest" | "maximum"; ranks: number; "max-length": number; seed: number },
    ShapesLesson,
  ];
  agreement: [
    { story: "early-stop" | "name-order" | "extra-name"; ranks: number; patience: number },
    Comparison,
  ];
  uneven: [{ "batches-0": number; "batches-1": number; training: boolean }, Comparison];
  malformed: [{ flaw: "none" | "length" | "shape" | "device" | "stride" }, MalformedLesson];
  rounding: [{ samples: number; dtype: "float32" | "float64"; seed: number }, RoundingLesson];
  replicas: [
    { recipe: "all-ranks" | "data-ranks" | "one-copy" } & Record<
      "data" | "tensor" | "context",
      number
    >,
    ReplicasLesson,
  ];
}

export type LessonName = keyof Lessons;
export type Request<L extends LessonName> = { lesson: L } & Lessons[L][0];
export type Response<L extends LessonName> = { result: Lessons[L][1] } | { refusal: string };

export interface Span {
  kind: "work" | "wait" | "exchange" | "folded" | "stuck" | "stalled";
  from: number;
  to: number;
  label: string;
}

export interface Lane {
  rank: number;
  spans: Span[];
  ending: "done" | "hang" | "undefined" | "error" | "explained" | "killed" | "stalled";
}

export interface Moment {
  tick: number;
  captions: string[];
  waits: [waiting: number, awaited: number][];
}

export interface Timeline {
  lanes: Lane[];
  moments: Moment[];
}

export type Verdict =
  | "right"
  | "rounded"
  | "misordered"
  | "incomplete"
  | "wrong"
  | "hang"
  | "undefined"
  | "error"
  | "explained"
  | "nothing";

export interface Answer {
  verdict: Verdict;
  headline: string;
  detail: string;
  message: string;
}

export interface Run {
  answer: Answer;
  timeline: Timeline;
}

export interface Comparison {
  truth: Answer;
  usual: Run;
  rankwise: Run;
}

export type Mark = "plain" | "filler" | "repeated" | "lost" | "misplaced" | "skewed";

export interface Cell {
  id: number;
  mark: Mark;
  at: number;
  slot: number;
  skipped: number;
}

export interface Strip {
  cells: Cell[];
  skipped: number;
}

export interface Shard {
  rank: number;
  steps: { batch: Strip; skipped: number }[];
}

export interface Flow {
  dataset: Strip;
  shards: Shard[];
  result: Strip;
}

export interface EvaluationLesson {
  comparison: Comparison;
  usual: Flow;
  rankwise: Flow;
  samples: number;
  ranks: number;
  steps: number;
  prepared: boolean;
}

export interface Trial {
  answer: Answer;
  error: string;
  severity: 0 | 1 | 2 | 3 | 4;
}

export interface ColumnLesson {
  headers: string[];
  guesses: string[];
  truth: Answer;
  trials: Record<Recipe, Trial>;
}

export interface Weighing {
  ranks: { loss: number; share: number; percent: string }[];
  result: number;
}

export interface MeansLesson {
  comparison: Comparison;
  usual: Weighing;
  rankwise: Weighing;
}

export interface ShapesLesson {
  comparison: Comparison;
  blocks: { rank: number; lengths: number[]; width: number }[];
  costs: { name: string; bytes: number; text: string }[];
}

export interface Input {
  rank: number;
  name: string;
  items: string[];
  stride: number;
  note: string;
  flawed: boolean;
}

export interface MalformedLesson {
  comparison: Comparison;
  inputs: Input[];
}

export interface Holding {
  rank: number;
  data: number;
  context: number;
  first: number;
  tokens: number;
  mark: Mark;
}

export interface ReplicasLesson {
  comparison: Comparison;
  holdings: Holding[];
}

export interface Digits {
  agreeing: string;
  differing: string;
  ulps: number;
}

export interface RoundingLesson {
  comparison: Comparison;
  rows: { world_size: number; usual: Digits; rankwise: Digits }[];
}
