// Imports "file.py?listings" as its marked regions, highlighted at build time. The code on the page
// thus lives in real source files, which are compiled and linted.
import { readFile } from "node:fs/promises";
import { codeToTokens, createCssVariablesTheme } from "shiki";
import type { Plugin } from "vite";

/** Lines of tokens, each with the name of its colour. */
export type Code = [text: string, colour: string][][];

const suffix = "?listings";
// A region may have several names, with spaces between them.
const region = /^( *)(?:#|\/\/) \[([\w -]+)\]\n(.*?)\n+ *(?:#|\/\/) \[end\]$/gms;
const theme = createCssVariablesTheme({ variablePrefix: "--" });

async function highlight(source: string, lang: "python" | "cpp"): Promise<Code> {
  const { tokens } = await codeToTokens(source, { lang, theme, tokenizeTimeLimit: 0 });
  return tokens.map((line) =>
    line.map(({ content, color }) => [content, /--token-(\w+)/.exec(color ?? "")?.[1] ?? ""]),
  );
}

export function listings(): Plugin {
  return {
    name: "listings",
    async load(id) {
      if (!id.endsWith(suffix)) return null;
      const path = id.slice(0, -suffix.length);
      this.addWatchFile(path);
      const regions: Record<string, Code> = {};
      const source = await readFile(path, "utf8");
      for (const [, indent = "", names = "", body = ""] of source.matchAll(region)) {
        const code = body.replaceAll(new RegExp(`^${indent}`, "gm"), "");
        const lines = await highlight(code, path.endsWith(".py") ? "python" : "cpp");
        for (const name of names.split(" ")) regions[name] = lines;
      }
      return { code: `export default ${JSON.stringify(regions)};`, moduleType: "js" };
    },
  };
}
