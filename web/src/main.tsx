import { render } from "preact";
import { Agreement } from "./chapters/agreement.tsx";
import { Closing } from "./chapters/closing.tsx";
import { LastBatch } from "./chapters/last-batch.tsx";
import { Malformed } from "./chapters/malformed.tsx";
import { Means } from "./chapters/means.tsx";
import { Opening } from "./chapters/opening.tsx";
import { Order } from "./chapters/order.tsx";
import { Playground } from "./chapters/playground.tsx";
import { Replicas } from "./chapters/replicas.tsx";
import { Rounding } from "./chapters/rounding.tsx";
import { Shapes } from "./chapters/shapes.tsx";
import { Uneven } from "./chapters/uneven.tsx";
import { YourNumbers } from "./chapters/your-numbers.tsx";
import "./styles/index.css";
import { hold } from "./ui/hold.ts";
import { LinkNotice } from "./ui/link-notice.tsx";

/** Keeps the linked section in view while the figures above it fill in, until the reader takes over. */
function holdLinkedSection(page: HTMLElement) {
  const section = document.getElementById(location.hash.slice(1));
  if (!section) return;
  hold((release) => {
    section.scrollIntoView({ behavior: "instant" });
    if (!page.querySelector(".placeholder")) release();
  });
}

const page = document.getElementById("page");
if (page) {
  render(
    <>
      <LinkNotice />
      <Opening />
      <main>
        <LastBatch />
        <Order />
        <Means />
        <Shapes />
        <Agreement />
        <Uneven />
        <Malformed />
        <Rounding />
        <Replicas />
        <Playground />
        <YourNumbers />
      </main>
      <Closing />
    </>,
    page,
  );
  holdLinkedSection(page);
}
