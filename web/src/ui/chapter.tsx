import type { ComponentChildren } from "preact";

export const chapters = {
  "last-batch": "The last batch",
  order: "Order, and the cut",
  means: "The mean of means",
  shapes: "Unequal shapes",
  agreement: "Only rank 0 knows",
  uneven: "Uneven steps",
  malformed: "A malformed step",
  rounding: "The last digits",
  replicas: "Replicas",
};

export const workshops = { playground: "Playground", "your-numbers": "Your own numbers" };

const titles = { ...chapters, ...workshops };

export function Chapter({
  id,
  children,
}: {
  id: keyof typeof titles;
  children: ComponentChildren;
}) {
  const number = Object.keys(chapters).indexOf(id) + 1;
  return (
    <section id={id} class="column" aria-labelledby={`${id}-title`}>
      <h2 id={`${id}-title`}>
        <a href={`#${id}`}>
          {number > 0 && <span class="ordinal">{number} </span>}
          {titles[id]}
        </a>
      </h2>
      {children}
    </section>
  );
}
