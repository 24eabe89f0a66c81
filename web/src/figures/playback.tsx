import type { Timeline } from "#lessons";
import { useEffect, useState } from "preact/hooks";

const tickMs = 130;

export interface Playback {
  tick: number;
  end: number;
  playing: boolean;
  /** The ticks at which something changes. */
  stops: number[];
  go: (tick: number, playing?: boolean) => void;
}

/** A playhead over some timelines. It rests at the end, and returns there with a new `run`. */
export function usePlayback(timelines: Timeline[], run: object): Playback {
  const stops = timelines.flatMap(({ moments }) => moments.map(({ tick }) => tick));
  const end = Math.max(...stops);
  // At the end its tick is infinite, so that it is at the end of a longer timeline too.
  const [head, setHead] = useState({ run, tick: Infinity, playing: false });
  const tick = head.run === run ? Math.min(head.tick, end) : end;
  const playing = head.run === run && head.playing && tick < end;
  useEffect(() => {
    if (!playing) return undefined;
    const next = { run, tick: tick + 1 < end ? tick + 1 : Infinity, playing };
    // A click may have moved the head since, and this timer is cleared only after the next frame.
    const timer = setTimeout(() => setHead((now) => (now === head ? next : now)), tickMs);
    return () => clearTimeout(timer);
  }, [playing, run, tick, end, head]);
  const go = (to: number, play = false) =>
    setHead({ run, tick: to < end ? to : Infinity, playing: play });
  return { tick, end, playing, stops, go };
}

const icons = {
  Rewind: "M3 3h2v10H3zM13 3v10L6 8z",
  "Step back": "M10.5 2.5 12 4 8 8l4 4-1.5 1.5L5 8z",
  "Step forward": "M5.5 2.5 4 4l4 4-4 4 1.5 1.5L11 8z",
  Play: "M4 2.5v11L13.5 8z",
  Pause: "M4 3h3v10H4zM9 3h3v10H9z",
};

function Button(props: { name: keyof typeof icons; main?: boolean; onClick: () => void }) {
  const { name, main, onClick } = props;
  return (
    <button
      type="button"
      class={main ? "main" : ""}
      aria-label={name}
      title={name}
      onClick={onClick}
    >
      <svg viewBox="0 0 16 16" aria-hidden="true">
        <path d={icons[name]} />
      </svg>
      {main && name}
    </button>
  );
}

export function PlayBar({ playback: { tick, end, playing, stops, go } }: { playback: Playback }) {
  return (
    <div class="playbar" role="group" aria-label="Playback">
      <Button
        main
        name={playing ? "Pause" : "Play"}
        onClick={() => go(tick < end ? tick : 0, !playing)}
      />
      <Button name="Rewind" onClick={() => go(0)} />
      <Button
        name="Step back"
        onClick={() => go(Math.max(0, ...stops.filter((stop) => stop < tick)))}
      />
      <Button
        name="Step forward"
        onClick={() => go(Math.min(end, ...stops.filter((stop) => stop > tick)))}
      />
      <input
        type="range"
        aria-label="Time"
        max={end}
        value={tick}
        onInput={(event) => go(event.currentTarget.valueAsNumber)}
      />
    </div>
  );
}
