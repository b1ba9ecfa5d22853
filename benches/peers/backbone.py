"""The blocks of DINOv2-small that gpnd's patch features need, in PyTorch."""

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

WIDTH, HEADS, CELL, BLOCKS = 384, 6, 14, 8
# That of a frame of 1,024 patches.
SIDE = 448
COLOUR_MEANS, COLOUR_DEVIATIONS = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


class Block(nn.Module):
    """With one product for queries, keys and values, and the layer scales folded in."""

    def __init__(self, tensors: dict[str, Tensor], index: int) -> None:
        super().__init__()

        def fill(layer: nn.Module, names: list[str], scale: str | None = None) -> nn.Module:
            for kind in ["weight", "bias"]:
                values = torch.cat([tensors[f"encoder.layer.{index}.{name}.{kind}"] for name in names])
                factors = tensors[f"encoder.layer.{index}.{scale}.lambda1"] if scale else 1
                setattr(layer, kind, nn.Parameter((values.t() * factors).t().contiguous()))
            return layer

        self.attention_norm = fill(nn.LayerNorm(WIDTH, 1e-6), ["norm1"])
        parts = [f"attention.attention.{part}" for part in ["query", "key", "value"]]
        self.qkv = fill(nn.Linear(WIDTH, 3 * WIDTH), parts)
        self.output = fill(nn.Linear(WIDTH, WIDTH), ["attention.output.dense"], "layer_scale1")
        self.mlp = nn.Sequential(
            fill(nn.LayerNorm(WIDTH, 1e-6), ["norm2"]),
            fill(nn.Linear(WIDTH, 4 * WIDTH), ["mlp.fc1"]),
            nn.GELU(),
            fill(nn.Linear(4 * WIDTH, WIDTH), ["mlp.fc2"], "layer_scale2"),
        )

    def forward(self, tokens: Tensor) -> Tensor:
        projected = self.qkv(self.attention_norm(tokens)).view(*tokens.shape[:2], 3, HEADS, WIDTH // HEADS)
        attended = functional.scaled_dot_product_attention(*projected.permute(2, 0, 3, 1, 4).unbind())
        tokens = tokens + self.output(attended.transpose(1, 2).flatten(2))
        return tokens + self.mlp(tokens)


class Backbone(nn.Module):
    """Takes standardised colours, and gives the patches' tokens."""

    def __init__(self) -> None:
        super().__init__()
        tensors = load_file(hf_hub_download("facebook/dinov2-small", "model.safetensors"))
        self.projection = nn.Conv2d(3, WIDTH, CELL, CELL)
        prefix = "embeddings.patch_embeddings.projection"
        self.projection.load_state_dict({kind: tensors[f"{prefix}.{kind}"] for kind in ["weight", "bias"]})
        learned = tensors["embeddings.position_embeddings"]
        square = learned[:, 1:].reshape(1, 37, 37, WIDTH).permute(0, 3, 1, 2)
        positions = functional.interpolate(square, SIDE // CELL, mode="bicubic")
        self.positions = nn.Parameter(positions.flatten(2).transpose(1, 2).contiguous())
        self.class_token = nn.Parameter(tensors["embeddings.cls_token"] + learned[:, :1])
        self.blocks = nn.Sequential(*(Block(tensors, index) for index in range(BLOCKS)))

    def forward(self, images: Tensor) -> tuple[Tensor]:
        patches = self.projection(images).flatten(2).transpose(1, 2) + self.positions
        tokens = torch.cat([self.class_token.expand(images.shape[0], -1, -1), patches], 1)
        return (self.blocks(tokens)[:, 1:],)


def standardised(images: Tensor) -> Tensor:
    """From channels-last colours in [0, 1]."""
    return ((images - torch.tensor(COLOUR_MEANS)) / torch.tensor(COLOUR_DEVIATIONS)).permute(0, 3, 1, 2).contiguous()
