"""Tiny models and data, and a way to train on them that keeps all that the tests look at."""

import contextlib
import copy
import io
import warnings
from types import SimpleNamespace

import torch
import torch.distributed as dist
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import (
    LlamaConfig,
    LlamaForCausalLM,
    LlamaForSequenceClassification,
    MixtralConfig,
    MixtralForCausalLM,
    PreTrainedTokenizerFast,
    TrainerCallback,
)

import rankwise as rw
from rankwise.trainer import TrainerMixin

WORDS, PAD, EOS = 24, 0, 1
BETA = 0.1
SEQUENCES = [
    [2 + (7 * i + 3 * k * k) % 22 for k in range(n)] for i, n in enumerate([3, 14, 4, 2, 11, 5, 9])
]
PAIRS = [
    {"prompt_ids": [2 + i, 3], "chosen_ids": SEQUENCES[i], "rejected_ids": SEQUENCES[i - 2]}
    for i in range(7)
]
# On 3 ranks, the last step's first rank has samples 6 and 0, and so no rejected one.
LABELLED = [
    {
        "prompt_ids": [2 + i, 3],
        "completion_ids": SEQUENCES[i],
        "KL_completion_ids": SEQUENCES[i - 1][:2],
        "label": label,
    }
    for i, label in enumerate([True, False, False, False, True, False, True])
]

GENERATIONS, LONGEST = 3, 6
TRAIN_PROMPTS, EVAL_PROMPTS = range(2, 10), range(10, 15)
# The 15 rows leave a short batch, and on several ranks one with some filler and one with only that.
EVAL_ROWS = {1: 6, 2: 6, 3: 2}
REWARD_WEIGHTS = [1.0, 0.5]


def prompt_tokens(prompt):
    return [prompt] + [3] * (prompt % 3)


def text_of(tokens):
    return " ".join(f"w{token}" for token in tokens if token > EOS)


def completion(prompt, generation):
    """Those that reach the longest length are cut off, as are all of prompts 10 and 11."""
    length = LONGEST if prompt in (10, 11) else 2 + (3 * prompt + 2 * generation) % 5
    tokens = [2 + (5 * prompt + 7 * generation + 3 * k * k) % 22 for k in range(length)]
    return tokens if length == LONGEST else [*tokens[:-1], EOS]


def scores(prompt, tokens):
    """From two functions. Some rows get one score or none, and some prompts are all alike."""
    if prompt in (4, 14):
        return [2.0, 1.0]
    if tokens in (completion(3, 1), completion(12, 1)):
        return [None, None]
    return [sum(tokens) / 16, None if tokens[0] % 3 == 0 else float(tokens[0] % 5)]


def sampler_logps(tokens):
    return [-2.5 - token / 8 for token in tokens]


def is_own_token(tokens):
    """As if an environment had put in each third token."""
    return [int(place % 3 != 2) for place in range(len(tokens))]


SIZES = {
    "vocab_size": WORDS,
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "initializer_range": 0.3,
    "pad_token_id": PAD,
    "eos_token_id": EOS,
    "bos_token_id": None,
}


def llama(seed=0):
    torch.manual_seed(seed)
    return LlamaForCausalLM(LlamaConfig(**SIZES))


def scorer():
    torch.manual_seed(0)
    return LlamaForSequenceClassification(LlamaConfig(**SIZES, num_labels=1))


def mixtral():
    torch.manual_seed(0)
    return MixtralForCausalLM(MixtralConfig(**SIZES, num_local_experts=4))


def tokenizer():
    vocabulary = {"<pad>": PAD, "<end>": EOS} | {f"w{i}": i for i in range(2, WORDS)}
    words = Tokenizer(models.WordLevel(vocabulary, unk_token="<pad>"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    return PreTrainedTokenizerFast(tokenizer_object=words, pad_token="<pad>", eos_token="<end>")


def exact(kind):
    return type(f"Exact{kind.__name__}", (TrainerMixin, kind), {})


def arguments(kind, **more):
    usual = {
        "use_cpu": True,
        "bf16": False,
        "ddp_backend": "gloo",
        "ddp_timeout": 120,
        "ddp_find_unused_parameters": False,
        "gradient_checkpointing": False,
        "report_to": [],
        "disable_tqdm": True,
        "save_strategy": "no",
        "optim": "sgd",
        "learning_rate": 0.2,
        "per_device_train_batch_size": 2,
        "per_device_eval_batch_size": 2,
        "num_train_epochs": 1,
        "logging_strategy": "epoch",
    }
    return kind("output", **usual | more)


class Snapshots(TrainerCallback):
    """The weights before each step, and at the end."""

    def __init__(self):
        self.weights = []

    def on_step_begin(self, *args, model, **kwargs):
        self.weights.append(copy.deepcopy(model.state_dict()))

    on_train_end = on_step_begin


@contextlib.contextmanager
def guesses():
    """Yields a list that gets the texts of the GuessWarnings at the end."""
    texts = []
    with warnings.catch_warnings(record=True) as caught, contextlib.redirect_stdout(io.StringIO()):
        warnings.simplefilter("always", rw.GuessWarning)
        yield texts
    texts += [str(warning.message) for warning in caught if warning.category is rw.GuessWarning]


def trained(trainer):
    """Trains for one logging window, and then evaluates."""
    snapshots = Snapshots()
    trainer.add_callback(snapshots)
    with guesses() as warned:
        trainer.train()
        [train] = [logs for logs in trainer.state.log_history if "loss" in logs]
        evaluation = trainer.evaluate()
    return SimpleNamespace(train=train, eval=evaluation, weights=snapshots.weights, warned=warned)


def rank():
    return dist.get_rank()


def world():
    return dist.get_world_size()
