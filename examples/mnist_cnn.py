"""Train a small VGG-style network on MNIST or Fashion-MNIST, with or without BatchNorm."""

import argparse

import minigrad
from minigrad import nn, optim
from minigrad.nn import functional as F
from minigrad.utils.data import DataLoader, TensorDataset
from minigrad.vision import sources

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--no-bn", action="store_true", help="leave BatchNorm out")
parser.add_argument("--epochs", type=int, default=2)
parser.add_argument("--dataset", choices=["mnist", "fashion-mnist"], default="mnist")
parser.add_argument("--data", help="its folder; by default the cache, or else a sample of MNIST")
parser.add_argument("--download", action="store_true")
args = parser.parse_args()


def batches(images, labels, shuffle):
    pairs = TensorDataset(minigrad.tensor(images).unsqueeze(1) / 255, minigrad.tensor(labels))
    return DataLoader(pairs, batch_size=64, shuffle=shuffle)


data = sources.load(args.dataset, args.data, args.download)
print(data.description)
train = batches(data.train_images, data.train_labels, shuffle=True)
test = batches(data.test_images, data.test_labels, shuffle=False)


def conv(inputs, outputs):
    # BatchNorm subtracts the mean, so a bias in front of it would do nothing.
    layer = nn.Conv2d(inputs, outputs, 3, padding=1, bias=args.no_bn)
    return nn.Sequential(layer, nn.Identity() if args.no_bn else nn.BatchNorm2d(outputs), nn.ReLU())


minigrad.manual_seed(0)
model = nn.Sequential(
    conv(1, 32),
    conv(32, 32),
    nn.MaxPool2d(2),
    conv(32, 64),
    conv(64, 64),
    nn.MaxPool2d(2),
    nn.Flatten(),
    nn.Linear(64 * 7 * 7, 10),
)
optimizer = optim.Adam(model.parameters(), lr=1e-3)
scheduler = optim.lr_scheduler.CosineAnnealingLR(optimizer, args.epochs * len(train))

for epoch in range(1, args.epochs + 1):
    model.train()
    for x, y in train:
        loss = F.cross_entropy(model(x), y)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        scheduler.step()

    model.eval()  # BatchNorm now uses its running statistics
    with minigrad.no_grad():
        correct = sum((model(x).argmax(1) == y).sum().item() for x, y in test)
    print(f"epoch {epoch}  test accuracy {correct / len(test.dataset):.2%}")
