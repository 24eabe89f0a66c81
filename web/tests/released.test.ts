// Links of past releases are out in the world. Their lists never change; this reader of them may.
import { expect } from "@playwright/test";
import { readFileSync } from "node:fs";
import { readQuery } from "../src/settings/link.ts";
import { address, Section, test } from "./explainer.ts";

const releases = ["0.1"];

/** What the section that the link leads to must show. */
interface Link {
  link: string;
  /** Of one process, the usual recipe and rankwise, with " | " between them. */
  headlines?: string;
  /** How many rows the result has, in the run that is shown. */
  rows?: number;
  texts?: string[];
  /** The values in boxes, by their labels. */
  controls?: Record<string, string>;
  /** Lines to paste, and what a gather in every step then reports. */
  paste?: string[];
  gathered?: string;
  /** How many parts of the link get a message. */
  problems?: number;
}

interface Released {
  /** Each setting's default, and then its other choices or the ends of its range. */
  settings: Record<string, string[]>;
  links: Link[];
}

for (const release of releases) {
  const list = new URL(`../../tests/released/${release}/links.json`, import.meta.url);
  const { settings, links } = JSON.parse(readFileSync(list, "utf8")) as Released;

  test(`the settings of ${release} keep their names, values and defaults`, () => {
    for (const [name, values] of Object.entries(settings)) {
      for (const value of values) {
        const { changes, problems } = readQuery(`?${name}=${value}`);
        expect(problems).toEqual([]);
        // Only a value that is not the default is a change.
        const expected = value === values[0] ? [] : [`${name},${value}`];
        expect([...changes].map(String), `${name}=${value}`).toEqual(expected);
      }
    }
  });

  for (const { link, headlines, rows, texts, controls, paste, gathered, problems } of links) {
    test(`the link ${link} of ${release} shows what it did`, async ({ page }) => {
      await page.emulateMedia({ reducedMotion: "reduce" });
      // Waiting for the other sections too would take far longer.
      await page.goto(address + link);
      const section = new Section(page, link.slice(link.indexOf("#") + 1));
      if (headlines) await expect(section.find(".headline")).toHaveText(headlines.split(" | "));
      if (rows) await expect(section.find(".result .cell")).toHaveCount(rows);
      for (const text of texts ?? []) await expect(section.root).toContainText(text);
      for (const [label, value] of Object.entries(controls ?? {})) {
        await expect(section.box(label)).toHaveValue(value);
      }
      await expect(section.find("h2")).toBeInViewport();
      if (paste) await section.box("Scores, one on each line").fill(paste.join("\n"));
      if (gathered) {
        const row = section.root.getByRole("row", { name: "Gather every step" });
        await expect(row.locator(".value")).toHaveText(gathered);
      }
      await expect(page.locator(".link-notice li")).toHaveCount(problems ?? 0);
    });
  }
}
