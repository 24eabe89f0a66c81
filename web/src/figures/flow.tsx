// Samples as cells, on their way from the dataset to the ranks and into the result.
import type { Cell, Flow, Mark, Shard, Strip } from "#lessons";
import { Fragment } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { flyIn, threadsOf } from "./motion.ts";

const marks: Record<Exclude<Mark, "plain">, string> = {
  filler: "filler",
  repeated: "repeated",
  lost: "lost",
  misplaced: "misplaced",
  skewed: "skewed: counted with the wrong weight or value",
};

interface View {
  samples: number;
  tick: number;
  /** A sample is lost only once the run is over. */
  ended: boolean;
  followed: number | undefined;
}

function Gap({ count, of }: { count: number; of?: [one: string, many: string] }) {
  if (count <= 0) return null;
  return (
    <span class="gap">
      {count.toLocaleString("en")} more {of?.[count === 1 ? 0 : 1]}
    </span>
  );
}

function cellClass({ id, mark, at }: Cell, { tick, ended, followed }: View) {
  const shown = mark === "lost" && !ended ? "plain" : mark;
  return `cell ${shown}${at > tick ? " future" : ""}${id === followed ? " followed" : ""}`;
}

function Cells({ strip, view }: { strip: Strip; view: View }) {
  return (
    <div class="cells">
      {strip.cells.flatMap((cell) => [
        cell.skipped > 0 && <Gap count={cell.skipped} />,
        <span
          class={cellClass(cell, view)}
          style={`--along:${(cell.id / view.samples).toFixed(2)}`}
          data-id={cell.id}
          data-slot={cell.slot}
          data-at={cell.at}
        >
          {cell.id}
        </span>,
      ])}
      <Gap count={strip.skipped} />
    </div>
  );
}

function Shards({ shards, view }: { shards: Shard[]; view: View }) {
  return (
    <div class="shards">
      {shards.map(({ rank, steps }, index) => (
        <Fragment key={rank}>
          <Gap count={rank - (shards[index - 1]?.rank ?? -1) - 1} of={["rank", "ranks"]} />
          <div class="shard">
            <p>rank {rank}</p>
            {steps.flatMap(({ batch, skipped }) => [
              <Gap count={skipped} of={["batch", "batches"]} />,
              <Cells strip={batch} view={view} />,
            ])}
            {steps.length === 0 && <span class="gap">no batches</span>}
          </div>
        </Fragment>
      ))}
    </div>
  );
}

/** Reads the marks of one sample's cells aloud. */
function storyOf({ dataset, shards, result }: Flow, id: number): string {
  const marked = (words: string, { mark }: Cell) =>
    mark === "plain" ? words : `${words} (${mark})`;
  const copies = ({ cells }: Strip) => cells.filter((cell) => cell.id === id);
  const dealt = shards.flatMap(({ rank, steps }) =>
    steps.flatMap(({ batch }) => copies(batch).map((cell) => marked(`on rank ${rank}`, cell))),
  );
  const gathered = copies(result).map((cell) => marked("in the result", cell));
  const places = [...dealt, ...gathered];
  if (copies(dataset).some(({ mark }) => mark === "lost")) places.push("lost");
  else if (gathered.length === 0 && result.skipped + result.cells.length > 0)
    places.push("in the result, among the rows that are folded away");
  else if (gathered.length === 0) places.push("the run has no result");
  return `Sample ${id}: ${[...new Set(places)].join(", ")}.`;
}

function FlowKey({ flow }: { flow: Flow }) {
  const batches = flow.shards.flatMap(({ steps }) => steps.map(({ batch }) => batch));
  const cells = [flow.dataset, ...batches, flow.result].flatMap((strip) => strip.cells);
  return (
    <ul class="key">
      {Object.entries(marks)
        .filter(([mark]) => cells.some((cell) => cell.mark === mark))
        .map(([mark, words]) => (
          <li key={mark}>
            <span class={`cell ${mark}`} /> {words}
          </li>
        ))}
    </ul>
  );
}

export function FlowFigure(props: { flow: Flow; samples: number; tick: number; ended: boolean }) {
  const { flow, samples, tick, ended } = props;
  const figure = useRef<HTMLDivElement>(null);
  const threads = useRef<SVGPathElement>(null);
  const drawn = useRef({ flow, tick });
  const [followed, follow] = useState<number>();
  const view = { samples, tick, ended, followed };

  useLayoutEffect(() => {
    if (!figure.current) return;
    threads.current?.setAttribute(
      "d",
      followed === undefined ? "" : threadsOf(figure.current, followed),
    );
    if (drawn.current.flow === flow && tick > drawn.current.tick)
      flyIn(figure.current, drawn.current.tick, tick);
    drawn.current = { flow, tick };
  }, [flow, tick, followed]);

  const point = ({ target }: PointerEvent) => {
    const id = (target as HTMLElement).dataset.id;
    if (id !== undefined) follow(Number(id));
  };
  const step = (event: KeyboardEvent) => {
    const ids = flow.dataset.cells.map(({ id }) => id);
    const index = ids.indexOf(followed ?? -1);
    const moves: Partial<Record<string, number>> = {
      ArrowRight: (index + 1) % ids.length,
      ArrowLeft: Math.max(index, 0) - 1,
      Home: 0,
      End: -1,
    };
    const next = moves[event.key];
    if (next === undefined || event.altKey) return;
    event.preventDefault();
    follow(ids.at(next));
  };
  return (
    <>
      <div
        ref={figure}
        class="flow"
        style={{ "--digits": Math.max(String(samples - 1).length, 3) }}
        role="application"
        aria-label="The samples. The left and right arrow keys follow one after another."
        tabIndex={0}
        onPointerOver={point}
        onPointerLeave={({ pointerType }) => pointerType === "mouse" && follow(undefined)}
        onKeyDown={step}
        onBlur={() => follow(undefined)}
      >
        <div class="dataset" aria-hidden="true">
          <p class="title">The dataset</p>
          <Cells strip={flow.dataset} view={view} />
        </div>
        <div aria-hidden="true">
          <p class="title">What each rank is dealt, a batch to a line</p>
          <Shards shards={flow.shards} view={view} />
        </div>
        <div class="result" aria-hidden="true">
          <p class="title">What ends up in the result</p>
          <Cells strip={flow.result} view={view} />
          {flow.result.cells.length + flow.result.skipped === 0 && <span class="gap">nothing</span>}
        </div>
        <svg class="threads" aria-hidden="true">
          <path ref={threads} />
        </svg>
      </div>
      <div class="footnote">
        <FlowKey flow={flow} />
        <p role="status">
          {followed === undefined ? "Point at a sample to follow it." : storyOf(flow, followed)}
        </p>
      </div>
    </>
  );
}
