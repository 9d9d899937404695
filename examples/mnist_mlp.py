"""Train the BatchNorm paper's MNIST network. Run it again with --no-bn, and compare."""

import argparse

import minigrad
from minigrad import nn, optim
from minigrad.nn import functional as F
from minigrad.vision import sources

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--no-bn", action="store_true", help="leave BatchNorm out")
parser.add_argument("--steps", type=int, default=10_000)
parser.add_argument("--data", help="a folder with MNIST; by default the cache, or else a sample")
parser.add_argument("--download", action="store_true")
args = parser.parse_args()

data = sources.load("mnist", args.data, args.download)
print(data.description)
x_train = (minigrad.tensor(data.train_images) > 127).float().flatten(1)
x_test = (minigrad.tensor(data.test_images) > 127).float().flatten(1)
y_train, y_test = minigrad.tensor(data.train_labels), minigrad.tensor(data.test_labels)


def linear(inputs, outputs, bias=True):
    layer = nn.Linear(inputs, outputs, bias)
    nn.init.normal_(layer.weight, std=0.01)
    if bias:
        nn.init.zeros_(layer.bias)
    return layer


def hidden(inputs):
    norm = nn.Identity() if args.no_bn else nn.BatchNorm1d(100)
    # BatchNorm subtracts the mean, so a bias in front of it would do nothing.
    return nn.Sequential(linear(inputs, 100, bias=args.no_bn), norm, nn.Sigmoid())


minigrad.manual_seed(0)
model = nn.Sequential(hidden(784), hidden(100), hidden(100), linear(100, 10))
optimizer = optim.SGD(model.parameters(), lr=0.5)

for step in range(1, args.steps + 1):
    batch = minigrad.randint(len(x_train), (60,))
    loss = F.cross_entropy(model(x_train[batch]), y_train[batch])
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()

    if step % 1000 == 0 or step == args.steps:
        model.eval()  # BatchNorm now uses its running statistics
        with minigrad.no_grad():
            accuracy = (model(x_test).argmax(1) == y_test).float().mean()
        model.train()
        print(f"step {step:6}  loss {loss.item():.3f}  test accuracy {accuracy.item():.2%}")
