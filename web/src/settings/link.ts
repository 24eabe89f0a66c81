// Between the settings and the query string of a link.
import { describe, type Field, type NumberField, parse, type Value } from "./fields.ts";
import { schema } from "./schema.ts";

/** By "section.name". Settings at their initial value are left out. */
export type Changes = ReadonlyMap<string, Value>;

export const fields: ReadonlyMap<string, Field> = new Map(
  Object.entries<Record<string, Field>>(schema).flatMap(([section, ofSection]) =>
    Object.entries(ofSection).map(([name, field]) => [`${section}.${name}`, field] as const),
  ),
);

const quoted = (text: string) => `“${text.length > 40 ? `${text.slice(0, 40)}…` : text}”`;

interface Reading {
  changes: Changes;
  problems: string[];
  /** The settings that took their value from the link, be it the initial one. */
  linked: ReadonlySet<string>;
}

export function readQuery(query: string): Reading {
  const linked = new Set<string>();
  const changes = new Map<string, Value>();
  const problems = new Set<string>();
  for (const [key, text] of new URLSearchParams(query)) {
    const field = fields.get(key);
    if (!field) {
      // Sites add parameters of their own to links, and those have no dot.
      if (key.includes(".") || Object.hasOwn(schema, key) || fields.has(`playground.${key}`))
        problems.add(`There is no setting ${quoted(key)}, so it was left out.`);
      continue;
    }
    const value = parse(field, text);
    if (value === undefined) {
      linked.delete(key);
      problems.add(
        `${key} is ${quoted(text)}, and must be ${describe(field)}. The page uses ${String(field.initial)}.`,
      );
    } else {
      linked.add(key);
    }
    if (value === undefined || value === field.initial) changes.delete(key);
    else changes.set(key, value);
  }
  return { changes, problems: [...problems], linked };
}

/** The problem with a number that its field takes, but the link's other settings do not. */
export function pastLimit(key: string, value: number, max: number): string {
  const limits = describe({ ...(fields.get(key) as NumberField), max });
  return `${key} is “${value}”, and with these settings must be ${limits}. The page uses ${max}.`;
}

export function writeQuery(changes: Changes): string {
  const query = new URLSearchParams();
  for (const key of fields.keys()) {
    if (changes.has(key)) query.set(key, String(changes.get(key)));
  }
  return changes.size > 0 ? `?${query.toString()}` : "";
}
