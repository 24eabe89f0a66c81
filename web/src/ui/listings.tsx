import usualCpp from "../../listings/usual.cpp?listings";
import usualPython from "../../listings/usual.py?listings";
import rankwiseCpp from "../../listings/with_rankwise.cpp?listings";
import rankwisePython from "../../listings/with_rankwise.py?listings";
import type { Code } from "../../plugins/listings.ts";
import { useSettings } from "../settings/store.ts";
import { Control } from "./controls.tsx";
import { Listing } from "./listing.tsx";

const sources = {
  python: { usual: usualPython, rankwise: rankwisePython },
  cpp: { usual: usualCpp, rankwise: rankwiseCpp },
};

/** What a listing calls `chosen_patience` is shown as the value of `patience` here. */
type Chosen = Record<string, string | number>;

function fillIn(code: Code | undefined, chosen: Chosen): Code | undefined {
  const fill = (text: string) =>
    text.replace(/\bchosen_(\w+)/g, (word, name: string) => String(chosen[name] ?? word));
  return code?.map((line) => line.map(([text, colour]) => [fill(text), colour]));
}

/** The code of a figure's two runs, by the names of their regions in ../../listings. */
export function Listings(props: {
  usual: string;
  rankwise?: string;
  chosen?: Chosen;
  /** Whether the usual recipe is safe to copy. */
  sound?: boolean;
}) {
  const { usual, rankwise = usual, chosen = {}, sound } = props;
  const source = sources[useSettings("code").language];
  return (
    <div class="listings">
      <Control section="code" name="language" />
      <Listing
        title={sound ? "Usual recipe, sound" : "Usual recipe, flawed"}
        tone={sound ? "good" : "bad"}
        code={fillIn(source.usual[usual], chosen)}
      />
      <Listing title="With rankwise" tone="good" code={fillIn(source.rankwise[rankwise], chosen)} />
    </div>
  );
}
