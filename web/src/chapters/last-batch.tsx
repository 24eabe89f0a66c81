import { PassFigure, usePass } from "../figures/pass.tsx";
import { useSettings } from "../settings/store.ts";
import { Chapter } from "../ui/chapter.tsx";
import { Controls, Try } from "../ui/controls.tsx";
import { Figure } from "../ui/figure.tsx";
import { Listings } from "../ui/listings.tsx";
import { plainPass } from "./plain-pass.ts";

const section = "last-batch";

export function LastBatch() {
  const settings = useSettings(section);
  const live = usePass({ ...plainPass, ...settings, recipe: "gather-each-step" });
  const step = settings.batch * settings.ranks;
  const evenSize = Math.max(settings.samples - (settings.samples % step), step);
  return (
    <Chapter id={section}>
      <p>
        Ranks must move in step, so each needs as many batches as the others. Datasets are seldom
        that obliging. When the samples run out, the sampler goes back to the start and deals some
        of them again. This <dfn>filler</dfn> looks like any other sample, and a gather brings it
        home with the rest.
      </p>
      <p>
        <Try section={section} values={{ sampler: "torch" }}>
          PyTorch’s sampler
        </Try>{" "}
        pads until the ranks have equally many samples.{" "}
        <Try section={section} values={{ sampler: "accelerate" }}>
          Accelerate’s
        </Try>{" "}
        pads until every batch is full, which can take far more. With{" "}
        <Try section={section} values={{ samples: evenSize }}>
          a dataset that divides evenly
        </Try>{" "}
        there is no filler and the mean is right, which is how the fault gets past a test. PyTorch’s
        sampler still leaves the rows out of order, as the next chapter shows.
      </p>
      <Figure
        live={live}
        controls={<Controls section={section} names={["sampler", "samples", "batch", "ranks"]} />}
        caption="Each square is a sample, and its score is its own number. That makes errors easy to see, and larger than on typical data."
      >
        {(lesson) => <PassFigure section={section} lesson={lesson} />}
      </Figure>
      <p>
        The cure is to know which sample each row is. rankwise takes the ids, or the sampler’s
        arithmetic, and counts every sample once.
      </p>
      <Listings
        usual={`last-batch-${settings.sampler}`}
        rankwise="last-batch"
        chosen={{ batch: settings.batch }}
      />
    </Chapter>
  );
}
