// The figures for 109 samples are those of torch, accelerate and Trainer on Gloo.
import { expect } from "@playwright/test";
import { open, Section, test } from "./explainer.ts";

test("every chapter answers its controls", async ({ page }) => {
  await page.emulateMedia({ reducedMotion: "reduce" });
  await open(page);

  await test.step("the opening", async () => {
    await expect(page.locator(".teaser tbody td")).toHaveText([
      ...["54", "53.509", "53.036", "52.58", "51.719"],
      ...["54", "54", "54", "54", "54"],
    ]);
  });

  await test.step("the last batch", async () => {
    const section = new Section(page, "last-batch");
    await section.shows("54", "45.007", "54");
    await expect(section.find(".result .cell")).toHaveCount(144);
    await expect(section.find(".shards .filler")).toHaveCount(35);
    await section.pick("PyTorch");
    await section.shows("54", "53.036", "54");
    await expect(section.find(".result .repeated")).toHaveText(["0", "1"]);
    await section.pick("rankwise");
    await expect(section.find(".result .plain")).toHaveText(
      Array.from({ length: 109 }, (_, id) => String(id)),
    );
    await section.follow("a dataset that divides evenly");
    await section.shows("53.5", "53.5", "53.5");
    await expect(section.find(".filler")).toHaveCount(0);
  });

  await test.step("order", async () => {
    const section = new Section(page, "order");
    await expect(section.find(".dataset .lost")).toHaveText(["107"]);
    await section.follow("gather them once");
    await expect(section.score("Usual recipe")).toContainText("1 row: 108 lost");
    await expect(section.find(".result .cell")).toHaveText(["0"]);
  });

  await test.step("means", async () => {
    const section = new Section(page, "means");
    await section.shows("1.0297", "2.5", "1.0297");
    await section.pick("Rank 0’s mean");
    await section.type("Rank 0’s loss", 3.5);
    await section.shows("1.0248", "3.5", "1.0248");
  });

  await test.step("shapes", async () => {
    const section = new Section(page, "shapes");
    await expect(section.score("Usual recipe")).toContainText(/Undefined.*may hang/);
    await expect(section.find(".costs")).toContainText(/25,760 bytes.*message has a header/);
    await section.pick("To the maximum");
    // 3 ranks of 6 rows of 1,024 tokens of 8 bytes.
    await expect(section.score("Usual recipe")).toContainText(/right.*147,456 bytes/);
    await expect(section.find(".block code")).toHaveText(Array<string>(3).fill("[6, 1024]"));
  });

  await test.step("agreement", async () => {
    const section = new Section(page, "agreement");
    await section.shows("3", "Hangs", "3");
    await section.pick("Name order");
    await section.shows("2", "1.25", "2");
  });

  await test.step("uneven steps", async () => {
    const section = new Section(page, "uneven");
    await section.shows("47.5", "Hangs", "47.5");
    await expect(section.captions("Usual recipe")).toHaveText([
      "rank 0: waiting for rank 1 (all_gather)",
      "rank 1: done, with 72 rows",
    ]);
    await section.follow("no batches at all");
    await section.shows("29.5", "Hangs", "29.5");
  });

  await test.step("a malformed step", async () => {
    const section = new Section(page, "malformed");
    await expect(section.score("rankwise")).toContainText("(expected length 3, got 2) on rank 1");
    await section.pick("Device");
    await expect(section.score("Usual recipe")).toContainText(/others get no cause.*Rank 1 raised/);
    await section.pick("Stride");
    await section.shows("2.5", "1.5", "2.5");
  });

  await test.step("rounding", async () => {
    const section = new Section(page, "rounding");
    const distinct = async (table: number) =>
      new Set(await section.find("table").nth(table).locator(".digits").allTextContents()).size;
    expect(await distinct(0)).toBeGreaterThan(1);
    expect(await distinct(1)).toBe(1);
    await section.pick("float64");
    await expect(section.find(".digits").first()).toHaveText(/^0\.\d{17}$/);
    expect(await distinct(0)).toBeGreaterThan(1);
  });

  await test.step("replicas", async () => {
    const section = new Section(page, "replicas");
    await section.shows("22", "44", "22");
    await expect(section.find(".shard .repeated")).toHaveCount(22);
    await section.follow("only the data-parallel group");
    await section.shows("22", "12", "22");
    await expect(section.find(".shard .lost")).toHaveText("6 7 8 9 10 11 18 19 20 21".split(" "));
    await section.follow("one copy of each slice");
    await section.shows("22", "22", "22");
  });
});

test("a typed comma marks the decimals of a fraction and the thousands of a count", async ({
  page,
}) => {
  await open(page, "?means.recipe=rank-0#means");
  const section = new Section(page, "means");
  await section.type("Rank 0’s loss", "0,005");
  await expect(section.score("Usual recipe").locator(".headline")).toHaveText("0.005");
  await section.type("Rank 0’s tokens", "1,500");
  await expect(section.box("Rank 0’s tokens")).toHaveValue("1500");
  await section.type("Rank 0’s tokens", "0,005");
  await expect(section.root.getByRole("alert")).toHaveText("Give a whole number from 1 to 2,000.");
});

test("a link in the text keeps the reader's sizes, and drops a refused number", async ({
  page,
}) => {
  await open(page, "?last-batch.samples=7&last-batch.batch=2#last-batch");
  const section = new Section(page, "last-batch");
  await section.type("Samples", 999);
  await section.follow("PyTorch’s sampler");
  await section.shows("3", "2.4444", "3");
  await expect(section.box("Samples")).toHaveValue("7");
  await expect(section.find(".try").last()).toHaveAttribute(
    "href",
    /samples=6&last-batch.batch=2&last-batch.sampler=torch#last-batch$/,
  );
  await section.follow("Accelerate’s");
  await expect(section.root.getByRole("alert")).toHaveCount(0);
});
