import type { ComponentChildren } from "preact";
import type { Value } from "../settings/fields.ts";
import { fields } from "../settings/link.ts";
import type { Section, Values } from "../settings/schema.ts";
import { linkTo, update, useSettings } from "../settings/store.ts";
import { ChoiceInput, FlagInput, NumberInput } from "./inputs.tsx";

type Name<S extends Section> = keyof Values<S> & string;

export function Control<S extends Section>(props: {
  section: S;
  name: Name<S>;
  /** For a number whose limit follows other settings. */
  max?: number;
}) {
  const { section, name, max } = props;
  const settings = useSettings(section);
  const value = settings[name];
  const field = fields.get(`${section}.${name}`);
  const onChange = (next: Value) => update(section, { [name]: next } as Partial<Values<S>>);
  switch (field?.kind) {
    case "number":
      return (
        <NumberInput
          field={{ ...field, max: max ?? field.max }}
          value={value as number}
          settings={JSON.stringify(settings)}
          onChange={onChange}
        />
      );
    case "choice":
      return <ChoiceInput field={field} value={value as string} onChange={onChange} />;
    case "flag":
      return <FlagInput field={field} value={value as boolean} onChange={onChange} />;
    case undefined:
      return null;
  }
}

export function Controls<S extends Section>({ section, names }: { section: S; names: Name<S>[] }) {
  return (
    <div class="controls">
      {names.map((name) => (
        <Control key={name} section={section} name={name} />
      ))}
    </div>
  );
}

/** Words in the text that load a setting into the section's figure, and keep the others. */
export function Try<S extends Section>(props: {
  section: S;
  values: Partial<Values<S>>;
  children: ComponentChildren;
}) {
  const { section, values, children } = props;
  // The link's address has the other settings too, so it must follow them.
  useSettings(section);
  const load = (event: MouseEvent) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    update(section, values);
    document.querySelector(`#${section} .scoreboard`)?.scrollIntoView({ block: "nearest" });
  };
  return (
    <a class="try" href={linkTo(section, values)} onClick={load}>
      {children}
    </a>
  );
}
