import type { Answer, Comparison, Verdict } from "#lessons";

type Tone = "good" | "fair" | "bad";

export const verdicts: Record<Verdict, { sign: string; words: string; tone: Tone }> = {
  right: { sign: "✓", words: "right", tone: "good" },
  rounded: { sign: "≈", words: "rounding error", tone: "fair" },
  misordered: { sign: "⇄", words: "wrong rows", tone: "bad" },
  incomplete: { sign: "!", words: "incomplete, and says so", tone: "fair" },
  wrong: { sign: "✕", words: "silently wrong", tone: "bad" },
  hang: { sign: "∞", words: "no error message", tone: "bad" },
  undefined: { sign: "?", words: "anything may happen", tone: "bad" },
  error: { sign: "!", words: "the others get no cause", tone: "bad" },
  explained: { sign: "✓", words: "names the rank", tone: "good" },
  nothing: { sign: "∅", words: "nothing to log", tone: "fair" },
};

export function Badge({ verdict }: { verdict: Verdict }) {
  const { sign, words, tone } = verdicts[verdict];
  return (
    <span class={`badge ${tone}`}>
      <span aria-hidden="true">{sign}</span> {words}
    </span>
  );
}

function Score({ title, answer, judged }: { title: string; answer: Answer; judged?: boolean }) {
  return (
    <div
      class={`score ${judged ? verdicts[answer.verdict].tone : ""}`}
      role="group"
      aria-label={title}
    >
      <p class="title">{title}</p>
      <p class="reading">
        <strong class="headline">{answer.headline}</strong>
        {judged && <Badge verdict={answer.verdict} />}
      </p>
      {answer.detail && <p class="detail">{answer.detail}</p>}
      {answer.message && <samp>{answer.message}</samp>}
    </div>
  );
}

/** The usual recipe's result beside rankwise's and the truth. `of` says what the number is. */
export function Scoreboard({ comparison, of }: { comparison: Comparison; of: string }) {
  return (
    <div class="scoreboard" aria-live="polite">
      <p class="quantity">{of}</p>
      <Score title="One process" answer={comparison.truth} />
      <Score title="Usual recipe" answer={comparison.usual.answer} judged />
      <Score title="rankwise" answer={comparison.rankwise.answer} judged />
    </div>
  );
}
