"""The usual recipes, as the page shows them."""

import torch
import torch.distributed as dist
from torch.utils.data import DataLoader, DistributedSampler


def last_batch_torch(accelerator, dataset, chosen_batch, score):
    # [last-batch-torch]
    sampler = DistributedSampler(dataset, shuffle=False)
    loader = DataLoader(dataset, chosen_batch, sampler=sampler)
    scores = []
    for batch in loader:
        mine = score(batch)
        # The sampler's filler is gathered too.
        scores.append(accelerator.gather(mine))
    mean = torch.cat(scores).mean()
    # [end]
    return mean


def last_batch_accelerate(
    accelerator, dataset, chosen_batch, score
):
    # [last-batch-accelerate]
    loader = DataLoader(dataset, chosen_batch)
    scores = []
    for batch in accelerator.prepare(loader):
        mine = score(batch)
        # The sampler's filler is gathered too.
        scores.append(accelerator.gather(mine))
    mean = torch.cat(scores).mean()
    # [end]
    return mean


def gather_at_end(accelerator, loader, model):
    # [gather-at-end]
    mine = torch.cat([model(batch) for batch in loader])

    # All of rank 0's rows, then all of rank 1's,
    # with any filler among them.
    outputs = accelerator.gather(mine)
    # [end]
    return outputs


def gather_and_cut(accelerator, dataset, loader, model):
    # [gather-and-cut]
    mine = torch.cat([model(batch) for batch in loader])

    # All of rank 0's rows, then all of rank 1's...
    outputs = accelerator.gather(mine)
    # ...so the filler is not at the end.
    outputs = outputs[: len(dataset)]
    # [end]
    return outputs


def for_metrics(accelerator, loader, model):
    # [for-metrics]
    steps = []
    for batch in loader:  # From accelerator.prepare.
        # The last step's filler is at its end, and is cut.
        rows = accelerator.gather_for_metrics(model(batch))
        steps.append(rows)
    outputs = torch.cat(steps)
    # [end]
    return outputs


def for_metrics_once(accelerator, loader, model):
    # [for-metrics-once]
    mine = []
    for step, batch in enumerate(loader, start=1):
        mine.append(model(batch))
        if step == len(loader):
            # Cut as if it were the last batch alone.
            rows = torch.cat(mine)
            outputs = accelerator.gather_for_metrics(rows)
    # [end]
    return outputs


def rank_0(token_loss, mask, log):
    # [rank-0]
    loss = token_loss[mask].mean()
    if dist.get_rank() == 0:
        log(loss=loss.item())  # It speaks for all.
    # [end]


def mean_of_means(token_loss, mask, log):
    # [mean-of-means]
    loss = token_loss[mask].mean()

    # Each rank has one vote, however few its tokens.
    dist.all_reduce(loss, op=dist.ReduceOp.AVG)
    log(loss=loss.item())
    # [end]


def pad_none(accelerator, input_ids, pad_id):
    # [pad-none]
    # [batch, length], and each rank has its own length.
    everyone = accelerator.gather(input_ids)
    tokens = (everyone != pad_id).sum()
    # [end]
    return tokens


def pad_maximum(accelerator, input_ids, pad_id, chosen_length):
    # [pad-maximum]
    spare = chosen_length - input_ids.shape[1]
    padded = torch.nn.functional.pad(
        input_ids, (0, spare), value=pad_id
    )
    everyone = accelerator.gather(padded)
    tokens = (everyone != pad_id).sum()
    # [end]
    return tokens


def pad_longest(accelerator, input_ids, pad_id):
    # [pad-longest]
    # This gathers the shapes first.
    padded = accelerator.pad_across_processes(
        input_ids, dim=1, pad_index=pad_id
    )
    everyone = accelerator.gather(padded)
    tokens = (everyone != pad_id).sum()
    # [end]
    return tokens


def early_stop(epochs, train, validate, chosen_patience):
    # [early-stop]
    losses = []
    for epoch in range(epochs):
        train()  # All-reduces the gradients.
        if dist.get_rank() == 0:
            losses.append(validate())
            best = losses.index(min(losses))
            if epoch - best >= chosen_patience:
                break  # The others train on.
    # [end]


def names(stats, log):
    # [names]
    # Calls pair up by order. No name is sent.
    for name, value in stats.items():
        dist.all_reduce(value, op=dist.ReduceOp.AVG)
        log(name, value.item())
    # [end]


def uneven(accelerator, stream, score):
    # [uneven]
    scores = []
    for batch in stream:
        mine = score(batch)
        # Hangs once another rank has run out.
        scores.append(accelerator.gather(mine))
    mean = torch.cat(scores).mean()
    # [end]
    return mean


def training(accelerator, stream, train):
    # [training]
    scores = []
    for batch in stream:
        # It all-reduces the gradients, and hangs
        # once another rank has run out.
        mine = train(batch)
        scores.append(accelerator.gather(mine))
    mean = torch.cat(scores).mean()
    # [end]
    return mean


def malformed(prompts, responses, table, weights, train):
    # [malformed]
    # zip() stops at the shorter list.
    for pair in zip(prompts, responses, strict=False):
        train(*pair)

    # Its shape, device and stride go unchecked.
    rewards = table[:, 0]
    dist.all_reduce(rewards, op=dist.ReduceOp.AVG)
    reward = (rewards * weights).sum() / weights.sum()
    # [end]
    return reward


def rounding(my_losses, dataset, chosen_dtype):
    # [float32 float64]
    total = my_losses.new_zeros((), dtype=chosen_dtype)
    for loss in my_losses:
        total += loss  # Rounds every time.
    dist.all_reduce(total)  # And again.
    mean = total / len(dataset)
    # [end]
    return mean


def all_ranks(mask):
    # [all-ranks]
    tokens = mask.sum()
    # Each tensor-parallel rank adds the same tokens.
    dist.all_reduce(tokens)
    # [end]
    return tokens


def data_ranks(mesh, mask):
    # [data-ranks]
    tokens = mask.sum()
    # The other slices of each sequence are left out.
    dist.all_reduce(tokens, group=mesh.get_group("dp"))
    # [end]
    return tokens


def one_copy(mesh, mask):
    # [one-copy]
    tokens = mask.sum()
    if mesh.get_local_rank("tp") > 0:
        tokens.zero_()  # Another rank has the same.
    dist.all_reduce(tokens)
    # [end]
    return tokens
