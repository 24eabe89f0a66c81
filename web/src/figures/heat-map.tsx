import type { Pass, Response, Trial } from "#lessons";
import { useState } from "preact/hooks";
import { useSweep } from "../engine/hooks.ts";
import { holdInPlace } from "../ui/hold.ts";
import { verdicts } from "../ui/scoreboard.tsx";

const worldSizes = [1, 2, 3, 4, 5, 6, 7, 8, 16, 32, 64];
const batchSizes = [1, 2, 4, 8, 12, 16, 32, 64];
const severities = ["right number", "under 0.1%", "under 1%", "under 10%", "10% or more"];

const moves: Partial<Record<string, [rows: number, columns: number]>> = {
  ArrowUp: [-1, 0],
  ArrowDown: [1, 0],
  ArrowLeft: [0, -1],
  ArrowRight: [0, 1],
};

function inWords(response: Response<"trial">) {
  if ("refusal" in response) return "could not run";
  const { answer, error } = response.result;
  if (!error) return `${answer.headline}, ${verdicts[answer.verdict].words}`;
  // A name must hold what its square shows, for those who steer by voice.
  const brief = inBrief(response.result);
  return `${answer.headline}, off by ${error}${brief === error ? "" : `, in short ${brief}`}`;
}

/** Short enough for a square on a phone. The square's name has the error in full. */
function inBrief({ error, severity }: Trial) {
  return severity === 1 ? "<0.1%" : error.replace(/(\d\d)\.\d+%/, "$1%");
}

function shadeOf(trial: Trial | undefined) {
  if (!trial) return "";
  const broken = ["hang", "undefined", "error", "nothing"].includes(trial.answer.verdict);
  return broken ? "broken" : `severity-${trial.severity}`;
}

/** The recipe's error for each world size and batch size. */
export function HeatMap(props: {
  pass: Pass;
  /** Whether the reader has set a fault, which these runs leave out. */
  faulty: boolean;
  onPick: (picked: Pick<Pass, "ranks" | "batch">) => void;
}) {
  const { pass, faulty, onPick } = props;
  const { rows: responses, fresh } = useSweep(
    worldSizes.map((ranks) => batchSizes.map((batch) => ({ ...pass, ranks, batch }))),
  );
  const refused = responses
    .slice(0, fresh)
    .flat()
    .find((response) => "refusal" in response);
  // The grid is one stop for the Tab key, and the arrow keys move within it.
  const [focus, setFocus] = useState({ row: 0, column: 0 });
  const move = (event: KeyboardEvent & { currentTarget: HTMLElement }) => {
    const [rows, columns] = moves[event.key] ?? [];
    if (rows === undefined || columns === undefined || event.altKey) return;
    event.preventDefault();
    const line = event.currentTarget.querySelectorAll("tbody tr")[focus.row + rows];
    line?.querySelectorAll("button")[focus.column + columns]?.focus();
  };
  return (
    <div class="stage heat-map" aria-busy={fresh < worldSizes.length}>
      <table role="grid" onKeyDown={move}>
        <caption class="title">
          The recipe’s error, by ranks (down) and batch size (across). Pick a square to load it.
          {faulty && " These runs leave the fault out."}
        </caption>
        <thead>
          <tr>
            <td />
            {batchSizes.map((batch) => (
              <th key={batch} scope="col">
                {batch}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {worldSizes.map((ranks, row) => (
            <tr key={ranks} class={row < fresh ? "" : "stale"}>
              <th scope="row">{ranks}</th>
              {batchSizes.map((batch, column) => {
                const response = responses[row]?.[column];
                const trial = response && "result" in response ? response.result : undefined;
                const name = `${ranks} ${ranks === 1 ? "rank" : "ranks"}, batch ${batch}: ${response && row < fresh ? inWords(response) : "running"}`;
                return (
                  <td key={batch}>
                    <button
                      type="button"
                      class={shadeOf(trial)}
                      aria-label={name}
                      title={name}
                      aria-pressed={ranks === pass.ranks && batch === pass.batch}
                      tabIndex={row === focus.row && column === focus.column ? 0 : -1}
                      onFocus={() => setFocus({ row, column })}
                      onClick={({ currentTarget }) => {
                        holdInPlace(currentTarget.closest("tbody") ?? currentTarget);
                        onPick({ ranks, batch });
                      }}
                    >
                      {trial &&
                        (trial.error ? (
                          <span>{inBrief(trial)}</span>
                        ) : (
                          verdicts[trial.answer.verdict].sign
                        ))}
                    </button>
                  </td>
                );
              })}
            </tr>
          ))}
        </tbody>
      </table>
      {refused && (
        <p class="refusal" role="alert">
          The empty squares could not run. {refused.refusal}
        </p>
      )}
      <ul class="key">
        {severities.map((words, severity) => (
          <li key={words}>
            <span class={`swatch severity-${severity}`} /> {words}
          </li>
        ))}
        <li>{verdicts.misordered.sign} right number, wrong rows</li>
        <li>
          {verdicts.rounded.sign} {verdicts.rounded.words}
        </li>
        <li>
          <span class="swatch broken" /> {verdicts.hang.sign} hangs, {verdicts.undefined.sign}{" "}
          undefined, {verdicts.nothing.sign} no number
        </li>
      </ul>
    </div>
  );
}
