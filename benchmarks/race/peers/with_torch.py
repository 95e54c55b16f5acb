"""Eager PyTorch with fused Adam, and tensors sliced directly: a DataLoader would be slower."""

import itertools
import time

import torch
from torch import nn


def network(widths, after=None):
    layers = []
    for n_in, n_out in itertools.pairwise(widths[:-1]):
        layers += [nn.Linear(n_in, n_out), *(make() for make in after or [nn.ReLU])]
    model = nn.Sequential(*layers, nn.Linear(*widths[-2:]))
    for layer in model:
        if isinstance(layer, nn.Linear):
            nn.init.kaiming_uniform_(layer.weight)
            nn.init.zeros_(layer.bias)
    return model


def adam(parameters, lr=1e-3):
    return torch.optim.Adam(parameters, lr, fused=True)


def train_epoch(model, optimizer, x, y, batch, rates=None):
    for rows in torch.randperm(len(x)).split(batch):
        if rates:
            optimizer.param_groups[0]["lr"] = next(rates)
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(x.index_select(0, rows)), y[rows]).backward()
        optimizer.step()


def main():
    from job import read_job, report, scored_rows, shares

    job = read_job()
    torch.manual_seed(job.seed)
    model = network(job.widths)
    optimizer, rates = adam(model.parameters(), job.lr), iter((job.lr * shares(job)).tolist())
    x, y = torch.from_numpy(job.x), torch.from_numpy(job.y)

    @torch.inference_mode()
    def accuracy():
        rows, labels = map(torch.from_numpy, scored_rows(job))
        return (
            (torch.cat([model(part).argmax(1) for part in rows.split(2048)]) == labels)
            .numpy()
            .mean()
        )

    start, epochs = time.perf_counter(), 0
    while epochs < job.epochs and not (epochs and job.goal and accuracy() >= job.goal):
        train_epoch(model, optimizer, x, y, job.batch, rates)
        epochs += 1
    seconds = time.perf_counter() - start
    torch.save(model.state_dict(), "model.pt")
    report(seconds, epochs, accuracy())


if __name__ == "__main__":
    main()
