import { AxeBuilder } from "@axe-core/playwright";
import { expect, type Locator } from "@playwright/test";
import { open, Section, test } from "./explainer.ts";

test("the keyboard alone works the page", async ({ page }) => {
  await open(page);
  const press = (key: string) => page.keyboard.press(key);
  const tabTo = async (target: Locator) => {
    const element = await target.elementHandle();
    for (let presses = 0; presses < 30; ++presses) {
      await press("Tab");
      if (await element.evaluate((each) => each.matches(":focus-visible"))) return;
    }
    throw new Error(`Tab never reaches ${target.toString()}`);
  };
  await tabTo(page.getByRole("navigation").getByRole("link", { name: "Playground" }));
  await press("Enter");

  const section = new Section(page, "playground");
  await tabTo(section.root.getByRole("radio", { name: "Accelerate" }));
  await press("ArrowLeft");
  await section.shows("54", "53.036", "54");
  await tabTo(section.root.getByRole("slider", { name: "Ranks" }));
  await press("ArrowLeft");
  await section.shows("54", "53.509", "54");

  await tabTo(section.button("Step back"));
  await press("Space");
  await expect(section.captions("Who waits for whom")).toContainText(["exchanging"]);
  await tabTo(section.root.getByRole("application"));
  await press("ArrowRight");
  await expect(section.root.getByRole("status")).toContainText(
    "Sample 0: on rank 0, on rank 1 (filler)",
  );

  await tabTo(section.root.getByRole("button", { name: /^1 rank, batch 1:/ }));
  for (const key of ["ArrowDown", "ArrowDown", "ArrowDown", "ArrowRight", "Enter"])
    await press(key);
  await expect(section.box("Ranks")).toHaveValue("4");
  await expect(section.box("Batch size")).toHaveValue("2");
});

for (const [width, colorScheme] of [
  [1440, "light"],
  [375, "dark"],
] as const) {
  test(`axe finds nothing serious, ${width} pixels wide and ${colorScheme}`, async ({ page }) => {
    await page.setViewportSize({ width, height: 900 });
    await page.emulateMedia({ colorScheme });
    // Small jobs have every kind of cell too, and axe takes long over each one.
    await open(
      page,
      "?last-batch.samples=9&last-batch.batch=2&order.samples=7&playground.samples=9&playground.batch=2&playground.fault=stall&no.such=1",
    );
    await page.locator("summary").first().click();
    const { violations } = await new AxeBuilder({ page })
      .options({ resultTypes: ["violations"] })
      .analyze();
    const serious = violations.filter(
      ({ impact }) => impact === "serious" || impact === "critical",
    );
    expect(serious.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`))).toEqual(
      [],
    );

    const spilling = await page
      .locator("html, .panel, .listing pre")
      .evaluateAll((all) =>
        all
          .filter((each) => each.scrollWidth > each.clientWidth)
          .map((each) => each.outerHTML.slice(0, 200)),
      );
    expect(spilling).toEqual([]);
  });
}

test("cells fly unless the reader prefers reduced motion", async ({ page }) => {
  let flights = 0;
  await page.exposeFunction("countFlight", () => ++flights);
  await page.addInitScript(`Element.prototype.animate = () => void countFlight();`);
  await open(page, "?last-batch.samples=6&last-batch.batch=2#last-batch");
  const section = new Section(page, "last-batch");
  const replay = async () => {
    await section.button("Rewind").click();
    await section.root.getByRole("slider", { name: "Time" }).press("End");
    await expect(section.find(".cell.future")).toHaveCount(0);
  };
  await page.emulateMedia({ reducedMotion: "reduce" });
  await replay();
  expect(flights).toBe(0);
  await page.emulateMedia({ reducedMotion: "no-preference" });
  await replay();
  await expect.poll(() => flights).toBe(12);
});
