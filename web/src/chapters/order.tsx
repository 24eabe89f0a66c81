import { PassFigure, usePass } from "../figures/pass.tsx";
import { useSettings } from "../settings/store.ts";
import { Chapter } from "../ui/chapter.tsx";
import { Controls, Try } from "../ui/controls.tsx";
import { Figure } from "../ui/figure.tsx";
import { Listings } from "../ui/listings.tsx";
import { plainPass } from "./plain-pass.ts";

const section = "order";

export function Order() {
  const settings = useSettings(section);
  const live = usePass({
    ...plainPass,
    ...settings,
    sampler: "torch",
  });
  return (
    <Chapter id={section}>
      <p>
        Why not cut the filler off? Because it is not at the end. A sampler deals like a card
        player, and{" "}
        <Try section={section} values={{ recipe: "gather-at-end" }}>
          a gather
        </Try>{" "}
        stacks the hands: all of rank 0, then all of rank 1. Predictions no longer line up with
        their labels, and{" "}
        <Try section={section} values={{ recipe: "gather-and-cut" }}>
          cutting to the dataset’s size
        </Try>{" "}
        can throw out a real sample and keep a copy. The length is right, so nobody looks twice.
      </p>
      <p>
        Accelerate’s <code>gather_for_metrics</code> knows how much of the last step is real, and{" "}
        <Try section={section} values={{ recipe: "for-metrics" }}>
          called on every batch
        </Try>{" "}
        it is exactly right. But it cuts whatever it is handed in that step. Save up your outputs
        and{" "}
        <Try section={section} values={{ recipe: "for-metrics-once" }}>
          gather them once
        </Try>
        , and see what is left.
      </p>
      <Figure
        live={live}
        controls={<Controls section={section} names={["recipe", "samples", "batch", "ranks"]} />}
        caption={`The shade of a square follows its number, so a result in order is one smooth gradient. The sampler here is ${live.result?.prepared ? "Accelerate’s" : "PyTorch’s"}.`}
      >
        {(lesson) => <PassFigure section={section} lesson={lesson} />}
      </Figure>
      <p>rankwise never cuts by a count. It puts each row where its id says.</p>
      <Listings
        usual={settings.recipe}
        sound={settings.recipe === "for-metrics"}
        rankwise="order"
      />
    </Chapter>
  );
}
