import numpy as np

from roofpin.core.api.review import FitPrior
from roofpin.core.engine.job import Job
from roofpin.core.review.prior import fit_prior


def test_the_prior_is_recovered_despite_strays():
    random, covariance = np.random.default_rng(0), [[4, 1.5], [1.5, 1]]
    offsets = random.multivariate_normal([5, -3], covariance, 4000)
    offsets[:200] = random.uniform(-15, 15, (200, 2))
    prior = fit_prior(FitPrior(offsets, np.ones(4000)), Job())
    np.testing.assert_allclose(prior.mean, [5, -3], atol=0.1)
    np.testing.assert_allclose(prior.covariance, covariance, atol=0.3)


def test_one_offset_without_weight_still_has_an_ellipse():
    prior = fit_prior(FitPrior(np.array([[2.0, 1.0]]), np.zeros(1)), Job())
    np.testing.assert_allclose(prior.mean, [2, 1])
    assert np.linalg.eigvalsh(prior.covariance).min() > 0
