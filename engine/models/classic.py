"""The networks of the published studies."""

from torch import Tensor, nn

from ..config.options import Config
from ..geometry import Geometry
from .network import Architecture, GlobalAverage, dropout
from .winograd import Convolution


def plain_cnn(config: Config, geometry: Geometry) -> Architecture:
    """Build the MNIST-LT study's two convolutions."""
    layers: list[nn.Module] = []
    for channels, out in ((geometry.channels, 32), (32, 64)):
        # LeakyReLU rises, so pooling first gives the same result for a quarter of its work.
        layers += [nn.Conv2d(channels, out, 3, padding=1), nn.MaxPool2d(2), nn.LeakyReLU(0.2)]
    return Architecture([*layers, GlobalAverage(), *dropout(config.dropout)], 64)


class _Block(nn.Module):
    """He et al.'s (2016) CIFAR block, whose shortcut pads with zeros and has no parameters."""

    def __init__(self, channels: int, out: int) -> None:
        super().__init__()
        self.stride = out // channels
        self.padding = (out - channels) // 2
        self.body = nn.Sequential(
            *_unit(channels, out, self.stride), nn.ReLU(inplace=True), *_unit(out, out)
        )

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.body(x)
        if self.padding:
            x = nn.functional.pad(
                x[..., :: self.stride, :: self.stride], (0, 0, 0, 0, self.padding, self.padding)
            )
        return (y + x).relu_()


def _unit(channels: int, out: int, stride: int = 1) -> list[nn.Module]:
    """Make a 3×3 convolution and its BatchNorm."""
    convolution = Convolution(channels, out, stride=stride)
    nn.init.kaiming_normal_(convolution.weight)
    return [convolution, nn.BatchNorm2d(out)]


def resnet32(config: Config, geometry: Geometry) -> Architecture:
    """Build He et al.'s CIFAR ResNet-32, with dropout after stages 2 and 3."""
    layers = [*_unit(geometry.channels, 16), nn.ReLU(inplace=True)]
    for channels, out in ((16, 16), (16, 32), (32, 64)):
        layers += [_Block(channels, out), *(_Block(out, out) for _ in range(4))]
        if out > 16:
            layers += dropout(config.dropout)
    return Architecture([*layers, GlobalAverage()], 64)


def imagenet_resnet(config: Config, geometry: Geometry) -> Architecture:
    """Build torchvision's ResNet from scratch, with dropout after stages 2, 3 and 4."""
    from torchvision.models import get_model

    net = get_model(config.model)
    for name, layer in list(net.named_modules()):
        if isinstance(layer, nn.Conv2d) and (layer.kernel_size, layer.stride) == ((3, 3), (1, 1)):
            net.set_submodule(name, Convolution.like(layer))
    layers = [*_unit(geometry.channels, 64), net.relu]
    if config.stem == "imagenet":
        layers = [
            nn.Conv2d(geometry.channels, 64, 7, 2, 3, bias=False),
            net.bn1,
            net.relu,
            net.maxpool,
        ]
    layers.append(net.layer1)
    for stage in (net.layer2, net.layer3, net.layer4):
        layers += [stage, *dropout(config.dropout)]
    return Architecture([*layers, GlobalAverage()], net.fc.in_features)
