// Prints the figures that docs/explainer.md quotes. They depend on the machine, so none is asserted.
import { cpus, loadavg } from "node:os";
import type { Page } from "@playwright/test";
import { recipes } from "../src/settings/schema.ts";
import { open, Section, settled, test } from "./explainer.ts";
import { gzippedSizes, sum } from "./size.ts";

/** Milliseconds from committing a value to the frame with its result, and the longest frame meanwhile. */
function timeChange(page: Page, id: string, label: string, value: number) {
  return new Section(page, id).box(label).evaluate(async (box: HTMLInputElement, text) => {
    const figure = box.closest("figure") ?? box;
    const frame = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    figure.scrollIntoView();
    await frame();
    const start = performance.now();
    box.value = text;
    box.dispatchEvent(new Event("change"));
    let [last, longestFrame, answered] = [start, 0, false];
    while (!answered) {
      await new Promise(requestAnimationFrame);
      answered = figure.ariaBusy === "false";
      // A task that a frame starts runs once that frame has been laid out and painted.
      await new Promise((done) => setTimeout(done));
      longestFrame = Math.max(longestFrame, performance.now() - last);
      last = performance.now();
    }
    return { total: last - start, longestFrame };
  }, String(value));
}

function summary(times: number[]) {
  const sorted = times.toSorted((a, b) => a - b).map(Math.round);
  return { median: sorted[sorted.length >> 1], worst: sorted.at(-1) };
}

test.afterAll(({ browser }) => {
  const load = loadavg().map((each) => each.toFixed(1));
  console.log(
    `Chromium ${browser.version()}, ${cpus().length} × ${cpus()[0]?.model ?? "CPU"}, load ${load.join(" ")}`,
  );
});

test("bytes, gzipped", () => {
  const sizes = gzippedSizes();
  console.table({ ...sizes, total: sum(Object.values(sizes)) });
});

test("milliseconds for a control to answer, at the default size", async ({ page }) => {
  await open(page);
  const controls = {
    "last-batch": ["Samples", 110],
    order: ["Samples", 110],
    means: ["Rank 0’s tokens", 11],
    shapes: ["Random seed", 1],
    agreement: ["Patience", 2],
    uneven: ["Rank 0’s batches", 4],
    rounding: ["Random seed", 1],
    replicas: ["Tensor-parallel", 3],
    playground: ["Samples", 110],
    "your-numbers": ["Batch size", 13],
  } as const;
  const table: Record<string, object> = {};
  for (const [id, [label, value]] of Object.entries(controls)) {
    const times = [];
    for (let round = 0; round < 15; ++round) {
      times.push((await timeChange(page, id, label, value + (round % 2))).total);
      await settled(page);
    }
    table[id] = summary(times);
  }
  console.table(table);
});

test("milliseconds for 100,000 samples on 64 ranks", async ({ page }) => {
  await open(page, "?playground.ranks=64");
  const section = new Section(page, "playground");
  const table: Record<string, object> = {};
  const time = async (name: string) => {
    const runs = [];
    for (let round = 0; round < 3; ++round) {
      runs.push(await timeChange(page, "playground", "Samples", 100_000));
      await section.type("Samples", 109);
      await settled(page);
    }
    const longestFrame = Math.round(Math.max(...runs.map((run) => run.longestFrame)));
    table[name] = { ...summary(runs.map((run) => run.total)), longestFrame };
  };
  for (const recipe of Object.keys(recipes).reverse()) {
    await section.root.getByLabel("Recipe", { exact: true }).selectOption(recipe);
    await time(recipe);
  }
  await section.type("Batch size", 1);
  await section.root.getByLabel("shuffle").check();
  await time("gather-each-step, batch 1, shuffled");
  console.table(table);
});
