"""Whatever runs on the stock trainer runs with the mixin, which agrees where stock is right."""

import numpy as np
import pytest
import ranks
import torch
from ranks import close, each_world
from scenarios import SEQUENCES, t5
from tasks import BEAMS, BOXES, OBJECTS, TASKS, mixtral, padded

each_task = pytest.mark.parametrize("name", TASKS)


def exact_on(world, name):
    return [found[name] for found in ranks.results("tasks", world, "exact_runs")]


def stock_and_truth(name):
    return ranks.results("tasks", 1, "references")[0][name]


@each_world
@each_task
def test_the_loss_is_true(name, world):
    _, truth = stock_and_truth(name)
    [(alone, _)] = exact_on(1, name)
    for output, guesses in exact_on(world, name):
        if world == 1 or not TASKS[name].loss_depends_on_ranks:
            assert output.metrics["test_loss"] == close(truth)
            assert output.metrics["test_loss"] == alone.metrics["test_loss"]
        assert ["def loss_weight" in guess for guess in guesses] == [True] * TASKS[name].warns


@each_task
def test_where_the_stock_loss_is_right(name):
    stock, truth = stock_and_truth(name)
    assert (stock.metrics["test_loss"] == close(truth)) == TASKS[name].stock_loss_is_right


@each_world
@pytest.mark.parametrize("name", [name for name in TASKS if TASKS[name].stock_rows_are_right])
def test_the_rows_are_those_of_stock_in_one_process(name, world):
    stock, _ = stock_and_truth(name)
    for output, _ in exact_on(world, name):
        np.testing.assert_equal(output[:2], stock[:2])
        assert output.metrics.keys() == stock.metrics.keys()


@each_world
def test_generated_sequences_lie_beside_their_sample(world):
    model = t5().eval()
    truth = [model.generate(torch.tensor([tokens]), **BEAMS)[:, 1] for tokens in SEQUENCES]
    for output, _ in exact_on(world, "two generated sequences"):
        assert output.predictions[:, 1].tolist() == torch.cat(truth).tolist()
        assert len(output.label_ids) == 7


@each_world
def test_router_logits_keep_every_token(world):
    torch.manual_seed(0)
    model, samples = mixtral().eval(), TASKS["mixture of experts"].samples
    batches = [padded(samples[start : start + 2]) for start in range(0, 7, 2)]
    truth = torch.cat([model(**batch).router_logits[0] for batch in batches]).detach().numpy()
    stock, _ = stock_and_truth("mixture of experts")
    assert len(stock.predictions[-1][0]) < len(truth)
    for output, _ in exact_on(world, "mixture of experts"):
        np.testing.assert_equal(output.predictions[1], stock.predictions[1])
        np.testing.assert_allclose(output.predictions[-1][0], truth, atol=1e-5)


@each_world
def test_each_image_keeps_its_own_boxes(world):
    stock, _ = stock_and_truth("detection")
    assert [len(image["boxes"]) for batch in stock.label_ids for image in batch] != BOXES
    for output, _ in exact_on(world, "detection"):
        images = [image for step in output.label_ids for image in step]
        np.testing.assert_equal(images, [{k: v.numpy() for k, v in o.items()} for o in OBJECTS])
        assert sum(len(step[1]) for step in output.predictions) == 7
    for images in ranks.results("tasks", world, "joined_images"):
        truth = [OBJECTS[i % 2]["boxes"].numpy() for i in range(7)]
        np.testing.assert_equal([image["boxes"] for image in images], truth)
