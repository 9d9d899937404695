"""Clipping gradients, and the two ways to finish a BatchNorm network."""

from minigrad.nn.utils.clipping import clip_grad_norm_
from minigrad.nn.utils.folding import fold_batch_norm
from minigrad.nn.utils.population import set_population_statistics
