// One control for each kind of field.
import { useId, useState } from "preact/hooks";
import {
  type ChoiceField,
  describe,
  type FlagField,
  type NumberField,
  parse,
} from "../settings/fields.ts";

interface Props<Field, Value> {
  field: Field;
  value: Value;
  onChange: (value: Value) => void;
}

/** The values that a slider stops at. The box beside it takes those in between. */
function stopsOf({ min, max, whole, logarithmic }: NumberField, value: number): number[] {
  const stops = new Set([min, max, Math.min(value, max)]);
  for (let stop = min; stop < max;) {
    stops.add(stop);
    const stride = logarithmic ? 10 ** Math.max(Math.floor(Math.log10(stop / 2)), 0) : 1;
    stop = whole ? (Math.floor(stop / stride) + 1) * stride : Math.round(stop * 10 + 1) / 10;
  }
  for (let power = 1; logarithmic && power <= Math.min(max, 4096); power *= 2) {
    if (power >= min) stops.add(power);
  }
  return [...stops].sort((a, b) => a - b);
}

/** Only counts reach the thousands, so a comma in a fraction is its decimal mark. */
function plainly({ whole }: NumberField, typed: string): string {
  if (!whole) return typed.replace(",", ".");
  return /^[1-9]\d{0,2}([,\s]\d{3})+$/.test(typed) ? typed.replace(/\D/g, "") : typed;
}

export function NumberInput(
  props: Props<NumberField, number> & {
    /** All of the figure's settings, as text. */
    settings: string;
  },
) {
  const { field, value, onChange, settings } = props;
  const id = useId();
  // What is being typed, for as long as the settings have not changed in some other way.
  const [draft, setDraft] = useState<{ text: string; over: string; refused: boolean }>();
  const typed = draft?.over === settings ? draft : undefined;
  if (draft && !typed) setDraft(undefined);
  // The stops must hold still while the slider moves along them.
  const [anchor, setAnchor] = useState(value);
  const stops = stopsOf(field, anchor);
  if (value <= field.max && !stops.includes(value)) setAnchor(value);

  const commit = (text: string) => {
    const parsed = parse(field, plainly(field, text.trim()));
    setDraft(typeof parsed === "number" ? undefined : { text, over: settings, refused: true });
    if (typeof parsed === "number") onChange(parsed);
  };
  return (
    <div class="control number">
      <label id={id} for={`${id}-box`}>
        {field.label}
      </label>
      <input
        id={`${id}-box`}
        type="text"
        inputMode={field.whole ? "numeric" : "decimal"}
        autocomplete="off"
        value={typed?.text ?? Math.min(value, field.max)}
        aria-invalid={typed?.refused}
        aria-describedby={typed?.refused ? `${id}-problem` : undefined}
        onInput={(event) =>
          setDraft({ text: event.currentTarget.value, over: settings, refused: false })
        }
        onChange={(event) => commit(event.currentTarget.value)}
      />
      <input
        type="range"
        max={stops.length - 1}
        value={stops.indexOf(Math.min(value, field.max))}
        aria-labelledby={id}
        aria-valuetext={String(Math.min(value, field.max))}
        onInput={(event) => onChange(stops[event.currentTarget.valueAsNumber] ?? value)}
      />
      {typed?.refused && (
        <p id={`${id}-problem`} class="problem" role="alert">
          Give {describe(field)}.
        </p>
      )}
    </div>
  );
}

const longestRowOfButtons = 42;

export function ChoiceInput({ field, value, onChange }: Props<ChoiceField, string>) {
  const id = useId();
  const options = Object.entries(field.options);
  if (Object.values(field.options).join("").length > longestRowOfButtons) {
    return (
      <div class="control choice">
        <label for={id}>{field.label}</label>
        <select id={id} value={value} onChange={(event) => onChange(event.currentTarget.value)}>
          {options.map(([option, label]) => (
            <option key={option} value={option}>
              {label}
            </option>
          ))}
        </select>
      </div>
    );
  }
  return (
    <div class="control choice" role="radiogroup" aria-labelledby={id}>
      <span id={id}>{field.label}</span>
      <div class="segments">
        {options.map(([option, label]) => (
          <label key={option}>
            <input
              type="radio"
              name={id}
              checked={option === value}
              onChange={() => onChange(option)}
            />
            {label}
          </label>
        ))}
      </div>
    </div>
  );
}

export function FlagInput({ field, value, onChange }: Props<FlagField, boolean>) {
  return (
    <label class="control flag">
      <input
        type="checkbox"
        checked={value}
        onChange={(event) => onChange(event.currentTarget.checked)}
      />
      {field.label}
    </label>
  );
}
