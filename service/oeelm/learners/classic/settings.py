"""The options of the papers' learner. The defaults are those of Auerbach et al."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from oeelm.learners.population import Regime

Share = Annotated[float, Field(ge=0, le=1)]


class Settings(BaseModel):
    """Each option, with its range and the papers' symbol for it."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    inputs: int = Field(ge=1)
    """m."""
    features: int = Field(default=100, ge=1)
    """n, not counting the bias."""
    regime: Regime = "evolution"
    """Features stay, are replaced by random ones, or are replaced by mutants of useful ones."""
    archive: bool = False
    """Now and then, make the most useful feature safe from replacement."""
    seed: int = Field(default=0, ge=0)

    match: Share | tuple[Share, Share] = 0.6
    """beta: the share of bits that must match a unit's prototype, or a range to draw it from."""
    learning_rate: float = Field(default=0.1, gt=0, le=1)
    """gamma, the effective step of the readout."""
    norm_decay: Share = 0.999
    """alpha_lambda, of the average squared norm that divides the step."""

    tester: Literal["trace", "magnitude", "step_size"] = "trace"
    """What decides that a feature is useless."""
    utility_decay: Share = 0.9
    """alpha_u, of the trace tester."""
    maturity: int = Field(default=2, ge=0, lt=2**63)
    """The age, in samples, from which the magnitude tester may replace a feature."""
    replacement_rate: Share = 0.005
    """rho: the share of features replaced at each sample."""
    mutation_rate: Share = 0.1
    """p_mutate: the chance that each weight of a child changes sign."""

    archive_rate: Share = 1e-6
    """The chance at each sample that a feature is archived, divided by `features`."""
    archive_limit: int | None = Field(default=None, ge=1)
    """The size past which the archive lets its oldest member go. With None it only grows."""

    backpropagation: bool = False
    """Train the input weights too, by the sign of the error."""
    backpropagation_rate: float = Field(default=0.01, gt=0)
    """eta_input."""
    inheritance: Literal["darwinian", "lamarckian"] = "darwinian"
    """A child gets the weights that its parent was born with, or its trained ones."""

    target_frequency: Share | None = None
    """Move each threshold until its unit fires at this share of the samples."""
    frequency_decay: Share = 0.99
    """Of the running estimate of that share."""
    threshold_step: float = Field(default=0.0025, gt=0)
    """How far a threshold moves at a sample."""
    target_density: Share | None = None
    """Flip weights until this share of the units fires at each sample."""
    density_rate: Share = 1e-4
    """The chance of one flip, at a sample whose density is off target."""
    protected: float = Field(default=0.0, ge=0, lt=1)
    """The most useful share of the features, which these two adaptations leave alone."""

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if isinstance(self.match, tuple) and self.match[0] > self.match[1]:
            raise ValueError("the range of match must give its lower end first")
        if self.archive_limit is not None and not self.archive:
            raise ValueError("archive_limit needs archive=True")
        if self.inheritance == "lamarckian" and not self.backpropagation:
            raise ValueError('inheritance="lamarckian" needs backpropagation=True')
        if self.protected and self.target_frequency is None and self.target_density is None:
            raise ValueError("protected needs target_frequency or target_density")
        return self
