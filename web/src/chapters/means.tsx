import type { Answer, Weighing } from "#lessons";
import { useLesson } from "../engine/hooks.ts";
import { percent } from "../figures/percent.ts";
import { schema } from "../settings/schema.ts";
import { useSettings } from "../settings/store.ts";
import { Chapter } from "../ui/chapter.tsx";
import { Controls, Try } from "../ui/controls.tsx";
import { Figure } from "../ui/figure.tsx";
import { Listings } from "../ui/listings.tsx";
import { Scoreboard, verdicts } from "../ui/scoreboard.tsx";

const section = "means";
const height = (loss: number) => percent(loss, schema.means["loss-0"].max);

function Tank({ title, weighing, answer }: { title: string; weighing: Weighing; answer: Answer }) {
  return (
    <div class="tank">
      <p class="title">{title}</p>
      <div class="plot" aria-hidden="true">
        {weighing.ranks.map(({ loss, share }, rank) => (
          <span
            key={rank}
            class={`bar rank-${rank}`}
            style={{ width: percent(share), height: height(loss) }}
          />
        ))}
        <span
          class={`level ${verdicts[answer.verdict].tone}`}
          style={{ bottom: height(weighing.result) }}
        >
          <span>logs {answer.headline}</span>
        </span>
      </div>
      <ul class="key">
        {weighing.ranks.map((say, rank) => (
          <li key={rank}>
            <span class={`swatch rank-${rank}`} /> rank {rank}: {say.percent} of the say
          </li>
        ))}
      </ul>
    </div>
  );
}

export function Means() {
  const settings = useSettings(section);
  const live = useLesson("means", settings);
  return (
    <Chapter id={section}>
      <p>
        Only rank 0 writes to the dashboard, so the easiest thing to log is{" "}
        <Try section={section} values={{ recipe: "rank-0" }}>
          rank 0’s own mean
        </Try>
        . It passes for the whole, only noisier. The usual repair is to{" "}
        <Try section={section} values={{ recipe: "mean-of-means" }}>
          average the ranks’ means
        </Try>
        , which gives a rank with one short answer as much say as a rank with a long essay.
      </p>
      <p>
        That is right only if the ranks hold{" "}
        <Try
          section={section}
          values={{ recipe: "mean-of-means", "tokens-0": settings["tokens-1"] }}
        >
          equally many tokens
        </Try>
        , and with text they hardly ever do. The same slip returns over time, when a logger averages
        the means of its steps.
      </p>
      <Figure
        live={live}
        controls={
          <Controls
            section={section}
            names={["recipe", "tokens-0", "loss-0", "tokens-1", "loss-1"]}
          />
        }
        caption="A bar is as tall as its rank’s loss and as wide as its say in the result. The line is where the bars would level out."
      >
        {({ comparison, usual, rankwise }) => (
          <>
            <Scoreboard comparison={comparison} of="Loss per token" />
            <div class="stage pair">
              <Tank title="Usual recipe" weighing={usual} answer={comparison.usual.answer} />
              <Tank title="With rankwise" weighing={rankwise} answer={comparison.rankwise.answer} />
            </div>
          </>
        )}
      </Figure>
      <p>Means do not merge. Sums and counts do, so send those and divide last.</p>
      <Listings usual={settings.recipe} rankwise="means" />
    </Chapter>
  );
}
