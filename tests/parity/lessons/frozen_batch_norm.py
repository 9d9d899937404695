"""Fine-tuning: a new head and the last block learn, while every BatchNorm stays as it was."""

import copy
from collections import OrderedDict

import torch
from course import compiled, digits
from torch import nn, optim

torch.manual_seed(0)


def block(inputs, outputs):
    convolution = nn.Conv2d(inputs, outputs, 3, stride=2, padding=1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.Tanh())


def fit(model, criterion, optimizer, x, y):
    for inputs, targets in zip(x.split(32), y.split(32)):
        optimizer.zero_grad()
        loss = criterion(model(inputs), targets)
        loss.backward()
        optimizer.step()
        print(f"loss {loss.item():.6f}")


images, labels = digits("train", 512)
images = images.view(-1, 1, 28, 28).type(torch.FloatTensor) / 255
features = nn.Sequential(block(1, 8), block(8, 16))
layers = OrderedDict(features=features, flatten=nn.Flatten(), head=nn.Linear(16 * 7 * 7, 5))
pretrained = nn.Sequential(layers)
low = labels < 5
optimizer = optim.Adam(pretrained.parameters(), lr=3e-3)
fit(pretrained, nn.CrossEntropyLoss(), optimizer, images[low], labels[low])

model = compiled(copy.deepcopy(pretrained))
model.head = nn.Linear(model.head.in_features, 1)
body = {k: v for k, v in pretrained.state_dict().items() if not k.startswith("head")}
print(model.load_state_dict(body, strict=False).missing_keys)
for parameter in model.features[0].parameters():
    parameter.requires_grad = False
model.train()
for module in model.modules():
    if isinstance(module, nn.modules.batchnorm._BatchNorm):
        module.eval()
        module.requires_grad_(False)

optimizer = optim.AdamW(filter(lambda p: p.requires_grad, model.parameters()), lr=3e-3)
odd = (labels[~low] % 2 == 1).float().unsqueeze(1)
fit(model, nn.BCEWithLogitsLoss(pos_weight=torch.tensor([0.7])), optimizer, images[~low], odd)
for name, before in body.items():
    print(name, "kept" if torch.equal(before, model.state_dict()[name]) else "trained")
print([name for name, p in model.named_parameters() if p.grad is None])
print(f"{(torch.sigmoid(model(images[~low])) - odd).abs().mean():.6f}")
