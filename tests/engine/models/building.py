"""Models as a run builds them."""

import torch

from engine.config.options import Config
from engine.data.augment import to_float
from engine.data.decode import decode
from engine.geometry import Geometry
from engine.models import factory

PHOTO = Geometry(301, 250)


def built(names=("a", "b"), weights=True, **options):
    return factory.build(Config(**options), PHOTO, names, weights=weights)


def as_input(photo, model):
    return to_float(torch.tensor(decode(photo, model.preprocessing.geometry))[None])


@torch.no_grad()
def our_logits(photo, names=("a", "b"), **options):
    model = built(names, **options)
    return model.network.eval()(as_input(photo, model))
