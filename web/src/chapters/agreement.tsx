import { useLesson } from "../engine/hooks.ts";
import { Timelines } from "../figures/timeline.tsx";
import { useSettings } from "../settings/store.ts";
import { Chapter } from "../ui/chapter.tsx";
import { Controls, Try } from "../ui/controls.tsx";
import { Figure } from "../ui/figure.tsx";
import { Listings } from "../ui/listings.tsx";
import { Scoreboard } from "../ui/scoreboard.tsx";

const section = "agreement";

export function Agreement() {
  const settings = useSettings(section);
  const stopping = settings.story === "early-stop";
  return (
    <Chapter id={section}>
      <p>
        If only rank 0 has the validation loss, only rank 0 can act on it. It{" "}
        <Try section={section} values={{ story: "early-stop" }}>
          stops early
        </Try>{" "}
        and goes off to save the model. The others know nothing, start the next epoch, and wait for
        gradients that will never come.
      </p>
      <p>
        Ranks can also disagree without noticing. Collectives carry no names: the first call on one
        rank pairs with the first on another. If one rank fills its dictionary{" "}
        <Try section={section} values={{ story: "name-order" }}>
          in another order
        </Try>
        , its accuracy is averaged with everyone’s loss. With{" "}
        <Try section={section} values={{ story: "extra-name" }}>
          one more entry
        </Try>
        , a rank hangs and the rest log nonsense.
      </p>
      <Figure
        live={useLesson("agreement", settings)}
        controls={
          <Controls
            section={section}
            names={stopping ? ["story", "ranks", "patience"] : ["story", "ranks"]}
          />
        }
        caption="Time runs to the right, and shows only the order of events. A collective starts when its last rank arrives; an arrow points at the rank that is awaited."
      >
        {(comparison) => (
          <>
            <Scoreboard
              comparison={comparison}
              of={stopping ? "Epochs trained" : "Loss on the dashboard"}
            />
            <Timelines comparison={comparison} />
          </>
        )}
      </Figure>
      <p>
        Printing belongs to one rank, and knowing to all. rankwise matches values by name and gives
        every rank the same report, so they all decide alike.
      </p>
      <Listings
        usual={stopping ? "early-stop" : "names"}
        chosen={{ patience: settings.patience }}
      />
    </Chapter>
  );
}
