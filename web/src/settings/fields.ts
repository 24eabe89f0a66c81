// The kinds of setting. A field drives its control, and reads its value from a link.

export interface NumberField {
  kind: "number";
  label: string;
  initial: number;
  min: number;
  max: number;
  whole: boolean;
  /** The slider gives each power of ten the same room. */
  logarithmic: boolean;
}

export interface ChoiceField<Value extends string = string> {
  kind: "choice";
  label: string;
  initial: Value;
  options: Record<Value, string>;
}

export interface FlagField {
  kind: "flag";
  label: string;
  initial: boolean;
}

export type Field = NumberField | ChoiceField | FlagField;
export type Value = Field["initial"];

export function number(
  label: string,
  initial: number,
  [min, max]: [number, number],
  { whole = true, logarithmic = false } = {},
): NumberField {
  return { kind: "number", label, initial, min, max, whole, logarithmic };
}

export function choice<Option extends string>(
  label: string,
  initial: NoInfer<Option>,
  options: Record<Option, string>,
): ChoiceField<Option> {
  return { kind: "choice", label, initial, options };
}

export function flag(label: string): FlagField {
  return { kind: "flag", label, initial: false };
}

/** Undefined if the field does not take it. */
export function parse(field: Field, text: string): Value | undefined {
  switch (field.kind) {
    case "number": {
      // A number below 0.000001 is written with an exponent, in a link and in its box.
      const value = (field.whole ? /^\d+$/ : /^\d*\.?\d+(e[+-]?\d+)?$/i).test(text)
        ? Number(text)
        : NaN;
      return value >= field.min && value <= field.max ? value : undefined;
    }
    case "choice":
      return Object.hasOwn(field.options, text) ? text : undefined;
    case "flag":
      return ["true", "false"].includes(text) ? text === "true" : undefined;
  }
}

/** What the field takes, to follow "must be". */
export function describe(field: Field): string {
  switch (field.kind) {
    case "number":
      return `a ${field.whole ? "whole " : ""}number from ${field.min} to ${field.max.toLocaleString("en")}`;
    case "choice":
      return `one of ${Object.keys(field.options).join(", ")}`;
    case "flag":
      return "true or false";
  }
}
