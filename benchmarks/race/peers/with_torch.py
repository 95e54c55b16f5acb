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


class WithMuon(torch.optim.Adam):
    """PyTorch's own Muon computes in bfloat16, which is slow on most processors."""

    def __init__(self, model, lr, direction):
        matrices = [layer.weight for layer in model[:-1] if isinstance(layer, nn.Linear)]
        self.velocities = {matrix: torch.zeros_like(matrix) for matrix in matrices}
        self.direction = direction
        others = [each for each in model.parameters() if each not in self.velocities]
        super().__init__(others, lr, betas=(0.9, 0.95), fused=True)

    @torch.no_grad()
    def step(self):
        super().step()
        for matrix, velocity in self.velocities.items():
            ahead = matrix.grad.add_(velocity.mul_(0.9).add_(matrix.grad), alpha=0.9)
            matrix.sub_(
                self.direction(ahead, *matrix.shape[::-1]), alpha=self.param_groups[0]["lr"]
            )
            matrix.grad = None


def train_epoch(model, optimizer, x, y, batch, rates=None, smoothing=0.0):
    for rows in torch.randperm(len(x)).split(batch):
        if rates:
            optimizer.param_groups[0]["lr"] = next(rates)
        optimizer.zero_grad()
        logits = model(x.index_select(0, rows))
        nn.functional.cross_entropy(logits, y[rows], label_smoothing=smoothing).backward()
        optimizer.step()


def main():
    from job import muon_step, read_job, report, scored_rows, shares

    job = read_job()
    torch.manual_seed(job.seed)
    model = network(job.widths)
    optimizer = WithMuon(model, job.lr, muon_step) if job.muon else adam(model.parameters(), job.lr)
    rates = iter((job.lr * shares(job)).tolist())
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
        train_epoch(model, optimizer, x, y, job.batch, rates, job.smoothing)
        epochs += 1
    seconds = time.perf_counter() - start
    torch.save(model.state_dict(), "model.pt")
    report(seconds, epochs, accuracy())


if __name__ == "__main__":
    main()
