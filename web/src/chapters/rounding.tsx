import type { Digits, RoundingLesson } from "#lessons";
import { useLesson } from "../engine/hooks.ts";
import { useSettings } from "../settings/store.ts";
import { Chapter } from "../ui/chapter.tsx";
import { Controls, Try } from "../ui/controls.tsx";
import { Figure } from "../ui/figure.tsx";
import { Listings } from "../ui/listings.tsx";
import { Scoreboard } from "../ui/scoreboard.tsx";

const section = "rounding";

function Reading({
  digits: { agreeing, differing, ulps },
  reach,
}: {
  digits: Digits;
  reach: number;
}) {
  return (
    <>
      <td class="digits">
        {agreeing}
        <mark>{differing}</mark>
      </td>
      <td class="drift" aria-hidden="true">
        <span
          class={ulps === 0 ? "good" : "bad"}
          style={{ left: `${50 + (45 * ulps) / reach}%` }}
        />
      </td>
      <td class="ulps">{ulps > 0 ? `+${ulps}` : String(ulps).replace("-", "−")}</td>
    </>
  );
}

function Drift(props: Pick<RoundingLesson, "rows"> & { title: string; of: "usual" | "rankwise" }) {
  const { title, rows, of } = props;
  const reach = Math.max(1, ...rows.map(({ usual }) => Math.abs(usual.ulps)));
  return (
    <table class="rounding">
      <caption class="title">{title}</caption>
      <thead>
        <tr>
          <th scope="col">Ranks</th>
          <th scope="col">Mean</th>
          <td aria-hidden="true" />
          <th scope="col">Off by</th>
        </tr>
      </thead>
      <tbody>
        {rows.map((row) => (
          <tr key={row.world_size}>
            <th scope="row">{row.world_size}</th>
            <Reading digits={row[of]} reach={reach} />
          </tr>
        ))}
      </tbody>
    </table>
  );
}

export function Rounding() {
  const settings = useSettings(section);
  return (
    <Chapter id={section}>
      <p>
        Fix all of that, and the number still moves. Floating-point addition rounds at every step,
        so its result depends on the order, and the order depends on who holds which samples. The
        difference is tiny. It is also enough to break a tie between two checkpoints, or a test that
        compares two runs.
      </p>
      <p>
        Adding{" "}
        <Try section={section} values={{ dtype: "float64" }}>
          in float64
        </Try>{" "}
        pushes the wobble further to the right, and does not end it.
      </p>
      <Figure
        live={useLesson("rounding", settings)}
        controls={<Controls section={section} names={["dtype", "samples", "seed"]} />}
        caption="Marked digits differ from the exact mean, rounded to the same type. “Off by” counts units in the last place. The simulator adds the ranks in order; a real backend picks an order of its own."
      >
        {({ comparison, rows }) => (
          <>
            <Scoreboard comparison={comparison} of="The mean loss, on each number of ranks" />
            <div class="stage pair">
              <Drift title="Usual recipe" rows={rows} of="usual" />
              <Drift title="With rankwise" rows={rows} of="rankwise" />
            </div>
          </>
        )}
      </Figure>
      <p>
        rankwise adds into an integer wide enough for any float, where order cannot matter, and
        rounds once at the end. That makes the reduction exact, not the model: outputs that vary
        with the shape of a batch still vary.
      </p>
      <Listings
        usual={settings.dtype}
        rankwise="rounding"
        chosen={{ dtype: `torch.${settings.dtype}` }}
      />
    </Chapter>
  );
}
