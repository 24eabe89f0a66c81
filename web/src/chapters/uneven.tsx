import { useLesson } from "../engine/hooks.ts";
import { Timelines } from "../figures/timeline.tsx";
import { useSettings } from "../settings/store.ts";
import { Chapter } from "../ui/chapter.tsx";
import { Controls, Try } from "../ui/controls.tsx";
import { Figure } from "../ui/figure.tsx";
import { Listings } from "../ui/listings.tsx";
import { Scoreboard } from "../ui/scoreboard.tsx";

const section = "uneven";

export function Uneven() {
  const settings = useSettings(section);
  return (
    <Chapter id={section}>
      <p>
        Do without filler, or read from a stream, and one rank has more batches than another. A
        gather in the loop then runs out of partners. The long rank waits, and the short one walks
        away with part of the data, believing it has all. A rank with{" "}
        <Try section={section} values={{ "batches-1": 0 }}>
          no batches at all
        </Try>{" "}
        never even shows up.
      </p>
      <p>
        In evaluation there is no need to talk until the end. In{" "}
        <Try section={section} values={{ training: true }}>
          training
        </Try>{" "}
        the model makes collectives of its own, so a rank that has run out must keep stepping, on a
        batch that does not count, until all are done.
      </p>
      <Figure
        live={useLesson("uneven", settings)}
        controls={<Controls section={section} names={["batches-0", "batches-1", "training"]} />}
        caption="A rank that has finished stays alive, as it would while saving a checkpoint. If it exited, the other might get a broken connection instead of a hang."
      >
        {(comparison) => (
          <>
            <Scoreboard comparison={comparison} of="Mean score" />
            <Timelines comparison={comparison} />
          </>
        )}
      </Figure>
      <p>
        Recording in rankwise is local, so the number of steps does not matter. For training,{" "}
        <code>Lockstep</code> asks before each step whether any rank still has a batch.
      </p>
      <Listings usual={settings.training ? "training" : "uneven"} />
    </Chapter>
  );
}
