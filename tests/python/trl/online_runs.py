"""What each rank runs for GRPO and RLOO. Most runs have fixed completions, to know the truth."""

import sys
from types import SimpleNamespace
from unittest import mock

import tiny
import torch
import trl
from datasets import Dataset
from tiny import EOS, GENERATIONS, LONGEST, PAD, exact, rank, trained, world
from transformers.trainer_utils import EvalLoopOutput
from trl.experimental.gmpo import GMPOConfig, GMPOTrainer

import rankwise as rw

CONFIGS = {trl.GRPOTrainer: trl.GRPOConfig, trl.RLOOTrainer: trl.RLOOConfig}
EPSILON = 0.02
SAMPLER_CLIP = {"vllm_importance_sampling_clip_min": 0.3, "vllm_importance_sampling_clip_max": 2.0}
GRPO_VARIANTS = {
    "by sequence": {
        "loss_type": "grpo",
        "importance_sampling_level": "sequence",
        "scale_rewards": "batch",
        "mask_truncated_completions": True,
        "entropy_coef": 0.25,
    },
    "cispo": {"loss_type": "cispo", "vllm_importance_sampling_mode": "sequence_mask"},
    "vespo": {"loss_type": "vespo", "vllm_importance_sampling_mode": "token_truncate"},
}


def prompts(numbers):
    return Dataset.from_list(
        [{"prompt": tiny.text_of(tiny.prompt_tokens(n)), "number": n} for n in numbers]
    )


def fixed_completions(numbers):
    first = rank() * len(numbers)
    return [tiny.completion(n, (first + row) % GENERATIONS) for row, n in enumerate(numbers)]


def fixed_generate(input_ids, **options):
    rows = [[token for token in row if token != PAD] for row in input_ids.tolist()]
    # After a tool's answer, it ends.
    found = (
        fixed_completions([row[0] for row in rows]) if len(rows[0]) <= 3 else [[EOS]] * len(rows)
    )
    padded = [tokens + [PAD] * (LONGEST - len(tokens)) for tokens in found]
    return torch.cat([input_ids, torch.tensor(padded)], dim=1)


def rollout(texts, trainer):
    numbers = [int(text.split()[0][1:]) for text in texts]
    found = fixed_completions(numbers)
    return {
        "prompt_ids": [tiny.prompt_tokens(n) for n in numbers],
        "completion_ids": found,
        "logprobs": [tiny.sampler_logps(tokens) for tokens in found],
        "env_mask": [tiny.is_own_token(tokens) for tokens in found],
    }


def dense(number, completion_ids, log_metric, **columns):
    firsts = [tokens[0] for tokens in completion_ids]
    log_metric("once a batch", sum(firsts) / len(firsts))
    for first in firsts:
        log_metric("once a row", first)
    return [tiny.scores(*row)[0] for row in zip(number, completion_ids, strict=True)]


async def sparse(number, completion_ids, **columns):
    return [tiny.scores(*row)[1] for row in zip(number, completion_ids, strict=True)]


def make(kind, rewards=(dense, sparse), *, sampled=False, config=None, extras=None, **more):
    """Two generations of 12 rows, and two steps on each: the second is off its policy."""
    batch = 4 if world() == 1 else 2
    options = {
        "num_generations": GENERATIONS,
        "max_completion_length": LONGEST,
        "per_device_train_batch_size": batch,
        "per_device_eval_batch_size": tiny.EVAL_ROWS[world()],
        "gradient_accumulation_steps": 12 // (batch * world()),
        "num_iterations": 2,
        "shuffle_dataset": False,
        "reward_weights": tiny.REWARD_WEIGHTS[: len(rewards)],
        "epsilon": EPSILON,
        "epsilon_high": EPSILON,
        "beta": 0.0,
    }
    config = config or next(CONFIGS[base] for base in CONFIGS if issubclass(kind, base))
    model = tiny.llama()
    # TRL loads the reference from where the policy says that it came from.
    model.config._name_or_path = "reference"
    trainer = kind(
        model,
        list(rewards),
        tiny.arguments(config, **options | more),
        train_dataset=prompts(tiny.TRAIN_PROMPTS),
        eval_dataset=prompts(tiny.EVAL_PROMPTS),
        processing_class=tiny.tokenizer(),
        **extras or {},
    )
    if not sampled:
        model.generate = fixed_generate
    return trainer


def stock_and_exact():
    tiny.llama(1).save_pretrained("reference", is_main_process=rank() == 0)
    torch.distributed.barrier()
    kinds = {"grpo": trl.GRPOTrainer, "rloo": trl.RLOOTrainer}
    return {
        name: {
            "stock": trained(make(kind, beta=tiny.BETA)),
            "exact": trained(make(exact(kind), beta=tiny.BETA)),
        }
        for name, kind in kinds.items()
    }


def sampled():
    """An evaluation between the two generations draws from the random state that training uses."""
    between = {"sampled": True, "eval_strategy": "steps", "eval_steps": 2}
    between |= {"logging_strategy": "steps", "logging_steps": 4}
    coupled = {"top_entropy_quantile": 0.5, "entropy_coef": 0.1, "use_adaptive_entropy": True}
    return {
        "stock": trained(make(trl.GRPOTrainer, **between, **coupled)),
        "exact": trained(make(exact(trl.GRPOTrainer), **between, **coupled)),
    }


def variants():
    found = {}
    for name, options in GRPO_VARIANTS.items():
        if "vllm_importance_sampling_mode" not in options:
            found[name] = trained(make(exact(trl.GRPOTrainer), **options))
            continue
        extras = {"rollout_func": rollout}
        trainer = make(exact(trl.GRPOTrainer), extras=extras, **options, **SAMPLER_CLIP)
        # vLLM needs a GPU. With a rollout function, TRL only tells it of new weights, and to sleep.
        trainer.use_vllm, trainer._last_loaded_step = True, -1
        trainer.vllm_generation = SimpleNamespace(sync_weights=lambda: None, sleep=lambda: None)
        found[name] = trained(trainer)
    return found


def handing_over():
    found = {}
    for kind in CONFIGS:
        given = []

        def compute_metrics(rows, given=given):
            given.append(rows.predictions)
            return {"prompts": len(rows.predictions["prompts"])}

        trainer = make(exact(kind), extras={"compute_metrics": compute_metrics})
        with tiny.guesses():
            logs = trainer.evaluate()
            predicted = trainer.predict(prompts([12]))
            stream = trainer.evaluate(prompts(tiny.EVAL_PROMPTS).to_iterable_dataset())
        found[kind.__name__] = given, logs, predicted, stream
    return found


def names_that_differ():
    def by_prompt(number, completion_ids, log_metric, log_extra, **columns):
        for n, tokens in zip(number, completion_ids, strict=True):
            log_metric(f"length/{n}", len(tokens))
        if rank() == 0:
            log_extra("number", number)
        return [float(len(tokens)) for tokens in completion_ids]

    found = {}
    for kind in CONFIGS:
        trainer = make(exact(kind), [by_prompt], num_iterations=1)
        run = trained(trainer)
        found[kind.__name__] = run, list(trainer._logs["extra"]["number"])
    return found


def tools():
    def look_up(key: int) -> int:
        """Fails for an odd key.

        Args:
            key: What to look up.
        """
        return [key][key % 2]

    def parse(tokenizer, tokens, **options):
        call = {
            "type": "function",
            "function": {"name": "look_up", "arguments": {"key": tokens[0]}},
        }
        calls = {"tool_calls": [call] * (tokens[0] % 3)} if tokens[0] > EOS else {}
        return {"role": "assistant", "content": ""} | calls

    def chat(row):
        return {"prompt": [{"role": "user", "content": row["prompt"]}]}

    found = {}
    for name, kind in {"stock": trl.GRPOTrainer, "exact": exact(trl.GRPOTrainer)}.items():
        trainer = make(kind, [dense], max_completion_length=2 * LONGEST)
        trainer.processing_class.chat_template = "{{ messages[0].content }}"
        trainer.processing_class.response_schema = {}
        trainer.tools = trainer._standalone_tools = [look_up]
        trainer._get_tool_suffix_ids = lambda *args, **kwargs: [2, 2, 2]
        module = sys.modules[trl.GRPOTrainer.__module__]
        # TRL parses tool calls only under transformers 5.
        stand_ins = {"parse_response": parse, "transformers": SimpleNamespace(__version__="5.0.0")}
        with mock.patch.multiple(module, **stand_ins), tiny.guesses() as warned:
            found[name] = trainer.evaluate(trainer.eval_dataset.map(chat)), warned
    return found


def own_loss():
    class Weighed(tiny.TrainerMixin, GMPOTrainer):
        def loss_weight(self, inputs):
            return len(inputs["completion_ids"])

        def compute_loss(self, model, inputs, *args, **kwargs):
            self.rank_metrics.sum("rows", len(inputs["completion_ids"]))
            return super().compute_loss(model, inputs, *args, **kwargs)

    found = {}
    for name, kind in {"unknown": exact(GMPOTrainer), "weighed": Weighed}.items():
        with tiny.guesses() as warned:
            found[name] = make(kind, config=GMPOConfig, beta=tiny.BETA).evaluate(), warned
    return found


def own_evaluation():
    class OwnStep(trl.GRPOTrainer):
        def prediction_step(self, model, inputs, *args, **kwargs):
            batch = self._prepare_inputs(inputs)
            with torch.no_grad():
                loss = self.compute_loss(model, batch)
            return loss, batch["completion_ids"][:, 0], batch["completion_mask"].sum(dim=1)

    class OwnLoop(trl.GRPOTrainer):
        def evaluation_loop(self, loader, *args, **kwargs):
            self.model.eval()
            losses = [self.prediction_step(self.model, batch, True)[0] for batch in loader]
            return EvalLoopOutput(None, None, {"eval_first": losses[0].item()}, 5)

    stepper = make(exact(OwnStep))
    found = {"step": stepper.predict(stepper.eval_dataset)}
    for name, kind in {"stock": OwnLoop, "exact": exact(OwnLoop)}.items():
        with tiny.guesses() as warned:
            found[name] = make(kind).evaluate(), warned
    return found


def unrecognised():
    class Twice(trl.GRPOTrainer):
        def _generate_and_score_completions(self, inputs):
            return super()._generate_and_score_completions(inputs + inputs)

    def nameless():
        return [lambda number, **_: number, lambda number, **_: [1.0] * len(number)]

    found = {}
    for name, kind in {"stock": Twice, "exact": exact(Twice)}.items():
        with tiny.guesses() as warned:
            found[name] = make(kind).evaluate(), warned
    with tiny.guesses() as warned:
        found["nameless"] = make(exact(trl.RLOOTrainer), nameless()).evaluate(), warned
    return found


def failure():
    is_broken = rank() == world() - 1

    def brittle(completion_ids, **columns):
        if is_broken:
            raise ValueError("a bad completion")
        return [1.0] * len(completion_ids)

    trainer = make(exact(trl.GRPOTrainer), [brittle])
    try:
        trainer.evaluate()
    except (rw.Error, ValueError) as error:
        is_broken = False
        with tiny.guesses():
            return error, trainer.evaluate()["eval_reward"]
    return None


def best_models():
    def constant(completion_ids, **columns):
        return [1.0] * len(completion_ids)

    masked = make(exact(trl.GRPOTrainer), [constant])
    score = masked._generate_and_score_completions

    def all_masked(inputs):
        batch = score(inputs)
        return batch | {"completion_mask": 0 * batch["completion_mask"]}

    masked._generate_and_score_completions = all_masked
    several = make(exact(trl.GRPOTrainer), [constant], metric_for_best_model="eval_reward")
    several.eval_dataset = {"a": several.eval_dataset}
    with tiny.guesses():
        return {"masked": masked.evaluate(), "datasets": several.evaluate()}
