"""A first CNN: a data set, loaders, a scheduler and a checkpoint."""

import argparse

import torch
import torch.nn as nn
import torch.nn.functional as F
import torch.optim as optim
from course import compiled, digits
from torch.optim.lr_scheduler import StepLR
from torch.utils.data import DataLoader, Dataset


class Digits(Dataset):
    def __init__(self, part, count):
        self.data, self.targets = digits(part, count)

    def __len__(self):
        return len(self.data)

    def __getitem__(self, index):
        image = self.data[index].unsqueeze(0).float().div(255)
        return (image - 0.1307) / 0.3081, int(self.targets[index])


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1 = nn.Conv2d(1, 6, 5, padding=2)
        self.bn1 = nn.BatchNorm2d(6)
        self.conv2 = nn.Conv2d(6, 16, kernel_size=5)
        self.bn2 = nn.BatchNorm2d(16)
        self.fc1 = nn.Linear(16 * 5 * 5, 64)
        self.fc2 = nn.Linear(64, 10)

    def forward(self, x):
        x = F.max_pool2d(F.relu(self.bn1(self.conv1(x))), 2)
        x = F.avg_pool2d(torch.tanh(self.bn2(self.conv2(x))), (2, 2))
        x = F.dropout(x.view(-1, 16 * 5 * 5), 0.2, self.training)
        return F.log_softmax(self.fc2(torch.sigmoid(self.fc1(x))), dim=1)


def train(model, device, loader, optimizer, epoch):
    model.train()
    for step, (data, target) in enumerate(loader):
        data, target = data.to(device), target.to(device)
        optimizer.zero_grad()
        loss = F.nll_loss(model(data), target)
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), max_norm=1.0)
        optimizer.step()
        print(f"epoch {epoch} [{step * len(data)}/{len(loader.dataset)}] loss {loss.item():.6f}")


@torch.no_grad()
def evaluate(model, loader):
    model.eval()
    loss = correct = top3 = 0
    for data, target in loader:
        output = model(data)
        loss += F.nll_loss(output, target, reduction="sum").item()
        guess = output.argmax(dim=1, keepdim=True)
        correct += guess.eq(target.view_as(guess)).sum().item()
        top3 += (output.topk(3, 1).indices == target[:, None]).any(1).float().sum()
    print(f"test loss {loss / len(loader.dataset):.6f}, {correct} right, {top3:.0f} in the top 3")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--epochs", type=int, default=3)
    args = parser.parse_args()
    torch.manual_seed(1)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    train_loader = DataLoader(Digits("train", 300), batch_size=64, shuffle=True, pin_memory=False)
    test_loader = DataLoader(Digits("test", 100), batch_size=40)
    model = Net().to(device)
    print(model)
    model = compiled(model)
    optimizer = optim.Adadelta(model.parameters(), lr=1.0)
    scheduler = StepLR(optimizer, step_size=1, gamma=0.7)
    for epoch in range(1, args.epochs + 1):
        train(model, device, train_loader, optimizer, epoch)
        evaluate(model, test_loader)
        scheduler.step()
        print("rate", scheduler.get_last_lr()[0])

    torch.save(model.state_dict(), "cnn.pt")
    restored = Net()
    print(restored.load_state_dict(torch.load("cnn.pt", map_location=device, weights_only=True)))
    evaluate(restored, test_loader)


if __name__ == "__main__":
    main()
