"""The emissions of hmmlearn's models, whether they were fitted or set by hand."""

from typing import Any

import numpy as np

from chainbound.errors import InputError
from chainbound.hidden.emissions.base import Emission
from chainbound.hidden.emissions.categorical import Categorical
from chainbound.hidden.emissions.gaussian import Gaussian
from chainbound.hidden.emissions.mixture import GaussianMixture
from chainbound.hidden.emissions.poisson import Poisson


def emission_of(model: Any) -> Emission:
    kinds = {kind.__name__ for kind in type(model).__mro__}
    if "CategoricalHMM" in kinds:
        return Categorical(model.emissionprob_)
    if "GaussianHMM" in kinds:
        return Gaussian(model.means_, _covariances(model))
    if "GMMHMM" in kinds:
        return GaussianMixture(model.weights_, model.means_, _mixture_covariances(model))
    if "PoissonHMM" in kinds and np.shape(model.lambdas_)[1:] in ((), (1,)):
        rates = model.lambdas_
        return Poisson(rates.squeeze(axis=1) if getattr(rates, "ndim", 1) == 2 else np.ravel(rates))
    raise InputError(f"This {type(model).__name__} has no counterpart. Build an HMM with LogLikelihoods instead.")


def _covariances(model: Any) -> Any:
    """From the stored form: `covars_` works only once the model has seen data, and misshapes spherical ones."""
    stored = model._covars_
    if model.covariance_type == "spherical":
        return np.reshape(stored, (model.n_components, -1))[:, 0]
    return np.tile(stored, (model.n_components, 1, 1)) if model.covariance_type == "tied" else stored


def _mixture_covariances(model: Any) -> Any:
    """There, tied ones are shared within each state."""
    stored = np.asarray(model.covars_)
    return stored[:, None].repeat(model.n_mix, axis=1) if model.covariance_type == "tied" else stored
