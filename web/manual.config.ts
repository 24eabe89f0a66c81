// For `./dev site screenshots`. The manual is read from its files, and needs no server.
import { defineConfig } from "@playwright/test";
import explainer from "./playwright.config.ts";

export default defineConfig({
  ...explainer,
  globalSetup: [],
  projects: [{ name: "manual", testMatch: "manual.ts" }],
});
