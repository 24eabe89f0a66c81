declare module "*?listings" {
  const regions: Partial<Record<string, import("../plugins/listings.ts").Code>>;
  export default regions;
}

interface ImportMetaEnv {
  /** The address of the source repository, if the build knows it. */
  readonly VITE_REPOSITORY?: string;
  /** The address of the manual, if the page is built as a part of the site. */
  readonly VITE_MANUAL?: string;
}
