"""Training a small ResNet, and watching its layers with hooks."""

import torch
from course import compiled, digits
from residual import ResNet
from torch import nn

torch.manual_seed(0)

# In float32, one ReLU that rounds to the other side of 0 would part the two frameworks' runs.
model = compiled(ResNet(1, (16, 32), 10).double())
images, labels = digits("train", 96)
data = torch.utils.data.TensorDataset(images[:, None].double() / 255, labels)
loader = torch.utils.data.DataLoader(data, batch_size=20, drop_last=True)

deviations = {}
for name, module in model.named_modules():
    if name.endswith("0.conv2"):
        module.register_forward_hook(
            lambda module, inputs, output, name=name: deviations.update(
                {name: output.detach().view(output.size(0), -1).std().item()}
            )
        )

groups = [
    {"params": [p for p in model.parameters() if p.dim() > 1], "weight_decay": 5e-4},
    {"params": [p for p in model.parameters() if p.dim() == 1]},
]
criterion = nn.CrossEntropyLoss(label_smoothing=0.1)
optimizer = torch.optim.SGD(groups, lr=0.1, momentum=0.9, nesterov=True)
scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, T_max=3 * len(loader))
for epoch in range(3):
    for x, y in loader:
        outputs = model(x)
        loss = criterion(outputs, y)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        scheduler.step()
        _, predicted = torch.max(outputs.data, 1)
        print(f"{epoch} loss {loss:.6f}, {(predicted == y).sum()} of {y.size(0)}", deviations)

torch.optim.swa_utils.update_bn(loader, model)
model.eval()
with torch.inference_mode():
    print(model(data[:2][0]).softmax(dim=-1).tolist(), model.bn1.running_var.tolist())
