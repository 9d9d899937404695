"""The mistakes that beginners make, and what each is told."""

import numpy as np
import pytest

import minigrad
from minigrad import nn, optim, probe
from minigrad.autograd import gradcheck
from minigrad.nn import functional as F
from minigrad.vision import datasets, transforms

X, IMAGES, LABELS = minigrad.ones(8, 784), minigrad.ones(8, 1, 28, 28), minigrad.arange(8)


class Net(nn.Module):
    def __init__(self, width=100, norm=nn.BatchNorm1d):
        self.body = nn.Sequential(nn.Linear(784, 100), norm(width), nn.ReLU())
        self.head = nn.Linear(100, 10)

    def forward(self, x):
        return self.head(self.body(x))


def message(kind, function, *args):
    with pytest.raises(kind) as caught:
        function(*args)
    return str(caught.value)


def says(text, *parts):
    assert all(part in text for part in parts), text


def test_images_that_were_not_flattened():
    text = message(RuntimeError, Net(), IMAGES)
    assert text.startswith("in layer 'body.0', Linear(in_features=784") and text.count("layer") == 1
    says(text, "(8, 1, 28, 28)", "expected (..., 784)", "Flatten")


def test_layers_whose_sizes_do_not_meet():
    says(message(RuntimeError, Net(width=50), X), "'body.1'", "(8, 100)", "(50,)")
    says(message(ValueError, Net(norm=nn.BatchNorm2d), X), "'body.1'", "(8, 100)", "(N, C, H, W)")
    conv = nn.Sequential(nn.Conv2d(3, 4, 3))
    says(message(RuntimeError, conv, IMAGES), "layer '0'", "(8, 1, 28, 28)", "(N, 3, H, W)")
    says(message(RuntimeError, nn.Conv2d(1, 4, 3), IMAGES[:, 0]), "got (8, 28, 28)", "unsqueeze(1)")


def test_predicting_one_example_in_training_mode():
    says(message(ValueError, Net(), X[:1]), "'body.1'", "(1, 100)", "model.eval()", "drop_last")


def test_data_straight_from_numpy():
    array = np.ones((8, 784))
    says(message(TypeError, Net(), array), "'body.0'", "ndarray", "minigrad.tensor(")
    says(message(RuntimeError, Net(), minigrad.tensor(array)), "'body.0'", "float64", ".float()")
    says(message(RuntimeError, Net(), X.to(minigrad.uint8)), "'body.0'", "uint8", ".float()")


def test_labels_of_the_wrong_kind():
    scores = Net()(X)
    says(message(RuntimeError, F.cross_entropy, scores, LABELS.float()), "float32", ".long()")
    says(message(IndexError, F.cross_entropy, scores, LABELS + 3), "10 is out", "0 to 9")
    says(message(RuntimeError, F.cross_entropy, scores, LABELS[:, None]), "(8,)", "(8, 1)")
    says(message(RuntimeError, F.cross_entropy, LABELS, scores), "scores first")


def test_backward_from_what_is_no_loss():
    says(message(RuntimeError, Net()(X).backward), "(8, 10)", ".mean()")
    accuracy = (Net()(X).argmax(1) == LABELS).float().mean()
    says(message(RuntimeError, accuracy.backward), "does not require grad", "argmax")


def test_the_training_loop_in_the_wrong_order():
    model = Net()
    first, second = (F.cross_entropy(model(X), LABELS) for _ in range(2))
    first.backward()
    says(message(RuntimeError, first.backward), "second time", "forward pass again")
    optim.SGD(model.parameters(), lr=0.1).step()
    says(message(RuntimeError, second.backward), "Linear", "optimizer's step", "backward before")


def test_forgetting_to_leave_the_graph():
    w = minigrad.ones(3, requires_grad=True)
    says(message(RuntimeError, w.sub_, 0.1), "no_grad()")
    says(message(RuntimeError, (w * 2).numpy), ".detach().numpy()")


def test_layers_in_a_plain_list():
    class Listed(nn.Module):
        def __init__(self):
            self.layers = [nn.Linear(784, 10)]

        def forward(self, x):
            return self.layers[0](x)

    says(message(ValueError, optim.SGD, Listed().parameters()), "nn.ModuleList")
    says(repr(probe.lint(Listed(), X)), "layers[0]", "nn.ModuleList")
    says(message(TypeError, nn.Sequential, Listed().layers), "Sequential(*layers)")


def test_a_module_used_as_a_function():
    says(message(TypeError, nn.ReLU, X), "nn.ReLU()(")
    says(message(TypeError, nn.CrossEntropyLoss, Net()(X), LABELS), "nn.CrossEntropyLoss()(")
    says(message(TypeError, nn.Sequential, nn.ReLU), "ReLU(), with parentheses")
    says(message(TypeError, optim.SGD, Net().parameters), "model.parameters()")
    says(message(ValueError, Net().train, X), "does not fit a model")


def test_slips_of_python():
    class Forgetful(nn.Module):
        def forward(self, x):
            x.relu()

    says(message(TypeError, nn.Sequential(Forgetful(), nn.ReLU()), X), "does forward return")
    says(message(TypeError, nn.Linear, 784 / 2, 10), "392.0", "//")
    says(message(TypeError, minigrad.cat, X, X), "cat([a, b])")


def test_the_wrong_thing_passed_along():
    says(message(TypeError, Net(), [X, LABELS]), "for x, y in loader")
    says(message(ValueError, Net().eval(), X[0]), "'body.1'", "unsqueeze(0)")
    says(message(TypeError, Net().load_state_dict, "net.pt"), "minigrad.load(path)")
    says(message(TypeError, nn.Sequential, F.relu), "nn.ReLU()")
    says(message(TypeError, nn.Dropout, X), "nn.Dropout()(")
    says(message(TypeError, datasets.MNIST, "data", True, transforms.ToTensor), "ToTensor(), with")
    says(message(RuntimeError, F.binary_cross_entropy_with_logits, X, X.long()), "target.float()")


def test_checking_the_loss_of_a_float32_model():
    model = nn.Linear(784, 10)
    with pytest.raises(RuntimeError) as caught:
        gradcheck(lambda x: F.cross_entropy(model(x), LABELS), X)
    says(caught.value.__notes__[0], "float64", ".double()")
    text = message(RuntimeError, gradcheck, lambda x: F.cross_entropy(model(x.float()), LABELS), X)
    says(text, "float32, which is too coarse")
