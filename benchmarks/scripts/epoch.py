"""An ordinary PyTorch lesson: one epoch, then the test set. Usage: epoch.py FOLDER mlp|cnn"""

import sys

import torch
from torch import nn
from torch.utils.data import DataLoader
from torchvision import datasets, transforms

transform = transforms.Compose([transforms.ToTensor(), transforms.Normalize((0.1307,), (0.3081,))])
train = DataLoader(datasets.MNIST(sys.argv[1], True, transform), batch_size=64, shuffle=True)
test = DataLoader(datasets.MNIST(sys.argv[1], False, transform), batch_size=1000)

if sys.argv[2] == "mlp":
    features, width = [], 784
else:
    features, width = [nn.Conv2d(1, 16, 5), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(2)], 512
    features += [nn.Conv2d(16, 32, 5), nn.BatchNorm2d(32), nn.ReLU(), nn.MaxPool2d(2)]
head = [nn.Flatten(), nn.Linear(width, 128), nn.BatchNorm1d(128), nn.ReLU(), nn.Linear(128, 10)]
model = nn.Sequential(*features, *head)
optimizer = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)

for images, labels in train:
    optimizer.zero_grad()
    nn.functional.cross_entropy(model(images), labels).backward()
    optimizer.step()

model.eval()
with torch.no_grad():
    right = sum((model(images).argmax(1) == labels).sum().item() for images, labels in test)
print(f"accuracy {right / len(test.dataset):.4f}")
