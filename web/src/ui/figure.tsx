import type { ComponentChildren } from "preact";
import type { Live } from "../engine/hooks.ts";

/** The frame of a live figure: its controls, and then what the run gave. */
export function Figure<Result>(props: {
  live: Live<Result>;
  controls: ComponentChildren;
  caption: ComponentChildren;
  children: (result: Result) => ComponentChildren;
}) {
  const { result, refusal, busy } = props.live;
  return (
    <figure class="figure" aria-busy={busy}>
      <div class="panel">
        {props.controls}
        {refusal !== undefined ? (
          <p class="refusal" role="alert">
            {refusal}
          </p>
        ) : result === undefined ? (
          <p class="placeholder">Starting the simulator…</p>
        ) : (
          <div>{props.children(result)}</div>
        )}
      </div>
      <figcaption>{props.caption}</figcaption>
    </figure>
  );
}
