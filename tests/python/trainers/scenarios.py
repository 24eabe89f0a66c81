"""What each rank runs: the stock trainers and the exact ones, on tiny models."""

import warnings

import datasets
import torch
from tokenizers import Tokenizer, models
from transformers import (
    DataCollatorForSeq2Seq,
    GPT2Config,
    GPT2LMHeadModel,
    LlamaConfig,
    LlamaForCausalLM,
    PreTrainedTokenizerFast,
    Seq2SeqTrainer,
    Seq2SeqTrainingArguments,
    T5Config,
    T5ForConditionalGeneration,
    Trainer,
    TrainingArguments,
)
from trl import DPOConfig, DPOTrainer, SFTConfig, SFTTrainer

import rankwise as rw
from rankwise.trainer import TrainerMixin

WORDS = 24
LENGTHS = [3, 14, 4, 2, 11, 5, 9]
SEQUENCES = [[2 + (7 * i + 3 * k * k) % 22 for k in range(n)] for i, n in enumerate(LENGTHS)]
PAIRS = [
    {"prompt_ids": [2 + i, 3], "chosen_ids": SEQUENCES[i], "rejected_ids": SEQUENCES[i - 2]}
    for i in range(7)
]
BETA = 0.1
BY_LENGTH = (
    {"train_sampling_strategy": "group_by_length"}
    if hasattr(TrainingArguments, "train_sampling_strategy")
    else {"group_by_length": True}
)


def exact(kind):
    return type(f"Exact{kind.__name__}", (TrainerMixin, kind), {})


def both(kind):
    return {"stock": kind, "exact": exact(kind)}.items()


def arguments(kind=TrainingArguments, **more):
    quiet = {"use_cpu": True, "report_to": [], "disable_tqdm": True, "save_strategy": "no"}
    sizes = {"per_device_eval_batch_size": 2, "per_device_train_batch_size": 2}
    return kind("output", **(quiet | sizes | {"bf16": False, "ddp_backend": "gloo"} | more))


def with_guesses(run, *arguments):
    """What it returns, and the texts of its GuessWarnings. Anywhere else they are errors."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", rw.GuessWarning)
        result = run(*arguments)
    return result, [str(each.message) for each in caught if each.category is rw.GuessWarning]


def llama(seed=0):
    torch.manual_seed(seed)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
    config = LlamaConfig(vocab_size=WORDS, num_attention_heads=2, initializer_range=0.5, **sizes)
    return LlamaForCausalLM(config)


def gpt2():
    torch.manual_seed(0)
    return GPT2LMHeadModel(GPT2Config(vocab_size=WORDS, n_embd=8, n_layer=1, n_head=2)).eval()


def t5():
    torch.manual_seed(0)
    sizes = {"d_model": 8, "d_kv": 4, "d_ff": 8, "num_layers": 1, "num_heads": 2}
    return T5ForConditionalGeneration(T5Config(vocab_size=WORDS, decoder_start_token_id=0, **sizes))


def tokenizer():
    words = models.WordLevel({f"w{i}": i for i in range(WORDS)}, unk_token="w0")
    return PreTrainedTokenizerFast(
        tokenizer_object=Tokenizer(words), pad_token="w0", eos_token="w1"
    )


def texts():
    return [{"input_ids": tokens, "labels": tokens} for tokens in SEQUENCES]


class Echo(torch.nn.Module):
    """The loss of a sample is its x."""

    def __init__(self):
        super().__init__()
        self.unused = torch.nn.Parameter(torch.zeros(()))

    def forward(self, x, labels):
        if (x == -1).any():
            raise ValueError("a bad sample")
        return {"loss": x.mean() + 0 * self.unused, "logits": x}


def numbers(values=range(7)):
    return [{"x": torch.tensor(float(x)), "labels": torch.tensor(int(x))} for x in values]


class Stream(torch.utils.data.IterableDataset):
    def __iter__(self):
        return iter(numbers())


def seven_losses():
    found = {name: kind(Echo(), arguments()).evaluate(numbers()) for name, kind in both(Trainer)}
    trainer = exact(Trainer)(Echo(), arguments())
    by_batches = exact(Trainer)(Echo(), arguments())
    by_batches.loss_weight = lambda inputs: torch.tensor(1)
    return found | {
        "by batches": by_batches.evaluate(numbers()),
        "stream": trainer.predict(Stream()),
        "one sample": trainer.predict(numbers([5])),
        "named": trainer.evaluate({"low": numbers(range(3)), "high": numbers(range(3, 7))}),
    }


def handing_over():
    calls = []

    def compute_metrics(rows, compute_result=None):
        # By batch, Trainer hands over all inputs, and otherwise the main one.
        inputs = rows.inputs if compute_result is None else rows.inputs["labels"]
        calls.append((rows.predictions.tolist(), inputs.tolist(), compute_result))
        return {"calls": len(calls)}

    found = {}
    for by_batch in (False, True):
        model = Echo()
        model.main_input_name = "x"
        options = arguments(batch_eval_metrics=by_batch, include_for_metrics=["inputs", "loss"])
        logs = exact(Trainer)(model, options, compute_metrics=compute_metrics).evaluate(numbers())
        found[by_batch] = calls.copy(), logs["eval_calls"]
        calls.clear()
    options = arguments(eval_do_concat_batches=False)
    return found | {"apart": exact(Trainer)(Echo(), options).predict(numbers()).predictions}


def language_model():
    collator = DataCollatorForSeq2Seq(tokenizer())
    found = {}
    for name, kind in both(Trainer):
        found[name] = kind(llama(), arguments(), collator).evaluate(texts())
        found[name, "GPT-2"] = kind(gpt2(), arguments(), collator).evaluate(texts())
        by_length = arguments(**BY_LENGTH)
        found[name, "by length"] = kind(llama(), by_length, collator).predict(texts())
    return found


def generation():
    found = {}
    for name, kind in both(Seq2SeqTrainer):
        options = arguments(
            Seq2SeqTrainingArguments, predict_with_generate=True, generation_max_length=4
        )
        model = t5()
        collator = DataCollatorForSeq2Seq(tokenizer(), model)
        counter = lambda rows: {"rows": len(rows.predictions)}  # noqa: E731
        found[name] = kind(model, options, collator, compute_metrics=counter).predict(texts())
    return found


# A learning rate of 0 keeps the model that the expected values come from.
ONE_EPOCH = {"learning_rate": 0, "num_train_epochs": 1, "logging_strategy": "epoch"}
PREPARED = {"gradient_checkpointing": False, **ONE_EPOCH}
SFT_VARIANTS = {
    "chunked": {"loss_type": "chunked_nll"},
    "plain": {"loss_type": "nll", "gradient_accumulation_steps": 2},
    "padding-free": {"padding_free": True, "max_length": None},
}


def sft():
    data = datasets.Dataset.from_list([{"input_ids": tokens} for tokens in SEQUENCES])
    twelve = data.select([*range(6), *range(6)])
    found = {}
    for name, kind in both(SFTTrainer):
        for variant, more in SFT_VARIANTS.items():
            options = arguments(SFTConfig, **more, **PREPARED)
            trainer = kind(llama(), options, None, twelve, data, tokenizer())
            trainer.train()
            found[name, variant] = trainer.state.log_history[0] | trainer.evaluate()
    return found


def dpo():
    ranks_gathered = set()

    class Subclass(DPOTrainer):
        def _prepare_dataset(self, dataset, *args):
            return dataset

        def _compute_loss(self, *args):
            ranks_gathered.add(len(self.accelerator.gather(torch.ones(1))))
            return super()._compute_loss(*args)

    data = datasets.Dataset.from_list(PAIRS)
    twelve = data.select([*range(6), *range(6)])
    found = {}
    for name, kind in both(Subclass):
        options = arguments(DPOConfig, beta=BETA, **PREPARED)
        trainer = kind(llama(), llama(seed=1), options, None, twelve, data, tokenizer())
        trainer.train()
        found[name] = trainer.state.log_history[0] | trainer.evaluate()
    return found | {"labels": trainer.predict(data).label_ids, "ranks gathered": ranks_gathered}


def own_values():
    class Recording(TrainerMixin, Trainer):
        def compute_loss(self, model, inputs, *args, **kwargs):
            lengths = inputs["attention_mask"].sum(dim=1)
            self.rank_metrics.mean("length", lengths)
            self.rank_metrics.total("samples", len(lengths))
            self.rank_metrics.max(f"only_on_{self.rank_group.rank}", self.rank_group.rank)
            return super().compute_loss(model, inputs, *args, **kwargs)

    def train(**resume):
        # Each epoch is one step, and the checkpoint falls in the middle of a logging window.
        options = arguments(
            per_device_train_batch_size=6 // torch.distributed.get_world_size(),
            max_steps=4,
            optim="sgd",  # Several CPU ranks cannot load the state of the usual optimiser.
            logging_steps=2,
            save_strategy="steps",
            save_steps=3,
            eval_strategy="steps",
            eval_steps=3,
        )
        collator = DataCollatorForSeq2Seq(tokenizer())
        trainer = Recording(llama(), options, collator, texts()[:6], texts())
        trainer.train(**resume)
        if trainer.rank_group.rank == 0:
            trainer.log({"loss": -1.0})
        return trainer.state.log_history

    whole = train()
    torch.distributed.barrier()
    return {"whole": whole, "resumed": train(resume_from_checkpoint="output/checkpoint-3")}


def failure():
    trainer = exact(Trainer)(Echo(), arguments())
    try:
        trainer.evaluate(numbers([-1, 1, 2, 3, 4, 5, 6]))
    except (rw.Error, ValueError) as error:
        return error, trainer.evaluate(numbers())["eval_loss"]
    return None


SCENARIOS = seven_losses, handing_over, language_model, generation, sft, dpo, own_values, failure
