from pathlib import Path

import pytest

from engine.config.recipes import recipe
from engine.config.request import presets, resolve, to_config
from engine.errors import InputError


def test_flags_override_the_file_which_overrides_the_preset():
    Path("a.toml").write_bytes(b"\xef\xbb\xbfepochs = 7\r\nbatch-size = 16\r\nseed = 1\r\n")
    request = resolve("mnist-lt", Path("a.toml"), {"seed": "2", "lr": None})
    assert (request["data"], request["epochs"], request["batch_size"], request["seed"]) == (
        "mnist",
        7,
        16,
        2,
    )


def test_an_imbalance_replaces_a_presets_counts():
    assert "counts" not in resolve("mnist-lt", None, {"imbalance": "10"})


def test_a_presets_tuning_applies_only_to_its_model():
    request = resolve("cifar10-lt", None, {"model": "resnet32"})
    config = to_config(recipe(request, pretrained=False, side=32, images=12_406))
    assert (config.optimizer, config.lr, config.batch_size) == ("sgd", 0.1, 128)


def test_paths_in_a_file_are_relative_to_it(tmp_path):
    (tmp_path / "project/photos").mkdir(parents=True)
    Path("project/a.toml").write_text('data = "photos"')
    assert resolve(None, Path("project/a.toml"), {})["data"] == str(tmp_path / "project/photos")


@pytest.mark.parametrize("name", presets())
def test_every_preset_is_valid(name):
    assert to_config(resolve(name, None, {})).data == presets()[name]["data"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("epoch = 3", "unknown option 'epoch' .did you mean 'epochs'"),
        ("epochs = 0", "epochs cannot be 0"),
        ("epochs = true", "epochs cannot be true"),
        ("lr = nan", "lr cannot be nan"),
        ('sampler = "balanced"', "choose from: instance, class, sqrt, progressive"),
        ("groups = [100, 20]", "smaller first"),
        ("epochs = ", "not valid TOML.*line 1|end of document"),
    ],
)
def test_bad_options_name_their_cause(text, message):
    Path("a.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        resolve(None, Path("a.toml"), {})
