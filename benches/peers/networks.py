"""The `paper` networks and their training iteration in PyTorch, written to be as fast as it allows."""

from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.autograd import forward_ad
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

LATENT = 16
# The samples of each batch at which gpnd probes the Jacobians.
ISOMETRY_SAMPLES = 16


def reducer(first: int, width: int, outputs: int) -> nn.Sequential:
    layers: list[nn.Module] = [nn.Conv2d(1, first, 4, 2, 1), nn.LeakyReLU(0.2, True)]
    for before, after in [(first, 2 * width), (2 * width, 4 * width)]:
        layers += [nn.Conv2d(before, after, 4, 2, 1, bias=False), nn.BatchNorm2d(after), nn.LeakyReLU(0.2, True)]
    return nn.Sequential(*layers, nn.Conv2d(4 * width, outputs, 4))


def expander(width: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for before, after, stride in [(LATENT, 2 * width, 1), (2 * width, 2 * width, 2), (2 * width, width, 2)]:
        conv = nn.ConvTranspose2d(before, after, 4, stride, stride - 1, bias=False)
        layers += [conv, nn.BatchNorm2d(after), nn.ReLU(True)]
    return nn.Sequential(*layers, nn.ConvTranspose2d(width, 1, 4, 2, 1))


def operations(work: str, width: int, batch: int) -> int:
    """Floating-point operations by direct convolution, leaving out Dz's few."""

    def reducing(first: int, outputs: int) -> list[int]:
        return [256 * first, 64 * first * 2 * width, 16 * 2 * width * 4 * width, 4 * width * outputs]

    encoder, dx = reducing(width, LATENT), reducing(width // 2, 1)
    decoder = [LATENT * 2 * width, 16 * 2 * width * 2 * width, 64 * 2 * width * width, 256 * width]
    if work == "score":
        per_tap = sum(encoder) + sum(decoder)
    else:
        # A pass that learns takes three products a layer, but two in the first if its input needs no gradient.
        per_tap = 3 * sum(encoder) - encoder[0] + 6 * sum(decoder) - decoder[0] + 8 * sum(dx) - 2 * dx[0]
    return 2 * 16 * per_tap * batch


def frozen(template: nn.Sequential, tensors: dict[str, Tensor], role: str) -> nn.Sequential:
    """`template` with a model file's weights, and its normalisations folded into them."""
    layers = [layer for layer in template if not isinstance(layer, nn.BatchNorm2d)]
    for index, conv in enumerate(layers[::2]):
        prefix = f"{role}.{index}"
        weight, bias = tensors[f"{prefix}.weight"].permute(3, 2, 0, 1), tensors[f"{prefix}.bias"]
        if f"{prefix}.scale" in tensors:
            factor = tensors[f"{prefix}.scale"] / (tensors[f"{prefix}.variance"] + 1e-5).sqrt()
            weight = weight * factor.view((-1, 1, 1, 1) if isinstance(conv, nn.Conv2d) else (1, -1, 1, 1))
            bias = bias - factor * tensors[f"{prefix}.mean"]
        conv.weight, conv.bias = nn.Parameter(weight.contiguous()), nn.Parameter(bias)
    return nn.Sequential(*layers)


class Scorer(nn.Module):
    """Gives the code and the residual's norm. It leaves out the densities, which gpnd computes."""

    def __init__(self, model: Path, width: int) -> None:
        super().__init__()
        tensors = load_file(model)
        self.encoder = frozen(reducer(width, width, LATENT), tensors, "encoder")
        self.decoder = frozen(expander(width), tensors, "decoder")

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        codes = self.encoder(images)
        residual = images - torch.sigmoid(2 * self.decoder(codes))
        return codes, torch.linalg.vector_norm(residual, dim=(1, 2, 3))


class Iteration:
    """The four alternating updates, sharing the same passes as gpnd does."""

    def __init__(
        self,
        width: int,
        batch: int,
        layout: torch.memory_format,
        isometry: bool = False,
        dtype: torch.dtype = torch.float32,
    ) -> None:
        self.isometry, self.dtype = isometry, dtype
        self.images = torch.rand(batch, 1, 32, 32).contiguous(memory_format=layout)
        convolutional = [reducer(width, width, LATENT), expander(width), reducer(width // 2, width, 1)]
        self.encoder, self.decoder, self.dx = (network.to(memory_format=layout) for network in convolutional)
        hidden = [nn.Linear(LATENT, 128), nn.LeakyReLU(0.2, True), nn.Linear(128, 128), nn.LeakyReLU(0.2, True)]
        self.dz = nn.Sequential(nn.Flatten(), *hidden, nn.Linear(128, 1))
        self.of_dx, self.of_generator, self.of_dz = adam(self.dx), adam(self.decoder), adam(self.dz)
        self.of_autoencoder = adam(self.encoder, self.decoder)

    def __call__(self) -> None:
        # The weights change within the iteration, so their rounded copies cannot be kept.
        with torch.autocast(
            self.images.device.type, self.dtype, enabled=self.dtype != torch.float32, cache_enabled=False
        ):
            self.updates()

    def updates(self) -> None:
        made = torch.sigmoid(2 * self.decoder(self.prior()))
        update(self.of_dx, judged(self.dx(self.images), 1) + judged(self.dx(made.detach()), 0))
        self.dx.requires_grad_(False)
        update(self.of_generator, judged(self.dx(made), 1))
        self.dx.requires_grad_(True)

        codes = self.encoder(self.images)
        update(self.of_dz, judged(self.dz(self.prior()), 1) + judged(self.dz(codes.detach()), 0))
        self.dz.requires_grad_(False)
        reconstruction = cross_entropy(2 * self.decoder(codes), self.images)
        if self.isometry:
            reconstruction = reconstruction + 0.01 * self.isometry_losses()
        update(self.of_autoencoder, 2 * reconstruction + judged(self.dz(codes), 1))
        self.dz.requires_grad_(True)

    def isometry_losses(self) -> Tensor:
        """With the running statistics, since those of the batch would couple the samples' Jacobians."""
        self.encoder.eval()
        self.decoder.eval()
        images = self.images[:ISOMETRY_SAMPLES].clone().requires_grad_()
        encoded = self.encoder(images)
        codes = encoded.float()
        # Batch norm's forward derivative fails under autocast.
        with forward_ad.dual_level(), torch.autocast(codes.device.type, enabled=False):
            made = torch.sigmoid(2 * self.decoder(forward_ad.make_dual(codes, directions(codes))))
            stretched = forward_ad.unpack_dual(made).tangent
        [pulled] = torch.autograd.grad(encoded, images, directions(codes), create_graph=True)
        self.encoder.train()
        self.decoder.train()
        return sum((it.flatten(1).norm(dim=1) - 1).square().mean() for it in [stretched, pulled])

    def prior(self) -> Tensor:
        return torch.randn(len(self.images), LATENT, 1, 1, device=self.images.device)


def directions(codes: Tensor) -> Tensor:
    return nn.functional.normalize(torch.randn_like(codes))


def adam(*networks: nn.Module) -> torch.optim.Adam:
    parameters = [parameter for network in networks for parameter in network.parameters()]
    return torch.optim.Adam(parameters, 1e-4, betas=(0.5, 0.999), fused=True)


def judged(logits: Tensor, label: float) -> Tensor:
    return cross_entropy(logits, torch.full_like(logits, label))


def update(optimiser: torch.optim.Adam, loss: Tensor) -> None:
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
