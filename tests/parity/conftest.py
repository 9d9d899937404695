import sys
from pathlib import Path
from types import ModuleType

sys.path.insert(0, str(Path(__file__).parent))  # for comparison.py
# It describes compiled operators, which PyPI's torchvision cannot load beside a CPU-only PyTorch.
sys.modules["torchvision._meta_registrations"] = ModuleType("skipped")
