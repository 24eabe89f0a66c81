import { expect } from "@playwright/test";
import { address, open, Section, settled, test } from "./explainer.ts";

test("settings live in the address, and Back and Forward restore them", async ({ page }) => {
  await open(page);
  const section = new Section(page, "last-batch");
  await section.pick("PyTorch");
  await section.type("Samples", 7);
  await expect(page).toHaveURL(
    `${address}?last-batch.samples=7&last-batch.sampler=torch#last-batch`,
  );
  await section.shows("3", "2.4444", "3");
  await page.goBack();
  await section.shows("54", "53.036", "54");
  await page.goBack();
  await section.shows("54", "45.007", "54");
  await expect(page).toHaveURL(address);
  await page.goForward();
  await expect(section.root.getByRole("radio", { name: "PyTorch" })).toBeChecked();
});

// Links like this one are out in the world, so it must never need to change.
test("a shared link opens on its figure, with its settings", async ({ page }) => {
  await open(
    page,
    "?playground.recipe=gather-at-end&playground.sampler=torch&playground.drop-last=true&code.language=cpp&utm_source=chat#playground",
  );
  const section = new Section(page, "playground");
  await section.shows("54", "53.5", "53.5");
  await expect(section.find("h2")).toBeInViewport();
  await expect(page.getByRole("alert")).toHaveCount(0);
});

test("a broken link gets a message and a working page", async ({ page }) => {
  await open(
    page,
    "?last-batch.ranks=9999&last-batch.sampler=torch&order.recipe=<i>%E0%A4&no.such=1&means.loss-0=#%",
  );
  await expect(page.getByRole("alert").getByRole("listitem")).toHaveText([
    "last-batch.ranks is “9999”, and must be a whole number from 1 to 8. The page uses 3.",
    /^order.recipe is “<i>.*must be one of gather-at-end, /,
    "There is no setting “no.such”, so it was left out.",
    /^means.loss-0 is “”/,
  ]);
  await new Section(page, "last-batch").shows("54", "53.036", "54");
  await page.getByRole("button", { name: "Dismiss" }).click();
  await expect(page.getByRole("alert")).toHaveCount(0);
  expect(new URL(page.url()).search).toBe("?last-batch.sampler=torch");
});

test("a fault past the last rank or batch strikes the last, and says so", async ({ page }) => {
  const section = new Section(page, "playground");
  const problems = page.getByRole("alert").getByRole("listitem");
  await open(page, "?playground.fault=kill&playground.victim=60&playground.at=900#playground");
  await expect(problems).toHaveText([
    "playground.victim is “60”, and with these settings must be a whole number from 0 to 2. The page uses 2.",
    "playground.at is “900”, and with these settings must be a whole number from 1 to 4. The page uses 4.",
  ]);
  await expect(section.score("rankwise")).toContainText("rank 2 (died)");
  await page.getByRole("button", { name: "Dismiss" }).click();
  await expect(problems).toHaveCount(0);
  expect(new URL(page.url()).search).toBe(
    "?playground.fault=kill&playground.victim=2&playground.at=4",
  );

  // A default counts only if the link spells it out.
  await open(page, "?playground.ranks=1&playground.fault=kill&playground.victim=1");
  await expect(problems).toHaveText([/^playground.victim is “1”.* uses 0.$/]);
  await open(page, "?playground.ranks=1&playground.fault=kill");
  await expect(problems).toHaveCount(0);
});

test("the last batch for a fault is its victim's", async ({ page }) => {
  // Rank 0 has 37 samples in 4 batches, and the others 36 in 3.
  await open(page, "?playground.sampler=unpadded&playground.fault=stall&playground.at=4");
  const section = new Section(page, "playground");
  await expect(section.box("Before its batch")).toHaveValue("3");
  await expect(page.getByRole("alert")).toContainText("from 1 to 3. The page uses 3.");
  await section.type("Which rank", 0);
  await settled(page);
  await section.type("Before its batch", 4);
  await expect(page).toHaveURL(/playground.victim=0&playground.at=4/);
  await expect(page.getByRole("alert")).toHaveCount(0);
});

test("the address follows a fault that another control has moved", async ({ page }) => {
  await open(page, "?playground.ranks=8&playground.fault=kill&playground.victim=7");
  await new Section(page, "playground").type("Ranks", 4);
  await expect(page).toHaveURL(
    `${address}?playground.ranks=4&playground.fault=kill&playground.victim=3#playground`,
  );
  await expect(page.getByRole("alert")).toHaveCount(0);
});

test("a tiny number survives a reload", async ({ page }) => {
  await open(page);
  const section = new Section(page, "means");
  await section.type("Rank 0’s loss", "0.0000001");
  await expect(page).toHaveURL(`${address}?means.loss-0=1e-7#means`);
  await page.reload();
  await expect(section.box("Rank 0’s loss")).toHaveValue("1e-7");
  await expect(page.getByRole("alert")).toHaveCount(0);
});
