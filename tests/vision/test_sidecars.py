import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from lxml import etree
from PIL import Image

from mklvision import Annotation, inspect_data, undo_sidecars, write_sidecars
from mklvision.base.cache import Cache
from mklvision.labels.answers import Answer, Batch
from mklvision.labels.history import History
from mklvision.labels.reviewing import held_answers
from mklvision.pictures.identity import identify
from people import keywords, save_in_photo_program
from samples import write_dng, write_tag_folders, xmp

pytestmark = pytest.mark.usefixtures("empty_records")

FIELDS = ("XMP-dc:Subject", "XMP-lr:HierarchicalSubject", "XMP-digiKam:TagsList")
ALL_LISTS = ("subject", "hierarchicalSubject", "TagsList")
OLD = xmp(subject=["Folk", "darktable", "raw"], hierarchicalSubject=["Folk", "darktable|raw"])


@pytest.fixture
def exiftool():
    if not shutil.which("exiftool"):
        pytest.skip("needs exiftool")

    def read(path):
        command = ["exiftool", "-j", "-G1", "-struct", "-XMP:all", path]
        return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)[0]

    return read


@pytest.fixture
def photo(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "photos").mkdir()
    Image.new("RGB", (8, 8), "red").save(path := tmp_path / "photos" / "é 1.jpg")
    return path


def said(path, *tags, review=(), no=()):
    decisions = (
        dict.fromkeys(tags, "yes") | dict.fromkeys(review, "review") | dict.fromkeys(no, "no")
    )
    return [
        Annotation(path, dict.fromkeys(decisions, 0.9), decisions, digest=identify(path, Cache()))
    ]


def answer(path, **labels):
    with History() as history:
        answers = [Answer(identify(path, Cache()), tag, label) for tag, label in labels.items()]
        history.take(Batch("app", "a batch", answers))


def answers():
    with History() as history:
        return {each.answer.tag: each.answer.label for each in held_answers(history)}


def apply_arguments():
    command = ["exiftool", "-@", "mklvision-exiftool.args", "-common_args", "-overwrite_original"]
    subprocess.run(command, check=True, capture_output=True)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def items(path):
    return [item.text for item in etree.parse(path).iter("{*}li") if item.text]


def test_all_three_lists_get_old_and_new_tags(photo, exiftool):
    (sidecar := photo.with_suffix(".xmp")).write_bytes(OLD)
    write_sidecars(said(photo, "pet", "pet|dog", "<b>&", review=["cat"]))
    assert [set(exiftool(sidecar)[field]) for field in FIELDS] == [
        {"Folk", "darktable", "raw", "pet", "dog", "<b>&"},
        {"Folk", "darktable|raw", "pet|dog", "<b>&"},
        {"Folk", "pet/dog", "<b>&"},
    ]
    found = inspect_data(photo.parent)
    assert (found.tags, found.model_tags) == ({"Folk": 1}, 2)


def test_real_sidecars_keep_all_else(shared, photo, exiftool):
    for sample in (shared / "files/labels").glob("xmp-*/*.xmp"):
        sidecar = Path(shutil.copyfile(sample, f"{photo}.xmp"))
        before = exiftool(sidecar)
        write_sidecars(said(photo, "dog"))
        after = exiftool(sidecar)
        for field in FIELDS:
            assert {"dog", *before.pop(field, [])} <= set(after.pop(field))
        del after["XMP-mklvision:Log"]
        assert after.pop("XMP-mklvision:ModelTags") == ["dog"] and after == before
        undo_sidecars(photo.parent)
        assert sidecar.read_bytes() == sample.read_bytes()


@pytest.mark.parametrize("old", [None, OLD, b""])
def test_a_second_run_changes_nothing_and_undo_everything(photo, old):
    if old is not None:
        Path(f"{photo}.xmp").write_bytes(old)
    before = contents(photo.parent)
    assert write_sidecars(said(photo, "dog")).sidecars == 1
    once = contents(photo.parent)
    assert write_sidecars(said(photo, "dog")).sidecars == 0 and contents(photo.parent) == once
    write_sidecars(said(photo, "cat", "dog"))
    assert undo_sidecars(photo).sidecars == 1 and contents(photo.parent) == before
    assert undo_sidecars(photo.parent).sidecars == 0


def test_a_tag_that_the_owner_gave_stays_theirs(photo):
    Path(f"{photo}.xmp").write_bytes(OLD)
    assert write_sidecars(said(photo, "folk")).sidecars == 0
    write_sidecars(said(photo, "Folk", "dog"))
    assert inspect_data(photo.parent).tags == {"Folk": 1}


@pytest.mark.parametrize("records", ["kept", "lost"])
def test_undo_spares_what_the_owner_did_since(photo, empty_records, records):
    (sidecar := Path(f"{photo}.xmp")).write_bytes(OLD)
    write_sidecars(said(photo, "pet|dog"))
    text = sidecar.read_text().replace('"crop"', '"rotate"')
    sidecar.write_text(text.replace("<rdf:li>Folk<", "<rdf:li>pet|cat</rdf:li><rdf:li>Folk<"))
    if records == "lost":
        shutil.rmtree(empty_records)
    undo_sidecars(photo.parent)
    assert "rotate" in sidecar.read_text() and "mklvision" not in sidecar.read_text()
    assert {"Folk", "pet|cat", "pet", "darktable|raw"} <= set(items(sidecar))
    assert not any("dog" in item for item in items(sidecar))


def test_a_removed_tag_is_a_no_and_never_comes_back(tagger, folders, photo):
    shutil.copy(folders / "val/red/red00.jpg", photo)
    write_sidecars(tagger.stream(photo))
    sidecar = Path(f"{photo}.xmp")
    save_in_photo_program(sidecar, lambda _: False, lists=ALL_LISTS)  # as digiKam would
    assert inspect_data(photo.parent).negatives == {"red": 1}
    assert tagger.annotate(photo)[0].decisions["red"] == "no"
    assert write_sidecars(tagger.stream(photo)).sidecars == 0
    undo_sidecars(photo.parent)
    assert tagger.annotate(photo)[0].decisions["red"] == "no" and not sidecar.exists()


def test_corrections_reach_the_sidecar(photo):
    write_sidecars(first := said(photo, "cat", "dog", "owl"))
    write_sidecars([first[0].answered([Answer("", "cat", -1), Answer("", "dog", 1)])])
    found = inspect_data(photo.parent)
    assert (found.tags, found.model_tags) == ({"dog": 1}, 1) and "cat" not in items(f"{photo}.xmp")


def test_a_tagged_folder_adds_only_what_people_said(tagger, tmp_path):
    photos = write_tag_folders(tmp_path / "photos", 6, seed=61)
    write_sidecars(tagger.stream(photos))
    (photos / "red/red00.jpg.xmp").write_bytes(xmp(subject=["red", "dots"]))
    new, _ = tagger.retrain(photos, labels="keywords")
    assert len(new.model.digests) == len(tagger.model.digests) + 1


def test_a_damaged_sidecar_is_left_alone(photo, caplog):
    Path(f"{photo}.xmp").write_bytes(OLD[:300])
    assert write_sidecars(said(photo, "dog")).failed == 1
    assert Path(f"{photo}.xmp").read_bytes() == OLD[:300] and "not valid XML" in caplog.text


@pytest.mark.parametrize(
    ("program", "names"),
    [("darktable", {"é 1.jpg.xmp", "é 1.NEF.xmp"}), ("Lightroom", {"é 1.xmp"})],
)
def test_sidecars_are_named_for_the_program(photo, program, names):
    write_dng(photo.with_suffix(".NEF"))
    write_sidecars(said(photo, "dog"), program)
    assert {path.name for path in photo.parent.glob("*.xmp")} == names


def test_for_lightroom_exiftool_writes_into_jpegs(photo, exiftool):
    subprocess.run(
        ["exiftool", "-q", "-overwrite_original", "-IPTC:Keywords=old", photo], check=True
    )
    before = contents(photo.parent)
    assert write_sidecars(said(photo, "pet|dog", "a\n-Title=x $y"), "lightroom").for_exiftool == 1
    assert contents(photo.parent) == before
    apply_arguments()
    apply_arguments()
    assert exiftool(photo)[FIELDS[0]] == ["old", "a -Title=x $y", "pet", "dog"]
    assert inspect_data(photo.parent).tags == {"old": 1}
    assert undo_sidecars(photo.parent).for_exiftool == 1
    apply_arguments()
    assert exiftool(photo)[FIELDS[0]] == ["old"] and "XMP-dc:Relation" not in exiftool(photo)


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_kill_leaves_every_sidecar_whole(model_file, tmp_path):
    photos = write_tag_folders(tmp_path / "photos", 60, seed=60)
    sidecars = [Path(f"{path}.xmp") for path in sorted(photos.rglob("*.jpg"))]
    for sidecar in sidecars:
        sidecar.write_bytes(OLD)
    command = [sys.executable, "-m", "mklapps", "annotate", model_file, photos, "--xmp"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
        while run.poll() is None and all(path.read_bytes() == OLD for path in sidecars[40:45]):
            time.sleep(0.001)
        run.send_signal(signal.SIGKILL)
    assert all("darktable|raw" in items(sidecar) for sidecar in sidecars)
    assert undo_sidecars(photos).sidecars > 20
    assert all(sidecar.read_bytes() == OLD for sidecar in sidecars)


@pytest.mark.parametrize(
    "fields",
    [
        ["-XMP:Rating=4", "-XMP:Label=Red", "-XMP:Description=Tür", "-XMP:Rights=© Me"],
        ["-EXIF:Rating=4", "-XMP:Label=Red", "-IPTC:Caption-Abstract=Tür", "-EXIF:Copyright=© Me"],
    ],
)
def test_a_new_sidecar_hides_nothing(photo, exiftool, fields):
    more = ["-XMP:Subject=mine", "-XMP-crs:Exposure2012=1"]
    subprocess.run(["exiftool", "-q", "-overwrite_original", *fields, *more, photo], check=True)
    write_sidecars(said(photo, "dog"))
    found = {key.partition(":")[2]: value for key, value in exiftool(f"{photo}.xmp").items()}
    wanted = {"Rating": 4, "Label": "Red", "Description": "Tür", "Rights": "© Me"}
    assert wanted.items() <= found.items() and "Exposure2012" not in found
    assert found["Subject"] == ["mine", "dog"]
    undo_sidecars(photo)
    assert not Path(f"{photo}.xmp").exists()


@pytest.mark.parametrize("lists", [ALL_LISTS[:2], ALL_LISTS])
@pytest.mark.parametrize("tags", [["dog"], ["dog", "pet|cat"]])
def test_a_stale_save_is_no_answer(photo, tags, lists):
    (sidecar := Path(f"{photo}.xmp")).write_bytes(OLD)
    write_sidecars(said(photo, *tags))
    save_in_photo_program(sidecar, lambda value: value.encode() in OLD, 3, lists)
    assert not any(inspect_data(photo.parent).negatives.values())
    write_sidecars(said(photo, *tags))
    assert answers() == {} and keywords(sidecar) == {"Folk", "darktable|raw", *tags}


def test_a_program_that_read_only_an_earlier_run_is_stale_too(photo):
    write_sidecars(said(photo, "dog"))
    write_sidecars(said(photo, "dog", "cat"))
    save_in_photo_program(sidecar := f"{photo}.xmp", lambda value: value == "dog", stars=1)
    write_sidecars(said(photo, "dog", "cat"))
    assert answers() == {} and keywords(sidecar) == {"cat", "dog"}


def test_a_tag_removed_beside_one_that_is_kept_is_a_no(photo):
    write_sidecars(said(photo, "cat", "dog"))
    save_in_photo_program(sidecar := f"{photo}.xmp", lambda value: value == "dog", stars=1)
    write_sidecars(said(photo, "cat", "dog"))
    assert answers() == {"cat": -1} and b"cat" not in Path(sidecar).read_bytes()
    answer(photo, cat=1)
    write_sidecars(said(photo, "cat", "dog"))
    assert answers() == {"cat": 1} and keywords(sidecar) == {"cat", "dog"}


def test_an_unexplained_loss_is_no_answer_but_stays_out(photo):
    write_sidecars(said(photo, "dog"))
    save_in_photo_program(sidecar := f"{photo}.xmp", lambda _: False)
    for stars in (1, 2):
        assert write_sidecars(said(photo, "dog")).kept_out == 1
        assert answers() == {} and not keywords(sidecar)
        save_in_photo_program(sidecar, lambda _: True, stars)


@pytest.mark.parametrize(
    ("tag", "rewritten"),
    [
        ("AC/DC", {"subject": ["DC"], "hierarchicalSubject": ["AC|DC"], "TagsList": ["AC/DC"]}),
        ("Paris, France", dict.fromkeys(ALL_LISTS[:2], ("Paris", "France"))),
        ("pet|dog", {"subject": ["dog"]}),
    ],
)
def test_a_tag_that_a_program_spells_its_own_way_is_still_ours(photo, tag, rewritten):
    write_sidecars(said(photo, tag, "cat"))
    tree = etree.parse(sidecar := f"{photo}.xmp")
    for name, values in rewritten.items():
        (container,) = tree.findall(f".//{{*}}{name}/*")
        kind = container[0].tag
        container.clear()
        for value in ("cat", *values):
            etree.SubElement(container, kind).text = value
    tree.write(sidecar)
    assert write_sidecars(said(photo, tag, "cat")).sidecars == 0 and answers() == {}
    assert inspect_data(photo.parent).tags == {}
    undo_sidecars(photo)
    assert not Path(sidecar).exists()


@pytest.mark.parametrize("where", ["sidecar", "picture"])
def test_a_keyword_that_its_owner_deleted_stays_deleted(photo, where):
    sidecar, own = Path(f"{photo}.xmp"), xmp(subject=["Anna", "Folk"])
    if where == "sidecar":
        sidecar.write_bytes(own)
    else:
        Image.open(photo).copy().save(photo, xmp=own)
    write_sidecars(said(photo, "dog"))
    save_in_photo_program(sidecar, lambda value: value != "Anna")
    for more in ("cat", "owl"):
        write_sidecars(said(photo, "dog", "Anna", more))
        assert b"Anna" not in sidecar.read_bytes() and more in keywords(sidecar)
    assert inspect_data(photo.parent).tags == {"Folk": 1}


def test_a_tag_that_is_now_a_no_leaves(photo):
    Path(sidecar := f"{photo}.xmp").write_bytes(OLD)
    answer(photo, dog=1)
    write_sidecars(said(photo, "dog", "cat", "owl", "other"))
    before = list(etree.parse(sidecar).iter("{*}subject", "{*}hierarchicalSubject"))
    answer(photo, dog=-1)
    write_sidecars(said(photo, "dog", review=["owl"], no=["cat", "Folk"]))
    assert keywords(sidecar) == {"Folk", "darktable|raw", "owl", "other"}

    tree = etree.parse(sidecar)  # a program that still has them brings them back
    etree.strip_elements(tree, "{*}subject", "{*}hierarchicalSubject", "{*}TagsList")
    tree.find(".//{*}Description").extend(before)
    tree.write(sidecar)
    assert inspect_data(photo.parent).tags == {"Folk": 1}


@pytest.mark.parametrize("edited", [False, True])
def test_undo_removes_peoples_tags_too_after_a_rename(photo, edited):
    Path(f"{photo}.xmp").write_bytes(OLD)
    answer(photo, cat=1)
    write_sidecars(said(photo, "cat", "dog"))
    sidecar = photo.parent.rename("renamed") / f"{photo.name}.xmp"
    if edited:
        save_in_photo_program(sidecar, lambda _: True, stars=2)
    assert undo_sidecars("renamed").sidecars == 1
    assert sorted(items(sidecar)) == ["Folk", "Folk", "darktable", "darktable|raw", "raw"]
    assert edited or sidecar.read_bytes() == OLD


def test_inside_a_jpeg_noes_leave_and_undo_removes_peoples_tags(photo, exiftool):
    answer(photo, cat=1, owl=1)
    write_sidecars(said(photo, "cat", "dog", "owl"), "lightroom")
    apply_arguments()
    answer(photo, owl=-1)
    write_sidecars(said(photo, "cat", "dog", "owl"), "lightroom")
    apply_arguments()
    assert exiftool(photo)[FIELDS[0]] == ["cat", "dog"]
    moved = photo.parent.rename("renamed") / photo.name
    undo_sidecars("renamed")
    apply_arguments()
    assert not [key for key in exiftool(moved) if key.startswith(("XMP-dc", "XMP-lr", "XMP-digi"))]
