import { useRef, useState } from "preact/hooks";
import type { Code } from "../../plugins/listings.ts";

const textOf = (line: Code[number]) => line.map(([text]) => text).join("");

/** A piece of code, with a button that copies it. */
export function Listing(props: { title: string; tone: string; code: Code | undefined }) {
  const { title, tone, code = [] } = props;
  const text = code.map((line) => `${textOf(line)}\n`).join("");
  const block = useRef<HTMLPreElement>(null);
  const [outcome, setOutcome] = useState<{ text: string; words: string }>();
  const copy = async () => {
    try {
      await navigator.clipboard.writeText(text);
      setOutcome({ text, words: "Copied" });
    } catch {
      // Browsers keep the clipboard from a page that is not served securely.
      if (block.current) getSelection()?.selectAllChildren(block.current);
      setOutcome({ text, words: "Selected: copy it now" });
    }
  };
  return (
    <div class={`listing ${tone}`}>
      <div class="head">
        <p class="title">{title}</p>
        <span aria-live="polite">{outcome?.text === text && outcome.words}</span>
        <button
          type="button"
          aria-label={`Copy the code: ${title}`}
          onClick={() => void copy()}
          onBlur={() => setOutcome(undefined)}
        >
          Copy
        </button>
      </div>
      <pre ref={block}>
        {code.map((line) => (
          // A line that wraps hangs below its own indentation.
          <code style={{ "--indent": textOf(line).search(/\S|$/) }}>
            {line.map(([words, colour]) => (colour ? <span class={colour}>{words}</span> : words))}
            {"\n"}
          </code>
        ))}
      </pre>
    </div>
  );
}
