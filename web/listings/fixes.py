"""What the index of symptoms shows for each trainer."""

import rankwise as rw


def pytorch(dataset, loader, model, score):
    # [pytorch]
    group = rw.Group.from_torch()
    with rw.Evaluation(group, size=len(dataset)) as evaluation:
        for batch, rows in evaluation.over(loader):
            output = model(batch)
            rows.collect("output", output)
            rows.mean("score", score(output, batch))
        result = evaluation.finish()
    # [end]
    return result


def accelerate(accelerator, dataset, loader, model, score):
    # [accelerate]
    loader = accelerator.prepare(loader)
    group = rw.Group.from_torch()
    with rw.Evaluation(group, size=len(dataset)) as evaluation:
        for batch, rows in evaluation.over(loader):
            output = model(batch)
            rows.collect("output", output)
            rows.mean("score", score(output, batch))
        result = evaluation.finish()
    # [end]
    return result


def trainer():
    # [trainer]
    from transformers import Trainer

    from rankwise.trainer import TrainerMixin

    class Exact(TrainerMixin, Trainer):
        """Use it in place of Trainer."""

    # [end]
    return Exact


def lightning():
    # [lightning]
    from lightning.pytorch import LightningModule

    from rankwise.lightning import ModuleMixin

    class Model(ModuleMixin, LightningModule):
        """Your steps and your self.log stay as they are."""

    # [end]
    return Model
