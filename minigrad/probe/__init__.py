"""Looking inside a model."""

from minigrad.probe.recorder import Recorder
