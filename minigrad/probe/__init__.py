"""Looking inside a model. Each result prints as text, and displays in Jupyter."""

from minigrad.probe.graphs import Graph, graph
from minigrad.probe.mistakes import Finding, Findings, lint
from minigrad.probe.recorder import Recorder, side_by_side
from minigrad.probe.summaries import Summary, summary
