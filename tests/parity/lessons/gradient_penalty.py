"""A Wasserstein GAN whose gradient penalty differentiates through BatchNorm twice."""

import torch
import torch.nn as nn
from course import compiled, digits
from torch import autograd

torch.manual_seed(0)

critic = nn.Sequential(
    nn.Conv2d(1, 8, 4, 2, 1, bias=False),
    nn.BatchNorm2d(8),
    nn.LeakyReLU(0.2, inplace=True),
    nn.AvgPool2d(2),
    nn.Flatten(),
    nn.Linear(8 * 7 * 7, 16, bias=False),
    nn.BatchNorm1d(16),
    nn.Tanh(),
    nn.Linear(16, 1, bias=False),
)
generator = nn.Sequential(nn.Linear(8, 32), nn.ReLU(True), nn.Linear(32, 784), nn.Sigmoid())
for network in (critic, generator):
    network.double()  # in float32, the two players amplify rounding errors
critic, generator = compiled(critic), compiled(generator)
critic_optimizer = torch.optim.Adam(critic.parameters(), lr=1e-3, betas=(0.5, 0.9))
generator_optimizer = torch.optim.RMSprop(generator.parameters(), lr=1e-3)


def gradient_penalty(real, fake):
    share = torch.randn(real.size(0), 1, 1, 1).sigmoid().expand_as(real)
    mixed = (share * real + (1 - share) * fake).requires_grad_(True)
    scores = critic(mixed)
    (gradients,) = autograd.grad(
        outputs=scores,
        inputs=mixed,
        grad_outputs=torch.ones_like(scores) * torch.randn(len(scores), 1),
        create_graph=True,
        retain_graph=True,
        only_inputs=True,
    )
    return ((gradients.view(gradients.size(0), -1).norm(2, dim=1) - 1) ** 2).mean()


for real in (digits("train", 128)[0].unsqueeze(1).double() / 255).chunk(8):
    fake = generator(torch.randn(len(real), 8).double()).view_as(real)

    critic.zero_grad()
    penalty = gradient_penalty(real.data, fake.detach())
    loss = critic(torch.cat([fake.detach(), real])).view(2, -1).mean(1)
    (loss[0] - loss[1] + 10 * penalty).backward()
    critic_optimizer.step()

    generator.zero_grad()
    (-critic(torch.cat([fake, real]))[: len(fake)].mean()).backward()
    generator_optimizer.step()
    sizes = [p.grad.norm().item() for p in (critic[0].weight, critic[1].weight, critic[5].weight)]
    print(f"distance {loss[1] - loss[0]:.6f} penalty {penalty:.6f} gradients {sizes}")

print(critic[1].running_var.tolist(), critic[1].num_batches_tracked.item())
