import type { ColumnLesson, Recipe } from "#lessons";
import { useId, useState } from "preact/hooks";
import { useLesson } from "../engine/hooks.ts";
import { recipes } from "../settings/schema.ts";
import { useSettings } from "../settings/store.ts";
import { Chapter } from "../ui/chapter.tsx";
import { Controls } from "../ui/controls.tsx";
import { Figure } from "../ui/figure.tsx";
import { Badge } from "../ui/scoreboard.tsx";

const section = "your-numbers";

// A pass or a fail for each of some questions, which get harder towards the end.
const example = [
  "passed",
  ...Array.from("11111101111011101101011001010010001000100", (bit) =>
    bit === "1" ? "TRUE" : "FALSE",
  ),
].join("\n");

function Reports({ headers, guesses, truth, trials }: ColumnLesson) {
  const rows = Object.entries({ ...recipes, rankwise: "rankwise" }) as [Recipe, string][];
  return (
    <div class="stage">
      <div class="reading-note" role="status">
        <p>
          Read {truth.detail}
          {headers.length > 0 && ` under the header “${headers.join(" / ")}”`}. Their mean is{" "}
          <strong>{truth.headline}</strong>.
        </p>
        {guesses.map((guess) => (
          <p key={guess} class="guess">
            {guess}
          </p>
        ))}
      </div>
      <table class="reports">
        <thead>
          <tr>
            <th scope="col">Recipe</th>
            <th scope="col">Reports</th>
            <th scope="col">Error</th>
            <th scope="col">Verdict</th>
          </tr>
        </thead>
        <tbody>
          {rows.map(([recipe, title]) => {
            const { answer, error } = trials[recipe];
            return (
              <tr key={recipe}>
                <th scope="row">{title}</th>
                <td class="value">{answer.headline}</td>
                <td class="error">{error}</td>
                <td class="verdict">
                  <Badge verdict={answer.verdict} />{" "}
                  {!answer.message && <span class="detail">{answer.detail}</span>}
                </td>
              </tr>
            );
          })}
        </tbody>
      </table>
    </div>
  );
}

export function YourNumbers() {
  const id = useId();
  const [text, setText] = useState(example);
  // Half of a surrogate pair is no character, and JSON readers refuse it.
  const live = useLesson("column", {
    ...useSettings(section),
    text: text.replace(/\p{Cs}/gu, "\uFFFD"),
  });
  return (
    <Chapter id={section}>
      <p>
        Would it have mattered for you? Paste a column of per-sample scores, straight from a
        spreadsheet, and see what each recipe would have reported. The text stays in this tab: it is
        not sent anywhere, and it is not put in the address.
      </p>
      <Figure
        live={live}
        controls={
          <div class="paste">
            <div class="control">
              <label for={id}>Scores, one on each line</label>
              <textarea
                id={id}
                aria-describedby={text === example ? `${id}-example` : undefined}
                spellcheck={false}
                value={text}
                onInput={(event) => setText(event.currentTarget.value)}
              />
              {text === example && (
                <p id={`${id}-example`} class="aside">
                  This is a made-up example. Paste your own column over it.
                </p>
              )}
            </div>
            <Controls
              section={section}
              names={["batch", "ranks", "sampler", "decimal", "shuffle", "drop-last"]}
            />
          </div>
        }
        caption="Up to 100,000 scores. A header, blank lines, decimal commas, percentages, TRUE and FALSE are all fine. Trainer and gather_for_metrics always use Accelerate’s sampler, and Lightning has PyTorch’s in its place. A skewed row is counted with the wrong weight or value."
      >
        {(lesson) => <Reports {...lesson} />}
      </Figure>
    </Chapter>
  );
}
