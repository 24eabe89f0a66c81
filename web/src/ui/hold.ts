let current: AbortController | undefined;

/**
 * Calls `restore` whenever the page changes size, until the reader takes over or `restore` calls
 * `release`. A press inside `except` does not count as taking over.
 */
export function hold(restore: (release: () => void) => void, except?: Element) {
  current?.abort();
  const holding = (current = new AbortController());
  const { signal } = holding;
  const release = () => holding.abort();
  const observer = new ResizeObserver(() => restore(release));
  observer.observe(document.body);
  signal.addEventListener("abort", () => observer.disconnect());
  for (const type of ["wheel", "touchmove", "keydown", "popstate"])
    addEventListener(type, release, { signal, passive: true });
  addEventListener(
    "pointerdown",
    ({ target }) => {
      if (!except?.contains(target as Node)) release();
    },
    { signal },
  );
}

/** Keeps an element where it is on the screen, while what is above it grows or shrinks. */
export function holdInPlace(element: Element) {
  const { top } = element.getBoundingClientRect();
  hold(() => scrollBy(0, element.getBoundingClientRect().top - top), element);
}
