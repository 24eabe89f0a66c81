"""Training with the stock trainers and with the exact ones."""

import itertools

import tasks
import torch
from scenarios import arguments, both, exact, gpt2, llama, t5, texts, with_guesses
from torch import distributed
from transformers import (
    BertForSequenceClassification,
    Seq2SeqTrainer,
    Seq2SeqTrainingArguments,
    Trainer,
)

CLASSIFIERS = "classification", "classification by a decoder"


def six(name):
    return tasks.TASKS[name].samples[:6]


def weights():
    """With dropout, accumulation, and evaluations between the steps, one of which has trials."""
    with_dropout = tasks.bert(BertForSequenceClassification, num_labels=3, hidden_dropout_prob=0.1)
    runs = {
        "causal": (Trainer, gpt2, texts()),
        "classifier": (Trainer, with_dropout, tasks.TASKS["classification"].samples),
        "own loss": (tasks.with_loss(tasks.over_sequences), gpt2, texts()),
        "seq2seq": (Seq2SeqTrainer, t5, texts()),
    }
    found = {}
    for name, (base, make_model, samples) in runs.items():
        for side, kind in both(base):
            torch.manual_seed(0)
            model = make_model()
            found[name, "before"] = torch.nn.utils.parameters_to_vector(model.parameters()).tolist()
            options = arguments(
                Seq2SeqTrainingArguments,
                max_steps=3,
                gradient_accumulation_steps=2,
                eval_strategy="steps",
                logging_steps=2,
                learning_rate=0.01,
            )
            with_guesses(kind(model, options, tasks.padded, samples * 2, samples).train)
            found[name, side] = torch.nn.utils.parameters_to_vector(model.parameters()).tolist()
    return found


def training_losses():
    """Each step has all six samples, once or twice, and the model does not change."""
    world = distributed.get_world_size()
    found = {}
    names = *CLASSIFIERS, "causal language model", "class weights"
    for name, batches in itertools.product(names, (1, 2)):
        task = tasks.TASKS[name]
        for side, kind in both(task.kind):
            options = arguments(
                per_device_train_batch_size=6 // world,
                gradient_accumulation_steps=batches,
                max_steps=3,
                logging_steps=2,
                learning_rate=0,
            )
            torch.manual_seed(0)
            trainer = kind(task.model(), options, task.collate, six(name) * batches)
            result, guesses = with_guesses(trainer.train)
            history = trainer.state.log_history
            losses = history[0]["loss"], history[1]["train_loss"], result.training_loss
            found[name, batches, side] = losses, guesses
    return found


def resuming():
    def train(kind, steps, resume=None, **more):
        options = arguments(
            per_device_train_batch_size=6 // distributed.get_world_size(),
            max_steps=steps,
            optim="sgd",  # Several CPU ranks cannot load the state of the usual optimiser.
            learning_rate=0,
            logging_steps=1,
            save_strategy="steps",
            save_steps=1,
            **more,
        )
        trainer = kind(llama(), options, tasks.padded, texts()[:6])
        _, guesses = with_guesses(trainer.train, resume and f"output/checkpoint-{resume}")
        distributed.barrier()
        return trainer.state.log_history[-2] | trainer.state.log_history[-1], guesses

    counting = {"include_num_input_tokens_seen": "non_padding"}
    train(Trainer, 1, **counting)
    found = {"counted": train(exact(Trainer), 2, resume=1, **counting)}
    train(Trainer, 1)
    found["uncounted"] = train(exact(Trainer), 2, resume=1)
    return found | {"again": train(exact(Trainer), 3, resume=2)}


SCENARIOS = weights, training_losses, resuming
