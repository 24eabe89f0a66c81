import type { LessonName, Lessons, Pass, Request, Response } from "#lessons";
import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import { Engine } from "./engine.ts";

const figures = new Engine();
// Sweeps have a worker of their own, so that a control never waits behind one.
const sweeps = new Engine();

export interface Live<Result> {
  /** The latest result, which stays on show while the next is on its way. */
  result: Result | undefined;
  refusal: string | undefined;
  busy: boolean;
}

/** Runs a lesson, and runs it again whenever the settings change. */
export function useLesson<L extends LessonName>(
  lesson: L,
  settings: Lessons[L][0],
): Live<Lessons[L][1]> {
  const request = JSON.stringify({ ...settings, lesson });
  const [latest, setLatest] = useState<{ request: string; response: Response<L> }>();
  // A layout effect asks at once, where a plain one would wait for the next frame.
  useLayoutEffect(() => {
    const superseded = new AbortController();
    void figures
      .ask<L>(JSON.parse(request) as Request<L>, superseded.signal)
      .then((response) => setLatest({ request, response }));
    return () => superseded.abort();
  }, [request]);

  const response = latest?.response;
  return {
    result: response && "result" in response ? response.result : undefined,
    refusal: response && "refusal" in response ? response.refusal : undefined,
    busy: latest?.request !== request,
  };
}

/** A sweep waits this long for a slider to come to rest. */
const sweepDelayMs = 120;

interface Sweep {
  rows: Response<"trial">[][];
  /** Rows come in one by one. Those from this one on are still from the settings before. */
  fresh: number;
}

/** Tries a grid of settings. */
export function useSweep(grid: Pass[][]): Sweep {
  const key = JSON.stringify(grid);
  const [sweep, setSweep] = useState<Sweep & { key: string }>({ key, rows: [], fresh: 0 });
  useEffect(() => {
    const superseded = new AbortController();
    const run = (pass: Pass) =>
      sweeps.ask<"trial">({ ...pass, lesson: "trial" }, superseded.signal);
    const runAll = async () => {
      for (const [index, passes] of (JSON.parse(key) as Pass[][]).entries()) {
        const row = await Promise.all(passes.map(run));
        if (superseded.signal.aborted) return;
        setSweep(({ rows }) => ({ key, rows: rows.toSpliced(index, 1, row), fresh: index + 1 }));
      }
    };
    const timer = setTimeout(() => void runAll(), sweepDelayMs);
    return () => {
      clearTimeout(timer);
      superseded.abort();
    };
  }, [key]);
  return { rows: sweep.rows, fresh: sweep.key === key ? sweep.fresh : 0 };
}
