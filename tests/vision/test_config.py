import pytest

from mklvision import MklvisionError, load_config
from mklvision.views.presets import preset_names


def test_names_can_be_turned_off_where_they_never_were_on(tmp_path):
    (tmp_path / "own.toml").write_text("names = false")
    assert load_config(tmp_path / "own.toml") == load_config("fast")


def test_presets():
    assert {name: list(load_config(name).networks) for name in preset_names()} == {
        "accurate": ["network", "image_text"],
        "classic": [],
        "default": ["network", "image_text"],
        "fast": ["network"],
        "tiled": ["network"],
    }
    default = load_config("Default").views
    assert load_config("accurate").views | {"contrast": default["contrast"]} == default


def test_a_file_changes_adds_and_removes(tmp_path):
    (tmp_path / "base.toml").write_text("training.p = 2\nnetwork.name = 'other/net'")
    (tmp_path / "own.toml").write_text(
        "extends = 'base.toml'\r\n[views]\r\ntexture = false\r\ncolour.kernel = 'hellinger'\r\n"
        "rows = { source = 'colour', cells = [3, 1] }\r\n",
        "utf-8-sig",
        newline="",
    )
    config = load_config(tmp_path / "own.toml")
    assert set(config.views) == set(load_config("fast").views) - {"texture"} | {"rows"}
    assert (config.views["colour"].source, config.views["colour"].kernel) == ("colour", "hellinger")
    assert config.training.p == (2,)
    assert config.network.revision is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[training]\nfold = 3", "training.fold is not a setting. Choose from p, C, trust"),
        ("views.color = false", "no 'color' to drop. Choose from overall"),
        ("colours = 3", "colours is not a setting"),
        ("views.colour.size = 3", "views.colour.size is not a setting. Choose from source"),
        ("training.p = [0.5]", "training.p.0: .* greater than or equal to 1"),
        ("views.colour.kernel = 'cubic'", "'cubic' is not among the choices .chi2"),
        ("views.overall.kernel = 'chi2'", "no histogram"),
        ("views.x = { source = 'sift', pooling = 'words' }", "views.x.vocabulary"),
        ("extends = 'fancy'", "no preset or file 'fancy'"),
        ("extends = 'own.toml'", "extends itself"),
        ("p = ", "not valid TOML"),
    ],
)
def test_mistakes_are_named(tmp_path, text, message):
    (tmp_path / "own.toml").write_text(text)
    with pytest.raises(MklvisionError, match=message):
        load_config(tmp_path / "own.toml")
