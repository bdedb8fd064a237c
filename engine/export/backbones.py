"""A run's networks, up to their features."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from ..analysis import keys
from ..config.options import Config
from ..config.request import to_config
from ..models import factory, pins
from ..models.names import allow_import, is_published
from ..models.network import Extractor, Views
from ..models.tensors import restore
from ..runs.folder import Run


def restored_model(run: Run, member: str) -> factory.Model:
    """Build a member's backbone as the run left it, with its preprocessing. The head is not its."""
    data, weights = run.data(), run.weights_path(member)
    assert data.preprocessing
    normalisation = {"mean": data.preprocessing.mean, "std": data.preprocessing.std}
    config = to_config(run.manifest().config | normalisation)
    only_here = config.finetune or config.checkpoint or not is_published(config.model)
    if only_here or weights.exists():
        model = _build(run, pins.as_described(run, config), weights=False)
        restore(weights, model.network.backbone.state_dict())
    else:
        model = _build(run, config, weights=True)
        pins.check_pin(run, config, model)
    return replace(model, preprocessing=data.preprocessing)


def _build(run: Run, config: Config, *, weights: bool) -> factory.Model:
    data, revision = run.data(), pins.read_pin(run).revision
    assert data.native
    # Seeded as in the run, for any layer that was published without its weights.
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(config.seed)
        return factory.build(
            config, data.native, data.classes[:2], weights=weights, revision=revision
        )


class Backbones(nn.Module):
    """Images from 0 to 1 in; each member's features out: (members, samples, width)."""

    def __init__(self, run: Run, inference: str, trusted: str | None = None) -> None:
        """`trusted` is a package.module:factory that the user has allowed to be imported."""
        super().__init__()
        manifest, data = run.manifest(), run.data()
        assert data.preprocessing
        allow_import(manifest.config.get("model"), manifest.directory, trusted)
        config = to_config(manifest.config)
        self.geometry = geometry = data.preprocessing.geometry
        self.example = torch.rand(2, geometry.channels, geometry.height, geometry.width)
        views = Views(config.flip_average, config.shift_average)
        passes = config.mc_passes if inference == "mc-dropout" else 0
        self.extractors = nn.ModuleList()
        for member in run.outputs().members[inference] if inference == "ensemble" else [keys.MODEL]:
            backbone = restored_model(run, member).network.backbone
            self.extractors.append(Extractor(backbone, self.example, views, passes))
        self.eval()

    def forward(self, images: Tensor) -> Tensor:
        return torch.cat([extract(images) for extract in self.extractors])
