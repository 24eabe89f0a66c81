import type { ShapesLesson } from "#lessons";
import { useLesson } from "../engine/hooks.ts";
import { percent } from "../figures/percent.ts";
import { useSettings } from "../settings/store.ts";
import { Chapter } from "../ui/chapter.tsx";
import { Controls, Try } from "../ui/controls.tsx";
import { Figure } from "../ui/figure.tsx";
import { Listings } from "../ui/listings.tsx";
import { Scoreboard } from "../ui/scoreboard.tsx";

const section = "shapes";

function Blocks({ blocks }: Pick<ShapesLesson, "blocks">) {
  const widest = Math.max(...blocks.map(({ width }) => width));
  return (
    <div>
      <p class="title">What each rank hands to all_gather</p>
      {blocks.map(({ rank, lengths, width }) => (
        <div key={rank} class="block">
          <p>
            rank {rank}{" "}
            <code>
              [{lengths.length}, {width}]
            </code>
          </p>
          <div class="padding" style={{ width: percent(width, widest) }}>
            {lengths.map((length, row) => (
              <span key={row} class="tokens" style={{ width: percent(length, width) }} />
            ))}
          </div>
        </div>
      ))}
      <ul class="key">
        <li>
          <span class="swatch tokens" /> tokens
        </li>
        <li>
          <span class="swatch padding" /> padding
        </li>
      </ul>
    </div>
  );
}

function Costs({ blocks, costs }: Pick<ShapesLesson, "blocks" | "costs">) {
  const tokens = blocks.flatMap(({ lengths }) => lengths).reduce((sum, length) => sum + length, 0);
  const largest = Math.max(...costs.map(({ bytes }) => bytes));
  return (
    <div class="costs">
      <p class="title">What each rank receives</p>
      <dl>
        {costs.map(({ name, bytes, text }) => (
          <div
            key={name}
            class={name.startsWith("rankwise") ? "good" : ""}
            style={{ "--share": percent(bytes, largest) }}
          >
            <dt>{name}</dt>
            <dd>{text}</dd>
          </div>
        ))}
      </dl>
      <p class="detail">
        The tokens alone are {(8 * tokens).toLocaleString("en")} bytes. Ragged rows take more, since
        the ranks first tell one another their sizes, and every message has a header.
      </p>
    </div>
  );
}

export function Shapes() {
  const settings = useSettings(section);
  const live = useLesson("shapes", settings);
  return (
    <Chapter id={section}>
      <p>
        To count the tokens seen so far, a trainer gathers <code>input_ids</code>. But each rank has
        padded its batch to its own longest row, and a gather assumes that all tensors are one size.
        What happens{" "}
        <Try section={section} values={{ padding: "none" }}>
          when they are not
        </Try>{" "}
        is undefined. NCCL may hang, crash or corrupt the data. On Gloo, one rank aborts while
        another may return garbage.
      </p>
      <p>
        Padding makes it legal. Padding{" "}
        <Try section={section} values={{ padding: "maximum" }}>
          to the model’s maximum length
        </Try>{" "}
        sends mostly nothing, and over a whole evaluation can exhaust the memory. Padding{" "}
        <Try section={section} values={{ padding: "longest" }}>
          to the longest row on any rank
        </Try>{" "}
        is leaner, and takes another collective to learn that length.
      </p>
      <Figure
        live={live}
        controls={<Controls section={section} names={["padding", "ranks", "max-length", "seed"]} />}
        caption="Tokens are int64, and the bytes are those that the simulator carried, headers included. Where real behaviour is undefined, it stops rather than guess."
      >
        {({ comparison, blocks, costs }) => (
          <>
            <Scoreboard comparison={comparison} of="Tokens seen" />
            <div class="stage pair">
              <Blocks blocks={blocks} />
              <Costs blocks={blocks} costs={costs} />
            </div>
          </>
        )}
      </Figure>
      <p>
        A count needs no tokens to travel. When you do want the rows, rankwise agrees on sizes first
        and sends them ragged: it pads each rank’s message, and no row.
      </p>
      <Listings
        usual={`pad-${settings.padding}`}
        rankwise="shapes"
        chosen={{ length: settings["max-length"] }}
        sound={settings.padding !== "none"}
      />
    </Chapter>
  );
}
