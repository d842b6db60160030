"""The public names, which `uijax` imports when one of them is first used."""

from uijax.inference.em import EM
from uijax.inference.empirical_gibbs import Gibbs
from uijax.inference.gradient import Gradient
from uijax.inference.joint_map import MAP
from uijax.inference.method import Method
from uijax.inference.monte_carlo_em import MonteCarloEM, StochasticApproximationEM, StochasticEM
from uijax.inference.status import Status
from uijax.inference.variational import Newton, Posterior, Variational
from uijax.model.data import Data
from uijax.model.inputs import Expansion, Filtered, Input, Known, Stationary, Subspace, Unseen
from uijax.model.kernels import DC, SS, TC, DiagonalKernel, Flat, Independent, Kernel, White
from uijax.model.model import Model
from uijax.model.noise import Autoregressive, Gaussian, Laplace, Noise, Student
from uijax.model.nonlinearities import Basis, GaussianProcess, Polynomial, SquaredExponential
from uijax.model.parametric import DeadZone, Parametric, Saturation
from uijax.model.systems import Rational, System
from uijax.montecarlo.batch import batch
from uijax.montecarlo.config import read_study
from uijax.montecarlo.devices import join_machines, use_all_cores
from uijax.montecarlo.estimator import Estimator
from uijax.montecarlo.random import random_system
from uijax.montecarlo.record import Record
from uijax.montecarlo.results import StudyResults, load_study
from uijax.montecarlo.runner import run_study
from uijax.montecarlo.scenario import Scenario
from uijax.montecarlo.study import Study
from uijax.problems.blind import blind, piecewise_constant, sinusoids
from uijax.problems.cascade import cascade
from uijax.problems.errors_in_variables import errors_in_variables
from uijax.problems.fir import fir
from uijax.problems.general import ConvergenceWarning, fit, log_evidence
from uijax.problems.hammerstein import hammerstein
from uijax.problems.output_error import output_error
from uijax.results.draws import Draws, gibbs_sampler, sample
from uijax.results.fit import Fit
from uijax.results.storage import load

__all__ = [
    "DC",
    "EM",
    "MAP",
    "SS",
    "TC",
    "Autoregressive",
    "Basis",
    "ConvergenceWarning",
    "Data",
    "DeadZone",
    "DiagonalKernel",
    "Draws",
    "Estimator",
    "Expansion",
    "Filtered",
    "Fit",
    "Flat",
    "Gaussian",
    "GaussianProcess",
    "Gibbs",
    "Gradient",
    "Independent",
    "Input",
    "Kernel",
    "Known",
    "Laplace",
    "Method",
    "Model",
    "MonteCarloEM",
    "Newton",
    "Noise",
    "Parametric",
    "Polynomial",
    "Posterior",
    "Rational",
    "Record",
    "Saturation",
    "Scenario",
    "SquaredExponential",
    "Stationary",
    "Status",
    "StochasticApproximationEM",
    "StochasticEM",
    "Student",
    "Study",
    "StudyResults",
    "Subspace",
    "System",
    "Unseen",
    "Variational",
    "White",
    "batch",
    "blind",
    "cascade",
    "errors_in_variables",
    "fir",
    "fit",
    "gibbs_sampler",
    "hammerstein",
    "join_machines",
    "load",
    "load_study",
    "log_evidence",
    "output_error",
    "piecewise_constant",
    "random_system",
    "read_study",
    "run_study",
    "sample",
    "sinusoids",
    "use_all_cores",
]
