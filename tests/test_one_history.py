"""Whatever a person does, through whichever interface, all of them agree with what was said."""

import os
import shutil
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule
from hypothesis.stateful import run_state_machine_as_test as run_machine

from mklvision import Tagger, Workspace, write_annotations, write_sidecars
from mklvision.labels.history import History
from mklvision.labels.reviewing import forget_answers
from people import (
    a_moment,
    edit,
    keywords,
    read_table,
    rotate_by_exif,
    save_in_photo_program,
    save_in_spreadsheet,
)
from samples import TAGS, draw

ROUNDS = int(os.environ.get("HISTORY_ROUNDS", 12))
NAMES = dict(zip(TAGS, ["007", "München", "stripes"], strict=True))
PICTURES = [f"{kind}{i}" for kind in TAGS for i in range(2)]

pictures, tags = st.sampled_from(PICTURES), st.sampled_from(list(NAMES.values()))
labels, by_command = st.sampled_from([1, -1]), st.booleans()


class Person(RuleBasedStateMachine):
    def __init__(self, start, config, run, home):
        super().__init__()
        self.run, self.config = run, config
        os.chdir(tempfile.mkdtemp(dir=home))
        os.environ["MKLVISION_DATA"] = str(Path("data").absolute())
        self.folder, rng = Path("photos"), np.random.default_rng(40)
        self.folder.mkdir()
        for name in PICTURES:
            draw(name[:-1], rng).save(self.folder / f"{name}.jpg")
        start.save("model.mklv")
        self.states, self.moves = [{}], 0
        """What the person has said, after each action that stands."""

    def say(self, changes):
        said = self.states[-1] | changes
        self.states.append({key: label for key, label in said.items() if label})
        a_moment()

    def path(self, name):
        return next(self.folder.rglob(f"{name}.jpg"))

    def annotate(self, by_command, xmp=False):
        if by_command:
            self.run(
                "annotate", "model.mklv", self.folder, "--all", "-o", "t.csv", *["--xmp"] * xmp
            )
        else:
            said = Tagger.load("model.mklv").annotate(self.folder)
            write_sidecars(said * xmp)
            write_annotations(said, "t.csv", with_no=True)

    def retrain(self, data, by_command):
        if by_command:
            self.run("train", data, "--from", "model.mklv", "-o", "model.mklv", "--force")
        else:
            Tagger.load("model.mklv").retrain(data)[0].save("model.mklv")

    def workspace(self):
        workspace = Workspace(self.folder, self.config)
        workspace.catalogue.wait()
        return closing(workspace)

    @rule(
        answers=st.dictionaries(st.tuples(pictures, tags), labels, min_size=1, max_size=3),
        saved=st.booleans(),
        taken_by=st.sampled_from(["annotate", "train"]),
        by_command=by_command,
    )
    def correct_the_table(self, answers, saved, taken_by, by_command):
        self.annotate(by_command)
        for (name, tag), label in answers.items():
            edit("t.csv", name, tag, decision="confirmed" if label > 0 else "rejected")
        if saved:
            save_in_spreadsheet("t.csv", careless=True)
        if taken_by == "train":
            self.retrain("t.csv", by_command)
        self.annotate(by_command)
        self.say(answers)

    @rule(name=pictures, tag=tags, label=labels)
    def answer_in_the_app(self, name, tag, label):
        with self.workspace() as workspace:
            workspace.label([(tag, workspace.catalogue.copies[self.path(name).resolve()], label)])
        self.say({(name, tag): label})

    @precondition(lambda self: self.states[1:])
    @rule(where=st.sampled_from(["library", "command", "app"]))
    def undo(self, where):
        if where == "command":
            self.run("answers", "undo")
        elif where == "app":
            with self.workspace() as workspace:
                workspace.store.undo()
        else:
            with History() as history:
                history.undo()
        self.states.pop()

    @rule(name=pictures, by_command=by_command)
    def forget(self, name, by_command):
        if own := {key: 0 for key in self.states[-1] if key[0] == name}:
            if by_command:
                self.run("answers", "forget", self.path(name))
            else:
                with History() as history:
                    forget_answers(history, [self.path(name)])
            self.say(own)

    @rule(careless=st.booleans(), by_command=by_command)
    def save_the_table_unedited(self, careless, by_command):
        self.annotate(by_command)
        save_in_spreadsheet("t.csv", careless)

    @rule(name=pictures, by_command=by_command)
    def star_a_photo_in_a_program_that_never_read_our_tags(self, name, by_command):
        self.annotate(by_command, xmp=True)
        if (sidecar := Path(f"{self.path(name)}.xmp")).exists():
            self.moves += 1
            save_in_photo_program(sidecar, lambda _: False, stars=self.moves)

    @rule(name=pictures, by_command=by_command)
    def remove_a_tag_in_a_program_that_read_it(self, name, by_command):
        self.annotate(by_command, xmp=True)
        for tag in sorted(keywords(sidecar := f"{self.path(name)}.xmp"))[:1]:
            lists = ("subject", "hierarchicalSubject", "TagsList")
            save_in_photo_program(sidecar, lambda value, tag=tag: value != tag, lists=lists)
            self.say({(name, tag): -1})

    @rule(name=pictures, orientation=st.sampled_from([None, 3, 6]))
    def move_a_picture(self, name, orientation):
        self.moves += 1
        (target := self.folder / f"album {self.moves}").mkdir()
        for path in list(self.path(name).parent.glob(f"{name}.*")):
            shutil.move(path, target)
        if orientation:
            rotate_by_exif(self.path(name), orientation)

    @rule()
    def rename_the_folder(self):
        self.moves += 1
        self.folder = self.folder.rename(f"photos {self.moves}")

    @precondition(lambda self: self.states[-1])
    @rule(by_command=by_command)
    def retrain_on_the_apps_store(self, by_command):
        with self.workspace() as workspace:
            store = workspace.store.path
        self.retrain(store, by_command)
        model = Tagger.load("model.mklv").model
        learned = model.labels[model.answers_only]
        assert sorted(learned[learned != 0]) == sorted(self.states[-1].values())

    @invariant()
    def all_agree(self):
        words = {key: "yes" if label > 0 else "no" for key, label in self.states[-1].items()}
        said = Tagger.load("model.mklv").annotate(self.folder)
        assert {(a.path.stem, t): a.decisions[t] for a in said for t in a.by_people} == words

        Path("out.csv").write_text(self.run("annotate", "model.mklv", self.folder, "--all").out)
        rows = [row for row in read_table("out.csv") if row[4] == "person"]
        assert {(Path(row[0]).stem, row[1].lstrip("'")): row[3] for row in rows} == words

        with self.workspace() as workspace:
            store, names = (
                workspace.store,
                {d: p.stem for p, d in workspace.catalogue.copies.items()},
            )
            shown = {(names[d], t): v for t in store.tags() for d, v in store.labels(t).items()}
        assert shown == self.states[-1]


@pytest.mark.usefixtures("empty_records")
def test_every_interface_agrees_with_the_person(tagger, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (config := tmp_path / "colour.toml").write_text('extends = ""\nviews.a.source = "colour"')
    run_machine(
        lambda: Person(tagger.renamed(NAMES), config, run, tmp_path),
        settings=settings(
            max_examples=ROUNDS,
            stateful_step_count=20,
            derandomize=True,
            phases=[Phase.generate],  # shrinking takes minutes, and the steps are few
            database=None,
            deadline=None,
            suppress_health_check=list(HealthCheck),
        ),
    )
