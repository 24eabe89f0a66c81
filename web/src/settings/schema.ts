// Every setting on the page. A link spells one as section.name=value and leaves out those at their
// initial value, so links in the wild depend on these names, options and initial values.
import { choice, flag, number } from "./fields.ts";

export const recipes = {
  "gather-each-step": "Gather every step",
  "gather-at-end": "Gather once, at the end",
  "gather-and-cut": "Gather once, cut to size",
  "for-metrics": "gather_for_metrics, every step",
  "for-metrics-once": "gather_for_metrics, once",
  "trainer-loss": "Trainer’s eval loss",
  "rank-0": "Rank 0’s own mean",
  "mean-of-means": "Mean of batch means",
  "sum-and-count": "All-reduce sum and count",
  "sync-dist": "Lightning’s sync_dist",
};

const paddingSamplers = { torch: "PyTorch", accelerate: "Accelerate" };
const show = choice("Show", "usual", { usual: "Usual recipe", rankwise: "rankwise" });
const seed = number("Random seed", 0, [0, 99]);

const smallPass = {
  samples: number("Samples", 109, [1, 200]),
  batch: number("Batch size", 12, [1, 16]),
  ranks: number("Ranks", 3, [1, 8]),
  show,
};

const loading = {
  batch: number("Batch size", 12, [1, 256], { logarithmic: true }),
  ranks: number("Ranks", 3, [1, 64], { logarithmic: true }),
  sampler: choice("Sampler", "accelerate", { ...paddingSamplers, unpadded: "Unpadded" }),
  shuffle: flag("shuffle"),
  "drop-last": flag("drop_last"),
};

export const schema = {
  "last-batch": { ...smallPass, sampler: choice("Sampler", "accelerate", paddingSamplers) },
  order: {
    ...smallPass,
    recipe: choice("Recipe", "gather-and-cut", {
      "gather-at-end": recipes["gather-at-end"],
      "gather-and-cut": recipes["gather-and-cut"],
      "for-metrics": recipes["for-metrics"],
      "for-metrics-once": recipes["for-metrics-once"],
    }),
  },
  means: {
    recipe: choice("Recipe", "mean-of-means", {
      "rank-0": "Rank 0’s mean",
      "mean-of-means": "Mean of means",
    }),
    "tokens-0": number("Rank 0’s tokens", 10, [1, 2000], { logarithmic: true }),
    "tokens-1": number("Rank 1’s tokens", 1000, [1, 2000], { logarithmic: true }),
    "loss-0": number("Rank 0’s loss", 4, [0, 5], { whole: false }),
    "loss-1": number("Rank 1’s loss", 1, [0, 5], { whole: false }),
  },
  shapes: {
    padding: choice("Pad before the gather", "none", {
      none: "Not at all",
      maximum: "To the maximum",
      longest: "To the longest",
    }),
    ranks: number("Ranks", 3, [1, 8]),
    "max-length": number("Maximum length", 1024, [128, 4096], { logarithmic: true }),
    seed,
  },
  agreement: {
    story: choice("What differs", "early-stop", {
      "early-stop": "Early stop",
      "name-order": "Name order",
      "extra-name": "Extra name",
    }),
    ranks: number("Ranks", 2, [1, 4]),
    patience: number("Patience", 1, [1, 4]),
  },
  uneven: {
    "batches-0": number("Rank 0’s batches", 5, [0, 6]),
    "batches-1": number("Rank 1’s batches", 3, [0, 6]),
    training: flag("The model all-reduces gradients"),
  },
  malformed: {
    flaw: choice("What is wrong", "length", {
      none: "Nothing",
      length: "Length",
      shape: "Shape",
      device: "Device",
      stride: "Stride",
    }),
  },
  rounding: {
    dtype: choice("Running sums in", "float32", { float32: "float32", float64: "float64" }),
    samples: number("Samples", 10_000, [8, 100_000], { logarithmic: true }),
    seed,
  },
  replicas: {
    recipe: choice("Add up", "all-ranks", {
      "all-ranks": "All ranks",
      "data-ranks": "Data group",
      "one-copy": "One copy of each",
    }),
    data: number("Data-parallel", 2, [1, 4]),
    tensor: number("Tensor-parallel", 2, [1, 4]),
    context: number("Context-parallel", 2, [1, 4]),
  },
  playground: {
    ...loading,
    samples: number("Samples", 109, [1, 100_000], { logarithmic: true }),
    scores: choice("Scores", "index", { index: "Sample i is worth i", loss: "Like real losses" }),
    recipe: choice("Recipe", "gather-each-step", recipes),
    fault: choice("Fault", "none", { none: "None", stall: "Stall a rank", kill: "Kill a rank" }),
    victim: number("Which rank", 1, [0, 63]),
    at: number("Before its batch", 2, [1, 100_000], { logarithmic: true }),
    show,
  },
  "your-numbers": {
    ...loading,
    decimal: choice("Decimal mark", "detect", { detect: "Detect", point: "Point", comma: "Comma" }),
  },
  code: {
    language: choice("Language", "python", { python: "Python", cpp: "C++" }),
    trainer: choice("Your trainer", "pytorch", {
      pytorch: "PyTorch",
      accelerate: "Accelerate",
      trainer: "Trainer",
      lightning: "Lightning",
    }),
  },
};

type Schema = typeof schema;
export type Section = keyof Schema;
export type Values<S extends Section> = {
  [Name in keyof Schema[S]]: Schema[S][Name] extends { initial: infer Value } ? Value : never;
};
