// The index that leads from what a reader has seen to its chapter and its fix.
import fixes from "../../listings/fixes.py?listings";
import listings from "../../listings/with_rankwise.py?listings";
import type { Code } from "../../plugins/listings.ts";
import type { Values } from "../settings/schema.ts";
import { useSettings } from "../settings/store.ts";
import { chapters } from "../ui/chapter.tsx";
import { Control } from "../ui/controls.tsx";
import { Listing } from "../ui/listing.tsx";

type Trainer = Values<"code">["trainer"];

/** In these texts, backticks mark code. */
interface Symptom {
  complaint: string;
  cause: string;
  see: (keyof typeof chapters)[];
  /** The fix without rankwise. */
  byHand: Record<Trainer, string> | string;
  code: Partial<Record<Trainer, Code | undefined>>;
  /** What the code leaves unsaid. */
  notes?: Partial<Record<Trainer, string>>;
}

const forAll = (code: Code | undefined) => ({
  pytorch: code,
  accelerate: code,
  trainer: code,
  lightning: code,
});

const unevenTraining =
  "This covers evaluation and logging. In training, every rank still needs equally many batches.";

const zeroWeight =
  "`weight` multiplies the loss, so a rank that has run out still joins the gradients’ all-reduce, and adds nothing to it.";

const symptoms: Symptom[] = [
  {
    complaint: "I get 111 predictions for 109 samples, or they are out of order",
    cause:
      "The sampler repeats some samples to even out the ranks, and a gather keeps them, rank after rank.",
    see: ["last-batch", "order"],
    byHand: {
      pytorch:
        "Gather each row’s index with it. Keep the first row for each index, and sort by index.",
      accelerate:
        "Call `gather_for_metrics` on every batch’s outputs, inside the loop. Never call it once on all of them.",
      trainer:
        "Leave grouping by length off, since it permutes the rows. If you get too many, as `Seq2SeqTrainer` can give, keep the first `len(dataset)`.",
      lightning:
        "Each rank’s `predict` returns only its own share. Return the indices with the outputs, write a file for each rank, and merge the files by index.",
    },
    code: fixes,
  },
  {
    complaint: "My eval loss changes with the number of GPUs",
    cause:
      "Repeated samples count twice, and a mean of means gives a small batch the say of a large one.",
    see: ["last-batch", "means"],
    byHand: {
      pytorch:
        "Use `range(rank, len(dataset), world_size)` as the sampler, and the model without its DDP wrapper. After the loop, all-reduce the sum and the count, and divide.",
      accelerate:
        "Compute a loss for each sample, pass those to `gather_for_metrics` in every step, and average them after the loop.",
      trainer:
        "`eval_loss` has the repeats mixed in. Compute the loss from the predictions and labels in `compute_metrics`.",
      lightning:
        "`sync_dist=True` counts the repeats. Take the number that you report from a run with `devices=1`.",
    },
    code: fixes,
  },
  {
    complaint: "It hangs at the end of the epoch",
    cause:
      "One rank waits in a collective that another never makes. That one has run out of batches, stopped early, or logged other names.",
    see: ["uneven", "agreement"],
    byHand: {
      pytorch:
        "Train inside DDP’s `with model.join():`, and make no collective of your own in the loop. To stop early, broadcast the decision after that block.",
      accelerate:
        "Leave `even_batches` on, or on several GPUs train inside `join_uneven_inputs([model], even_batches=False)`. To stop early, use `set_trigger` and `check_trigger`.",
      trainer:
        "Give every rank equally many batches, and have each callback make the same decision on every rank.",
      lightning:
        "Set `limit_train_batches` to the shortest rank’s number. With `sync_dist=True`, log the same names in the same order on every rank.",
    },
    code: { ...fixes, pytorch: listings.training, accelerate: listings.training },
    notes: {
      pytorch: zeroWeight,
      accelerate: zeroWeight,
      trainer: unevenTraining,
      lightning: unevenTraining,
    },
  },
  {
    complaint: "My token count doubled",
    cause: "Tensor-parallel ranks see the same tokens, and a sum over all ranks counts each one’s.",
    see: ["replicas"],
    byHand:
      "Before the all-reduce, set the count to 0 on all but the first rank of each tensor-parallel group.",
    code: forAll(listings.replicas),
    notes: {
      trainer:
        "`TrainerMixin` refuses tensor and context parallelism, so count in a step of your own.",
    },
  },
  {
    complaint: "The last digits differ from one number of GPUs to another",
    cause: "A floating-point sum depends on the order of its terms.",
    see: ["rounding"],
    byHand:
      "Add in float64, and compare runs with a tolerance. The difference shrinks, and does not go away.",
    code: forAll(listings.rounding),
    notes: {
      trainer: "With `TrainerMixin`, record in `self.rank_metrics`, which it syncs for you.",
      lightning: "With `ModuleMixin`, record in `self.rank_metrics`, which it syncs for you.",
    },
  },
];

function Prose({ text }: { text: string }) {
  return <p>{text.split("`").map((part, index) => (index % 2 ? <code>{part}</code> : part))}</p>;
}

function Entry({ symptom, trainer }: { symptom: Symptom; trainer: Trainer }) {
  const { complaint, cause, see, byHand, code, notes } = symptom;
  const note = notes?.[trainer];
  return (
    <details>
      <summary>{complaint}</summary>
      <p>
        {cause} See{" "}
        {see.map((id, index) => [index > 0 && " and ", <a href={`#${id}`}>{chapters[id]}</a>])}.
      </p>
      <div class="listing by-hand">
        <p class="title">Without rankwise</p>
        <Prose text={typeof byHand === "string" ? byHand : byHand[trainer]} />
      </div>
      <Listing title="With rankwise" tone="good" code={code[trainer]} />
      {note && <Prose text={note} />}
    </details>
  );
}

export function Symptoms() {
  const { trainer } = useSettings("code");
  return (
    <div id="symptoms" class="symptoms">
      <div class="head">
        <h2>Start from what you see</h2>
        <Control section="code" name="trainer" />
      </div>
      {symptoms.map((symptom) => (
        <Entry key={symptom.complaint} symptom={symptom} trainer={trainer} />
      ))}
      <Prose text="The fixes with rankwise need `pip install .` in a clone of it, and `import rankwise as rw`." />
    </div>
  );
}
