"""The BatchNorm lab: each claim about BN is one experiment, with a verdict computed from its data.

from minigrad import lab

result = lab.run("placement")  # or a module of your own, copied from lab/experiments/
print(result)
result.figure()

lab.compare({"BN": make_bn, "LayerNorm": make_layer_norm}, data)  # a question of your own
"""

from minigrad.lab.bench import MARGIN, Bench
from minigrad.lab.comparison import compare
from minigrad.lab.examples import Examples
from minigrad.lab.experiments import NAMES
from minigrad.lab.findings import Check, Findings, spread, together
from minigrad.lab.judging import FACTOR, beats, difference, keeps_up
from minigrad.lab.networks import WIDTH, initialize, mlp, plain_and_bn
from minigrad.lab.result import Result
from minigrad.lab.runner import run
from minigrad.lab.sweep import Sweep, plot_sweep
from minigrad.lab.training import (
    Array,
    Run,
    Runs,
    accuracy,
    constant,
    cosine,
    ever_wider,
    falling,
    predict,
    set_population_statistics,
    train,
    weight_gradients,
)
from minigrad.lab.tuning import RATES, WIDE_RATES, runs, tune, tuned_runs, tuning_bench
