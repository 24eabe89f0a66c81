"""The same jobs with rankwise, as the page shows them."""

import rankwise as rw


def last_batch(group, dataset, loader, score):
    # [last-batch]
    evaluation = rw.Evaluation(group, size=len(dataset))
    for batch in loader:
        rows = evaluation.batch(batch["id"])
        rows.mean("score", score(batch))
    mean = evaluation.finish().metrics["score"]
    # [end]
    return mean


def order(group, dataset, loader, model):
    # [order]
    evaluation = rw.Evaluation(group, size=len(dataset))
    for batch in loader:
        rows = evaluation.batch(batch["id"])
        rows.collect("output", model(batch))

    # In dataset order, or an error that lists the gaps.
    outputs = evaluation.finish().rows["output"]
    # [end]
    return outputs


def means(group, token_loss, mask, log):
    # [means]
    metrics = rw.Metrics(group)
    metrics.mean("loss", token_loss, mask=mask)

    # Sums and counts travel. It divides once.
    log(loss=metrics.sync()["loss"])
    # [end]


def shapes(metrics, input_ids, pad_id):
    # [shapes]
    # Each rank counts its own. No token travels.
    metrics.sum("tokens", input_ids != pad_id)
    tokens = metrics.sync()["tokens"]
    # [end]
    return tokens


def early_stop(metrics, epochs, train, validate, chosen_patience):
    # [early-stop]
    stopping = rw.EarlyStopping("loss", patience=chosen_patience)
    for _ in range(epochs):
        train()
        metrics.mean("loss", validate())
        stopping.update(metrics.sync())
        if stopping.should_stop:
            break  # On every rank at once.
    # [end]


def names(metrics, stats, log):
    # [names]
    for name, value in stats.items():
        metrics.mean(name, value)
    # One exchange, matched by name.
    for name, value in metrics.sync().items():
        log(name, value)
    # [end]


def uneven(group, stream, score):
    # [uneven]
    evaluation = rw.Evaluation(group)
    for batch in stream:
        rows = evaluation.batch(batch["id"])
        rows.mean("score", score(batch))
    # The only call that communicates.
    mean = evaluation.finish().metrics["score"]
    # [end]
    return mean


def training(group, stream, train, any_batch):
    # [training]
    evaluation = rw.Evaluation(group)
    lockstep = rw.Lockstep(group)
    batch = next(stream, None)
    while lockstep.next(batch is not None):
        if lockstep.filler:
            train(any_batch, weight=0)
        else:
            rows = evaluation.batch(batch["id"])
            rows.mean("score", train(batch, weight=1))
        batch = next(stream, None)
    mean = evaluation.finish().metrics["score"]
    # [end]
    return mean


def malformed(group, metrics, prompts, responses, table, weights):
    # [malformed]
    rewards = table[:, 0]
    check = rw.StepCheck(group, batch_size=len(prompts))
    check.field("responses", responses)
    check.scores("rewards", rewards)
    check.run()  # Raises on every rank, or on none.

    # Any device and any stride will do.
    metrics.mean("reward", rewards, weight=weights)
    # [end]


def rounding(metrics, my_losses):
    # [rounding]
    for loss in my_losses:
        metrics.mean("loss", loss)  # Never rounds.
    mean = metrics.sync()["loss"]  # Rounds once.
    # [end]
    return mean


def replicas(group, mesh, mask):
    # [replicas]
    # Tokens differ along these two dimensions.
    shard = rw.shard_of(mesh, "dp", "cp")
    metrics = rw.Metrics(group, shard=shard)
    metrics.sum("tokens", mask)
    tokens = metrics.sync()["tokens"]
    # [end]
    return tokens
