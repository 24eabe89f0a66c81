import { expect } from "@playwright/test";
import { address, open, Section, test } from "./explainer.ts";

/** For each link, what the usual listing has, or the two in a row. */
const listings: Record<string, [python: RegExp, cpp: RegExp]> = {
  "last-batch.sampler=torch&last-batch.batch=5": [/dataset, 5, sampler=/, /The filler too/],
  "last-batch.sampler=accelerate": [/dataset, 12\).*prepare/s, /The filler too/],
  "order.recipe=gather-at-end": [/gather\(mine\)\s*$/, /comm\);\s*$/],
  "order.recipe=gather-and-cut": [/len\(dataset\)/, /Resize\(dataset_size/],
  "order.recipe=for-metrics": [/gather_for_metrics\(model/, /in turn/],
  "order.recipe=for-metrics-once": [/last batch alone/, /last batch alone/],
  "means.recipe=rank-0": [/speaks for all/, /speaks for all/],
  "means.recipe=mean-of-means": [/one vote/, /one vote/],
  "shapes.padding=none": [/gather\(input_ids/, /Allgather\(input_ids/],
  "shapes.padding=maximum&shapes.max-length=256": [/= 256 -/, /input_ids, 256/],
  "shapes.padding=longest": [/pad_across_processes/, /MPI_MAX/],
  "agreement.patience=3": [/>= 3.*patience=3/s, />=\s+3.*patience = 3/s],
  "agreement.story=extra-name": [/No name is sent/, /No name is sent/],
  "uneven.training=false": [/score\(batch.*only call/s, /score\(\*batch.*only call/s],
  "uneven.training=true": [/gradients.*Lockstep/s, /gradients.*Lockstep/s],
  "malformed.flaw=stride": [/table\[:, 0\]/, /table.row/],
  "rounding.dtype=float32": [/torch.float32/, /MPI_FLOAT/],
  "rounding.dtype=float64": [/torch.float64/, /MPI_DOUBLE/],
  "replicas.recipe=all-ranks": [/adds the same/, /adds the same/],
  "replicas.recipe=data-ranks": [/get_group/, /data_comm/],
  "replicas.recipe=one-copy": [/get_local_rank/, /tensor_rank == 0/],
};

test("every listing follows its figure's controls", async ({ page }) => {
  await open(page);
  for (const [query, patterns] of Object.entries(listings)) {
    for (const [index, language] of ["python", "cpp"].entries()) {
      // Loading the page anew for each link would take far longer.
      await page.evaluate((link) => {
        history.replaceState(null, "", link);
        dispatchEvent(new PopStateEvent("popstate"));
      }, `?${query}&code.language=${language}`);
      const both = new Section(page, query.slice(0, query.indexOf("."))).find(".listing pre");
      const [usual = "", rankwise = ""] = await both.allTextContents();
      const pattern = patterns[index] ?? /^$/;
      expect(pattern.test(usual) || pattern.test(usual + rankwise), `${query}:\n${usual}`).toBe(
        true,
      );
      expect(rankwise).toMatch(/metrics|evaluation/);
      expect(usual + rankwise).not.toContain("chosen_");
    }
  }
});

test("a symptom leads to its chapter, and to a fix that the keyboard can copy", async ({
  page,
}) => {
  await page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
  await open(page);
  const index = new Section(page, "symptoms");
  for (const trainer of ["Accelerate", "Trainer", "PyTorch", "Lightning"]) {
    await index.pick(trainer);
    await expect(index.find("pre")).toHaveText(Array<RegExp>(5).fill(/rankwise|rw\.|metrics/));
  }
  await expect(page).toHaveURL(`${address}?code.trainer=lightning`);

  await index.root.getByText("111 predictions").press("Enter");
  const entry = index.find("details[open]");
  await expect(entry).toContainText("merge the files by index");
  await entry.getByRole("button", { name: "Copy" }).press("Enter");
  await expect(entry).toContainText("Copied");
  expect(await page.evaluate(() => navigator.clipboard.readText())).toMatch(
    /^from lightning.*\nclass Model\(ModuleMixin, LightningModule\):\n {4}"/s,
  );
  await entry.getByRole("link", { name: "Order, and the cut" }).click();
  await expect(page.locator("#order h2")).toBeInViewport();
});
