"""Weight methods whose spread follows the layer's size, as in the papers."""

from math import sqrt
from typing import Literal

from nncli.base.options import AnyCase, Positive
from nncli.nn.initializers.base import Initializer, Site
from nncli.nn.initializers.distributions import Distribution, Normal, TruncatedNormal, Uniform

Mode = Literal["fan_in", "fan_out", "fan_avg"]
DistributionName = Literal["normal", "uniform", "truncated_normal"]


class VarianceScaling(Initializer):
    """A variance of scale/fan: the general form of He's, Xavier's and LeCun's methods."""

    type: Literal["variance_scaling"] = "variance_scaling"
    scale: Positive = 1.0
    """The variance times the fan."""
    mode: AnyCase[Mode] = "fan_in"
    """Whether the fan is n_in, n_out or their mean."""
    distribution: AnyCase[DistributionName] = "normal"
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

    def distribution_at(self, site: Site) -> Distribution:
        fan_avg = (site.n_in + site.fan_out) / 2
        fan = {"fan_in": site.n_in, "fan_out": site.fan_out, "fan_avg": fan_avg}[self.mode]
        std = self.gain * sqrt(self.scale / fan)
        if self.distribution == "uniform":
            return Uniform(-sqrt(3) * std, sqrt(3) * std)
        return Normal(std) if self.distribution == "normal" else TruncatedNormal(std)


class Published(Initializer):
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

    def distribution_at(self, site: Site) -> Distribution:
        return self.general().distribution_at(site)
