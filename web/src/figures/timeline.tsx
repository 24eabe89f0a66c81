import type { Comparison, Lane, Moment, Timeline } from "#lessons";
import { percent } from "./percent.ts";
import { type Playback, PlayBar, usePlayback } from "./playback.tsx";

const endings: Record<Lane["ending"], string> = {
  done: "✓",
  hang: "∞",
  undefined: "?",
  error: "!",
  explained: "!",
  killed: "✕",
  stalled: "∞",
};

function Track({ lane, playback: { tick, end } }: { lane: Lane; playback: Playback }) {
  const along = (ticks: number) => percent(ticks, Math.max(end, 1));
  // What never ends runs to the edge, however long the other timeline is.
  const endless = lane.ending === "hang" || lane.ending === "stalled";
  const last = lane.spans.at(-1);
  const finish = last?.to ?? 0;
  return (
    <div class="track">
      {lane.spans.map((span) => (
        <span
          key={span.from}
          class={`span ${span.kind} ${span.from < tick ? "" : "future"}`}
          title={span.label}
          style={{
            left: along(span.from),
            width: along((endless && span === last ? end : span.to) - span.from),
          }}
        >
          {span.kind !== "wait" && span.from < tick && <span>{span.label}</span>}
        </span>
      ))}
      {finish <= tick && (
        <span class={`ending ${lane.ending}`} style={{ left: along(endless ? end : finish) }}>
          {endings[lane.ending]}
        </span>
      )}
    </div>
  );
}

/** The playhead, with an arrow from each waiting rank to those that it waits for. */
function Playhead({
  lanes,
  moment,
  at,
}: {
  lanes: Lane[];
  moment: Moment | undefined;
  at: number;
}) {
  const row = (rank: number) => lanes.findIndex((lane) => lane.rank === rank);
  return (
    <div class="playhead" style={{ left: percent(at) }}>
      {moment?.waits.map(([waiting, awaited]) => (
        <span
          key={`${waiting} ${awaited}`}
          class={`arrow ${awaited > waiting ? "down" : "up"}`}
          style={{
            "--from": row(Math.min(waiting, awaited)),
            "--to": row(Math.max(waiting, awaited)),
          }}
        />
      ))}
    </div>
  );
}

export function Lanes(props: { title: string; timeline: Timeline; playback: Playback }) {
  const { title, timeline, playback } = props;
  const moment = timeline.moments.findLast(({ tick }) => tick <= playback.tick);
  return (
    <div role="group" aria-label={`Timeline: ${title}`}>
      <p class="title">{title}</p>
      {/* The captions below say the same in words. */}
      <div class="lanes" aria-hidden="true">
        <div class="names">
          {timeline.lanes.map(({ rank }) => (
            <span key={rank}>rank {rank}</span>
          ))}
        </div>
        <div class="tracks">
          {timeline.lanes.map((lane) => (
            <Track key={lane.rank} lane={lane} playback={playback} />
          ))}
          <Playhead
            lanes={timeline.lanes}
            moment={moment}
            at={playback.tick / Math.max(playback.end, 1)}
          />
        </div>
      </div>
      <ul class="captions" aria-live={playback.playing ? "off" : "polite"}>
        {moment?.captions.map((caption) => (
          <li key={caption}>{caption}</li>
        ))}
      </ul>
    </div>
  );
}

const kinds = {
  work: "working",
  wait: "waiting",
  exchange: "in a collective",
  stuck: "waiting in vain",
};

export function TimelineKey() {
  return (
    <ul class="key">
      {Object.entries(kinds).map(([kind, words]) => (
        <li key={kind}>
          <span class={`span ${kind}`} /> {words}
        </li>
      ))}
    </ul>
  );
}

/** Both runs, under one playhead. */
export function Timelines({ comparison }: { comparison: Comparison }) {
  const { usual, rankwise } = comparison;
  const playback = usePlayback([usual.timeline, rankwise.timeline], comparison);
  return (
    <div class="stage">
      <PlayBar playback={playback} />
      <Lanes title="Usual recipe" timeline={usual.timeline} playback={playback} />
      <Lanes title="With rankwise" timeline={rankwise.timeline} playback={playback} />
      <TimelineKey />
    </div>
  );
}
