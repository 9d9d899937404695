"""Gradients as values, ops of your own, and gradient checks."""

from minigrad.autograd.anomaly import AnomalyError, detect_anomaly, set_detect_anomaly
from minigrad.autograd.checks import GradcheckError, gradcheck, gradgradcheck
from minigrad.autograd.checks.layer import LayerReport, layercheck
from minigrad.autograd.function import Function
from minigrad.compat.typed import Variable
from minigrad.engine.gradients import backward, grad
