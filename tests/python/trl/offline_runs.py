"""What each rank runs for the trainers that learn from a fixed dataset."""

import tiny
import torch
import trl
from datasets import Dataset
from peft import PromptTuningConfig
from tiny import BETA, LABELLED, PAIRS, SEQUENCES, arguments, exact, llama, trained


class InOrder:
    def _get_train_sampler(self, dataset):
        return torch.utils.data.SequentialSampler(dataset)


class SFT(InOrder, trl.SFTTrainer):
    pass


class Tokenised(InOrder):
    def _prepare_dataset(self, dataset, *args):
        return dataset


class DPO(Tokenised, trl.DPOTrainer):
    pass


class KTO(Tokenised, trl.KTOTrainer):
    pass


class Reward(Tokenised, trl.RewardTrainer):
    pass


def on(rows):
    data = Dataset.from_list(rows)
    return {"train_dataset": data, "eval_dataset": data, "processing_class": tiny.tokenizer()}


def sft(kind, model=llama, **more):
    data = on([{"input_ids": tokens} for tokens in SEQUENCES])
    return kind(model(), arguments(trl.SFTConfig), **data, **more)


def dpo(kind):
    return kind(llama(), llama(1), arguments(trl.DPOConfig, beta=BETA), **on(PAIRS))


def kto(kind):
    options = arguments(trl.KTOConfig, beta=BETA, undesirable_weight=0.75)
    return kind(llama(), llama(1), options, **on(LABELLED))


def reward(kind, **more):
    rows = [pair | {"margin": i / 4} for i, pair in enumerate(PAIRS)]
    return kind(tiny.scorer(), arguments(trl.RewardConfig, **more), **on(rows))


def stock_and_exact():
    makers = {
        "sft": (sft, SFT),
        "dpo": (dpo, DPO),
        "reward": (reward, Reward),
        "kto": (kto, KTO),
    }
    return {
        name: {"stock": trained(make(kind)), "exact": trained(make(exact(kind)))}
        for name, (make, kind) in makers.items()
    }


def predictions():
    by_pair, by_sample = reward(exact(Reward)), kto(exact(KTO))
    with tiny.guesses():
        return {
            "reward": by_pair.predict(by_pair.eval_dataset).predictions,
            "kto": by_sample.predict(by_sample.eval_dataset).label_ids,
        }


def other_models():
    virtual = PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=2)
    tuned = sft(exact(SFT), peft_config=virtual)
    with tiny.guesses() as warned:
        return {
            "experts": sft(exact(SFT), tiny.mixtral).evaluate(),
            "virtual tokens": (tuned.evaluate(), tuned.model.get_prompt(1).detach()),
            "warned": warned,
        }


def unrecognised():
    class Unusual(Reward):
        def compute_loss(self, model, inputs, *args, **kwargs):
            result = super().compute_loss(model, inputs, *args, **kwargs)
            logged = self._metrics["train" if model.training else "eval"]
            rows = self.accelerator.gather(torch.ones(len(inputs["input_ids"])))
            logged["rows"].append(rows.sum().item())
            # As another version might. The other steps and ranks see nothing wrong.
            if self.state.global_step == 1 and tiny.rank() == tiny.world() - 1:
                logged["max_reward"].append(logged["max_reward"][-1] + 3)
                logged["max_reward"].append(logged["max_reward"][-1] - 6)
            return result

    class InFront(tiny.TrainerMixin, Reward):
        def compute_loss(self, *args, **kwargs):
            result = super().compute_loss(*args, **kwargs)
            logged = self._metrics["train" if self.model.training else "eval"]
            logged["twice"].append(2 * logged["mean_reward"][-1])
            return result

    return {"behind": trained(reward(exact(Unusual))), "in front": trained(reward(InFront))}


def resumed():
    options = {"save_strategy": "steps", "save_steps": 1}
    with tiny.guesses():
        whole = reward(exact(Reward), **options)
        whole.train()
        torch.distributed.barrier()
        rest = reward(exact(Reward), **options)
        rest.train(resume_from_checkpoint="output/checkpoint-1")
    return whole.state.log_history[0], rest.state.log_history[0]
