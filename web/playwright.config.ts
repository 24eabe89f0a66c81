import { defineConfig } from "@playwright/test";

const executablePath = process.env.RANKWISE_CHROMIUM;
const browser = executablePath ? { executablePath } : {};
// A test's page is gone before V8's optimising compilers have paid for themselves.
const unoptimised = ["--js-flags=--no-opt --no-maglev --wasm-tiering-budget=200000000"];

export default defineConfig({
  testDir: "tests",
  outputDir: "../build/web/playwright",
  globalSetup: "./tests/serve.ts",
  forbidOnly: true,
  reporter: "list",
  workers: 1,
  // Only a hang should run into these, however busy the machine is.
  timeout: 240_000,
  expect: { timeout: 60_000 },
  use: {
    viewport: { width: 1440, height: 900 },
    launchOptions: browser,
  },
  projects: [
    {
      name: "tests",
      testMatch: "*.test.ts",
      use: { launchOptions: { ...browser, args: unoptimised } },
    },
    { name: "measure", testMatch: "measure.ts" },
    { name: "screenshots", testMatch: "screenshots.ts" },
  ],
});
