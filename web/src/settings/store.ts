// The current settings, kept in step with the address bar and its history.
import { useLayoutEffect, useState } from "preact/hooks";
import type { Field, Value } from "./fields.ts";
import { type Changes, fields, pastLimit, readQuery, writeQuery } from "./link.ts";
import { schema, type Section, type Values } from "./schema.ts";

/** Moves of one slider that follow each other within this time are one step for Back. */
const gestureMs = 400;

let state = readQuery(location.search);
let gesture: { key: string; timer: number; address: string } | undefined;
const listeners = new Set<() => void>();

function publish(next: typeof state) {
  state = next;
  for (const listener of listeners) listener();
}

function endGesture() {
  if (!gesture) return;
  clearTimeout(gesture.timer);
  history.replaceState(null, "", gesture.address);
  gesture = undefined;
}

addEventListener("popstate", () => {
  clearTimeout(gesture?.timer);
  gesture = undefined;
  publish(readQuery(location.search));
});
// A link within the page must start from the address of the settings on show.
addEventListener("click", endGesture, { capture: true });

function addressOf(changes: Changes, hash = location.hash) {
  return location.pathname + writeQuery(changes) + hash;
}

function withValues(section: Section, values: object): Changes {
  const changes = new Map(state.changes);
  for (const [name, value] of Object.entries(values) as [string, Value][]) {
    const key = `${section}.${name}`;
    if (value === fields.get(key)?.initial) changes.delete(key);
    else changes.set(key, value);
  }
  return changes;
}

export function update<S extends Section>(section: S, values: Partial<Values<S>>) {
  const changes = withValues(section, values);
  if (writeQuery(changes) === writeQuery(state.changes)) return;
  const address = addressOf(changes, section === "code" ? location.hash : `#${section}`);
  const key = `${section}.${Object.keys(values).join()}`;
  // Browsers limit how often history may change, so a gesture writes only its start and its end.
  if (gesture?.key === key) {
    clearTimeout(gesture.timer);
  } else {
    endGesture();
    history.pushState(null, "", address);
  }
  if (fields.get(key)?.kind === "number")
    gesture = { key, address, timer: window.setTimeout(endGesture, gestureMs) };
  publish({ changes, problems: [], linked: new Set() });
}

/** A link to the section as it would be with these values. */
export function linkTo<S extends Section>(section: S, values: Partial<Values<S>>): string {
  const own = [...withValues(section, values)].filter(([key]) => key.startsWith(`${section}.`));
  return addressOf(new Map(own), `#${section}`);
}

function initialValues<S extends Section>(section: S): Values<S> {
  const entries = Object.entries<Field>(schema[section]);
  return Object.fromEntries(entries.map(([name, field]) => [name, field.initial])) as Values<S>;
}

function currentValues<S extends Section>(section: S): Values<S> {
  const values: Record<string, unknown> = initialValues(section);
  for (const name in values) values[name] = state.changes.get(`${section}.${name}`) ?? values[name];
  return values as Values<S>;
}

/** Renders again whenever the text that `read` gives has changed. */
function useWatch(read: () => string) {
  const [, setSeen] = useState(read);
  useLayoutEffect(() => {
    const listener = () => setSeen(read());
    listeners.add(listener);
    return () => void listeners.delete(listener);
  });
}

export function useSettings<S extends Section>(section: S): Values<S> {
  useWatch(() => JSON.stringify(currentValues(section)));
  return currentValues(section);
}

/**
 * Lowers settings to limits that only a run can tell, and says so for those that a link gave.
 * A default that is too high stays, so that it applies again once there is room.
 */
export function useLimits<S extends Section>(
  section: S,
  limits: Partial<Record<keyof Values<S>, number>>,
) {
  useLayoutEffect(() => {
    const values: Record<string, unknown> = currentValues(section);
    const lowered: Record<string, number> = {};
    const problems = [...state.problems];
    for (const [name, max] of Object.entries(limits) as [string, number][]) {
      const key = `${section}.${name}`;
      const value = Number(values[name]);
      if (value <= max || !(state.changes.has(key) || state.linked.has(key))) continue;
      lowered[name] = max;
      if (state.linked.has(key)) problems.push(pastLimit(key, value, max));
    }
    if (Object.keys(lowered).length === 0) return;
    const changes = withValues(section, lowered);
    // A faulty link stays in the address bar for as long as its notice is on show.
    if (gesture) gesture.address = addressOf(changes);
    else if (problems.length === 0) history.replaceState(null, "", addressOf(changes));
    publish({ ...state, changes, problems });
  });
}

/** What was wrong with the link, and a way to put that out of sight. */
export function useLinkProblems(): [problems: string[], dismiss: () => void] {
  useWatch(() => state.problems.join());
  const dismiss = () => {
    history.replaceState(null, "", addressOf(state.changes));
    publish({ ...state, problems: [] });
  };
  return [state.problems, dismiss];
}
