import type { EvaluationLesson, Fault, Pass } from "#lessons";
import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import { useLesson } from "../engine/hooks.ts";
import { useSettings } from "../settings/store.ts";
import { Control } from "../ui/controls.tsx";
import { Scoreboard } from "../ui/scoreboard.tsx";
import { FlowFigure } from "./flow.tsx";
import { PlayBar, usePlayback } from "./playback.tsx";
import { Lanes, TimelineKey } from "./timeline.tsx";

/** The lesson has both runs, so it need not run again when the other one is shown. */
export function usePass(settings: Pass & Fault) {
  const request = { ...settings, show: undefined };
  return useLesson("evaluation", request);
}

/** One pass over a dataset: its results, and a replay of either run. */
export function PassFigure(props: {
  section: "last-batch" | "order" | "playground";
  lesson: EvaluationLesson;
  withTimeline?: boolean;
  /** Goes between the results and the replay. */
  children?: ComponentChildren;
}) {
  const { section, lesson, withTimeline, children } = props;
  const { show } = useSettings(section);
  const { timeline } = lesson.comparison[show];
  const playback = usePlayback([timeline], lesson);
  const { tick, end } = playback;
  // Hundreds of cells are too many to go over again while the next result is on its way.
  const flow = useMemo(
    () => (
      <FlowFigure flow={lesson[show]} samples={lesson.samples} tick={tick} ended={tick === end} />
    ),
    [lesson, show, tick, end],
  );
  return (
    <>
      <Scoreboard comparison={lesson.comparison} of="Mean score" />
      {children}
      <div class="stage">
        <div class="toolbar">
          <PlayBar playback={playback} />
          <Control section={section} name="show" />
        </div>
        {withTimeline && (
          <>
            <Lanes title="Who waits for whom" timeline={timeline} playback={playback} />
            <TimelineKey />
          </>
        )}
        {flow}
      </div>
    </>
  );
}
