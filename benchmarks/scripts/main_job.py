"""`minigrad lab mnist` in PyTorch, without the figure. Usage: main_job.py FOLDER STEPS"""

import sys

import torch
from torch import nn
from torchvision import datasets

train, test = (datasets.MNIST(sys.argv[1], is_train) for is_train in (True, False))


def pixels(images):
    return (images > 127).flatten(1).float()


for bn in (False, True):
    layers = []
    for inputs in (784, 100, 100):
        layers += [nn.Linear(inputs, 100, not bn), *[nn.BatchNorm1d(100)] * bn, nn.Sigmoid()]
    model = nn.Sequential(*layers, nn.Linear(100, 10))
    optimizer = torch.optim.SGD(model.parameters(), 0.5)
    for step in range(int(sys.argv[2])):
        batch = torch.randint(len(train), (60,))
        optimizer.zero_grad()
        logits = model.train()(pixels(train.data[batch]))
        nn.functional.cross_entropy(logits, train.targets[batch]).backward()
        optimizer.step()
        if step % 500 == 0:
            with torch.no_grad():
                print((model.eval()(pixels(test.data)).argmax(1) == test.targets).float().mean())
