"""Weight methods whose spread is written down, or follows the layer's size as in the papers."""

from math import sqrt
from typing import Literal

from nncli.initializers import laws
from nncli.initializers.base import Independent, Site
from nncli.initializers.distributions import Distribution, Normal, TruncatedNormal, Uniform
from nncli.options import AnyCase, Positive

Mode = Literal["fan_in", "fan_out", "fan_avg"]
Shape = Literal["normal", "uniform", "truncated_normal"]


class VarianceScaling(Independent):
    """A variance of scale/fan: the general form of He's, Xavier's and LeCun's methods."""

    type: Literal["variance_scaling"] = "variance_scaling"
    scale: Positive = 1.0
    """The variance times the fan."""
    mode: AnyCase[Mode] = "fan_in"
    """Whether the fan is n_in, n_out or their mean."""
    distribution: AnyCase[Shape] = "normal"
    """The shape of the distribution."""
    gain: Positive = 1.0
    """Multiplies the standard deviation."""

    def formula(self, site: Site | None = None) -> str:
        fan = {"fan_in": "n_in", "fan_out": "n_out", "fan_avg": "(n_in+n_out)"}[self.mode]
        scale = self.scale * (2 if self.mode == "fan_avg" else 1)
        gain = "" if self.gain == 1 else f"{self.gain:.3g}·"
        if self.distribution == "uniform":
            return f"U(±{gain}√({3 * scale:g}/{fan}))"
        cut = "" if self.distribution == "normal" else " cut"
        return f"N({gain}√({scale:g}/{fan})){cut}"

    def law(self, site: Site) -> Distribution:
        fans = {"fan_in": site.n_in, "fan_out": site.n_out, "fan_avg": sum(site.shape) / 2}
        std = self.gain * sqrt(self.scale / fans[self.mode])
        if self.distribution == "uniform":
            return Uniform.with_std(std)
        return Normal(std) if self.distribution == "normal" else TruncatedNormal(std)


class Published(Independent):
    """The papers' forms: Glorot and Bengio 2010, He et al. 2015, LeCun et al. 1998."""

    type: Literal[
        "xavier_normal",
        "xavier_uniform",
        "glorot_normal",
        "glorot_uniform",
        "he_normal",
        "he_uniform",
        "kaiming_normal",
        "kaiming_uniform",
        "lecun_normal",
        "lecun_uniform",
    ]
    gain: Positive = 1.0
    """Multiplies the standard deviation."""

    def general(self) -> VarianceScaling:
        author, distribution = self.type.split("_")
        return VarianceScaling.model_construct(
            scale=2.0 if author in ("he", "kaiming") else 1.0,
            mode="fan_avg" if author in ("xavier", "glorot") else "fan_in",
            distribution=distribution,
            gain=self.gain,
        )

    def formula(self, site: Site | None = None) -> str:
        return self.general().formula()

    def law(self, site: Site) -> Distribution:
        return self.general().law(site)


class NormalWeights(laws.NormalLaw, Independent):
    """A normal distribution of your choice."""

    type: Literal["normal"] = "normal"


class TruncatedNormalWeights(laws.NormalLaw, Independent):
    """A normal without its tails beyond two deviations."""

    type: Literal["truncated_normal"] = "truncated_normal"

    def formula(self, site: Site | None = None) -> str:
        return f"{super().formula()} cut"

    def law(self, site: Site) -> Distribution:
        return TruncatedNormal(self.std, self.mean)


class UniformWeights(laws.UniformLaw, Independent):
    """A uniform distribution of your choice."""

    type: Literal["uniform"] = "uniform"
