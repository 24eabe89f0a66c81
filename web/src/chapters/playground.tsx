import type { EvaluationLesson } from "#lessons";
import { HeatMap } from "../figures/heat-map.tsx";
import { PassFigure, usePass } from "../figures/pass.tsx";
import { update, useLimits, useSettings } from "../settings/store.ts";
import { Chapter } from "../ui/chapter.tsx";
import { Control, Controls, Try } from "../ui/controls.tsx";
import { Figure } from "../ui/figure.tsx";

const section = "playground";

const faultLimits = ({ ranks, steps }: EvaluationLesson) => ({
  victim: ranks - 1,
  at: Math.max(steps, 1),
});

function FaultControls({ lesson }: { lesson: EvaluationLesson }) {
  const limits = faultLimits(lesson);
  return (
    <div class="controls">
      <Control section={section} name="fault" />
      {useSettings(section).fault !== "none" && (
        <>
          <Control section={section} name="victim" max={limits.victim} />
          <Control section={section} name="at" max={limits.at} />
        </>
      )}
    </div>
  );
}

export function Playground() {
  const settings = useSettings(section);
  const live = usePass(settings);
  const current = live.busy ? undefined : live.result;
  useLimits(section, current && settings.fault !== "none" ? faultLimits(current) : {});
  // The heat map runs without faults, so it need not run again when only they change.
  const { samples, scores, recipe, sampler, batch, ranks, shuffle } = settings;
  const pass = {
    samples,
    scores,
    recipe,
    sampler,
    batch,
    ranks,
    shuffle,
    "drop-last": settings["drop-last"],
  };
  return (
    <Chapter id={section}>
      <p>
        Set up your own job. See how{" "}
        <Try section={section} values={{ recipe: "trainer-loss", fault: "none" }}>
          filler gets into Trainer’s eval loss
        </Try>{" "}
        although the rows are cut correctly, how{" "}
        <Try section={section} values={{ recipe: "sync-dist", sampler: "torch", fault: "none" }}>
          Lightning’s <code>sync_dist</code>
        </Try>{" "}
        counts it too, what{" "}
        <Try section={section} values={{ fault: "stall" }}>
          a stalled rank
        </Try>{" "}
        does to the others, or how much is left of the error with{" "}
        <Try
          section={section}
          values={{ samples: 100_000, ranks: 64, scores: "loss", fault: "none" }}
        >
          100,000 realistic scores on 64 ranks
        </Try>
        . For a plain mean there is a sound recipe too:{" "}
        <Try
          section={section}
          values={{
            recipe: "sum-and-count",
            sampler: "unpadded",
            "drop-last": false,
            fault: "none",
          }}
        >
          a sum and a count over unpadded shards
        </Try>
        . With <code>drop_last</code>, rankwise runs with <code>allow_missing=True</code>, since a
        missing sample is otherwise an error.
      </p>
      <Figure
        live={live}
        controls={
          <>
            <div class="controls">
              <Control section={section} name="recipe" />
              {live.result?.prepared ? (
                <p class="control">
                  <span>Sampler</span>Accelerate’s comes with this recipe.
                </p>
              ) : (
                <Control section={section} name="sampler" />
              )}
              <Control section={section} name="scores" />
              {recipe === "sync-dist" && (
                <p class="aside">
                  {sampler === "accelerate" &&
                    "Lightning has PyTorch’s sampler in place of Accelerate’s. "}
                  It averages the ranks’ counts as integers, so unequal shards can give a wrong mean
                  even without filler.
                </p>
              )}
            </div>
            <Controls
              section={section}
              names={["samples", "batch", "ranks", "shuffle", "drop-last"]}
            />
          </>
        }
        caption="Up to 100,000 samples, 64 ranks and batches of 256. A large job runs in full, and is drawn folded to its first and last steps. With PyTorch’s sampler, drop_last is the sampler’s flag; otherwise it is the loader’s."
      >
        {(lesson) => (
          <>
            <PassFigure section={section} lesson={lesson} withTimeline>
              <FaultControls lesson={lesson} />
            </PassFigure>
            <HeatMap
              pass={pass}
              faulty={settings.fault !== "none"}
              onPick={(picked) => update(section, picked)}
            />
          </>
        )}
      </Figure>
    </Chapter>
  );
}
