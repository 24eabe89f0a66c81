"""Kinds of task, each with 7 samples and a tiny model, for the stock and the exact trainers."""

from collections.abc import Callable
from dataclasses import dataclass, field

import peft
import torch
from scenarios import (
    SEQUENCES,
    WORDS,
    arguments,
    exact,
    gpt2,
    llama,
    t5,
    texts,
    with_guesses,
)
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence
from transformers import (
    BertConfig,
    BertForMaskedLM,
    BertForMultipleChoice,
    BertForQuestionAnswering,
    BertForSequenceClassification,
    BertForTokenClassification,
    DataCollatorWithFlattening,
    GenerationConfig,
    LlamaConfig,
    LlamaForSequenceClassification,
    MixtralConfig,
    MixtralForCausalLM,
    SegformerConfig,
    SegformerForSemanticSegmentation,
    Seq2SeqTrainer,
    Seq2SeqTrainingArguments,
    Trainer,
    ViTConfig,
    ViTForImageClassification,
    Wav2Vec2Config,
    Wav2Vec2ForCTC,
    YolosConfig,
    YolosForObjectDetection,
)
from transformers.loss import loss_for_object_detection

# Large weights make the samples' losses differ widely, so that a wrong weighting shows.
SIZES = {
    "hidden_size": 8,
    "intermediate_size": 8,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "initializer_range": 0.7,
}
CLASSES = [0, 0, 2, 1, 0, 2, 1]
CLASS_WEIGHTS = torch.tensor([1.0, 5.0, 0.25])
BOXES = [2, 2, 1, 3, 1, 4, 2]


def padded(samples):
    def column(key):
        rows = [torch.as_tensor(sample[key]) for sample in samples]
        if rows[0].ndim != 1:
            return torch.stack(rows)
        return pad_sequence(rows, batch_first=True, padding_value=-100 if "labels" in key else 0)

    batch = {key: column(key) for key in samples[0]}
    if "input_ids" in batch:
        batch["attention_mask"] = (batch["input_ids"] != 0).long()
    return batch


def models_own(model, batch):
    return model(**batch)["loss"]


def once(sample):
    return 1


def labelled(sample):
    return sum(label != -100 for label in sample.get("labels", sample.get("ner_labels")))


def all_but_first(sample):
    return len(sample["labels"]) - 1


@dataclass
class Task:
    model: Callable
    samples: list
    # The truth: the mean of `loss` over single samples, each with this weight.
    weight: Callable = once
    loss: Callable = models_own
    # For a loss that belongs to a batch as a whole, the truth is taken over batches.
    by_batches: bool = False
    collate: Callable = padded
    kind: type = Trainer
    options: dict = field(default_factory=dict)
    extras: dict = field(default_factory=dict)
    # In one process.
    stock_loss_is_right: bool = False
    stock_rows_are_right: bool = True
    warns: bool = False
    # The model itself divides by a count of all ranks.
    loss_depends_on_ranks: bool = False

    def run(self, kind):
        torch.manual_seed(0)
        is_seq2seq = issubclass(kind, Seq2SeqTrainer)
        options = {"remove_unused_columns": False} | self.options
        options = arguments(*[Seq2SeqTrainingArguments][:is_seq2seq], **options)
        return kind(self.model(), options, self.collate, **self.extras).predict(self.samples)

    @torch.no_grad()
    def truth(self):
        torch.manual_seed(0)
        model, size = self.model().eval(), 2 if self.by_batches else 1
        groups = [self.samples[start : start + size] for start in range(0, len(self.samples), size)]
        weights = [sum(map(self.weight, group)) for group in groups]
        total = sum(
            weight * float(self.loss(model, self.collate(group)))
            for group, weight in zip(groups, weights, strict=True)
            if weight
        )
        return total / sum(weights)


def with_loss(loss):
    class Custom(Trainer):
        def compute_loss(self, model, inputs, return_outputs=False, num_items_in_batch=None):
            value = loss(model, inputs)
            return (value, {"logits": inputs["input_ids"]}) if return_outputs else value

    return Custom


def logits_of(model, batch):
    return model(batch["input_ids"], attention_mask=batch["attention_mask"]).logits


def token_losses(model, batch):
    targets = batch["labels"][:, 1:]
    logps = logits_of(model, batch)[:, :-1].log_softmax(-1)
    counted = targets != -100
    return -logps.gather(-1, targets.clamp(min=0)[..., None])[..., 0] * counted, counted


def over_sequences(model, batch):
    losses, counted = token_losses(model, batch)
    return (losses.sum(1) / counted.sum(1)).mean()


def in_a_loop(model, batch):
    pairs = zip(logits_of(model, batch), batch["labels"], strict=True)
    return torch.stack([functional.cross_entropy(z[:-1], y[1:]) for z, y in pairs]).mean()


def over_tokens(model, batch):
    losses, counted = token_losses(model, batch)
    return losses.sum() / counted.sum()


def summed(model, batch):
    return token_losses(model, batch)[0].sum()


def with_class_weights(model, batch):
    return torch.nn.CrossEntropyLoss(CLASS_WEIGHTS)(logits_of(model, batch), batch["labels"])


def smoothed(model, batch):
    logits = model(**batch).logits[0]
    return functional.cross_entropy(logits, batch["labels"][0], label_smoothing=0.1)


def loss_function(outputs, labels, num_items_in_batch):
    logits = outputs.logits[:, :-1].transpose(1, 2)
    return functional.cross_entropy(logits, labels[:, 1:], reduction="sum") / num_items_in_batch


class Tagger(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.scores = torch.nn.Embedding(WORDS, 3)

    def forward(self, input_ids, attention_mask, ner_labels):
        logits = self.scores(input_ids)
        logps = logits.log_softmax(-1).transpose(1, 2)
        return {"loss": functional.nll_loss(logps, ner_labels), "logits": logits}


class Wrapper(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = llama()

    def forward(self, input_ids, labels, **kwargs):
        return self.inner(input_ids, labels=labels, use_cache=False, **kwargs)


def bert(kind, **more):
    steady = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
    return lambda: kind(BertConfig(vocab_size=WORDS, **SIZES, **steady | more))


def decoder_classifier():
    config = LlamaConfig(vocab_size=WORDS, num_labels=3, pad_token_id=0, **SIZES)
    return LlamaForSequenceClassification(config)


def tuned(config, **more):
    return lambda: peft.get_peft_model(llama(), config(task_type="CAUSAL_LM", **more))


def mixtral():
    experts = {"num_local_experts": 3, "num_key_value_heads": 2, "output_router_logits": True}
    return MixtralForCausalLM(MixtralConfig(vocab_size=WORDS, **SIZES, **experts))


def wav2vec2():
    convolutions = {"conv_dim": [4], "conv_stride": [2], "conv_kernel": [2]}
    positions = {"num_conv_pos_embeddings": 2, "num_conv_pos_embedding_groups": 2}
    options = {"vocab_size": WORDS, "ctc_loss_reduction": "mean"}
    return Wav2Vec2ForCTC(Wav2Vec2Config(**SIZES, **convolutions, **positions, **options))


def vit():
    return ViTForImageClassification(ViTConfig(image_size=8, patch_size=4, num_labels=3, **SIZES))


def segformer():
    blocks = {"num_encoder_blocks": 1, "depths": [1], "sr_ratios": [1], "hidden_sizes": [8]}
    more = {"num_attention_heads": [2], "decoder_hidden_size": 8, "initializer_range": 0.7}
    return SegformerForSemanticSegmentation(SegformerConfig(num_labels=3, **blocks, **more))


def corners(boxes):
    centres, sizes = boxes.chunk(2, dim=-1)
    return torch.cat([centres - sizes / 2, centres + sizes / 2], dim=-1)


def yolos():
    # Without Pillow, the module of its loss lacks this function.
    vars(loss_for_object_detection).setdefault("center_to_corners_format", corners)
    options = {"image_size": [8, 8], "patch_size": 4, "num_detection_tokens": 5, "num_labels": 3}
    return YolosForObjectDetection(YolosConfig(**options, **SIZES))


def noise(index, *shape):
    return torch.rand(shape, generator=torch.Generator().manual_seed(index))


def texts_with(**columns):
    return [
        {"input_ids": tokens} | {key: values[i] for key, values in columns.items()}
        for i, tokens in enumerate(SEQUENCES)
    ]


def images_with(labels):
    return [{"pixel_values": noise(i, 3, 8, 8), "labels": each} for i, each in enumerate(labels)]


def with_boxes(samples):
    pixels = torch.stack([sample["pixel_values"] for sample in samples])
    return {"pixel_values": pixels, "labels": [sample["labels"] for sample in samples]}


def flattened(samples):
    return DataCollatorWithFlattening()(samples) | {"use_cache": False}


TAGS = [[token % 3 if token % 4 else -100 for token in tokens] for tokens in SEQUENCES]
# Its second batch has nothing to predict.
MASKED = [
    [token if at < 2 + i and i not in (2, 3) else -100 for at, token in enumerate(tokens)]
    for i, tokens in enumerate(SEQUENCES)
]
CHOICES = [
    {"input_ids": [tokens[:2], tokens[-2:][::-1]], "labels": i % 2}
    for i, tokens in enumerate(SEQUENCES)
]
SOUNDS = [{"input_values": noise(i, 80), "labels": tokens} for i, tokens in enumerate(SEQUENCES)]
REGIONS = [
    (noise(i, 8, 8) * (1 + i % 3)).long().masked_fill(torch.arange(8) < i, 255) for i in range(7)
]
OBJECTS = [
    {"class_labels": torch.arange(n) % 3, "boxes": 0.2 + noise(i, n, 4) / 4}
    for i, n in enumerate(BOXES)
]
ONE_AT_A_TIME = {"per_device_eval_batch_size": 1}
BEAMS = {"num_beams": 2, "num_return_sequences": 2, "max_length": 4}
TWO_SEQUENCES = GenerationConfig(**BEAMS, decoder_start_token_id=0, pad_token_id=0, eos_token_id=1)
classifier = bert(BertForSequenceClassification, num_labels=3)

TASKS = {
    "classification": Task(classifier, texts_with(labels=CLASSES), stock_loss_is_right=True),
    "classification by a decoder": Task(
        decoder_classifier, texts_with(labels=CLASSES), stock_loss_is_right=True
    ),
    "class weights": Task(
        decoder_classifier,
        texts_with(labels=CLASSES),
        weight=lambda sample: float(CLASS_WEIGHTS[sample["labels"]]),
        loss=with_class_weights,
        kind=with_loss(with_class_weights),
    ),
    "multi-label": Task(
        classifier,
        texts_with(labels=[noise(i, 3).round() for i in range(7)]),
        stock_loss_is_right=True,
    ),
    "regression with a target of -100": Task(
        bert(BertForSequenceClassification, num_labels=1),
        texts_with(labels=[1.0, 2.0, 0.5, 3.0, 4.0, -100.0, 6.0]),
        stock_loss_is_right=True,
    ),
    "multiple choice": Task(bert(BertForMultipleChoice), CHOICES, stock_loss_is_right=True),
    "question answering": Task(
        bert(BertForQuestionAnswering),
        # Padding would take part in its softmax.
        [
            {"input_ids": tokens[:2] * 2, "start_positions": i % 2, "end_positions": 1 + i % 3}
            for i, tokens in enumerate(SEQUENCES)
        ],
        stock_loss_is_right=True,
    ),
    "tagging": Task(
        bert(BertForTokenClassification, num_labels=3), texts_with(labels=TAGS), labelled
    ),
    "tagging with label_names": Task(
        Tagger, texts_with(ner_labels=TAGS), labelled, options={"label_names": ["ner_labels"]}
    ),
    "masked language model": Task(bert(BertForMaskedLM), texts_with(labels=MASKED), labelled),
    "causal language model": Task(llama, texts(), all_but_first),
    "causal model in a module": Task(Wrapper, texts(), all_but_first),
    "compute_loss_func": Task(
        gpt2, texts(), all_but_first, extras={"compute_loss_func": loss_function}
    ),
    "padding-free": Task(
        llama,
        texts(),
        all_but_first,
        collate=flattened,
        options={"prediction_loss_only": True},
    ),
    "mean over sequences": Task(
        llama,
        texts(),
        loss=over_sequences,
        kind=with_loss(over_sequences),
        stock_loss_is_right=True,
    ),
    "mean over sequences, one at a time": Task(
        llama,
        texts(),
        loss=over_sequences,
        kind=with_loss(over_sequences),
        options=ONE_AT_A_TIME,
        stock_loss_is_right=True,
    ),
    "a cross-entropy for each sequence, one at a time": Task(
        llama, texts(), kind=with_loss(in_a_loop), options=ONE_AT_A_TIME, stock_loss_is_right=True
    ),
    "a cross-entropy for each sequence of one length": Task(
        llama,
        [{"input_ids": tokens[:2], "labels": tokens[:2]} for tokens in SEQUENCES],
        kind=with_loss(in_a_loop),
        stock_loss_is_right=True,
    ),
    "class weights, one at a time": Task(
        decoder_classifier,
        texts_with(labels=CLASSES),
        weight=lambda sample: float(CLASS_WEIGHTS[sample["labels"]]),
        loss=with_class_weights,
        kind=with_loss(with_class_weights),
        options=ONE_AT_A_TIME,
    ),
    "mean over tokens": Task(llama, texts(), all_but_first, kind=with_loss(over_tokens)),
    "mean over tokens, one at a time": Task(
        llama, texts(), all_but_first, kind=with_loss(over_tokens), options=ONE_AT_A_TIME
    ),
    "a sum": Task(
        llama,
        texts(),
        loss=summed,
        by_batches=True,
        kind=with_loss(summed),
        stock_loss_is_right=True,
        warns=True,
    ),
    "LoRA": Task(
        tuned(peft.LoraConfig, target_modules=["q_proj"], init_lora_weights=False),
        texts(),
        all_but_first,
    ),
    "prompt tuning": Task(tuned(peft.PromptTuningConfig, num_virtual_tokens=2), texts(), labelled),
    "prefix tuning": Task(
        tuned(peft.PrefixTuningConfig, num_virtual_tokens=2), texts(), all_but_first
    ),
    "mixture of experts": Task(
        mixtral, texts(), all_but_first, by_batches=True, stock_rows_are_right=False
    ),
    "seq2seq with label smoothing": Task(
        t5,
        [sample | {"decoder_input_ids": [1, *sample["labels"][:-1]]} for sample in texts()],
        labelled,
        loss=smoothed,
        kind=Seq2SeqTrainer,
        options={"label_smoothing_factor": 0.1},
    ),
    "two generated sequences": Task(
        t5,
        texts(),
        labelled,
        kind=Seq2SeqTrainer,
        options={"predict_with_generate": True, "generation_config": TWO_SEQUENCES},
    ),
    "CTC": Task(wav2vec2, SOUNDS, stock_loss_is_right=True),
    "image classification": Task(vit, images_with(CLASSES), stock_loss_is_right=True),
    "segmentation": Task(
        segformer, images_with(REGIONS), lambda sample: int((sample["labels"] != 255).sum())
    ),
    "detection": Task(
        yolos,
        images_with(OBJECTS),
        by_batches=True,
        collate=with_boxes,
        options={"eval_do_concat_batches": False},
        stock_loss_is_right=True,
        stock_rows_are_right=False,
        warns=True,
        loss_depends_on_ranks=True,
    ),
}


def exact_runs():
    return {name: with_guesses(task.run, exact(task.kind)) for name, task in TASKS.items()}


def references():
    if torch.distributed.get_world_size() > 1:
        return None
    return {name: (task.run(task.kind), task.truth()) for name, task in TASKS.items()}


def joined_images():
    trainer = exact(Trainer)(yolos(), arguments(), with_boxes)
    trainer.loss_weight = lambda inputs: None
    return trainer.predict(images_with([OBJECTS[i % 2] for i in range(7)])).label_ids


SCENARIOS = exact_runs, references, joined_images
