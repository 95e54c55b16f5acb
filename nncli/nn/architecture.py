"""The `model` section of a config: which layers there are, and how they start."""

import math
from collections.abc import Callable, Sequence
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field

from nncli.base.layout import Layout
from nncli.base.options import ConfigPath, Count, NonNegative, Options
from nncli.nn.activations import IDENTITY, AnyActivation
from nncli.nn.initializers.base import AnyInitializer, AutoWeights
from nncli.nn.initializers.biases import AnyBiasInitializer, AutoBiases
from nncli.nn.layers.base import AnyLayer, Layer, Node, Stage, count_layers, flatten, place_all
from nncli.nn.layers.dense import Dense
from nncli.nn.layers.embeddings import Embeddings
from nncli.nn.layers.entry import InputStage
from nncli.nn.losses import AnyLoss
from nncli.nn.objective import Objective
from nncli.nn.thresholds import Threshold

MAX_LAYERS = 50_000
MAX_MEMBERS = 100
OUTPUT = "output"

Edit = Callable[[Layer, list[str]], dict[str, Any]]
"""From a config's entry, and the names of the nodes that it stands for, to its new options."""


class Input(Options):
    """What enters the first layer."""

    units: Count | None = None
    """The number of inputs, with categories one-hot; inferred from the data."""
    shape: Annotated[tuple[Count, ...], Field(min_length=2, max_length=3)] | None = None
    """[channels, height, width], or [channels, length] for a signal; inferred from the data."""
    activation: AnyActivation = IDENTITY
    """A function applied to the inputs."""

    @property
    def size(self) -> int | None:
        return math.prod(self.shape) if self.shape else self.units


class Init(Options):
    """The initialisers of every layer that names none of its own."""

    weights: AnyInitializer = AutoWeights.model_construct()
    """The method for weights."""
    biases: AnyBiasInitializer = AutoBiases.model_construct()
    """The method for biases."""


class Output(Options):
    """The last dense layer."""

    units: Count | None = None
    """One per class or target; inferred from the data."""
    activation: AnyActivation | None = None
    """Inferred from the loss or the task."""
    weights: AnyInitializer | None = None
    """The method for the initial weights; `model.init.weights` if left out."""
    biases: AnyBiasInitializer | None = None
    """The method for the initial biases; `model.init.biases` if left out."""
    lr_scale: NonNegative = 1.0
    """Multiplies this layer's learning rate; 0 freezes it."""
    bounded: bool = False
    """Predict no negative value for a target that had none in training, and with `exp` at most
    twice its greatest. It is on in the default model, and where the loss brings the `exp`."""
    omitted = ("bounded",)

    def layer(self) -> Layer:
        return Dense.model_construct(**dict(self))


def _units_alone(value: Any) -> Any:
    return {"units": value} if isinstance(value, str | int) else value


def _units_or_shape(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return {"units": value[0]} if len(value) == 1 else {"shape": value}
    return _units_alone(value)


def _within_limit(layers: list[Layer]) -> list[Layer]:
    if (count := count_layers(layers)) > MAX_LAYERS:
        raise ValueError(f"{count:,} layers are over the limit of {MAX_LAYERS:,}. Lower `repeat`.")
    return layers


class Architecture(Options):
    """The network."""

    input: Annotated[Input, BeforeValidator(_units_or_shape, int | list[int] | Input)] = (
        Input.model_construct()
    )
    """What enters the first layer; a number is short for its `units`, a list for its `shape`."""
    embeddings: Embeddings = Embeddings.model_construct()
    """Learnt vectors for the columns of a table, which enter the first layer too."""
    init: Init = Init.model_construct()
    """The initialisers of every layer that names none of its own."""
    layers: Annotated[list[AnyLayer], AfterValidator(_within_limit)] | None = None
    """The hidden layers. Left out, the default model sets the network and its training."""
    output: Annotated[Output, BeforeValidator(_units_alone, int | Output)] = (
        Output.model_construct()
    )
    """The last dense layer; a number is short for its `units`."""
    loss: AnyLoss | None = None
    """What training minimises; inferred from the output or the task."""
    ensemble: Annotated[Count, Field(le=MAX_MEMBERS)] = 1
    """How many such networks to train, each holding out other rows; their logits are averaged."""
    calibrate: bool = False
    """Rescale a classifier's logits so that its probabilities fit the validation rows, or a
    regression's `exp` output so that it adds up to the training targets."""
    threshold: Threshold = None
    """The probability from which a row counts as positive, or a goal that chooses it on held-out
    rows: `{maximize: f1}`, `{recall: 0.8}` or `{precision: 0.9}`."""
    weights_from: ConfigPath | None = None
    """A run or model file whose weights and preprocessing this run starts from."""

    @property
    def needs_shape(self) -> bool:
        """Whether some layer works on positions. Otherwise an image is a flat row."""
        return any(layer.needs_shape for layer in flatten(self.layers or []))

    def place(self, layout: Layout) -> list[Node]:
        """The network's stages with their shapes. The output must be resolved."""
        entry = InputStage(
            layout=layout,
            activation=self.input.activation,
            embeddings=self.embeddings,
            shape=self.input.shape,
        ).place()
        hidden = place_all(self.layers or [], "layers", entry.out_shape)
        output = self.output.layer().place(OUTPUT, [entry, *hidden][-1].out_shape)
        output.is_output = True
        return [entry, *hidden, output]

    @property
    def is_default(self) -> bool:
        """Whether, as written, it leaves the layers to the default model."""
        return self.layers is None and self.weights_from is None

    def objective(self) -> Objective:
        assert self.output.units and self.output.activation and self.loss
        return Objective(self.output.units, self.output.activation, self.loss)

    def weighted_layers(self) -> list[Layer]:
        """The layer of each weight site, as written, but for shortcuts. The output is the last."""
        layers = flatten([*(self.layers or []), self.output.layer()])
        return [layer for layer in layers if layer.methods()]

    def methods_of(self, layer: Stage) -> dict[str, Any]:
        """A layer's initialisers: its own, or else those of `init`."""
        shared = vars(self.init)
        return {key: method or shared[key] for key, method in layer.methods().items()}

    def left_to_auto(self, layer: Layer) -> set[str]:
        return {key for key, method in self.methods_of(layer).items() if method.type == "auto"}

    def edited(self, edit: Edit) -> Self:
        """With `edit` applied to each entry: those in blocks too, and the output."""

        def stack(layers: Sequence[Layer], prefixes: list[str]) -> list[Layer]:
            entries, first = [], 0
            for layer in layers:
                places = range(first, first := first + layer.repeat)
                names = [f"{prefix}.{place}" for prefix in prefixes for place in places]
                inner = {
                    option: stack(inside, [f"{name}.{option}" for name in names])
                    for option, inside in layer.stacks().items()
                }
                entries.append(layer.replace(**edit(layer, names), **inner))
            return entries

        model = self.replace(layers=stack(self.layers, ["layers"])) if self.layers else self
        output = edit(self.output.layer(), [OUTPUT])
        return model.replace(output=self.output.replace(**output)) if output else model
