import type { Holding, Mark } from "#lessons";
import { useLesson } from "../engine/hooks.ts";
import { useSettings } from "../settings/store.ts";
import { Chapter } from "../ui/chapter.tsx";
import { Controls, Try } from "../ui/controls.tsx";
import { Figure } from "../ui/figure.tsx";
import { Listings } from "../ui/listings.tsx";
import { Scoreboard } from "../ui/scoreboard.tsx";

const section = "replicas";

const fates: Partial<Record<Mark, string>> = {
  plain: "counted",
  repeated: "counted again",
  lost: "missed",
  filler: "a copy, left out",
};

function splitBy(holdings: Holding[], dimension: "data" | "context"): Holding[][] {
  const places = new Set(holdings.map((holding) => holding[dimension]));
  return [...places].map((place) => holdings.filter((holding) => holding[dimension] === place));
}

function Slice({ holding, total }: { holding: Holding; total: number }) {
  const { rank, first, tokens, mark } = holding;
  const ids = Array.from({ length: tokens }, (_, index) => first + index);
  const words = tokens > 0 ? `tokens ${ids.join(", ")}: ${fates[mark] ?? ""}` : "only padding";
  return (
    <div class="cells" role="img" aria-label={`Rank ${rank} has ${words}`}>
      <span class="holder">rank {rank}</span>
      {ids.map((id) => (
        <span key={id} class={`cell ${mark}`} style={{ "--along": id / total }}>
          {id}
        </span>
      ))}
      {tokens === 0 && <span class="gap">{words}</span>}
    </div>
  );
}

function Grid({ holdings }: { holdings: Holding[] }) {
  const total = Math.max(...holdings.map(({ first, tokens }) => first + tokens));
  return (
    <div class="stage mesh">
      <p class="title">Each rank’s tokens, and what the usual recipe makes of them</p>
      {splitBy(holdings, "data").map((sequence, data) => (
        <div key={data} class="shards">
          {splitBy(sequence, "context").map((copies, context) => (
            <div key={context} class="shard">
              <p>
                data {data}, context {context}
              </p>
              {copies.map((holding) => (
                <Slice key={holding.rank} holding={holding} total={total} />
              ))}
            </div>
          ))}
        </div>
      ))}
      <ul class="key">
        {Object.entries(fates)
          .filter(([fate]) => holdings.some(({ mark, tokens }) => mark === fate && tokens > 0))
          .map(([mark, words]) => (
            <li key={mark}>
              <span class={`cell ${mark}`} /> {words}
            </li>
          ))}
      </ul>
    </div>
  );
}

export function Replicas() {
  const settings = useSettings(section);
  const tensor = Math.max(settings.tensor, 2);
  const context = Math.max(settings.context, 2);
  return (
    <Chapter id={section}>
      <p>
        So far every rank had samples of its own. A large model is split in more ways.{" "}
        <dfn>Tensor-parallel</dfn> ranks each hold a part of the weights and see the same tokens,
        which makes them <dfn>replicas</dfn>. Add up{" "}
        <Try section={section} values={{ recipe: "all-ranks", tensor }}>
          all ranks
        </Try>
        , and each token counts once for every replica.
      </p>
      <p>
        The usual repair is to add up{" "}
        <Try section={section} values={{ recipe: "data-ranks", context }}>
          only the data-parallel group
        </Try>
        . That holds until someone turns on <dfn>context parallelism</dfn>, which gives each rank a
        slice of the sequence. Then only the first slices count. The right sum takes{" "}
        <Try section={section} values={{ recipe: "one-copy" }}>
          one copy of each slice
        </Try>
        .
      </p>
      <Figure
        live={useLesson("replicas", settings)}
        controls={<Controls section={section} names={["recipe", "data", "tensor", "context"]} />}
        caption="Each square is a token, and the ranks in one box are tensor-parallel. Sequences are padded to 12 tokens and cut into equal slices. The usual recipe’s number is the one that rank 0 logs."
      >
        {({ comparison, holdings }) => (
          <>
            <Scoreboard comparison={comparison} of="Tokens seen" />
            <Grid holdings={holdings} />
          </>
        )}
      </Figure>
      <p>
        With rankwise each rank names the shard that it holds, and every shard counts once. A count
        of samples needs a coarser shard than a count of tokens: the data-parallel rank alone.
      </p>
      <Listings
        usual={settings.recipe}
        rankwise="replicas"
        sound={settings.recipe === "one-copy"}
      />
    </Chapter>
  );
}
