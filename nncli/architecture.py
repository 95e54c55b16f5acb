"""The `model` section of a config: which layers there are, and how they start."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from nncli.activations import IDENTITY, AnyActivation
from nncli.data.rows import Layout
from nncli.initializers import AnyBiasInitializer, AnyInitializer, AutoBiases, AutoWeights, Site
from nncli.layers import AnyLayer, Dense, Layer, Node, count_layers
from nncli.layers.base import place_all
from nncli.layers.embeddings import Embeddings
from nncli.layers.entry import Entry
from nncli.losses import AnyLoss
from nncli.objective import Objective
from nncli.options import ConfigPath, Count, NonNegative, Options

MAX_LAYERS = 50_000
MAX_MEMBERS = 100


class Input(Options):
    """What enters the first layer."""

    units: Count | None = None
    """The number of inputs, with categories one-hot; inferred from the data."""
    activation: AnyActivation = IDENTITY
    """A function applied to the inputs."""


class Init(Options):
    """How every dense layer starts that names no method of its own."""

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
    """How the weights start; `model.init.weights` if left out."""
    biases: AnyBiasInitializer | None = None
    """How the biases start; `model.init.biases` if left out."""
    lr_scale: NonNegative = 1.0
    """Multiplies this layer's learning rate; 0 freezes it."""


def _units_alone(value: Any) -> Any:
    return {"units": value} if isinstance(value, str | int) else value


def _within_limit(layers: list[Layer]) -> list[Layer]:
    if (count := count_layers(layers)) > MAX_LAYERS:
        raise ValueError(f"{count:,} layers are over the limit of {MAX_LAYERS:,}. Lower `repeat`.")
    return layers


class Architecture(Options):
    """The network."""

    input: Annotated[Input, BeforeValidator(_units_alone, int | Input)] = Input.model_construct()
    """What enters the first layer; a number is short for its `units`."""
    embeddings: Embeddings = Embeddings.model_construct()
    """Learnt vectors for the columns of a table, which enter the first layer too."""
    init: Init = Init.model_construct()
    """How every dense layer starts that names no method of its own."""
    layers: Annotated[list[AnyLayer], AfterValidator(_within_limit)] | None = None
    """The hidden layers. Left out, the default recipe chooses the network and its training."""
    output: Annotated[Output, BeforeValidator(_units_alone, int | Output)] = (
        Output.model_construct()
    )
    """The last dense layer; a number is short for its `units`."""
    loss: AnyLoss | None = None
    """What training minimises; inferred from the output or the task."""
    ensemble: Annotated[Count, Field(le=MAX_MEMBERS)] = 1
    """How many such networks to train, each holding out other rows; their logits are averaged."""
    calibrate: bool = False
    """Rescale a classifier's logits so that its probabilities fit the validation rows."""
    weights_from: ConfigPath | None = None
    """A run or model file whose weights and preprocessing this run starts from."""

    def place(self, layout: Layout) -> list[Node]:
        """The network's stages with their widths. The output must be resolved."""
        stage = Entry(layout=layout, activation=self.input.activation, embeddings=self.embeddings)
        entry = stage.place()
        hidden = place_all(self.layers or [], "layers", entry.n_out)
        output = Dense(**dict(self.output)).place("output", [entry, *hidden][-1].n_out)
        return [entry, *hidden, output]

    def objective(self) -> Objective:
        assert self.output.units and self.output.activation and self.loss
        return Objective(self.output.units, self.output.activation, self.loss)


def walk(nodes: Sequence[Node]) -> Iterator[Node]:
    """Every stage in order, those inside residual blocks too."""
    for node in nodes:
        yield from node.walk()


def dense_sites(nodes: Sequence[Node]) -> Iterator[tuple[Node, Dense, Site]]:
    """Every dense layer, the output last, with what its initialisers may know of it."""
    source: Any = IDENTITY
    for node in walk(nodes):
        if isinstance(layer := node.spec, Dense):
            yield node, layer, Site(node.n_in, node.n_out, node.is_output, layer.activation, source)
        source = getattr(layer, "activation", source)
