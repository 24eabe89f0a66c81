// Photographs the manual into build/site/screenshots, and checks that it needs no network.
import { expect, test } from "@playwright/test";

const site = new URL("../../build/site/html/", import.meta.url);
const pages = {
  front: "README.html",
  topic: "docs/statistics.html",
  source: "examples/python/harness.py.html",
  python: "docs/reference-python/metrics.html",
  cpp: "docs/reference-cpp/values.html#_CPPv4N8rankwise4ViewE",
  c: "docs/reference-c/groups.html",
  search: "search.html?q=start_sync",
};

for (const [width, colorScheme] of [
  [375, "dark"],
  [1440, "light"],
] as const) {
  test(`the manual, ${width} pixels wide and ${colorScheme}`, async ({ page }) => {
    const outside: string[] = [];
    page.on("request", (request) => {
      if (request.url().startsWith("http")) outside.push(request.url());
    });
    await page.setViewportSize({ width, height: 1400 });
    await page.emulateMedia({ colorScheme, reducedMotion: "reduce" });
    for (const [name, address] of Object.entries(pages)) {
      await page.goto(new URL(address, site).href);
      if (name === "search") await expect(page.getByText(/Search finished, found/)).toBeVisible();
      await page.screenshot({ path: `../build/site/screenshots/${name}-${width}.png` });
      expect(await page.evaluate(() => document.body.scrollWidth), name).toBeLessThanOrEqual(width);
    }
    expect(outside).toEqual([]);
  });
}
