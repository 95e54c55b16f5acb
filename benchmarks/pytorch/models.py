"""Small models of each family, written the ways that people write them, and tasks for them."""

from functools import cache
from random import Random

import torch
from sklearn.datasets import load_digits
from torch import Tensor, nn
from torch.nn import functional

TOKENS, LENGTH, ROWS = 12, 8, 1797
TASKS = {
    "mlp": ("digits", "teacher", "rings"),
    "cnn": ("images",),
    "resnet": ("images",),
    "transformer": ("commonest", "next_token"),
    "recurrent": ("strokes", "commonest", "next_token", "sums"),
}
OUTPUTS = {"teacher": 1, "rings": 1, "sums": 1, "commonest": 4, "next_token": TOKENS}


@cache
def task(name: str) -> tuple[Tensor, Tensor]:
    with torch.random.fork_rng():
        torch.manual_seed(0)
        x, tokens = torch.randn(ROWS, LENGTH), torch.randint(TOKENS, (ROWS, LENGTH))
        if name == "teacher":
            y = torch.tanh(x @ torch.randn(LENGTH, 6) / 2) @ torch.randn(6, 1)
            return x, y / y.std()
        if name == "rings":
            return x[:, :3], (x[:, :3].norm(dim=1, keepdim=True) > 1.54).float()
        if name == "sums":
            return x[..., None], x[:, ::2].sum(1, keepdim=True) / 2
        if name == "commonest":
            return tokens, functional.one_hot(tokens % 4).sum(1).argmax(1)
        if name == "next_token":
            following = torch.randperm(TOKENS)
            for place in range(1, LENGTH):
                follows = torch.rand(ROWS) < 0.85
                tokens[follows, place] = following[tokens[follows, place - 1]]
            return tokens[:, :-1], tokens[:, 1:]
        digits, order = load_digits(), torch.randperm(ROWS)
    shape = {"digits": (64,), "images": (1, 8, 8), "strokes": (8, 8)}[name]
    pixels = (torch.tensor(digits.data, dtype=torch.float32) - 5) / 6
    return pixels.view(-1, *shape)[order], torch.tensor(digits.target)[order]


class Model(nn.Module):
    """A body and a head, with places for mistakes between and after them."""

    def __init__(self, body: nn.Module, width: int, outputs: int) -> None:
        super().__init__()
        self.body, self.between = body, nn.Identity()
        self.head, self.after = nn.Linear(width, outputs), nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        y = self.after(self.head(self.between(self.body(x))))
        return y.transpose(1, 2) if y.ndim == 3 else y


class Residual(nn.Module):
    def __init__(self, width: int, has_norm: bool) -> None:
        super().__init__()
        self.convs = nn.ModuleList(nn.Conv2d(width, width, 3, padding=1) for _ in range(2))
        self.norms = nn.ModuleList(
            (nn.BatchNorm2d if has_norm else nn.Identity)(width) for _ in "ab"
        )

    def forward(self, x: Tensor) -> Tensor:
        y = self.norms[1](self.convs[1](self.norms[0](self.convs[0](x)).relu_()))
        y += x
        return functional.relu(y)


class Attention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm, self.qkv = nn.LayerNorm(width), nn.Linear(width, 3 * width)
        self.mlp = nn.Sequential(nn.Linear(width, width), nn.GELU(), nn.Linear(width, width))

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        q, k, v = self.qkv(self.norm(x)).chunk(3, dim=-1)
        x = x + (q @ k.transpose(1, 2) / k.shape[-1] ** 0.5 + mask).softmax(-1) @ v
        return x + self.mlp(x)


class Transformer(nn.Module):
    def __init__(self, draw: Random, width: int, is_pooled: bool) -> None:
        super().__init__()
        self.is_pooled, self.embedding = is_pooled, nn.Embedding(TOKENS, width)
        self.positions = nn.Parameter(0.02 * torch.randn(LENGTH, width))
        depth, is_first = draw.choice([1, 1, 2]), draw.random() < 0.5
        if draw.random() < 0.4:
            self.blocks = nn.ModuleList(Attention(width) for _ in range(depth))
        else:
            dropout = draw.choice([0, 0.1])
            layer = nn.TransformerEncoderLayer(
                width, 2, 2 * width, dropout, batch_first=True, norm_first=is_first
            )
            encoder = nn.TransformerEncoder(layer, depth, enable_nested_tensor=False)
            self.blocks = nn.ModuleList([encoder])

    def forward(self, tokens: Tensor) -> Tensor:
        x = self.embedding(tokens) + self.positions[: tokens.shape[1]]
        for block in self.blocks:
            x = block(x, nn.Transformer.generate_square_subsequent_mask(tokens.shape[1]))
        return x.mean(1) if self.is_pooled else x


class Recurrent(nn.Module):
    def __init__(self, draw: Random, width: int, x: Tensor, is_pooled: bool) -> None:
        super().__init__()
        self.is_pooled = is_pooled
        self.embedding = nn.Identity() if x.is_floating_point() else nn.Embedding(TOKENS, 8)
        kind, inputs = draw.choice([nn.LSTM, nn.LSTM, nn.GRU]), x.shape[-1] if x.ndim == 3 else 8
        self.rnn = kind(inputs, width, draw.choice([1, 1, 2]), batch_first=True)

    def forward(self, x: Tensor) -> Tensor:
        states, _ = self.rnn(self.embedding(x))
        return states[:, -1] if self.is_pooled else states


def build(family: str, name: str, draw: Random) -> Model:
    x, width, layers = task(name)[0], draw.choice([16, 24, 32]), []
    activation = draw.choice([nn.ReLU, lambda: nn.ReLU(inplace=True), nn.GELU, nn.Tanh, nn.SiLU])
    has_norm, outputs = draw.random() < 0.35, OUTPUTS.get(name, 10)
    if family == "transformer":
        return Model(Transformer(draw, width, name != "next_token"), width, outputs)
    if family == "recurrent":
        return Model(Recurrent(draw, width, x, name != "next_token"), width, outputs)
    if family == "mlp":
        norm, width = draw.choice([nn.BatchNorm1d, nn.LayerNorm]), 2 * width
        for index in range(draw.randint(1, 6)):
            layers += [nn.Linear(width if index else x.shape[1], width)]
            layers += [norm(width)] * has_norm + [activation()]
        return Model(nn.Sequential(*layers), width, outputs)
    width = draw.choice([4, 6, 8])
    layers = [nn.Conv2d(1, width, 3, padding=1), activation(), nn.MaxPool2d(2)]
    for _ in range(draw.randint(1, 3 if family == "cnn" else 2)):
        if family == "resnet":
            layers += [Residual(width, has_norm)]
        else:
            layers += [nn.Conv2d(width, width, 3, padding=1)]
            layers += [nn.BatchNorm2d(width)] * has_norm + [activation()]
    return Model(nn.Sequential(*layers, nn.Flatten()), 16 * width, outputs)
