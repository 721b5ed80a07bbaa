from pathlib import Path

import numpy as np
import pytest

from mklvision import Dataset, MklvisionError, read_dataset
from samples import TAGS, write_voc

LISTS = {
    "dog_train.txt": "a  1\nb -1\nc  0\n",
    "train_train.txt": "c 1\na -1\n",
    "dog_val.txt": "d 1\n",
}


def test_a_folder_says_yes_and_nothing_else(folders):
    dataset = read_dataset(folders)
    assert dataset.tags == TAGS and not dataset.complete
    assert dataset.labels.tolist() == np.repeat(np.eye(3), 12, axis=0).tolist()
    assert len(read_dataset(folders, testing=True).pictures) == 18
    assert len(read_dataset(folders, "VAL").pictures) == 18


def test_a_tag_may_be_called_train(tmp_path):
    for name in ("train/1.jpg", "bus/2.jpg"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).touch()
    assert read_dataset(tmp_path).tags == ["bus", "train"]


def test_voc_keeps_difficult_and_unlisted_unknown(tmp_path):
    write_voc(tmp_path / "VOCdevkit" / "VOC2007", LISTS)
    dataset = read_dataset(tmp_path)
    assert [path.name for path in dataset.pictures] == ["a.jpg", "b.jpg", "c.jpg"]
    assert dataset.tags == ["dog", "train"]
    assert dataset.presumed_labels().tolist() == [[1, -1], [-1, 0], [0, 1]]


@pytest.mark.parametrize(
    "text", ["\ufeffa 1\r\nb -1\r\n\r\nc 0", "a\t+1 \nb\t-1\nc\t0\n", "a,1\nb,-1\nc,0\n"]
)
def test_voc_lists_as_people_save_them(tmp_path, text):
    assert read_dataset(write_voc(tmp_path, {"dog_train.txt": text})).labels.tolist() == [
        [1],
        [-1],
        [0],
    ]


@pytest.mark.parametrize(
    ("folder", "name", "method"),
    [
        ("VOC2009", "2009_1", "11-point"),
        ("VOC2010", "2008_1", "envelope"),
        ("x", "2011_1", "envelope"),
    ],
)
def test_each_voc_year_has_its_own_ap(tmp_path, folder, name, method):
    assert (
        read_dataset(write_voc(tmp_path / folder, {"a_train.txt": f"{name} 1"})).ap_method == method
    )


def test_mistakes_are_named(tmp_path):
    with pytest.raises(MklvisionError, match="holds no pictures"):
        read_dataset(tmp_path)
    (tmp_path / "1.jpg").touch()
    with pytest.raises(MklvisionError, match=r"have no tags.* name the folder above"):
        read_dataset(tmp_path)
    with pytest.raises(MklvisionError, match="does not exist"):
        read_dataset(tmp_path / "typo")
    write_voc(tmp_path, LISTS | {"dog_odd.txt": "a 1\nb yes\n"})
    with pytest.raises(MklvisionError, match=r"no split 'test'.*odd, train, val"):
        read_dataset(tmp_path, "test")
    with pytest.raises(MklvisionError, match=r"dog_odd\.txt, line 2"):
        read_dataset(tmp_path, "odd")


def test_a_models_own_label_is_neither_learned_nor_presumed_wrong():
    labels, by_model = np.array([[1, 0], [1, 1]]), np.array([[False, False], [True, False]])
    dataset = Dataset([Path("a"), Path("b")], ["x", "y"], labels, False, by_model)
    assert dataset.presumed_labels().tolist() == [[1, -1], [0, 1]]
    assert dataset.merged([[1]]).presumed_labels().tolist() == [[0, 1]]
    assert dataset.merged([[1, 0]]).presumed_labels().tolist() == [[1, 1]]


def test_real_voc(shared):
    dataset = read_dataset(shared / "VOC2007", "val")
    assert dataset.labels.shape == (1254, 20) and all(path.exists() for path in dataset.pictures)
