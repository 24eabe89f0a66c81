// Photographs every section into build/web/screenshots, and the README's picture into docs.
import { open, Section, test } from "./explainer.ts";

for (const width of [375, 1440]) {
  for (const colorScheme of ["light", "dark"] as const) {
    test(`every section, ${width} pixels wide and ${colorScheme}`, async ({ page }) => {
      await page.setViewportSize({ width, height: 900 });
      await page.emulateMedia({ colorScheme, reducedMotion: "reduce" });
      await open(page);
      await page.locator("summary").first().press("Enter");
      for (const part of await page.locator(".column").all()) {
        const name =
          (await part.getAttribute("id")) ?? (await part.evaluate((each) => each.localName));
        await part.screenshot({
          path: `../build/web/screenshots/${name}-${width}-${colorScheme}.png`,
        });
      }
    });
  }
}

test("the README's picture", async ({ page }) => {
  await open(page, "#last-batch");
  const section = new Section(page, "last-batch");
  await section.find('.dataset [data-id="20"]').hover();
  await section.find(".panel").screenshot({ path: "../docs/explainer.png" });
});
