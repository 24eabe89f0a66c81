"""TorchMetrics objects on real ranks, where they would start collectives of their own."""

import torch
import torch.distributed as dist

import launching
import rankwise as rw

launching.preload("pytest", "torchmetrics")


def collectives_so_far():
    return dist.group.WORLD._get_sequence_number_for_group()


def evaluate_with_an_empty_rank():
    from torchmetrics import MeanSquaredError, MetricCollection, PearsonCorrCoef
    from torchmetrics.wrappers import MultioutputWrapper

    def metrics(**options):
        return {
            "both": MetricCollection([MeanSquaredError(**options), PearsonCorrCoef(**options)]),
            "wrapped": MultioutputWrapper(MeanSquaredError(**options), 2),
            "large": MeanSquaredError(**options),
        }

    values = torch.randint(9, (2, 5, 3000), generator=torch.Generator().manual_seed(0)).float()
    inputs = {"both": values[..., 0], "wrapped": values[..., :2], "large": values}
    group = rw.Group.from_torch(timeout=60)
    before = collectives_so_far()
    evaluation = rw.Evaluation(group, size=5, torchmetrics=metrics(dist_sync_on_step=True))
    for ids in [[[0, 2], [4]], [], [[1, 3, 0]]][group.rank]:
        rows = evaluation.batch(ids)
        for name, pair in inputs.items():
            rows.update(name, *pair[:, ids])
    result = evaluation.finish()
    assert collectives_so_far() == before

    for name, alone in metrics(sync_on_compute=False).items():
        alone.update(*inputs[name])
        torch.testing.assert_close(result.torchmetrics[name], alone.compute(), rtol=0, atol=0)

    # The count does see TorchMetrics' own sync.
    MeanSquaredError().sync()
    assert collectives_so_far() > before


def test_torchmetrics_starts_no_collective():
    launching.launch(3, evaluate_with_an_empty_rank)
