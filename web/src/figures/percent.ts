/** A length for CSS. */
export const percent = (part: number, whole = 1) => `${(100 * part) / whole}%`;
