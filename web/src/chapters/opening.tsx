import type { Recipe } from "#lessons";
import { useSweep } from "../engine/hooks.ts";
import { chapters, workshops } from "../ui/chapter.tsx";
import { verdicts } from "../ui/scoreboard.tsx";
import { plainPass } from "./plain-pass.ts";
import { Symptoms } from "./symptoms.tsx";

const manual = import.meta.env.VITE_MANUAL;
const worldSizes = [1, 2, 3, 4, 6];
const rows: [title: string, Recipe][] = [
  ["Usual recipe", "gather-each-step"],
  ["rankwise", "rankwise"],
];
const pass = { ...plainPass, samples: 109, batch: 12, sampler: "torch" } as const;

function Teaser() {
  const { rows: responses, fresh } = useSweep(
    rows.map(([, recipe]) => worldSizes.map((ranks) => ({ ...pass, recipe, ranks }))),
  );
  return (
    <table class="teaser" aria-busy={fresh < rows.length}>
      <caption>
        The mean of the same {pass.samples} scores, computed just now in your browser.
      </caption>
      <thead>
        <tr>
          <td />
          {worldSizes.map((ranks) => (
            <th key={ranks} scope="col">
              {ranks} {ranks === 1 ? "GPU" : "GPUs"}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map(([title], row) => (
          <tr key={title}>
            <th scope="row">{title}</th>
            {worldSizes.map((ranks, column) => {
              const response = responses[row]?.[column];
              const answer = response && "result" in response ? response.result.answer : undefined;
              return (
                <td key={ranks} class={answer && verdicts[answer.verdict].tone}>
                  {answer?.headline ?? (response ? "could not run" : "…")}
                </td>
              );
            })}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

function Links({ titles }: { titles: Record<string, string> }) {
  return Object.entries(titles).map(([id, title]) => (
    <li key={id}>
      <a href={`#${id}`}>{title}</a>
    </li>
  ));
}

export function Opening() {
  return (
    <header class="column opening">
      <p class="kicker">
        A rankwise explainer
        {manual && (
          <>
            {" · "}
            <a href={manual}>Read the manual</a>
          </>
        )}
      </p>
      <h1>Why does my metric change with the number of GPUs?</h1>
      <p class="standfirst">
        Same model, same data, another number. Often the model is innocent: the fault is in the few
        lines that put the pieces back together.
      </p>
      <Teaser />
      <Symptoms />
      <p>
        A data-parallel job runs one process for each GPU, called a <dfn>rank</dfn>. A{" "}
        <dfn>sampler</dfn> deals the dataset out to the ranks. To get one number back, they all make
        a <dfn>collective</dfn> call: <code>all_gather</code> lays their tensors end to end, and{" "}
        <code>all_reduce</code> adds them up. Collectives check next to nothing, and here are nine
        ways in which that goes wrong.
      </p>
      <p>
        Every figure runs its job twice on simulated ranks: once as it is usually written, and once
        with rankwise, a C++ library for this step, compiled into the page. Change anything. The
        address keeps your settings, so you can send someone exactly what you see.
      </p>
      <nav aria-label="Contents">
        <ol>
          <Links titles={chapters} />
        </ol>
        <ul>
          <Links titles={workshops} />
        </ul>
      </nav>
    </header>
  );
}
