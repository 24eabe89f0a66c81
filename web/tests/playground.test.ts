import { expect } from "@playwright/test";
import { open, Section, test } from "./explainer.ts";

test("the playground takes settings from its controls and its heat map", async ({ page }) => {
  await open(page, "#playground");
  const section = new Section(page, "playground");
  const recipe = section.root.getByLabel("Recipe", { exact: true });
  await recipe.selectOption("trainer-loss");
  await section.shows("54", "53.134", "54");

  await recipe.selectOption("gather-each-step");
  // 109 samples in steps of 8 become 112 rows: (5886 + 0 + 1 + 2) / 112.
  await section.button("2 ranks, batch 4: 52.58, off by −2.6%").click();
  await section.shows("54", "52.58", "54");
  await expect(section.box("Ranks")).toHaveValue("2");
  await expect(section.box("Batch size")).toHaveValue("4");

  await section.root.getByLabel("drop_last").check();
  await expect(section.find(".dataset .lost")).toHaveText(["104", "105", "106", "107", "108"]);
  await expect(section.score("rankwise")).toContainText("incomplete");

  await section.type("Ranks", 65);
  await expect(section.root.getByRole("alert")).toHaveText("Give a whole number from 1 to 64.");
  await section.shows("54", "51.5", "51.5");
});

test("a run can be played, stepped, rewound and struck", async ({ page }) => {
  await open(
    page,
    "?playground.samples=7&playground.batch=2&playground.sampler=torch&playground.shuffle=true#playground",
  );
  const section = new Section(page, "playground");
  const captions = section.captions("Who waits for whom");
  const arrived = section.find(".result .cell:not(.future)");
  // torch's shuffle with seed 0.
  await expect(section.find(".shards .cell")).toHaveText("4 3 1 0 2 4 5 6 0".split(" "));
  await section.find('.dataset [data-id="4"]').hover();
  await expect(section.find(".followed")).toHaveCount(5);
  await expect(section.root.getByRole("status")).toContainText("on rank 0, on rank 1 (filler)");

  await section.button("Rewind").click();
  await expect(arrived).toHaveCount(0);
  await section.button("Step forward").click();
  await expect(captions).toHaveText([
    "rank 0: waiting for ranks 1, 2 (all_gather)",
    "ranks 1, 2: working on batch 1",
  ]);
  await section.button("Step back").click();
  await expect(captions).toHaveText(["ranks 0 to 2: working on batch 1"]);
  await section.button("Play").click();
  await expect(captions).toHaveText(["ranks 0 to 2: done"]);
  await expect(arrived).toHaveCount(9);

  await section.pick("Stall a rank");
  await section.shows("3", "Hangs", "Error");
  await expect(section.find(".arrow")).toHaveCount(2);
  await section.pick("Kill a rank");
  await section.type("Which rank", 2);
  await expect(section.score("Usual recipe")).toContainText("Connection closed by peer");
  await expect(section.score("rankwise")).toContainText("rank 2 (died)");
});

test("the largest job runs, and folds to a few cells", async ({ page }) => {
  await open(page, "#playground");
  const section = new Section(page, "playground");
  await section.type("Ranks", 64);
  await section.type("Samples", "100,000");
  // 131 steps of 768 slots hold samples 0 to 607 twice.
  await section.shows("49999.5", "49699.174", "49999.5");
  await expect(section.find(".shards")).toContainText("128 more batches");
  expect(await section.find(".cell").count()).toBeLessThan(700);
});

test("a pasted column is read as text, and stays on the page", async ({ page }) => {
  await open(page, "#your-numbers");
  const section = new Section(page, "your-numbers");
  const column = section.box("Scores, one on each line");
  const requests: string[] = [];
  page.context().on("request", (request) => requests.push(request.url()));

  await expect(column).toHaveAccessibleDescription(/made-up example/);
  await column.fill("<img src=x>\r\n\r\nTRUE\r\n50%\r\n0,25\r\n\r\nFALSE\r\n0,75\r\n");
  await expect(section.root.getByRole("status")).toHaveText(
    /^Read 5 rows under the header “<img src=x>”. Their mean is 0.5.The comma .* “0,25” is 0.25/,
  );
  await expect(column).toHaveAccessibleDescription("");
  // 36 slots hold the column seven times and its first score once more: 18.5 / 36.
  await expect(section.root.getByRole("row", { name: "Gather every step" })).toContainText(
    "0.51389",
  );

  await column.fill("score\n1\n<b>n/a</b>\n0");
  await expect(section.root.getByRole("alert")).toContainText("Line 3 has “<b>n/a</b>”");
  await expect(column).toHaveValue("score\n1\n<b>n/a</b>\n0");
  expect(requests).toEqual([]);
  expect(new URL(page.url()).search).toBe("");
});

test("one folded batch or rank is in the singular", async ({ page }) => {
  // The samples run out at rank 4, so ranks 0, 1, 3, 4 and 8 are drawn.
  await open(page, "?playground.samples=1984&playground.ranks=9&playground.batch=64");
  await expect(page.locator("#playground .shards > .gap")).toHaveText([
    "1 more rank",
    "3 more ranks",
  ]);
  // Batches 1, 3 and 4 are drawn.
  await open(page, "?playground.samples=512&playground.ranks=8&playground.batch=16");
  await expect(page.locator("#playground .shard > .gap").first()).toHaveText("1 more batch");
});

test("the heat map has different words for a right number and a hang", async ({ page }) => {
  await open(page, "?playground.sampler=unpadded#playground");
  const section = new Section(page, "playground");
  await expect(section.find(".heat-map .key li").first()).toHaveText("right number");
  await expect(section.button("3 ranks, batch 12: Hangs, no error message")).toBeVisible();
});

test("the heat map says why a square could not run", async ({ page }) => {
  // No control can ask for too many ranks, so the request is changed on its way to the worker.
  await page.addInitScript(() => {
    window.Worker = class extends Worker {
      override postMessage(request: string) {
        super.postMessage(request.replace('"ranks":64', '"ranks":65'));
      }
    };
  });
  await open(page, "#playground");
  const section = new Section(page, "playground");
  await expect(section.root.getByRole("alert")).toContainText('"ranks" is 65');
  await expect(section.button("64 ranks, batch 1: could not run")).toBeVisible();
  await expect(section.button("2 ranks, batch 4: 52.58, off by −2.6%")).toBeVisible();
});

test("a late tick undoes no click, and the playhead stays when the other run is shown", async ({
  page,
}) => {
  await open(page, "#playground");
  const section = new Section(page, "playground");
  const time = section.root.getByRole("slider", { name: "Time" });
  // Each tick's timer now waits for the test, and cannot be cleared.
  const ticks = await page.evaluateHandle(() => {
    const pending: (() => void)[] = [];
    const real = setTimeout;
    Object.assign(window, {
      setTimeout: (run: () => void, ms: number) =>
        ms === 130 ? -pending.push(run) : real(run, ms),
    });
    return pending;
  });
  for (const click of ["Pause", "Rewind"]) {
    await section.button("Play").click();
    await expect.poll(() => ticks.evaluate((pending) => pending.length)).toBe(1);
    await section.button(click).click();
    await ticks.evaluate((pending) => pending.pop()?.());
    expect(await time.inputValue()).toBe("0");
  }
  await time.fill("9");
  await section.pick("rankwise");
  await expect(section.find(".span.exchange").first()).toHaveAttribute("title", "finish");
  await expect(time).toHaveValue("9");
});

test("on a phone the heat map holds still, and it and the timelines can be read", async ({
  page,
}) => {
  await page.setViewportSize({ width: 375, height: 800 });
  await open(page, "?playground.recipe=for-metrics-once&playground.fault=stall#playground");
  const section = new Section(page, "playground");
  await expect(section.find(".heat-map caption")).toContainText("leave the fault out");
  const square = section.root.getByRole("button", { name: /^8 ranks, batch 2:/ });
  await square.scrollIntoViewIfNeeded();
  const before = await square.boundingBox();
  await square.click();
  await expect(section.find(".track")).toHaveCount(8);
  await expect
    .poll(async () => Math.abs(((await square.boundingBox())?.y ?? NaN) - (before?.y ?? NaN)))
    .toBeLessThan(2);

  const unreadable = await page
    .locator(".heat-map button, :is(#agreement, #uneven, #malformed) .span > span")
    .evaluateAll((all) =>
      all
        .filter(
          (each) =>
            each.clientWidth === 0 ||
            each.scrollWidth > each.clientWidth + 1 ||
            each.scrollHeight > each.clientHeight + 1,
        )
        .map((each) => each.textContent),
    );
  expect(unreadable).toEqual([]);
});

test("a sample that is folded away does not read as lost", async ({ page }) => {
  await open(page, "?playground.samples=200&playground.batch=2&playground.recipe=sync-dist");
  const section = new Section(page, "playground");
  await section.find('.dataset [data-id="50"]').hover();
  await expect(section.root.getByRole("status")).toHaveText(
    "Sample 50: in the result, among the rows that are folded away.",
  );
});
